"""Seeded imitations of tool results, each with its ground-truth rows. The JSON formats are built here."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from bench.tables import text_sources as plain
from bench.tables.text_sources import DAYS, HOURS, Result, ago, event_ages, mixed, table

from epicd.domain.values import Json


@dataclass(frozen=True)
class Source:
    server: str  # the MCP server's name
    read: Json  # an MCP tool with no required parameters
    change: Json  # an MCP tool with one required parameter, the target
    rows: list[Json]  # flat and typed ground truth, for the reference queries
    text: str  # what the read tool returns


def failed_logins(rng: Random, now: datetime) -> Result:
    networks = ("198.51.100", "203.0.113")
    rows = table(
        ip=[f"{rng.choice(networks)}.{host}" for host in rng.sample(range(2, 250), 12)],
        attempts=[20, 143, 2, 57, 9, 1, 31, 88, 4, 1, 16, 12],
        user=mixed(rng, {"root": 4, "admin": 3, "ubuntu": 2, "git": 2, "postgres": 1}),
        country=mixed(rng, {"NL": 4, "US": 3, "BR": 3, "SG": 2}),
    )
    return rows, json.dumps({"window": "24h", "failed_logins": rows})


def targets(rng: Random, now: datetime) -> Result:
    ports = {"node": 9100, "postgres": 9187, "redis": 9121, "blackbox": 9115}
    rows = table(
        job=sorted(mixed(rng, {"node": 7, "postgres": 3, "redis": 2, "blackbox": 2})),
        env=mixed(rng, {"prod": 9, "staging": 5}),
        error=mixed(rng, {"": 10, "connection refused": 3, "context deadline exceeded": 1}),
    )
    active = []
    for i, r in enumerate(rows, 1):
        r["instance"] = f"srv-{i:02}.example.com:{ports[r['job']]}"
        r["health"] = "down" if r["error"] else "up"
        r["scrape_seconds"] = 10.001 if "deadline" in r["error"] else round(rng.uniform(0.01, 0.4), 3)
        if not r["error"] and i % 4 == 0:
            r["scrape_seconds"] = round(rng.uniform(1.2, 4), 3)
        url = f"http://{r['instance']}/metrics"
        active.append(
            {
                "labels": {key: r[key] for key in ("env", "instance", "job")},
                "scrapePool": r["job"],
                "scrapeUrl": url,
                "lastError": r["error"] and f'Get "{url}": {r["error"]}',
                "lastScrape": ago(now, i / 3600),
                "lastScrapeDuration": r["scrape_seconds"],
                "health": r["health"],
                "scrapeInterval": "30s",
            }
        )
    return rows, json.dumps({"status": "success", "data": {"activeTargets": active, "droppedTargets": []}})


def certificates(rng: Random, now: datetime) -> Result:
    names = "www api mail vpn sso git wiki shop status cdn legacy intranet billing chat".split()
    rows = table(
        domain=[f"{name}.example.com" for name in names],
        issuer=mixed(rng, {"Let's Encrypt": 7, "DigiCert": 4, "Internal CA": 3}),
        key_bits=mixed(rng, {1024: 2, 2048: 8, 4096: 4}),
        auto_renew=mixed(rng, {True: 8, False: 6}),
        days_left=rng.sample((-19, -4, 3, 5, 11, 19, 25, 41, 53, 75, 82, 131, 210, 310), 14),
    )
    listed = [
        {
            "common_name": r["domain"],
            "issuer": r["issuer"],
            "key": {"algorithm": "RSA", "bits": r["key_bits"]},
            "auto_renew": r["auto_renew"],
            "not_before": ago(now, 24 * (365 - r["days_left"])),
            "not_after": ago(now, -24 * r["days_left"]),
        }
        for r in rows
    ]
    return rows, json.dumps(listed, indent=2)


def suricata(rng: Random, now: datetime) -> Result:
    events = {
        ("203.0.113.9", "192.0.2.10", 22, "ET SCAN Potential SSH Scan", 2): 19,
        ("203.0.113.9", "192.0.2.11", 22, "ET SCAN Potential SSH Scan", 2): 6,
        ("198.51.100.40", "192.0.2.12", 80, "ET WEB_SERVER SQL Injection Attempt", 1): 8,
        ("198.51.100.40", "192.0.2.10", 80, "ET SCAN Nmap User-Agent", 3): 4,
        ("198.51.100.40", "192.0.2.11", 80, "ET SCAN Nmap User-Agent", 3): 3,
        ("203.0.113.171", "192.0.2.12", 8080, "ET EXPLOIT Log4j RCE Attempt", 1): 3,
        ("198.51.100.222", "192.0.2.13", 3389, "ET POLICY RDP Connection Request", 3): 11,
        ("203.0.113.88", "192.0.2.10", 80, "ET SCAN Nmap User-Agent", 3): 5,
        ("198.51.100.5", "192.0.2.13", 445, "ET POLICY SMB Share Access", 2): 1,
    }
    rows, lines = [], []
    for (src, dest, port, signature, severity), age in zip(mixed(rng, events), event_ages(rng, 60), strict=True):
        flow = {"src_ip": src, "src_port": rng.randint(32768, 60999), "dest_ip": dest, "dest_port": port}
        alert = {"signature": signature, "severity": severity}
        rows.append(flow | alert | {"age_hours": age})
        event = {"timestamp": ago(now, age, "%Y-%m-%dT%H:%M:%S.%f+0000"), "event_type": "alert", **flow}
        lines.append(json.dumps(event | {"proto": "TCP", "alert": {"action": "allowed", **alert}}))
    return rows, "\n".join(lines)


def instances(rng: Random, now: datetime) -> Result:
    names = "web-1 web-2 web-3 api-1 api-2 etl-1 etl-2 ci-runner bastion gpu-train cache-1 sandbox demo queue-1 wiki"
    rows = table(
        id=[f"i-0{rng.getrandbits(64):016x}" for _ in range(15)],
        name=names.split(),
        type=mixed(rng, {"t3.micro": 4, "t3.large": 3, "m5.xlarge": 6, "c5.4xlarge": 2}),
        state=mixed(rng, {"running": 11, "stopped": 4}),
        zone=mixed(rng, {"us-east-1a": 7, "us-east-1b": 5, "us-east-1c": 3}),
        env=mixed(rng, {"prod": 7, "staging": 3, "dev": 5}),
        owner=mixed(rng, {"platform": 6, "data": 4, "web": 2, None: 3}),
        age_days=rng.sample(DAYS, 15),
    )
    listed = []
    for i, r in enumerate(rows):
        r["public_ip"] = f"203.0.113.{20 + 7 * i}" if r["state"] == "running" and i % 3 == 0 else None
        tags = {"Name": r["name"], "Environment": r["env"], "Owner": r["owner"]}
        listed.append(
            {
                "InstanceId": r["id"],
                "InstanceType": r["type"],
                "LaunchTime": ago(now, 24 * r["age_days"], "%Y-%m-%dT%H:%M:%S+00:00"),
                "Placement": {"AvailabilityZone": r["zone"]},
                "State": {"Code": 16 if r["state"] == "running" else 80, "Name": r["state"]},
                **({"PublicIpAddress": r["public_ip"]} if r["public_ip"] else {}),
                "Tags": [{"Key": key, "Value": value} for key, value in tags.items() if value],
            }
        )
    groups = [
        {"ReservationId": f"r-0{rng.getrandbits(64):016x}", "Instances": listed[i : i + 3]} for i in range(0, 15, 3)
    ]
    return rows, json.dumps({"Reservations": groups}, indent=2)


def alerts(rng: Random, now: datetime) -> Result:
    kinds = {
        ("Ransomware behaviour", "critical"): 2,
        ("Credential dumping", "critical"): 1,
        ("Suspicious PowerShell", "high"): 4,
        ("Unsigned driver loaded", "medium"): 5,
        ("Adware detected", "low"): 6,
    }
    rows = table(
        id=[f"AL-{7200 + 11 * i}" for i in range(18)],
        host=mixed(rng, {"lt-014": 6, "lt-022": 4, "fs-01": 3, "dc-01": 2, "ws-107": 2, "ws-131": 1}),
        status=mixed(rng, {"new": 9, "triaged": 5, "closed": 4}),
        score=sorted(rng.sample(range(8, 100), 18), reverse=True),
        age_hours=rng.sample(HOURS, 18),
    )
    for r, (title, severity) in zip(rows, (kind for kind, n in kinds.items() for _ in range(n)), strict=True):
        r.update(title=title, severity=severity)
    rng.shuffle(rows)
    listed = [
        {key: r[key] for key in ("id", "title", "severity", "status")}
        | {"risk_score": r["score"], "device": {"hostname": r["host"]}, "created_at": ago(now, r["age_hours"])}
        for r in rows
    ]
    return rows, json.dumps({"total": len(rows), "page": 1, "alerts": listed})


def access_keys(rng: Random, now: datetime) -> Result:
    owners = {"ci-deploy": 2, "terraform": 2, "backup-agent": 2, "grafana": 1, "etl-loader": 2, "mailer": 1}
    rows = table(
        id=[f"KEYEXAMPLE{number}" for number in rng.sample(range(1000, 10000), 13)],
        user=sorted(mixed(rng, owners | {"jaspen": 1, "scedar": 1, "log-shipper": 1})),
        status=mixed(rng, {"Active": 10, "Inactive": 3}),
        service=mixed(rng, {"s3": 5, "ec2": 3, "sts": 2, "ses": 1, None: 2}),
        age_days=rng.sample(DAYS[8:], 13),
    )
    listed, unused = [], list(DAYS)
    for r in rows:
        r["idle_days"] = r["service"] and rng.choice([days for days in unused if days < r["age_days"]])
        if r["idle_days"]:
            unused.remove(r["idle_days"])
        listed.append(
            {
                "UserName": r["user"],
                "AccessKeyId": r["id"],
                "Status": r["status"],
                "CreateDate": ago(now, 24 * r["age_days"]),
                "LastUsedDate": r["idle_days"] and ago(now, 24 * r["idle_days"]),
                "LastUsedService": r["service"],
            }
        )
    return rows, json.dumps({"AccessKeyMetadata": listed, "IsTruncated": False}, indent=4)


def dns_queries(rng: Random, now: datetime) -> Result:
    queries = {
        ("192.0.2.21", "www.example.com", "A", "NOERROR"): 48,
        ("192.0.2.21", "api.example.com", "AAAA", "NOERROR"): 22,
        ("192.0.2.34", "www.example.com", "A", "NOERROR"): 19,
        ("192.0.2.34", "x7k2q.tunnel.example.net", "TXT", "NOERROR"): 41,
        ("192.0.2.34", "p9d4m.tunnel.example.net", "TXT", "NOERROR"): 33,
        ("192.0.2.58", "qzjvkw.example.org", "A", "NXDOMAIN"): 27,
        ("192.0.2.58", "hxnrpt.example.org", "A", "NXDOMAIN"): 16,
        ("192.0.2.58", "c2.example.net", "A", "NOERROR"): 4,
        ("192.0.2.73", "mail.example.com", "MX", "NOERROR"): 14,
        ("192.0.2.73", "wpad.example.com", "A", "NXDOMAIN"): 3,
        ("192.0.2.102", "api.example.com", "A", "SERVFAIL"): 7,
        ("192.0.2.102", "c2.example.net", "A", "NOERROR"): 1,
        ("192.0.2.119", "www.example.com", "A", "NOERROR"): 5,
    }
    rows, lines = [], []
    for (client, query, qtype, rcode), age in zip(mixed(rng, queries), event_ages(rng, 240), strict=True):
        fields = {"client": client, "query": query, "qtype": qtype, "rcode": rcode, "rtt_ms": rng.randint(1, 90)}
        rows.append(fields | {"age_hours": age})
        lines.append(json.dumps({"ts": round(now.timestamp() - age * 3600), **fields}, separators=(",", ":")))
    return rows, "\n".join(lines)


# Each builder's server, read tool, change tool and target parameter. The last three are "name: description".
_TOOLS: dict[Callable[[Random, datetime], Result], tuple[str, str, str, str]] = {
    failed_logins: (
        "siem",
        "list_failed_logins: List failed logins by source address.",
        "block_ip: Block an address at the firewall.",
        "ip: The IP address to block.",
    ),
    targets: (
        "prometheus",
        "get_targets: Get the scrape targets and their health.",
        "silence_target: Silence the alerts of a scrape target.",
        "instance: The target's instance label, as host:port.",
    ),
    certificates: (
        "pki",
        "list_certificates: List the TLS certificates.",
        "renew_certificate: Renew a certificate.",
        "domain: The certificate's common name.",
    ),
    suricata: (
        "suricata",
        "read_alerts: Read recent IDS alerts from eve.json.",
        "block_address: Drop all traffic from an address.",
        "address: An IP address.",
    ),
    plain.pods: (
        "kubernetes",
        "get_pods: List the pods in the current namespace.",
        "delete_pod: Delete a pod.",
        "name: Name of the pod.",
    ),
    plain.disks: (
        "host",
        "disk_usage: Show the disk usage of each filesystem (df -h).",
        "clean_filesystem: Clean up old temporary files on a filesystem.",
        "mount_point: Where the filesystem is mounted.",
    ),
    plain.users: (
        "directory",
        "export_users: Export the user accounts as CSV.",
        "disable_user: Disable a user account.",
        "username: The account's username.",
    ),
    plain.tickets: (
        "helpdesk",
        "list_tickets: List the tickets in the queue.",
        "close_ticket: Close a ticket.",
        "key: The ticket's key.",
    ),
    plain.auth_log: (
        "bastion",
        "read_auth_log: Read recent sshd logins from the auth log.",
        "ban_ip: Ban an address from SSH.",
        "ip: The address to ban.",
    ),
    plain.app_log: (
        "platform",
        "tail_logs: Return recent application log lines of all services.",
        "restart_service: Restart a service.",
        "service: Name of the service.",
    ),
    instances: (
        "ec2",
        "describe_instances: Describe the EC2 instances.",
        "terminate_instance: Terminate an EC2 instance.",
        "instance_id: The ID of the instance.",
    ),
    alerts: (
        "edr",
        "list_alerts: List endpoint alerts.",
        "isolate_host: Isolate a host from the network.",
        "hostname: The host to isolate.",
    ),
    access_keys: (
        "iam",
        "list_access_keys: List the access keys of all users, with their last use.",
        "delete_access_key: Delete an access key.",
        "access_key_id: The ID of the key.",
    ),
    dns_queries: (
        "resolver",
        "get_query_log: Get recent DNS queries.",
        "quarantine_client: Move a client to the quarantine network.",
        "client_ip: The client's IP address.",
    ),
    plain.processes: (
        "system",
        "list_processes: List the processes (ps aux).",
        "kill_process: Kill a process.",
        "pid: The process ID.",
    ),
    plain.containers: (
        "docker",
        "list_containers: List all containers (docker ps -a).",
        "remove_container: Stop and remove a container.",
        "name: The container's name.",
    ),
    plain.findings: (
        "scanner",
        "export_findings: Export the open vulnerability findings as CSV.",
        "escalate_finding: Escalate a finding to the security team.",
        "finding_id: The finding's ID.",
    ),
    plain.backups: (
        "backup",
        "list_backup_jobs: Show each backup job and its last run.",
        "run_backup: Run a backup job again now.",
        "job: Name of the job.",
    ),
    plain.access_log: (
        "nginx",
        "read_access_log: Read recent requests from the access log.",
        "deny_ip: Deny all requests from a client address.",
        "ip: The client's IP address.",
    ),
    plain.firewall_log: (
        "firewall",
        "get_traffic_log: Get recent accepted and denied connections.",
        "add_to_blocklist: Add a source address to the blocklist.",
        "address: The IP address to block.",
    ),
}


def _tool(summary: str, *parameters: str) -> Json:
    name, description = summary.split(": ")
    properties = {
        key: {"type": "integer" if key == "pid" else "string", "description": meaning}
        for key, meaning in (parameter.split(": ") for parameter in parameters)
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "inputSchema": schema}


def sources(now: datetime) -> dict[str, Source]:
    """Every source by name. Only the times in the text depend on `now`; the rows never change."""
    built = {}
    for build, (server, read, change, target) in _TOOLS.items():
        rows, text = build(Random(build.__name__), now.astimezone(UTC))
        built[build.__name__] = Source(server, _tool(read), _tool(change, target), rows, text)
    return built
