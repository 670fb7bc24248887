"""Secrets that no field names: by their own shape, or by their place in a URL, a command or a sentence.

The patterns are RE2's, and group 1 of each is the secret.
"""

from epicd.policy.field_context import MYSQL, ORACLE, PASSWORD_FLAGS

JWT = r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
_IN_URL = r"[^\s\x22'<>\\)]"
_WORDS = r"(?:[^\n|;&]*? )?"  # of one command

BY_SHAPE = [
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-\x22]|-[^-\x22])*(?:-----END [A-Z ]{0,40}-----)?)",
    r"\b(LS0tLS1CRUdJTi(?:BQUklWQVRF|BSU0EgUFJJVkFURS|BFQyBQUklWQVRF|BPUEVOU1NIIFBSSVZBVEU)[\w+/]*=*)",  # in base64
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hv[sbr]\.|[sr]k_(?:live|test)_|npm_|epicd_tk_|whsec_"
    r"|glsa_|dop_v1_|shpat_|dckr_pat_|pypi-AgE|ya29\.|GOCSPX-|AGE-SECRET-KEY-)[\w-]{16,})",
    r"\b(sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|AIza[\w-]{35}|SG\.[\w-]{16,}\.[\w-]{16,})",
    rf"\b({JWT})",
    r"(\$(?:1|5|6|y|2[aby]|apr1|argon2id?)\$[\w./=,+]+\$[\w./$+]{16,})",
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}[ \t,:]+([A-Za-z0-9/+]{40})(?:[^\w/+]|$)",  # the id itself is no secret
    r"(?i:\bbearer) ([\w.~+/-]{16,}=*)",
    r"://[^\s/:@\x22]*:([^\s/\x22\\]+)@",
    r"https?://([A-Za-z0-9_-]{24,})@",
    r"\b\w+:([^\s:\x22]+)@(?:tcp|unix)\(",
    rf"(?:jdbc:oracle:\w+:|\b(?:{ORACLE}) (?:-\w+ |target )*)\w+/([^\s@\x22]+)@",
    r"[?&;](?i:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=.~-]{16,})",
    r"[?&](?:key|code)=([\w%=-]{30,})",
    r"(?:hooks\.slack(?:-gov)?\.com/\w+|discord(?:app)?\.com/api/(?:v\d+/)?webhooks|hooks\.zapier\.com/hooks/catch"
    rf"|\.office(?:365)?\.com/webhook\w*|/bot/v2/hook)/({_IN_URL}{{8,}})",
    r"://[^\s/]+/hooks/([a-z0-9]{26}|\w{17}/\w{20,})\b",
    r"(?i:(?:password|secret|(?:access_|%3F|%26)token|api_?key)%3D)((?:[\w.~-]|%(?:25)?2[BF]){8,})",  # a URL in a URL
    r"Private-Lines: \d+\s+((?:[\w+/=]{4,}\r?\n)+)",  # PuTTY
    r":\d+:[0-9a-f]{32}:(\w{32}):::",  # an NT hash
    r"api\.telegram\.org/bot(\d+:[\w-]+)",
]


def _argument(before: str) -> list[str]:
    return [rf"{before}([^\s\x22'\\-][^\s\x22\\]*)", rf"{before}'([^'\n]+)'", rf"{before}\\*\x22([^\x22\n\\]+)"]


_LOGIN = r"(?:^|\s)(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]|--auth[ =])"
_FLAGGED = "|".join(rf"\b(?:{programs}) {_WORDS}-{flag} " for flag, programs in PASSWORD_FLAGS.items())
_SQL = r"(?i:\bidentified (?:with \w+ )?by |\b(?:with|encrypted|login) password |convertto-securestring (?:-string )?"
_SQL += r"|\bset password for \S+ = )"

# These hold a secret unless the value is an ordinary word, or a reference such as $PASSWORD.
BY_POSITION = [
    rf"{_LOGIN}[A-Za-z_$][\w.@$\\/{{}}-]*:([^\s\x22'\\/][^\s\x22'\\]*)",
    rf"{_LOGIN}\\*[\x22'][^\s:\x22']*:([^\x22'\n\\]+)",
    r"\s-U [\w.@\\/-]+%([^\s\x22'\\]+)",
    *_argument(rf"(?:{_FLAGGED}|\b(?:{MYSQL}|7za?|(?:un)?rar) {_WORDS}-h?p|\bcurl {_WORDS}-b [\x22']?[\w.-]+=)"),
    *_argument(_SQL)[1:],
    *_argument(rf"\bcreate secret {_WORDS}--from-literal[= ][\w.-]+="),
    r"(?i:\bnet user [\w.$-]+ )([^\s\x22/*\\]+) /",
    r"\bauth ?= ?\([\x22'][^\x22']*[\x22'], ?[\x22']([^\x22'\n]+)",
    r"\bhtpasswd -\w*b\w* \S+ \S+ ([^\s\x22\\]+)",
    *_argument(rf"\b(?:SecureString|secret set) {_WORDS}--(?:value|body)[= ]"),
    rf"\s--value[= ][\x22']?([^\s\x22'\\]+)[\x22']? {_WORDS}--type[= ]SecureString",
    *_argument(r"\brabbitmqctl (?:add_user|change_password) \S+ "),
    *_argument(r"\bmc (?:alias set|config host add) \S+ \S+ \S+ "),
    rf"\becho (?:-n )?[\x22']?([^\s\x22'|]{{4,}})[\x22']? *\| *"
    rf"(?:sudo -S|{_WORDS}--(?:password-stdin|stdin|with-token))\b",
    r"\becho [\x22']?[\w.-]+:([^\s\x22']+)[\x22']? *\| *(?:sudo )?chpasswd",
    r"(?m:^[\w.*-]+:(?:[56]43\d|\*):[\w*-]+:[\w.@*-]+:([^\s:]+)$)",  # .pgpass
    r"\bmachine \S+\s+login \S+\s+password ([^\s\x22\\]+)",
    r"(?m:^ *(?:requirepass|masterauth|rootpw|bindpw|auth_pass|r[ow]community|snmp-server community|\w+-server key)"
    r" +\x22?([^\s\x22]+))",
    r"\b(?:enable|username \S+(?: privilege \d+)?) (?:secret|password) (?:\d )?([^\s\x22\\]+)",
]

# In any program, `-p` beside a user's flag. It may also be a port or a priority, so the value must look random.
_USER_FLAG = r"\s(?:-[uUl] |/r?[uU][: ])[^\s-]\S*"
_PASSWORD_FLAG = r"\s(?:-[pP] |/r?[pP][: ])[\x22']?([^\s\x22'\\:=]+)"
BESIDE_A_USER = [
    rf"{_USER_FLAG}(?: [^\s|;&]+){{0,4}}?{_PASSWORD_FLAG}(?:[\s\x22'\\]|$)",
    rf"{_PASSWORD_FLAG}[\x22']?{_USER_FLAG}",
]

# A place that may also hold a name, so the value must look like a password: capitals, small letters and digits.
_CHOSEN = r"([^\s\x22'\\@,;]+)"
IF_CHOSEN = [
    rf"{_LOGIN}[\w.@-]+,{_CHOSEN}",
    rf"(?:^|[\s\x22'])[\w.-]+[/\\]+[\w.$-]+:{_CHOSEN}@[\w.-]+(?:[\s\x22']|$)",  # DOMAIN/user:password@host
    rf"\b(?i:x-[\w-]+-(?:api|access)): {_CHOSEN}",
    rf"\b(?i:login|logon|credentials|creds)(?: is| are|:) [\w.@-]+ ?[/:] ?{_CHOSEN}",
]

_NOUN = r"(?:pass(?:word|phrase|code)|pw|api[ _-]?key|(?:client|shared) secret|(?:access|api|auth) token|pin)"
_WHOSE = r"(?: (?:for|of|to|on|in)(?: [\w.@'-]+){1,4}?)?"
_CHANGE = r"\b(?:set|change|reset|update|rotate|make)(?: [\w.@'’-]+){0,4}?"
_SET = rf"{_CHANGE} (?:{_NOUN}|secret|token){_WHOSE} (?:to|as) "
_WITH = rf"\b(?:with|using|and) (?:the |a )?(?:new )?{_NOUN} "
_STATED = rf"(?i:\b{_NOUN}{_WHOSE} (?:is generated for \S+:|is:?|should be|will be) (?:now )?|{_SET}|{_WITH})\**"
_BARE = r"([^\s\x22'`“*\\][^\s\x22`\\]*[^\s\x22'`*\\.,;:)?])"

# In a sentence: "the restore password is hunter2", "set the password of u1 to hunter2".
QUOTED = rf"{_STATED}(?:[`'“]|\\+\x22|\x22\b)([^`'”\x22\\\n]+)"
# With no quotes, the value must not look like a word.
UNQUOTED = [_STATED + _BARE, rf"(?i:\buse ){_BARE}(?i: as (?:[\w.@'’-]+ ){{0,3}}{_NOUN}\b)"]

# In a request, plain words count too if they end the clause.
_PASSWORD = r"pass(?:word|phrase|code)"
_WORDS_TO_END = r"(\pL[\pL'-]*(?: \pL+){0,4}?)(?:[.,;!]?(?:\n|$)|[.,;!] | (?:and|then|for|on|in|to|please|now)\b)"
_OWNED = rf"(?:\b(?:the|my|his|her|their|its|new)|['’]s) {_PASSWORD}"
# The sentence assigns the words to the password.
ASSIGNED = (
    rf"(?i)(?:{_CHANGE} {_PASSWORD}{_WHOSE} (?:to|as)|{_OWNED}{_WHOSE} (?:should|will) be) {_WORDS_TO_END}"
    rf"|\buse (\pL+) as (?:\S+ ){{0,3}}{_PASSWORD}\b|\bmake (\pL+) (?:the|his|her|their|my) (?:new )?{_PASSWORD}\b"
)
IN_QUOTES = rf"(?i)\b{_PASSWORD} (?:\x22([^\x22\n]+)\x22|'([^'\n]+)'|“([^”\n]+)”)"
# A command that sets a password, given an account and the password: `passwd u1 marmalade`.
COMMANDED = (
    r"(?i)(?:^|[\s`])(?:\w{0,8}passwd|(?:set|reset|change|ch|new)[_-]?(?:pass(?:word)?|pwd?)) (?:-\S+ )*"
    r"([\w.@\\][\w.@\\-]*)[ :](?:\x22([^\x22\n]+)\x22|'([^'\n]+)'|([^\s`-][^\s`]*?))"
    r"(?:[.,;`]?(?:\n|$)|[.,;`] | (?:and|then|please|&&) )"
)
# The words may also describe the password, as in "the password is stale".
ADJACENT = (
    rf"(?i)(?:{_OWNED}{_WHOSE} is(?: now)?|(?:\b(?:with|using|and)(?: the| a)?|\bnew|,|\b(?:give|make) \S+(?: the)?) "
    rf"{_PASSWORD}) {_WORDS_TO_END}"
)
