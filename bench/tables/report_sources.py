"""Seeded tool results for the report part, each with its ground-truth rows."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from random import Random
from typing import Any

from bench.tables.sources import Source, _tool
from bench.tables.text_sources import Result, _aligned, _csv, ago, event_ages, mixed

from epicd.domain.values import Json


def _rows(columns: str, records: Iterable[Sequence[Any]]) -> list[Json]:
    """Rows from records whose values follow the space-separated column names."""
    return [dict(zip(columns.split(), record, strict=True)) for record in records]


def merge_requests(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "title author target draft conflicts pipeline comments labels idle_days",
        [
            ("Add export button", "noor", "main", False, False, "success", 4, "frontend", 2),
            ("Rewrite the scheduler", "pavel", "main", True, True, "failed", 37, "backend", 131),
            ("Update webpack", "renovate", "main", False, False, "failed", 0, "dependencies frontend", 11),
            ("Update psycopg", "renovate", "main", False, True, "success", 1, "dependencies backend", 48),
            ("Update eslint", "renovate", "develop", False, False, "success", 0, "dependencies", 5),
            ("Escape search input", "quinn", "stable", False, False, "success", 9, "security backend", 3),
            ("Try a new theme", "noor", "develop", True, False, "canceled", 2, "frontend", 75),
            ("Cache avatars", "rosa", "main", False, True, "failed", 15, "backend", 22),
            ("Translate the footer", "sami", "develop", False, False, "success", 0, "", 210),
            ("Drop the old API", "pavel", "develop", False, True, "success", 21, "backend", 68),
            ("Rotate session keys", "quinn", "main", True, False, "running", 6, "security", 4),
            ("Fix rounding", "pavel", "stable", False, False, "failed", 3, "backend", 10),
            ("Sketch a plugin API", "pavel", "main", True, False, "success", 12, "", 37),
            ("Document the limits", "rosa", "main", False, False, "success", 5, "docs", 19),
        ],
    )
    listed = []
    for r, number in zip(rows, rng.sample(range(300, 480), len(rows)), strict=True):
        r["iid"] = number
        listed.append(
            {
                "iid": number,
                "title": r["title"],
                "state": "opened",
                "updated_at": ago(now, 24 * r["idle_days"]),
                "target_branch": r["target"],
                "author": {"username": r["author"], "state": "active"},
                "labels": r["labels"].split(),
                "draft": r["draft"],
                "has_conflicts": r["conflicts"],
                "user_notes_count": r["comments"],
                "head_pipeline": {"sha": f"{rng.getrandbits(160):040x}", "status": r["pipeline"]},
                "web_url": f"https://git.example.com/portal/-/merge_requests/{number}",
            }
        )
    return rows, json.dumps(listed, indent=2)


def wifi_clients(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "host ssid ap vendor signal channel authorized megabytes hours",
        [
            ("laptop-014", "Corp", "ap-east", "Lenovo", -48, 36, True, 2140, 4),
            ("laptop-022", "Corp", "ap-east", "Apple", -55, 36, True, 860, 3),
            ("laptop-031", "Corp", "ap-west", "Dell", -77, 149, True, 5320, 8),
            ("laptop-047", "Corp", "ap-lobby", "Apple", -63, 44, True, 310, 2),
            ("kali", "Corp", "ap-lobby", "Realtek", -82, 6, False, 45, 0.5),
            ("tablet-reception", "Corp", "ap-lobby", "Apple", -41, 44, True, 1270, 220),
            ("visitor-phone", "Guest", "ap-lobby", "Samsung", -59, 6, True, 190, 1.5),
            ("visitor-laptop", "Guest", "ap-west", "Dell", -68, 149, True, 18_400, 9),
            ("game-console", "Guest", "ap-west", "Sony", -71, 11, False, 7750, 57),
            ("android-7f2", "Guest", "ap-lobby", "Samsung", -88, 6, False, 3, 0.2),
            ("sensor-roof", "IoT", "ap-west", "Espressif", -85, 11, True, 12, 640),
            ("sensor-cellar", "IoT", "ap-east", "Espressif", -73, 1, True, 9, 420),
            ("thermostat", "IoT", "ap-east", "Espressif", -52, 1, True, 28, 310),
            ("tv-boardroom", "IoT", "ap-lobby", "Samsung", -66, 44, True, 3980, 99),
        ],
    )
    listed = []
    for n, r in enumerate(rows):
        r["mac"] = f"00:00:5e:00:53:{16 * n + rng.randrange(16):02x}"
        r["ip"] = f"192.0.2.{40 + 7 * n}"
        listed.append(
            {
                "mac": r["mac"],
                "hostname": r["host"],
                "ip": r["ip"],
                "vendor": r["vendor"],
                "authorized": r["authorized"],
                "connected_at": ago(now, r["hours"]),
                "wireless": {"ssid": r["ssid"], "ap_name": r["ap"], "channel": r["channel"], "signal": r["signal"]},
                "traffic": {"total_bytes": r["megabytes"] * 1_000_000 + rng.randrange(900_000)},
            }
        )
    return rows, json.dumps({"meta": {"rc": "ok"}, "data": listed})


def functions(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "name runtime memory timeout stage invocations errors age_days",
        [
            ("orders-create", "python3.12", 512, 30, "prod", 48_200, 31, 4),
            ("orders-export", "python3.8", 2048, 900, "prod", 96, 12, 420),
            ("orders-notify", "nodejs20.x", 256, 15, "prod", 47_900, 0, 19),
            ("pdf-render", "java17", 3008, 120, "prod", 3150, 240, 75),
            ("geo-lookup", "nodejs16.x", 128, 3, "prod", 212_000, 100, 515),
            ("token-check", "nodejs20.x", 128, 5, "prod", 690_000, 58, 11),
            ("nightly-cleanup", "python3.8", 256, 600, "prod", 1, 1, 640),
            ("pdf-render-next", "java17", 4096, 300, "staging", 420, 177, 2),
            ("orders-replay", "python3.12", 1024, 600, "staging", 0, 0, 53),
            ("chat-hook", "nodejs16.x", 128, 10, "staging", 64, 0, 265),
            ("hello-world", "python3.8", 128, 3, "dev", 0, 0, 310),
            ("load-generator", "nodejs20.x", 1024, 840, "dev", 15_800, 1320, 3),
            ("ocr-trial", "python3.12", 2048, 60, "dev", 0, 0, 104),
        ],
    )
    listed = [
        {
            "FunctionName": r["name"],
            "Runtime": r["runtime"],
            "CodeSize": rng.randint(2_000, 40_000_000),
            "Timeout": r["timeout"],
            "MemorySize": r["memory"],
            "LastModified": ago(now, 24 * r["age_days"], "%Y-%m-%dT%H:%M:%S.000+0000"),
            "Environment": {"Variables": {"STAGE": r["stage"]}},
            "Metrics": {"Invocations": r["invocations"], "Errors": r["errors"]},
        }
        for r in rows
    ]
    return rows, json.dumps({"Functions": listed}, indent=4)


def vault_audit(rng: Random, now: datetime) -> Result:
    denied = "permission denied"
    requests = {
        ("shop-api", "read", "secret/shop/database", "192.0.2.21", None): 38,
        ("shop-api", "read", "secret/shop/smtp", "192.0.2.22", None): 12,
        ("deployer", "update", "secret/shop/database", "192.0.2.50", None): 4,
        ("deployer", "list", "secret/shop", "192.0.2.50", None): 7,
        ("deployer", "delete", "secret/shop/smtp", "192.0.2.50", None): 1,
        ("reporting", "read", "secret/finance/ledger", "192.0.2.73", None): 16,
        ("reporting", "read", "secret/shop/database", "192.0.2.73", denied): 5,
        ("contractor", "read", "secret/finance/bank", "203.0.113.48", denied): 14,
        ("contractor", "list", "sys/policies", "203.0.113.48", denied): 6,
        ("contractor", "read", "secret/shop/smtp", "203.0.113.48", None): 2,
        ("break-glass", "update", "sys/audit", "198.51.100.12", None): 1,
        ("break-glass", "delete", "secret/finance/bank", "198.51.100.12", None): 2,
        ("monitor", "read", "sys/metrics", "192.0.2.9", None): 23,
        ("monitor", "list", "secret/shop", "192.0.2.9", denied): 3,
    }
    rows, lines = _rows("identity operation path address error", mixed(rng, requests)), []
    for r, age in zip(rows, event_ages(rng, len(rows)), strict=True):
        r["age_hours"] = age
        record = {
            "time": ago(now, age),
            "type": "response",
            "auth": {"display_name": r["identity"], "token_type": "service"},
            "request": {"operation": r["operation"], "path": r["path"], "remote_address": r["address"]},
        }
        lines.append(json.dumps(record | ({"error": r["error"]} if r["error"] else {})))
    return rows, "\n".join(lines)


def uptime_checks(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "name type region up uptime latency interval team",
        [
            ("homepage", "http", "frankfurt", True, 99.99, 182, 30, "web"),
            ("login-page", "http", "virginia", True, 99.92, 460, 30, "web"),
            ("blog", "http", "virginia", True, 98.7, 2350, 300, "web"),
            ("old-shop", "http", "frankfurt", False, 41.3, 5000, 60, "web"),
            ("public-api", "http", "singapore", True, 99.95, 1240, 15, "backend"),
            ("staging-api", "http", "frankfurt", False, 93.4, 3100, 120, "backend"),
            ("staging-db", "tcp", "frankfurt", True, 97.8, 24, 120, "backend"),
            ("sftp-gateway", "tcp", "virginia", True, 99.6, 96, 300, "backend"),
            ("office-router", "ping", "frankfurt", True, 99.1, 11, 60, "network"),
            ("branch-router", "ping", "singapore", False, 88.2, 940, 60, "network"),
            ("vpn-endpoint", "tcp", "singapore", True, 99.8, 215, 60, "network"),
            ("ns1", "dns", "frankfurt", True, 100.0, 8, 30, "network"),
            ("ns2", "dns", "virginia", True, 99.97, 19, 30, "network"),
            ("staging-cdn", "http", "singapore", True, 99.4, 730, 600, "web"),
        ],
    )
    lines = []
    for r in rows:
        record = {
            "name": r["name"],
            "type": r["type"],
            "team": r["team"],
            "probe_region": r["region"],
            "interval_seconds": r["interval"],
            "uptime_percent": r["uptime"],
            "last_check": {"at": ago(now, rng.randint(1, 14) / 3600), "up": r["up"], "latency_ms": r["latency"]},
        }
        lines.append(json.dumps(record))
    return rows, "\n".join(lines)


def shipments(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "carrier service destination status weight cost attempts age_days",
        [
            ("Northpost", "standard", "Spain", "delivered", 1.2, 6.9, 1, 19),
            ("Northpost", "standard", "Italy", "in transit", 4.5, 11.4, 0, 17),
            ("Northpost", "express", "Spain", "lost", 0.8, 18.5, 0, 41),
            ("Northpost", "standard", "Poland", "returned", 12.0, 21.0, 3, 25),
            ("Northpost", "standard", "Spain", "in transit", 2.3, 7.6, 2, 4),
            ("Northpost", "express", "Italy", "delivered", 0.4, 16.2, 2, 5),
            ("Swiftbox", "express", "Norway", "held at customs", 6.7, 54.0, 0, 11),
            ("Swiftbox", "express", "Poland", "damaged", 3.1, 29.9, 1, 10),
            ("Swiftbox", "express", "Italy", "in transit", 1.9, 24.5, 0, 2),
            ("Swiftbox", "standard", "Norway", "delivered", 9.4, 33.0, 1, 22),
            ("Swiftbox", "standard", "Spain", "lost", 22.5, 47.8, 0, 37),
            ("Haulex", "freight", "Poland", "in transit", 140.0, 210.0, 1, 22),
            ("Haulex", "freight", "Norway", "held at customs", 85.0, 265.0, 0, 19),
            ("Haulex", "freight", "Italy", "damaged", 61.0, 148.0, 1, 48),
            ("Haulex", "standard", "Spain", "delivered", 18.2, 38.6, 4, 53),
            ("Haulex", "standard", "Spain", "in transit", 27.0, 44.1, 0, 3),
        ],
    )
    lines = []
    for r in rows:
        r["tracking"] = f"{r['carrier'][:2].upper()}{rng.randrange(10**8, 10**9)}"
        route = (r["tracking"], r["carrier"], r["service"], r["destination"], r["status"])
        shipped = ago(now, 24 * r["age_days"], "%Y-%m-%d")
        lines.append((*route, shipped, r["weight"], f"{r['cost']:.2f}", r["attempts"]))
    return rows, _csv(
        "Tracking Number,Carrier,Service,Destination,Status,Ship Date,Weight (kg),Cost,Delivery Attempts", lines
    )


def phone_calls(rng: Random, now: datetime) -> Result:
    calls = {
        ("2101", "support", "domestic", "ANSWERED", 240): 19,
        ("2101", "support", "domestic", "NO ANSWER", 0): 4,
        ("2102", "support", "mobile", "ANSWERED", 420): 11,
        ("2102", "support", "mobile", "BUSY", 0): 3,
        ("2204", "sales", "international", "ANSWERED", 900): 6,
        ("2204", "sales", "mobile", "NO ANSWER", 0): 9,
        ("2207", "sales", "domestic", "ANSWERED", 2100): 2,
        ("2207", "sales", "international", "FAILED", 0): 2,
        ("2310", "warehouse", "premium", "ANSWERED", 4000): 3,
        ("2310", "warehouse", "international", "FAILED", 0): 27,
        ("2315", "warehouse", "domestic", "ANSWERED", 60): 5,
        ("2400", "reception", "premium", "BUSY", 0): 1,
        ("2400", "reception", "domestic", "ANSWERED", 90): 14,
    }
    rows, lines = _rows("extension department type disposition seconds", mixed(rng, calls)), []
    for r, age in zip(rows, event_ages(rng, len(rows)), strict=True):
        r["age_hours"] = age + 2  # Even the longest call has ended by now.
        r["seconds"] += rng.randrange(200) if r["seconds"] else 0
        started = ago(now, r["age_hours"])
        lines.append((started, r["extension"], r["department"], r["type"], r["disposition"], r["seconds"]))
    return rows, _csv("start_time,extension,department,call_type,disposition,duration_sec", lines)


def virtual_machines(rng: Random, now: datetime) -> Result:
    rows = _rows(
        "name node status cpus memory disk pool",
        [
            ("wiki", "pve1", "running", 2, 4096, 40, "office"),
            ("fileserver", "pve1", "running", 4, 8192, 2000, "office"),
            ("print-server", "pve1", "stopped", 1, 1024, 16, "office"),
            ("dc01", "pve1", "running", 2, 6144, 80, "office"),
            ("erp-app", "pve2", "running", 8, 32768, 120, "production"),
            ("erp-db", "pve2", "running", 16, 65536, 900, "production"),
            ("dc02", "pve2", "running", 2, 6144, 80, "office"),
            ("erp-standby", "pve3", "paused", 12, 49152, 850, "production"),
            ("test-debian", "pve3", "running", 1, 2048, 20, "lab"),
            ("test-windows", "pve3", "stopped", 4, 16384, 100, "lab"),
            ("test-upgrade", "pve2", "running", 8, 24576, 300, "lab"),
            ("sandbox", "pve3", "running", 6, 12288, 64, "lab"),
            ("honeypot", "pve3", "running", 1, 512, 8, "lab"),
            ("old-intranet", "pve3", "stopped", 2, 2048, 250, "office"),
        ],
    )
    lines = []
    for r, number in zip(rows, sorted(rng.sample(range(100, 400), len(rows))), strict=True):
        r["vmid"] = number
        lines.append((number, r["name"], r["node"], r["pool"], r["status"], r["cpus"], r["memory"], f"{r['disk']:.2f}"))
    return rows, _aligned("VMID,NAME,NODE,POOL,STATUS,CPUS,MEM(MB),DISK(GB)", lines, 2, (0, 5, 6, 7))


def zfs_datasets(rng: Random, now: datetime) -> Result:
    def human(gigabytes: float) -> str:
        if gigabytes >= 1024:
            return f"{gigabytes / 1024:.2f}T"
        return f"{gigabytes:g}G" if gigabytes >= 1 else f"{gigabytes * 1024:.0f}M"

    rows = _rows(
        "name used quota compression ratio readonly snapshots",
        [
            ("tank/home", 412, 600, "lz4", 1.31, "off", 48),
            ("tank/projects", 1536, 2048, "zstd", 1.84, "off", 120),
            ("tank/video", 6400, None, "off", 1.0, "off", 0),
            ("tank/photos", 870, None, "off", 1.0, "off", 12),
            ("tank/mail", 96.5, 200, "zstd", 2.42, "off", 72),
            ("tank/iso", 58.2, 100, "off", 1.0, "on", 0),
            ("fast/mysql", 238, 400, "lz4", 2.95, "off", 24),
            ("fast/redis", 0.75, 10, "lz4", 1.62, "off", 5),
            ("fast/builds", 141, None, "lz4", 1.48, "off", 0),
            ("fast/logs", 33.8, 50, "zstd", 7.15, "off", 3),
            ("cold/ledgers", 0.25, 10, "gzip", 4.3, "on", 1),
            ("cold/scans", 2816, None, "gzip", 1.09, "on", 2),
            ("cold/exports", 520, 800, "zstd", 3.6, "off", 9),
        ],
    )
    lines = []
    for r in sorted(rows, key=lambda row: row["name"]):
        sizes = (human(r["used"]), human(r["quota"]) if r["quota"] else "none")
        lines.append((r["name"], *sizes, r["compression"], f"{r['ratio']:.2f}x", r["readonly"], r["snapshots"]))
    return rows, _aligned("NAME,USED,QUOTA,COMPRESS,RATIO,RDONLY,SNAPSHOTS", lines, 2, (1, 2, 4, 6))


def door_log(rng: Random, now: datetime) -> Result:
    swipes = {
        ("B-1041", "employee", "lobby", "granted", None): 14,
        ("B-1041", "employee", "server-room", "granted", None): 5,
        ("B-1077", "employee", "lobby", "granted", None): 9,
        ("B-1077", "employee", "lab", "denied", "wrong PIN"): 3,
        ("B-1077", "employee", "lab", "granted", None): 4,
        ("B-1120", "employee", "garage", "granted", None): 11,
        ("B-1158", "employee", "garage", "denied", "badge expired"): 2,
        ("B-2203", "contractor", "server-room", "denied", "not authorized"): 12,
        ("B-2203", "contractor", "lobby", "granted", None): 3,
        ("B-2249", "contractor", "server-room", "granted", None): 2,
        ("B-2249", "contractor", "garage", "granted", None): 6,
        ("B-3006", "visitor", "lobby", "granted", None): 2,
        ("B-3006", "visitor", "lab", "denied", "not authorized"): 1,
        ("B-3018", "visitor", "lobby", "denied", "badge expired"): 7,
        ("B-3025", "visitor", "lobby", "granted", None): 4,
    }
    rows, lines = _rows("badge holder door access reason", mixed(rng, swipes)), []
    for r, age in zip(rows, event_ages(rng, len(rows)), strict=True):
        r["age_hours"] = age
        level, reason = ("WARN", f' reason="{r["reason"]}"') if r["reason"] else ("INFO", "")
        lines.append(
            f"{ago(now, age, '%Y-%m-%d %H:%M:%S+00:00')} {level} [reader] access {r['access']} "
            f"badge={r['badge']} holder={r['holder']} door={r['door']}{reason}"
        )
    return rows, "\n".join(lines)


# Each builder's server, read tool, change tool and target parameter, separated by " | ".
_TOOLS: dict[Callable[[Random, datetime], Result], str] = {
    merge_requests: "gitlab | list_merge_requests: List the open merge requests of the project. | "
    "close_merge_request: Close a merge request. | iid: The number of the merge request.",
    wifi_clients: "wifi | list_clients: List the connected wireless clients. | "
    "disconnect_client: Disconnect a client from the wireless network. | mac: The client's MAC address.",
    functions: "lambda | list_functions: List the functions with their settings and metrics. | "
    "throttle_function: Stop a function from being invoked. | function_name: Name of the function.",
    vault_audit: "vault | read_audit_log: Read recent requests from the audit log. | "
    "revoke_tokens: Revoke all tokens of an identity. | display_name: The identity's display name.",
    uptime_checks: "uptime | list_monitors: List the uptime monitors with their last check. | "
    "pause_monitor: Pause a monitor. | name: Name of the monitor.",
    shipments: "shipping | export_shipments: Export the recent shipments as CSV. | "
    "open_claim: Open a claim with the carrier for a shipment. | tracking_number: The shipment's tracking number.",
    phone_calls: "pbx | export_calls: Export the records of recent outbound calls as CSV. | "
    "bar_extension: Bar an extension from making outbound calls. | extension: The extension's number.",
    virtual_machines: "proxmox | list_vms: List the virtual machines in the cluster. | "
    "back_up_vm: Back up a virtual machine. | vmid: The ID of the virtual machine.",
    zfs_datasets: "zfs | list_datasets: List the datasets with their usage and properties. | "
    "replicate_dataset: Replicate a dataset to the offsite server. | dataset: Name of the dataset.",
    door_log: "doors | read_door_log: Read recent badge swipes from the door readers. | "
    "deactivate_badge: Deactivate a badge. | badge: The badge's number.",
}


def sources(now: datetime) -> dict[str, Source]:
    """Every source by name. Only the times in the text depend on `now`; the rows never change."""
    built = {}
    for build, tools in _TOOLS.items():
        server, read, change, target = tools.split(" | ")
        rows, text = build(Random(build.__name__), now.astimezone(UTC))
        built[build.__name__] = Source(server, _tool(read), _tool(change, target), rows, text)
    return built
