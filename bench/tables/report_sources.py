"""The seeded tool results that are reported on and never tuned on, each with the flat rows that it holds."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random

from bench.tables.sources import Source, _tool
from bench.tables.text_sources import DAYS, HOURS, Result, _aligned, _csv, _padded, ago, event_ages, mixed, table


def ingress_rules(rng: Random, now: datetime) -> Result:
    anywhere, office, vendor = "0.0.0.0/0", "192.0.2.0/24", "203.0.113.64/28"
    groups = {
        "web": [(443, anywhere, "public site"), (80, anywhere, "redirect"), (22, anywhere, "temp debugging")],
        "database": [
            (5432, office, "analysts"),
            (5432, vendor, "vendor sync"),
            (3306, anywhere, None),
            (22, office, "ops"),
        ],
        "jumpbox": [(22, office, "ops"), (3389, anywhere, None), (51820, anywhere, "wireguard")],
        "monitoring": [(9090, office, "metrics"), (161, vendor, "vendor polling")],
        "legacy": [(21, vendor, "temp file drop"), (23, office, None), (8080, anywhere, "old admin page")],
    }
    rows, listed = [], []
    for group, entries in groups.items():
        rules = []
        for port, cidr, note in entries:
            rule, protocol = f"sgr-{rng.getrandbits(32):08x}", "udp" if port in (161, 51820) else "tcp"
            rows.append({"id": rule, "grp": group, "protocol": protocol, "port": port, "cidr": cidr, "note": note})
            rules.append({"RuleId": rule, "IpProtocol": protocol, "Port": port, "CidrIpv4": cidr, "Description": note})
        listed.append({"GroupName": group, "GroupId": f"sg-{rng.getrandbits(32):08x}", "IngressRules": rules})
    return rows, json.dumps({"SecurityGroups": listed}, indent=2)


def incidents(rng: Random, now: datetime) -> Result:
    titles = {
        "High error rate": 5,
        "Latency above SLO": 4,
        "Heartbeat missed": 4,
        "Disk almost full": 3,
        "Test page": 2,
    }
    rows = table(
        id=[f"INC-{2040 + 3 * i}" for i in range(18)],
        title=mixed(rng, titles),
        service=mixed(rng, {"checkout": 7, "search": 5, "login": 4, "ledger": 2}),
        status=mixed(rng, {"triggered": 7, "acknowledged": 11}),
        urgency=mixed(rng, {"high": 7, "low": 11}),
        assignee=mixed(rng, {"jheron": 7, "mwren": 5, "tfinch": 3, None: 3}),
        alerts=rng.sample([n for n in range(1, 48) if n % 5], 18),
        age_hours=HOURS[::-1],
    )
    listed = [
        {key: r[key] for key in ("id", "title", "status", "urgency")}
        | {"service": {"name": r["service"]}, "assignee": r["assignee"] and {"username": r["assignee"]}}
        | {"alert_count": r["alerts"], "created_at": ago(now, r["age_hours"])}
        for r in rows
    ]
    return rows, json.dumps({"incidents": listed, "limit": 100, "more": False})


def falco(rng: Random, now: datetime) -> Result:
    events = {
        ("cms-0", "marketing", "Terminal shell in container", "Notice", "bash", "root"): 9,
        ("cms-0", "marketing", "Read sensitive file", "Warning", "cat", "root"): 14,
        ("cms-0", "marketing", "Drop and execute new binary", "Critical", "kworkerd", "root"): 3,
        ("runner-2", "build", "Launch package manager", "Error", "apt", "root"): 38,
        ("runner-5", "build", "Launch package manager", "Error", "apk", "root"): 17,
        ("runner-5", "build", "Contact API server", "Notice", "curl", "ci"): 4,
        ("notebook-1", "research", "Outbound connection to mining pool", "Critical", "python", "lab"): 7,
        ("notebook-1", "research", "Terminal shell in container", "Notice", "sh", "lab"): 5,
        ("wallet-3", "payments", "Read sensitive file", "Warning", "java", "app"): 2,
        ("toolbox-0", "ops", "Terminal shell in container", "Notice", "bash", "ops"): 11,
    }
    rows, lines = [], []
    for event, age in zip(mixed(rng, events), event_ages(rng, 110), strict=True):
        r = dict(zip(("pod", "ns", "rule", "priority", "proc", "user"), event, strict=True))
        rows.append(r | {"age_hours": age})
        fields = {"k8s.ns.name": r["ns"], "k8s.pod.name": r["pod"], "proc.name": r["proc"], "user.name": r["user"]}
        head = {"time": ago(now, age, "%Y-%m-%dT%H:%M:%S.%fZ"), "priority": r["priority"], "rule": r["rule"]}
        lines.append(json.dumps(head | {"source": "syscall", "output_fields": fields}))
    return rows, "\n".join(lines)


def oauth_apps(rng: Random, now: datetime) -> Result:
    names = "CalSync PDFwizard MailMerger NoteNest SignFast ChartPal InboxZap MeetScribe DriveTidy FormFox PollPod"
    scopes = {"profile": 4, "profile calendar.read": 3, "mail.read mail.send": 3, "drive.read drive.write": 3}
    rows = table(
        app=[*names.split(), "TripTally", "SlideSmith", "ClipKeep", "TaskTern", "GrammarGull"],
        publisher=mixed(rng, {"Example Labs, Inc.": 6, "Sample Soft": 5, "Demo Works": 3, "Placeholder Ltd": 2}),
        verified=mixed(rng, {True: 10, False: 6}),
        scopes=mixed(rng, scopes | {"mail.read drive.read": 2, "directory.admin": 1}),
        users=rng.sample((1, 2, 3, 4, 7, 8, 13, 17, 26, 38, 44, 67, 85, 140, 212, 390), 16),
        risk=mixed(rng, {"low": 7, "medium": 5, "high": 4}),
        idle_days=rng.sample(DAYS[:22], 16),
    )
    lines = []
    for r in rows:
        used = ago(now, 24 * r["idle_days"], "%Y-%m-%d")
        lines.append((r["app"], r["publisher"], str(r["verified"]).upper(), r["scopes"], r["users"], r["risk"], used))
    return rows, _csv("App,Publisher,Verified,Scopes,Users,Risk,Last Used", lines)


def buckets(rng: Random, now: datetime) -> Result:
    names = "site-assets site-media app-logs cdn-logs audit-logs db-dumps ml-datasets ml-models invoices hr-records"
    rows = table(
        name=[*names.split(), *"tf-state downloads tmp-share tmp-migration exports crash-reports".split()],
        region=mixed(rng, {"eu-west-1": 8, "us-east-2": 5, "eu-north-1": 3}),
        access=["public" if i in (0, 1, 5, 11, 12, 14) else "private" for i in range(16)],
        encryption=mixed(rng, {"kms": 7, "aes256": 5, "none": 4}),
        versioning=mixed(rng, {"Enabled": 9, "Disabled": 7}),
        objects=[5200, 88100, 2400300, 1310000, 640200, 365, 91000, 480, 152000, 7300, 64, 210, 19, 0, 3900, 27400],
        size_gb=[3.2, 410.5, 1830.0, 760.4, 95.1, 2650.8, 7400.0, 320.6, 41.7, 8.9, 0.1, 66.3, 12.4, 0.0, 180.2, 27.5],
    )
    for r in rows:
        r["cost"] = round(r["size_gb"] * 0.023, 2)
    lines = [list(r.values()) for r in rows]
    return rows, _csv("bucket,region,access,encryption,versioning,object_count,size_gb,monthly_cost_usd", lines)


def consumer_lag(rng: Random, now: datetime) -> Result:
    lags = {
        ("billing-sink", "payments"): (0, 12, 4, 0),
        ("fraud-scorer", "payments"): (3100, 2750, 4200, 3900),
        ("search-indexer", "catalog"): (40, 26400, 15),
        ("cache-warmer", "catalog"): (0, 0, 0),
        ("lake-loader", "clicks"): (8200, 7600, 9100, 8800, 6900, 7300),
        ("ad-attribution", "clicks"): (310, 120, 95, 640, 270, 180),
        ("push-sender", "notices"): (1450, 1720),
    }
    rows, lines = [], []
    for n, ((group, topic), partitions) in enumerate(lags.items()):
        for partition, lag in enumerate(partitions):
            idle = group == "push-sender" or lag == 26400
            host = None if idle else f"192.0.2.{60 + 3 * n + partition % 2}"
            end = Random(f"{topic}{partition}").randint(200_000, 9_000_000)
            rows.append({"grp": group, "topic": topic, "part": partition, "lag": lag, "host": host})
            member = f"consumer-{rng.getrandbits(24):06x}" if host else "-"
            lines.append((group, topic, partition, end - lag, end, lag, member, host or "-"))
    return rows, _aligned("GROUP,TOPIC,PARTITION,CURRENT-OFFSET,LOG-END-OFFSET,LAG,CONSUMER-ID,HOST", lines, 2)


def releases(rng: Random, now: datetime) -> Result:
    names = (
        "storefront basket pricing reviews ingress cert-issuer loki tempo alerting storefront-rc basket-rc mock-bank"
    )
    charts = "webapp-3.4.1 webapp-3.4.1 webapp-3.2.0 webapp-3.2.0 ingress-4.9.0 issuer-1.14.2 loki-5.43.1 tempo-1.7.2"
    rows = table(
        name=[*names.split(), "ledger-db", "feature-flags"],
        namespace=["prod"] * 4 + ["infra"] * 2 + ["observability"] * 3 + ["staging"] * 3 + ["prod", "infra"],
        revision=rng.sample([n for n in range(2, 70) if n % 10], 14),
        status=mixed(rng, {"deployed": 8, "failed": 4, "pending-upgrade": 2}),
        chart=[
            *charts.split(),
            "alerting-1.9.0",
            *["webapp-3.5.0"] * 2,
            "mock-0.3.1",
            "postgresql-14.2.3",
            "flags-2.1.0",
        ],
        app_version=[f"{rng.randint(1, 9)}.{rng.randint(0, 20)}.{rng.randint(0, 6)}" for _ in range(14)],
        age_hours=rng.sample(HOURS, 14),
    )
    lines = []
    for r in rows:
        updated = ago(now, r["age_hours"], "%Y-%m-%d %H:%M:%S +0000 UTC")
        lines.append((r["name"], r["namespace"], r["revision"], updated, r["status"], r["chart"], r["app_version"]))
    table_lines = _padded(["NAME,NAMESPACE,REVISION,UPDATED,STATUS,CHART,APP VERSION".split(","), *lines])
    return rows, "\n".join("\t".join(line).rstrip() for line in table_lines)


def hypervisor(rng: Random, now: datetime) -> Result:
    names = "erp-app erp-db print-srv jump-win build-01 build-02 build-03 lab-kali lab-win7 lab-malware pbx intranet"
    systems = "windows linux windows windows linux linux linux linux windows windows linux linux linux windows linux"
    rows = table(
        name=[*names.split(), "qa-api", "qa-desktop", "mirror"],
        host=mixed(rng, {"hv-1": 7, "hv-2": 5, "hv-3": 3}),
        power=mixed(rng, {"on": 11, "off": 4}),
        os=systems.split(),
        vcpus=[8, 24, 2, 2, 12, 12, 16, 4, 1, 4, 2, 2, 4, 4, 1],
        ram_gb=[32, 128, 4, 8, 24, 48, 96, 6, 2, 12, 4, 8, 12, 20, 3],
        snapshots=[2, 1, 0, 0, 4, 0, 1, 7, 12, 19, 0, 2, 6, 4, 0],
        load=rng.sample([n for n in range(1, 99) if n % 5], 15),
    )
    lines = []
    for r in rows:
        r["load"] *= r["power"] == "on"
        lines.append((*list(r.values())[:5], f"{r['ram_gb']} GB", r["snapshots"], f"{r['load']}%"))
    cells = _padded(["Name,Host,Power,Guest OS,vCPUs,Memory,Snapshots,CPU Usage".split(","), *lines])
    rule = f"+{'+'.join('-' * (len(cell) + 2) for cell in cells[0])}+"
    header, *body = (f"| {' | '.join(line)} |" for line in cells)
    return rows, "\n".join([rule, header, rule, *body, rule])


def proxy_log(rng: Random, now: datetime) -> Result:
    visits = {
        ("aegret", "docs.example.com", "business", "GET", "allowed"): 61,
        ("aegret", "video.example.net", "streaming", "GET", "allowed"): 14,
        ("ckite", "docs.example.com", "business", "GET", "allowed"): 28,
        ("ckite", "paste.example.org", "file-sharing", "POST", "allowed"): 9,
        ("ckite", "bets.example.net", "gambling", "GET", "denied"): 6,
        ("rplover", "cdn7.example.org", "uncategorized", "POST", "allowed"): 72,
        ("rplover", "payload.example.net", "malware", "GET", "denied"): 17,
        ("sibis", "video.example.net", "streaming", "GET", "allowed"): 23,
        ("sibis", "login-check.example.org", "phishing", "GET", "allowed"): 2,
        ("sibis", "docs.example.com", "business", "GET", "allowed"): 12,
        ("wtern", "crm.example.com", "business", "POST", "allowed"): 31,
        ("wtern", "share.example.net", "file-sharing", "GET", "allowed"): 4,
        ("wtern", "payload.example.net", "malware", "GET", "denied"): 1,
    }
    rows, lines = [], []
    for visit, age in zip(mixed(rng, visits), event_ages(rng, 280), strict=True):
        r = dict(zip(("user", "domain", "category", "method", "action"), visit, strict=True))
        low, high = (3_000_000, 9_000_000) if r["category"] == "streaming" else (400, 60_000)
        r["bytes"] = rng.randint(low, high) if r["action"] == "allowed" else 0
        lines.append(f"{ago(now, age)} proxy01 webfilter: " + " ".join(f"{key}={value}" for key, value in r.items()))
        rows.append(r | {"age_hours": age})
    return rows, "\n".join(lines)


def sudo_log(rng: Random, now: datetime) -> Result:
    commands = {
        ("app-01", "release", "root", "/usr/bin/systemctl restart shop"): 21,
        ("app-02", "release", "root", "/usr/bin/systemctl restart shop"): 13,
        ("app-01", "dlark", "root", "/usr/bin/journalctl -u shop"): 12,
        ("app-02", "dlark", "root", "/bin/bash"): 3,
        ("sql-01", "dlark", "postgres", "/usr/bin/psql"): 2,
        ("sql-01", "ecrane", "postgres", "/usr/bin/psql"): 9,
        ("sql-01", "ecrane", "postgres", "/usr/bin/pg_dump orders"): 1,
        ("app-01", "intern", "root", "/usr/bin/cat /etc/shadow"): 2,
        ("app-01", "intern", "root", "/bin/bash"): 4,
        ("app-02", "oswift", "root", "/usr/bin/apt upgrade"): 7,
        ("sql-01", "oswift", "root", "/usr/sbin/useradd support2"): 1,
    }
    rows, lines = [], []
    for (host, user, runas, command), age in zip(mixed(rng, commands), event_ages(rng, 75), strict=True):
        rows.append({"host": host, "user": user, "runas": runas, "command": command, "age_hours": age})
        lines.append(
            f"{ago(now, age, '%b %e %H:%M:%S')} {host} sudo[{rng.randint(1000, 60000)}]: {user} : "
            f"TTY=pts/{rng.randrange(4)} ; PWD=/home/{user} ; USER={runas} ; COMMAND={command}"
        )
    return rows, "\n".join(lines)


# Each builder's server, read tool, change tool and target parameter, separated by " | ".
_TOOLS: dict[Callable[[Random, datetime], Result], str] = {
    ingress_rules: "vpc | describe_security_groups: List the security groups and their ingress rules. | "
    "revoke_rule: Remove an ingress rule. | rule_id: The ID of the rule.",
    incidents: "pager | list_incidents: List the open incidents. | "
    "resolve_incident: Resolve an incident. | incident_id: The ID of the incident.",
    falco: "falco | get_events: Get recent runtime security events. | "
    "quarantine_pod: Cut a pod off from the network. | pod: Name of the pod.",
    oauth_apps: "workspace | export_oauth_apps: Export the third-party apps that users have authorised, as CSV. | "
    "revoke_app: Revoke the access of an app for all users. | app: Name of the app.",
    buckets: "storage | bucket_inventory: Export the inventory of storage buckets as CSV. | "
    "lock_bucket: Lock a bucket, so that only administrators can reach it. | bucket: Name of the bucket.",
    consumer_lag: "kafka | describe_consumer_groups: Show the lag of each consumer group by partition. | "
    "restart_group: Restart the consumers of a group. | group: Name of the consumer group.",
    releases: "helm | list_releases: List the releases in all namespaces. | "
    "rollback_release: Roll a release back to its previous revision. | release: Name of the release.",
    hypervisor: "hypervisor | list_vms: List the virtual machines. | "
    "snapshot_vm: Take a snapshot of a virtual machine. | name: Name of the virtual machine.",
    proxy_log: "proxy | read_proxy_log: Read recent web requests from the proxy log. | "
    "block_domain: Add a domain to the blocklist. | domain: The domain to block.",
    sudo_log: "audit | read_sudo_log: Read recent sudo commands from all hosts. | "
    "revoke_sudo: Take away the sudo rights of a user. | username: The user who loses the rights.",
}


def sources(now: datetime) -> dict[str, Source]:
    """Every source by name. Only the times in the text depend on `now`; the rows never change."""
    built = {}
    for build, tools in _TOOLS.items():
        server, read, change, target = tools.split(" | ")
        rows, text = build(Random(build.__name__), now.astimezone(UTC))
        built[build.__name__] = Source(server, _tool(read), _tool(change, target), rows, text)
    return built
