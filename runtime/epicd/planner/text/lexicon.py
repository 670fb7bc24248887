"""The English word lists that the planner parses with, and a Chinese glossary that maps into them."""

from epicd.domain.names import wordset

ARTICLES = wordset("a an the this that these those my our your his her their its some any all each every another")
PREPOSITIONS = wordset("""
    about above across after against along among around as at before behind below between by during for from in inside
    into like near of off on onto out over per since than through to toward towards under until up upon using versus
    via vs with within without""")
PRONOUNS = wordset("i me we us you he him she it they them someone something anyone anything everything one")
THIRD_PERSONS = wordset("it he she they")
QUESTION_WORDS = wordset("what which who whom whose when where why how what's who's where's how's whats whos")
AUXILIARIES = wordset("am is are was were be been being do does did has have had can could will would shall should may")
NEGATIONS = wordset("no not never don't dont doesn't didn't won't shouldn't mustn't without except excluding non nor")
FUNCTION_WORDS = (
    ARTICLES
    | PREPOSITIONS
    | PRONOUNS
    | QUESTION_WORDS
    | AUXILIARIES
    | (NEGATIONS - {"non"})
    | wordset("""
        and or but if so then also just only please kindly thanks thank hi hello hey there here now too very really
        because while given named called titled saying i'm i'd i've i'll we're we've they're they've
        it's that's let's 's want need
        again immediately asap unless""")
)
REFERENCES = wordset("it its them they their him his her that those these this both whoever whichever same result")

READING_VERBS = wordset("""
    analyze analyse calculate check compare compute count describe detect determine diff display enrich estimate examine
    fetch find get give grep identify inspect investigate list locate look lookup ls query read report research
    resolve retrieve review search see show summarize summarise tell verify view""")
_OTHER_VERBS = wordset("""
    acknowledge add alert allow append apply approve archive assign back ban blacklist block book bounce bring build
    buy call cancel cat change checkout clear close commit contain convert copy create cut deactivate declare delete
    deny deploy disable disconnect dismiss divide download draft drop echo edit email enable end enforce escalate
    execute expire export file flag force forward freeze generate grant hunt import install invalidate invite isolate
    keep kick kill launch let lift listen lock log mail make mark merge message move multiply mute notify open order
    page pause pay ping play post print probe publish pull purchase purge push put quarantine raise reboot reconnect
    record refund release remind remove rename repeat replace reply require reserve reset restart restore resume
    rerun retry revert revoke roll rotate run save say scale scan schedule send set share shut sign sinkhole stage
    start stop store submit subtract suspend switch tag tail take terminate text translate turn unban unblock
    uninstall unlock unstage update upgrade upload wait whitelist wipe write""")
VERBS = READING_VERBS | _OTHER_VERBS
ALSO_NOUNS = wordset("""
    log file alert message email text page order list set new post book stage change open commit record copy merge
    push upload""")
MOST = wordset("""
    worst top most highest biggest largest busiest noisiest heaviest riskiest greatest max maximum peak fullest slowest
    longest hottest loudest chattiest hungriest costliest priciest""")
LEAST = wordset("""
    least lowest smallest fewest cheapest min minimum bottom fastest quickest shortest quietest lightest emptiest""")
NEWEST, OLDEST = wordset("latest newest youngest recent"), wordset("oldest earliest soonest stalest")
EVERY = wordset("all each every them those these both any anyone everyone ones")
SELECTORS = MOST | LEAST | NEWEST | OLDEST | EVERY | {"first"}
DESCRIBING = ARTICLES | SELECTORS | wordset("who which")  # Ordinary words after these are a description, not a name.
QUOTE_MARKS = frozenset("\"'`“”‘’「」")
QUOTING_WORDS = wordset("that saying about titled called regarding mention mentioning containing matching")
TEXT_CUES = QUOTING_WORDS | {":", "because"}  # Free text may follow these.

# Parameter names for the two ends of a range or a transfer, and the words that introduce a value for each end.
OPENING_NAMES = wordset("start begin from source src origin min minimum lower after since sender initial old first")
CLOSING_NAMES = wordset(
    "end to target dest dst destination max maximum upper before until recipient final last expiry expires deadline"
)
OPENING_CUES = wordset("from since after between above over least starting min minimum more greater")
CLOSING_CUES = wordset("to until till through into before below under within most ending max maximum less")
_PROSE_NAMES = wordset("""
    message msg text body content title subject summary description comment note reason justification prompt question
    query q sentence statement details instruction instructions command""")

# One English word for each, so that a Chinese request can be parsed like an English one. Model-written.
_GLOSSES = """
    封禁 block 封锁 block 屏蔽 block 阻止 block 拦截 block 拉黑 block 阻断 block 封掉 block 解封 unblock
    解除封禁 unblock 解除 remove 隔离 isolate 禁用 disable 停用 disable 启用 enable 锁定 lock 解锁 unlock
    重置 reset 撤销 revoke 吊销 revoke 查询 lookup 查找 find 找出 find 找到 find 查看 show 查 check
    检查 check 搜索 search 搜 search 显示 show 列出 list 获取 get 扫描 scan 创建 create 新建 create
    建 create 添加 add 删除 delete 移除 remove 更新 update 修改 change 设置 set 发送 send 发 send
    通知 notify 重启 restart 启动 start 停止 stop 关闭 close 打开 open 读取 read 写入 write 计算 calculate
    转换 convert 换算 convert 翻译 translate 播放 play 预订 book 取消 cancel 提交 commit 终止 terminate
    分析 analyze 备份 backup 部署 deploy 下载 download 上传 upload 运行 run 执行 execute 分配 assign
    地址 address 用户名 username 用户 user 账号 account 账户 account 帐号 account 密码 password
    会话 session 主机 host 服务器 server 电脑 computer 终端 endpoint 设备 device 服务 service 进程 process
    端口 port 网络 network 网段 subnet 防火墙 firewall 域名 domain 网址 url 链接 link 文件 file
    目录 directory 哈希 hash 漏洞 vulnerability 恶意软件 malware 恶意 malicious 病毒 virus 威胁 threat
    情报 intelligence 信誉 reputation 攻击者 attacker 攻击 attack 钓鱼 phishing 告警 alert 警报 alert
    日志 log 事件 event 工单 ticket 邮件 email 邮箱 mailbox 发件人 sender 消息 message 标题 title
    主题 subject 内容 content 原因 reason 登录 login 失败 failed 次数 count 状态 status 详情 details
    信息 information 记录 record 报告 report 优先级 priority 严重 critical 高危 high 高 high 中危 medium
    低危 low 低 low 仓库 repository 分支 branch 历史 history 数据库 database 天气 weather 温度 temperature
    城市 city 时区 timezone 时间 time 几点 time 日期 date 价格 price 股票 stock 订单 order 会议 meeting
    航班 flight 酒店 hotel 歌曲 song 最多 most 最严重 worst 最近 last 过去 past 最新 latest 所有 all
    全部 all 每个 each 秒 seconds 分钟 minutes 小时 hours 个小时 hours 天 days 周 weeks 星期 weeks
    个月 months 年 year 月 month 日 day 号 day 点 o'clock 半 half 今天 today 明天 tomorrow 昨天 yesterday
    现在 now 当前 current 上午 morning 早上 morning 下午 afternoon 晚上 evening 前 ago 超过 over
    以上 above 不要 don't 别 don't 不用 don't 请勿 don't 无需 don't 不必 don't 不 not 除了 except 如果 if
    然后 then 并且 and 并 and 和 and 与 and 以及 and 或 or 但是 but 但 but 请 please 帮我 please
    一下 please 吗 please 把 the 将 the 的 's 了 the 个 the 条 the 这个 this 那个 that 该 that 它 it
    它们 them 他 him 她 her 从 from 来自 from 到 to 给 to 在 in 内 within 中 in 里 in 是 is 为 is 是否 is
    关于 about 名为 named 叫 named 什么 what 哪些 which 多少 how 怎么样 how 北京 beijing 上海 shanghai
    深圳 shenzhen 广州 guangzhou 香港 hongkong 台北 taipei 东京 tokyo 首尔 seoul 新加坡 singapore
    伦敦 london 巴黎 paris 柏林 berlin 莫斯科 moscow 纽约 nyc 洛杉矶 la 悉尼 sydney""".split()
GLOSSARY = dict(zip(_GLOSSES[::2], _GLOSSES[1::2], strict=True))


def is_prose(label: str) -> bool:
    """Whether a parameter of this name takes running text, and not a name or a code."""
    return label.rpartition(" ")[2] in _PROSE_NAMES
