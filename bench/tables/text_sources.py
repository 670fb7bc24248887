"""Imitated tool results in text formats: aligned columns, CSV, drawn tables and log lines."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

from epicd.domain.values import Json

Result = tuple[list[Json], str]  # the ground truth, and the text that a tool returns for it

ISO = "%Y-%m-%dT%H:%M:%SZ"
MIB, GIB = 2**20, 2**30
# Requests use round limits (an hour, a day, a week, 30, 60 or 90 days, a year), so ages stay clear of those.
MINUTES = (*range(2, 21), *range(40, 51), *range(75, 101), *range(140, 171))
HOURS = (2, 3, 4, 8, 9, 15, 17, 19, 31, 35, 39, 57, 62, 99, 110, 125, 220, 260)
DAYS = (2, 3, 4, 5, 10, 11, 17, 19, 22, 25, 37, 41, 48, 53, 68, 75, 82, 104, 131, 152, 210, 265, 310, 420, 515, 640)


def ago(now: datetime, hours: float, pattern: str = ISO) -> str:
    return (now - timedelta(hours=hours)).strftime(pattern)


def table(**columns: Sequence[Any]) -> list[Json]:
    """Rows from columns of equal length."""
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def mixed(rng: Random, counts: dict[Any, int]) -> list[Any]:
    """Each value as many times as its count, shuffled."""
    return rng.sample(list(counts), sum(counts.values()), counts=list(counts.values()))


def event_ages(rng: Random, count: int) -> list[float]:
    """Distinct ages in hours, oldest first, within the last three hours."""
    seconds = [minute * 60 + second for minute in MINUTES for second in range(60)]
    return [age / 3600 for age in sorted(rng.sample(seconds, count), reverse=True)]


def _padded(lines: Sequence[Sequence[Any]], right: Sequence[int] = ()) -> list[list[str]]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*lines, strict=True)]
    return [[f"{cell!s:{'>' if i in right else '<'}{widths[i]}}" for i, cell in enumerate(line)] for line in lines]


def _aligned(header: str, lines: Iterable[Sequence[Any]], gap: int, right: Sequence[int] = ()) -> str:
    return "\n".join((" " * gap).join(line).rstrip() for line in _padded([header.split(","), *lines], right))


def _csv(header: str, lines: Iterable[Sequence[Any]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([header.split(","), *lines])
    return output.getvalue()


def pods(rng: Random, now: datetime) -> Result:
    apps = {"checkout": 4, "cart": 3, "search": 3, "gateway": 3, "mailer": 2, "reports": 3}
    statuses = {"Running": 10, "CrashLoopBackOff": 2, "Evicted": 2, "Pending": 1, "Completed": 3}
    rows = table(
        app=sorted(mixed(rng, apps)),
        status=mixed(rng, statuses),
        age_hours=rng.sample(HOURS, 18),
        node=mixed(rng, {"node-a": 8, "node-b": 6, "node-c": 4}),
    )
    lines = []
    for r in rows:
        suffix = "".join(rng.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
        r["name"] = f"{r['app']}-{Random(r['app']).getrandbits(36):09x}-{suffix}"
        r["ready"] = r["status"] == "Running"
        r["restarts"] = rng.choice((0, 0, 0, 1, 2, 5, 7, 12)) if r["ready"] else 0
        if r["status"] == "CrashLoopBackOff":
            r["restarts"] = rng.randint(20, 140)
        if r["status"] == "Pending":
            r["node"] = None
        days, hours = divmod(r["age_hours"], 24)
        age = f"{r['age_hours']}h" if days < 2 else f"{days}d{hours}h" if days < 8 else f"{days}d"
        restarts = f"{r['restarts']} ({rng.randint(11, 55)}m ago)" if r["restarts"] else "0"
        lines.append((r["name"], f"{r['ready']:d}/1", r["status"], restarts, age, r["node"] or "<none>"))
    return rows, _aligned("NAME,READY,STATUS,RESTARTS,AGE,NODE", lines, 3)


def disks(rng: Random, now: datetime) -> Result:
    def human(size: int) -> str:
        value, unit = next((size / 1024**n, u) for n, u in ((4, "T"), (3, "G"), (2, "M")) if size >= 1024**n)
        return f"{value:.1f}{unit}" if value < 10 else f"{value:.0f}{unit}"

    rows = table(
        filesystem=[*(f"/dev/{d}" for d in "sda2 sda1 sdb1 sdb2 sdc1 sdd1 sde1 sdf1".split()), "tmpfs", "tmpfs"],
        mount="/ /boot /var/log /home /var/lib/docker /data /backup /opt /run /tmp".split(),
        size_bytes=[int(size * GIB) for size in (40, 0.5, 20, 200, 120, 2048, 4096, 60, 3, 8)],
        use_percent=[62, 83, 97, 44, 91, 88, 71, 15, 2, 36],
    )
    lines = []
    for r in rows:
        r["used_bytes"] = r["size_bytes"] * r["use_percent"] // 100
        r["free_bytes"] = r["size_bytes"] - r["used_bytes"]
        sizes = (human(r[key]) for key in ("size_bytes", "used_bytes", "free_bytes"))
        lines.append((r["filesystem"], *sizes, f"{r['use_percent']}%", r["mount"]))
    return rows, _aligned("Filesystem,Size,Used,Avail,Use%,Mounted on", lines, 1, (1, 2, 3, 4))


def processes(rng: Random, now: datetime) -> Result:
    started = [
        ("root", "Ss", "/sbin/init"),
        ("root", "Ss", "/usr/sbin/sshd -D"),
        ("root", "Ssl", "/usr/bin/dockerd -H fd://"),
        ("root", "Ss", "/usr/sbin/cron -f"),
        ("root", "R", "tar czf /backup/home.tgz /home"),
        *[("www-data", "S", "nginx: worker process")] * 3,
        ("www-data", "Rl", "/tmp/.cache/xmrig -o pool.example.net:3333"),
        ("postgres", "Ss", "postgres: checkpointer"),
        ("postgres", "Ss", "postgres: walwriter"),
        ("tomcat", "Sl", "java -Xmx8g -jar /opt/orders/orders.jar"),
        *[("deploy", "S", f"python3 worker.py --queue {queue}") for queue in ("mail", "video", "billing")],
        ("deploy", "Sl", "node /srv/chat/server.js"),
        *[("deploy", "Z", "[sh] <defunct>")] * 2,
    ]
    rows = table(
        pid=[1, *sorted(rng.sample(range(400, 32000), 17))],
        cpu=[0.0, 0.1, 1.8, 0.0, 58.3, 2.4, 3.1, 0.9, 187.5, 0.4, 0.7, 34.6, 4.2, 76.9, 1.3, 12.8, 0.0, 0.0],
        mem=[0.1, 0.1, 1.2, 0.1, 0.2, 0.3, 0.4, 0.3, 3.6, 2.7, 0.8, 38.4, 1.9, 14.2, 2.2, 7.5, 0.0, 0.0],
    )
    lines = []
    for i, (r, (user, stat, command)) in enumerate(zip(rows, started, strict=True)):
        r.update(user=user, stat=stat, command=command)
        rss = int(r["mem"] * 163_840)
        times = ago(now, 24 * (20 - i), "%b%d"), f"{int(r['cpu'] * 14.4 * (20 - i))}:{rng.randrange(60):02}"
        lines.append((user, r["pid"], r["cpu"], r["mem"], rss * rng.randint(2, 5), rss, "?", stat, *times, command))
    return rows, _aligned("USER,PID,%CPU,%MEM,VSZ,RSS,TTY,STAT,START,TIME,COMMAND", lines, 1, (1, 2, 3, 4, 5, 9))


def containers(rng: Random, now: datetime) -> Result:
    listed = [
        ("db-migrate", "flyway:10.4", 3, "Exited (0) 3 hours ago", ""),
        ("shop-api", "shop/api:2.8.1", 5, "Up 5 hours (healthy)", "0.0.0.0:8080->8080/tcp"),
        ("shop-worker", "shop/worker:2.8.1", 8, "Restarting (1) 20 seconds ago", ""),
        ("thumbnailer", "shop/thumbs:latest", 30, "Exited (137) 9 hours ago", ""),
        ("session-cache", "redis:7.2", 72, "Up 3 days (healthy)", "6379/tcp"),
        ("search-index", "opensearch:2.11", 96, "Up 4 days (unhealthy)", "0.0.0.0:9200->9200/tcp"),
        ("debug-shell", "busybox:latest", 120, "Exited (0) 5 days ago", ""),
        ("edge-proxy", "nginx:1.25", 240, "Up 10 days", "0.0.0.0:443->443/tcp"),
        ("rate-cache", "redis:6.2", 288, "Up 12 days (unhealthy)", "6379/tcp"),
        ("dashboards", "grafana:latest", 504, "Up 3 weeks", "0.0.0.0:3000->3000/tcp"),
        ("old-importer", "shop/import:1.2.0", 1008, "Exited (1) 5 weeks ago", ""),
        ("orders-db", "postgres:16.1", 2160, "Up 2 months (healthy)", "5432/tcp"),
    ]
    units = ((1440, 720, "months"), (336, 168, "weeks"), (48, 24, "days"), (0, 1, "hours"))
    rows, lines = [], []
    for name, image, age, status, ports in listed:
        rows.append({"name": name, "image": image, "age_hours": age, "status": status, "ports": ports})
        created = next(f"{age // hours} {unit} ago" for least, hours, unit in units if age >= least)
        lines.append((f"{rng.getrandbits(48):012x}", image, '"/entrypoint.sh"', created, status, ports, name))
    return rows, _aligned("CONTAINER ID,IMAGE,COMMAND,CREATED,STATUS,PORTS,NAMES", lines, 3)


def users(rng: Random, now: datetime) -> Result:
    trees = "alder aspen birch cedar cypress elm fir hazel holly juniper larch linden maple oak olive pine poplar rowan"
    rows = table(
        username=[rng.choice("abcdejkmrst") + tree for tree in (trees + " spruce walnut willow yew").split()],
        department=mixed(rng, {"Engineering": 9, "Sales": 6, "Finance": 4, "Human Resources": 3}),
        role=mixed(rng, {"member": 13, "admin": 5, "contractor": 4}),
        mfa=mixed(rng, {True: 15, False: 7}),
        status=mixed(rng, {"active": 19, "locked": 3}),
        idle_days=rng.sample(DAYS[:22], 22),
    )
    lines = []
    for r in rows:
        r["email"] = f"{r['username']}@example.com"
        mfa, login = str(r["mfa"]).lower(), ago(now, 24 * r["idle_days"], "%Y-%m-%d")
        lines.append((r["username"], r["email"], r["department"], r["role"], mfa, r["status"], login))
    return rows, _csv("username,email,department,role,mfa_enabled,status,last_login", lines)


def findings(rng: Random, now: datetime) -> Result:
    rows = table(
        id=[f"VF-{3100 + 7 * i}" for i in range(26)],
        host=mixed(rng, {"web-01": 8, "web-02": 5, "db-01": 6, "mail-01": 4, "vpn-01": 3}),
        package=mixed(rng, {"openssl": 7, "curl": 5, "log4j": 3, "sudo": 4, "glibc": 5, "zlib": 2}),
        cvss=[score / 10 for score in rng.sample(range(21, 100), 26)],
        exploit=mixed(rng, {True: 8, False: 18}),
        fixed_version=[f"{rng.randint(1, 8)}.{i % 9}.{i}" if i % 5 else None for i in range(26)],
        age_days=rng.choices(DAYS[:20], k=26),
    )
    lines = []
    for r in rows:
        r["severity"] = ("Low", "Medium", "High", "Critical")[sum(r["cvss"] >= least for least in (4, 7, 9))]
        title = f"{r['package']}: {rng.choice(('buffer overflow', 'use after free', 'crash, denial of service'))}"
        fields = (r["id"], r["host"], r["package"], title, r["severity"], r["cvss"], "Yes" if r["exploit"] else "No")
        lines.append((*fields, r["fixed_version"], ago(now, 24 * r["age_days"], "%Y-%m-%d")))
    return rows, _csv("Finding ID,Host,Package,Title,Severity,CVSS,Exploit Available,Fixed Version,First Seen", lines)


def tickets(rng: Random, now: datetime) -> Result:
    titles = (
        "VPN drops every hour,Rotate database password,Printer offline,Phishing mail reported,Laptop replacement,"
        "VPN access for vendor,Disk alert on build host,Wiki search is slow,SSO login loop,Renew office licences,"
        "Guest wifi is down,Restore deleted folder,Badge reader fault,Mail quota exceeded,Upgrade CI runners,DNS typo"
    )
    rows = table(
        key=[f"OPS-{401 + 3 * i}" for i in range(16)],
        title=titles.split(","),
        priority=mixed(rng, {"P1": 3, "P2": 4, "P3": 5, "P4": 4}),
        status=mixed(rng, {"Open": 7, "Waiting": 4, "Resolved": 5}),
        assignee=mixed(rng, {"kbirch": 6, "mrowan": 4, "tlarch": 3, "": 3}),
        comments=[rng.choice((0, 0, 1, 2, 3, 4, 6, 9)) for _ in range(16)],
        idle_days=rng.sample(DAYS[:18], 16),
    )
    lines = [(*list(r.values())[:-1], ago(now, 24 * r["idle_days"], "%Y-%m-%d")) for r in rows]
    header, *body = _padded(["Key Summary Priority Status Assignee Comments Updated".split(), *lines])
    return rows, "\n".join(f"| {' | '.join(line)} |" for line in (header, ["-" * len(c) for c in header], *body))


def backups(rng: Random, now: datetime) -> Result:
    rows = table(
        job="orders-db users-db billing-db wiki mailstore git-repos ldap fileshare metrics crm vault artifacts".split(),
        destination=mixed(rng, {"s3": 6, "nas": 4, "tape": 2}),
        status=mixed(rng, {"success": 7, "failed": 3, "partial": 2}),
        size_bytes=[
            size * MIB for size in (43008, 7168, 18432, 640, 215040, 31744, 85, 798720, 133120, 12288, 22, 910)
        ],
        minutes=[38, 9, 21, 4, 142, 47, 2, 305, 76, 17, 1, 6],
        age_hours=rng.sample(HOURS, 12),
    )
    lines = []
    for r in rows:
        size = f"{r['size_bytes'] // GIB} GB" if r["size_bytes"] > GIB else f"{r['size_bytes'] // MIB} MB"
        duration = f"{r['minutes'] // 60:02}:{r['minutes'] % 60:02}:00"
        last_run = ago(now, r["age_hours"], "%Y-%m-%d %H:%M:%S+00")
        lines.append((r["job"], r["destination"], r["status"], size, duration, last_run))
    header, *body = _padded(["job destination status size duration last_run".split(), *lines])
    rule = "+".join("-" * (len(cell) + 2) for cell in header)
    first, *rest = (f" {' | '.join(line)}".rstrip() for line in (header, *body))
    return rows, "\n".join([first, rule, *rest, f"({len(rows)} rows)"])


def auth_log(rng: Random, now: datetime) -> Result:
    attempts = {
        ("203.0.113.50", "root", "Failed"): 26,
        ("203.0.113.50", "admin", "Failed"): 8,
        ("198.51.100.23", "oracle", "Failed"): 11,
        ("198.51.100.23", "admin", "Failed"): 6,
        ("198.51.100.23", "test", "Failed"): 4,
        ("203.0.113.119", "deploy", "Failed"): 13,
        ("203.0.113.119", "deploy", "Accepted"): 1,
        ("198.51.100.201", "root", "Failed"): 7,
        ("203.0.113.8", "test", "Failed"): 3,
        ("192.0.2.14", "kbirch", "Failed"): 1,
        ("192.0.2.14", "kbirch", "Accepted"): 5,
        ("192.0.2.31", "deploy", "Accepted"): 9,
    }
    rows, lines = [], []
    for (ip, user, result), age in zip(mixed(rng, attempts), event_ages(rng, 94), strict=True):
        invalid = user in ("admin", "oracle", "test")
        rows.append({"ip": ip, "user": user, "result": result, "invalid_user": invalid, "age_hours": age})
        lines.append(
            f"{ago(now, age, '%b %e %H:%M:%S')} bastion sshd[{2100 + 13 * len(rows)}]: {result} password for "
            f"{'invalid user ' * invalid}{user} from {ip} port {rng.randint(32768, 60999)} ssh2"
        )
    return rows, "\n".join(lines)


def access_log(rng: Random, now: datetime) -> Result:
    browser = "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0"
    requests = {
        ("192.0.2.44", "GET", "/products", 200, browser): 31,
        ("192.0.2.44", "POST", "/checkout", 502, browser): 4,
        ("192.0.2.90", "GET", "/", 200, browser): 12,
        ("192.0.2.90", "GET", "/favicon.ico", 404, browser): 2,
        ("192.0.2.90", "POST", "/login", 200, browser): 1,
        ("198.51.100.7", "POST", "/login", 401, "python-requests/2.31"): 44,
        ("198.51.100.66", "GET", "/wp-admin", 404, "curl/8.5.0"): 15,
        ("198.51.100.66", "GET", "/.env", 403, "curl/8.5.0"): 3,
        ("203.0.113.12", "GET", "/search", 500, "sqlmap/1.8"): 9,
        ("203.0.113.12", "GET", "/search", 200, "sqlmap/1.8"): 17,
        ("203.0.113.77", "GET", "/.env", 403, browser): 1,
        ("203.0.113.77", "GET", "/backup.zip", 404, browser): 6,
        ("203.0.113.140", "GET", "/export", 200, "Wget/1.21"): 5,
    }
    rows, lines = [], []
    for (ip, method, path, status, agent), age in zip(mixed(rng, requests), event_ages(rng, 150), strict=True):
        size = rng.randint(150, 9000) * (900 if path == "/export" else 1)
        fields = {"ip": ip, "method": method, "path": path, "status": status, "agent": agent}
        rows.append(fields | {"bytes": size, "age_hours": age})
        time = ago(now, age, "%d/%b/%Y:%H:%M:%S +0000")
        lines.append(f'{ip} - - [{time}] "{method} {path} HTTP/1.1" {status} {size} "-" "{agent}"')
    return rows, "\n".join(lines)


def app_log(rng: Random, now: datetime) -> Result:
    events = {
        ("payments", "error", "upstream timeout"): 14,
        ("payments", "info", "request served"): 9,
        ("inventory", "error", "connection refused"): 6,
        ("inventory", "warn", "slow query"): 8,
        ("inventory", "info", "request served"): 12,
        ("auth", "warn", "token near expiry"): 5,
        ("auth", "info", "request served"): 27,
        ("shipping", "error", "out of memory"): 2,
        ("shipping", "info", "request served"): 10,
        ("catalog", "info", "request served"): 17,
    }
    slow = {"upstream timeout": (5200, 9000), "slow query": (1200, 1900)}
    rows, lines = [], []
    for (service, level, message), age in zip(mixed(rng, events), event_ages(rng, 110), strict=True):
        duration = rng.randint(*slow.get(message, (8, 400)))
        rows.append({"service": service, "level": level, "msg": message, "duration_ms": duration, "age_hours": age})
        lines.append(f'ts={ago(now, age)} level={level} service={service} msg="{message}" duration={duration}ms')
    return rows, "\n".join(lines)


def firewall_log(rng: Random, now: datetime) -> Result:
    flows = {
        **{("203.0.113.201", "192.0.2.10", port, "tcp", "deny"): 2 for port in (21, 22, 23, 25, 445, 1433, 5900)},
        ("203.0.113.35", "192.0.2.20", 3389, "tcp", "deny"): 23,
        ("198.51.100.18", "192.0.2.10", 22, "tcp", "deny"): 8,
        ("198.51.100.18", "192.0.2.10", 443, "tcp", "accept"): 3,
        ("198.51.100.94", "192.0.2.30", 161, "udp", "deny"): 5,
        ("198.51.100.150", "192.0.2.10", 443, "tcp", "accept"): 29,
        ("203.0.113.63", "192.0.2.20", 3389, "tcp", "accept"): 2,
        ("203.0.113.63", "192.0.2.30", 53, "udp", "accept"): 6,
    }
    rows, lines = [], []
    for (src, dst, port, proto, action), age in zip(mixed(rng, flows), event_ages(rng, 90), strict=True):
        size = rng.randint(300, 48000) if action == "accept" else 0
        fields = {"srcip": src, "dstip": dst, "dstport": port, "proto": proto, "action": action, "sentbyte": size}
        rows.append(fields | {"age_hours": age})
        lines.append(f"{ago(now, age)} edge-fw traffic: " + " ".join(f"{k}={v}" for k, v in fields.items()))
    return rows, "\n".join(lines)
