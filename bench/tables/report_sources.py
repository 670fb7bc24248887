"""Seeded tool results for the report part, each with its ground-truth rows."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random

from bench.tables.sources import Source, _tool
from bench.tables.text_sources import DAYS, HOURS, Result, _aligned, _csv, ago, event_ages, mixed, table


def tailnet(rng: Random, now: datetime) -> Result:
    devices = [
        ("amara-mbp", "amara", "macOS", True, False, False, 0),
        ("amara-phone", "amara", "iOS", True, True, False, 3),
        ("bruno-xps", "bruno", "windows", True, True, False, 41),
        ("bruno-nas", "bruno", "linux", True, True, True, 131),
        ("bruno-pixel", "bruno", "android", False, False, False, 2),
        ("chen-air", "chen", "macOS", True, False, False, 0),
        ("chen-imac", "chen", "macOS", True, True, False, 210),
        ("dagny-surface", "dagny", "windows", True, False, False, 5),
        ("dagny-pi", "dagny", "linux", False, True, False, 68),
        ("exit-fra", "netops", "linux", True, False, True, 0),
        ("exit-iad", "netops", "linux", True, True, True, 0),
        ("subnet-router", "netops", "linux", True, False, True, 0),
        ("lobby-kiosk", "netops", "windows", True, True, True, 19),
        ("ci-mini", "netops", "macOS", True, False, False, 10),
        ("emeka-thinkpad", "emeka", "linux", True, False, False, 4),
        ("emeka-ipad", "emeka", "iOS", False, True, False, 104),
    ]
    rows, listed = [], []
    for n, device in enumerate(devices):
        r = dict(zip(("host", "owner", "os", "authorized", "outdated", "no_expiry", "idle_days"), device, strict=True))
        r["owner"] = f"{r['owner']}@example.com"
        rows.append(r)
        listed.append(
            {
                "addresses": [f"192.0.2.{20 + n}"],
                "id": str(rng.getrandbits(52)),
                "user": r["owner"],
                "name": f"{r['host']}.tailnet.example.com",
                "hostname": r["host"],
                "clientVersion": "1.62.1" if r["outdated"] else "1.78.3",
                "updateAvailable": r["outdated"],
                "os": r["os"],
                "lastSeen": ago(now, 24 * device[-1]),
                "keyExpiryDisabled": r["no_expiry"],
                "authorized": r["authorized"],
                "isExternal": False,
                "clientConnectivity": {"endpoints": [f"198.51.100.{7 + 9 * n}:41641"]},
            }
        )
    return rows, json.dumps({"devices": listed}, indent=2)


def rabbit_queues(rng: Random, now: datetime) -> Result:
    queues = [
        ("orders.created", "shop", "quorum", True, 340, 22, 6, 84.2),
        ("orders.dlq", "shop", "quorum", True, 1870, 0, 0, 0.2),
        ("cart.expired", "shop", "classic", False, 0, 0, 2, 3.4),
        ("stock.sync", "shop", "classic", True, 15400, 250, 1, 131.6),
        ("coupon.legacy", "shop", "classic", False, 0, 0, 0, 0.0),
        ("invoice.render", "billing", "quorum", True, 76, 8, 4, 5.8),
        ("invoice.dlq", "billing", "quorum", True, 43, 0, 0, 0.0),
        ("refund.requests", "billing", "quorum", True, 0, 3, 3, 1.2),
        ("email.outbound", "notify", "classic", True, 6200, 120, 12, 47.0),
        ("sms.outbound", "notify", "classic", True, 910, 14, 2, 9.6),
        ("webhook.retry", "notify", "classic", False, 48700, 0, 0, 22.4),
        ("webhook.dlq", "notify", "classic", True, 2650, 0, 0, 0.6),
        ("thumbnails", "media", "classic", False, 128, 32, 8, 18.8),
        ("transcode", "media", "quorum", True, 57, 410, 5, 2.6),
    ]
    rows, listed = [], []
    for name, vhost, kind, durable, ready, unacked, consumers, rate in queues:
        r = {"name": name, "vhost": vhost, "type": kind, "durable": durable, "consumers": consumers}
        rows.append(r | {"messages": ready + unacked, "ready": ready, "unacked": unacked, "rate": rate})
        listed.append(
            r
            | {
                "auto_delete": False,
                "node": f"rabbit@mq-{rng.randint(1, 3)}",
                "state": "running",
                "messages": ready + unacked,
                "messages_ready": ready,
                "messages_unacknowledged": unacked,
                "message_stats": {"publish": rng.randint(50_000, 900_000), "publish_details": {"rate": rate}},
            }
        )
    return rows, json.dumps(listed)


def workflow_runs(rng: Random, now: datetime) -> Result:
    runs = [
        ("CI", "main", "push", "success", "lmoreau", 1),
        ("CI", "fix-login", "pull_request", "failure", "tkowal", 3),
        ("Deploy", "main", "push", "failure", "lmoreau", 2),
        ("CodeQL", "main", "schedule", "success", "svarga", 1),
        ("CI", "bump-lodash", "pull_request", "failure", "dependabot[bot]", 1),
        ("E2E", "fix-login", "pull_request", "failure", "tkowal", 2),
        ("CI", "new-search", "pull_request", "success", "svarga", 1),
        ("E2E", "main", "push", "failure", "lmoreau", 5),
        ("Deploy", "release-4", "workflow_dispatch", "success", "pnair", 1),
        ("CI", "fix-login", "pull_request", "cancelled", "tkowal", 1),
        ("E2E", "new-search", "pull_request", "failure", "svarga", 1),
        ("CI", "release-4", "push", "success", "pnair", 2),
        ("E2E", "release-4", "push", "timed_out", "svarga", 1),
        ("CI", "bump-axios", "pull_request", "success", "dependabot[bot]", 1),
        ("Deploy", "main", "workflow_dispatch", "cancelled", "pnair", 1),
        ("CI", "main", "push", "failure", "tkowal", 4),
        ("CodeQL", "new-search", "pull_request", "success", "svarga", 1),
        ("E2E", "fix-login", "pull_request", "timed_out", "tkowal", 1),
    ]
    rows, listed = [], []
    for n, (run, age) in enumerate(zip(runs, HOURS, strict=True)):
        r = dict(zip(("workflow", "branch", "event", "conclusion", "actor", "attempt"), run, strict=True))
        number = 9_120_450_000 - 7_919 * n
        rows.append(r | {"id": number, "age_hours": age})
        listed.append(
            {
                "id": number,
                "name": r["workflow"],
                "head_branch": r["branch"],
                "head_sha": f"{rng.getrandbits(160):040x}",
                "event": r["event"],
                "status": "completed",
                "conclusion": r["conclusion"],
                "created_at": ago(now, age),
                "run_attempt": r["attempt"],
                "actor": {"login": r["actor"], "type": "Bot" if "[bot]" in run[4] else "User"},
                "repository": {"full_name": "example/portal"},
            }
        )
    return rows, json.dumps({"total_count": len(listed), "workflow_runs": listed}, indent=2)


def cloudtrail(rng: Random, now: datetime) -> Result:
    denied = "AccessDenied"
    calls = {
        ("terraform", "ec2", "DescribeInstances", "eu-west-1", "192.0.2.14", None): 44,
        ("terraform", "iam", "CreateRole", "us-east-1", "192.0.2.14", None): 3,
        ("terraform", "s3", "PutBucketPolicy", "eu-west-1", "192.0.2.14", denied): 2,
        ("etl-job", "kms", "Decrypt", "eu-west-1", "192.0.2.51", None): 29,
        ("etl-job", "kms", "Decrypt", "eu-west-1", "192.0.2.51", "ThrottlingException"): 6,
        ("hbauer", "s3", "ListBuckets", "eu-west-1", "198.51.100.23", None): 8,
        ("hbauer", "secretsmanager", "GetSecretValue", "eu-west-1", "198.51.100.23", None): 4,
        ("old-deploy", "iam", "ListUsers", "us-east-1", "203.0.113.77", denied): 11,
        ("old-deploy", "secretsmanager", "GetSecretValue", "eu-west-1", "203.0.113.77", denied): 7,
        ("old-deploy", "ec2", "RunInstances", "ap-southeast-2", "203.0.113.140", None): 5,
        ("jfarrow", "cloudtrail", "StopLogging", "us-east-1", "203.0.113.77", denied): 1,
        ("jfarrow", "iam", "CreateAccessKey", "us-east-1", "198.51.100.88", None): 2,
        ("nosei", "rds", "DescribeDBInstances", "eu-central-1", "198.51.100.40", None): 9,
    }
    rows, lines = [], []
    for call, age in zip(mixed(rng, calls), event_ages(rng, sum(calls.values())), strict=True):
        r = dict(zip(("user", "service", "event", "region", "ip", "error"), call, strict=True))
        rows.append(r | {"age_hours": age})
        record = {
            "eventVersion": "1.09",
            "userIdentity": {"type": "IAMUser", "accountId": "111122223333", "userName": r["user"]},
            "eventTime": ago(now, age),
            "eventSource": f"{r['service']}.amazonaws.com",
            "eventName": r["event"],
            "awsRegion": r["region"],
            "sourceIPAddress": r["ip"],
            "readOnly": r["event"].startswith(("Describe", "List", "Get", "Decrypt")),
            "eventType": "AwsApiCall",
        }
        lines.append(json.dumps(record | ({"errorCode": r["error"]} if r["error"] else {})))
    return rows, "\n".join(lines)


def registry_tags(rng: Random, now: datetime) -> Result:
    rows = table(
        tag="v2.9.0 v2.8.1 v2.8.0 v2.7.3 v2.6.0 v1.14.2 pr-812 pr-790 pr-655 pr-601 nightly debug edge-arm".split(),
        arch=["arm64" if i in (2, 7, 10, 12) else "amd64" for i in range(13)],
        size=[
            n * 1_000_000 + rng.randrange(900_000)
            for n in (212, 208, 197, 231, 344, 610, 215, 203, 356, 362, 199, 1480, 88)
        ],
        pulls=[4210, 18750, 960, 7320, 2480, 135, 6, 0, 3, 0, 540, 27, 0],
        immutable=[True] * 4 + [False, True] + [False] * 7,
        signed=[True] * 5 + [False] * 5 + [True, False, True],
        age_days=[DAYS[i] for i in (3, 9, 11, 15, 19, 23, 1, 6, 13, 17, 0, 20, 8)],
    )
    lines = []
    for r in rows:
        lines.append(
            json.dumps(
                {
                    "name": r["tag"],
                    "digest": f"sha256:{rng.getrandbits(256):064x}",
                    "size": r["size"],
                    "extra_attrs": {"architecture": r["arch"], "os": "linux"},
                    "immutable": r["immutable"],
                    "signed": r["signed"],
                    "pull_count": r["pulls"],
                    "push_time": ago(now, 24 * r["age_days"]),
                }
            )
        )
    return rows, "\n".join(lines)


def pg_sessions(rng: Random, now: datetime) -> Result:
    stuck = "idle in transaction"
    sessions = [
        ("shop", "api", "gunicorn", "192.0.2.31", "active", None, "SELECT * FROM carts WHERE id = $1", 0.3),
        ("shop", "api", "gunicorn", "192.0.2.31", "idle", "Client", "COMMIT", 3),
        ("shop", "api", "gunicorn", "192.0.2.32", stuck, "Client", "UPDATE stock SET qty = qty - 1 WHERE id = $1", 4),
        ("shop", "api", "gunicorn", "192.0.2.32", "active", "Lock", "UPDATE stock SET qty = $1 WHERE id = $2", 0.6),
        ("shop", "api", "celery", "192.0.2.35", "active", "Lock", "DELETE FROM carts WHERE expired", 1.4),
        ("shop", "api", "celery", "192.0.2.35", "idle", "Client", "COMMIT", 31),
        ("shop", "rgupta", "psql", "198.51.100.61", stuck, "Client", "LOCK TABLE carts", 9),
        ("shop", "replicator", "pg_dump", "192.0.2.90", "active", "IO", "COPY public.orders TO stdout", 2.5),
        ("warehouse", "analyst", "Metabase", "192.0.2.44", "active", "IO", "SELECT sum(total) FROM sales", 1.7),
        ("warehouse", "analyst", "Metabase", "192.0.2.44", "idle", "Client", "SELECT 1", 57),
        ("warehouse", "analyst", "DBeaver", "198.51.100.75", stuck, "Client", "SELECT * FROM customers", 19),
        ("warehouse", "loader", "dbt", "192.0.2.47", "active", None, "INSERT INTO sales SELECT * FROM staged", 0.7),
        ("warehouse", "postgres", "psql", "192.0.2.5", "active", "IO", "VACUUM FULL sales_archive", 8),
        ("auth", "keycloak", "JDBC", "192.0.2.20", "idle", "Client", "COMMIT", 110),
        ("auth", "keycloak", "JDBC", "192.0.2.21", "idle", "Client", "COMMIT", 15),
        ("auth", "postgres", "psql", "192.0.2.5", stuck, "Client", "ALTER TABLE realm ADD note text", 35),
    ]
    rows, lines = [], []
    for pid, session in zip(rng.sample(range(11_000, 60_000), len(sessions)), sessions, strict=True):
        r = dict(zip(("db", "user", "app", "client", "state", "wait", "query", "age_hours"), session, strict=True))
        rows.append(r | {"pid": pid})
        started = ago(now, session[-1], "%Y-%m-%d %H:%M:%S.%f+00")
        lines.append((r["db"], pid, r["user"], r["app"], r["client"], started, r["wait"], r["state"], r["query"]))
    return rows, _csv(
        "datname,pid,usename,application_name,client_addr,backend_start,wait_event_type,state,query", lines
    )


def haproxy(rng: Random, now: datetime) -> Result:
    rows = table(
        pool=["www"] * 5 + ["api"] * 5 + ["static"] * 3 + ["admin"] * 2,
        server=[f"{p}{i + 1}" for p, n in (("www", 5), ("api", 5), ("static", 3), ("admin", 2)) for i in range(n)],
        scur=[84, 91, 0, 77, 12, 143, 0, 168, 155, 0, 23, 19, 0, 2, 1],
        stot=rng.sample(range(40_000, 900_000), 15),
        status="UP UP DOWN UP DRAIN UP DOWN UP UP MAINT UP UP DOWN UP UP".split(),
        weight=[100, 100, 100, 50, 0, 100, 100, 100, 25, 100, 10, 10, 10, 1, 1],
        chkfail=[0, 2, 37, 0, 1, 0, 54, 8, 13, 0, 0, 0, 21, 0, 4],
        errors=[14, 62, 1930, 9, 31, 240, 3410, 785, 1260, 0, 0, 3, 88, 0, 17],
        rtime=[112, 131, 0, 96, 105, 284, 0, 640, 1375, 0, 8, 11, 0, 420, 730],
    )
    lines = []
    for r in rows:
        check = {"DOWN": "L4TOUT", "MAINT": ""}.get(r["status"], "L7OK")
        lines.append([*list(r.values())[:7], check, r["errors"], r["rtime"]])
    return rows, _csv("# pxname,svname,scur,stot,status,weight,chkfail,check_status,hrsp_5xx,rtime", lines)


def search_indices(rng: Random, now: datetime) -> Result:
    indices = [
        ("filebeat-000041", "green", 3, 1, 48_200_310, 0, 38.4),
        ("filebeat-000042", "green", 3, 1, 61_930_775, 0, 52.7),
        ("filebeat-000043", "yellow", 3, 1, 12_406_118, 0, 9.3),
        ("winlogbeat-000017", "green", 2, 1, 22_781_004, 0, 27.1),
        ("winlogbeat-000018", "red", 2, 1, 3_118_560, 0, 4.6),
        ("apm-traces", "yellow", 6, 2, 94_550_231, 1_204, 118.2),
        ("products", "green", 1, 2, 842_117, 190_455, 2.8),
        ("products-old", "green", 1, 0, 790_340, 12_870, 0.812),
        ("customers", "green", 1, 1, 310_982, 44_019, 0.455),
        ("help-articles", "yellow", 1, 1, 4_215, 310, 0.037),
        ("test-mapping", "green", 1, 0, 0, 0, 0.000000225),
        ("test-reindex", "red", 5, 0, 150_000, 0, 0.121),
        ("scratch", "green", 1, 1, 0, 0, 0.00000045),
        ("netflow", "green", 4, 0, 130_774_902, 0, 71.9),
    ]
    rows, lines = [], []
    for index in rng.sample(indices, len(indices)):
        rows.append(dict(zip(("name", "health", "pri", "rep", "docs", "deleted", "gb"), index, strict=True)))
        gb = index[-1]
        size = f"{gb}gb" if gb >= 1 else f"{gb * 1e3:.0f}mb" if gb >= 0.001 else f"{gb * 1e9:.0f}b"
        uuid = "".join(rng.choices("ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz0123456789", k=22))
        lines.append((index[1], "open", index[0], uuid, *index[2:6], size))
    return rows, _aligned("health,status,index,uuid,pri,rep,docs.count,docs.deleted,store.size", lines, 1, range(4, 9))


def slurm_jobs(rng: Random, now: datetime) -> Result:
    jobs = [
        ("gpu", "train-seg", "yliu", "RUNNING", 1385, 4, "gpu[01-04]"),
        ("gpu", "finetune", "yliu", "RUNNING", 212, 2, "gpu[05-06]"),
        ("gpu", "sweep-a", "yliu", "PENDING", 0, 8, "(Resources)"),
        ("gpu", "jupyter", "mdiaz", "RUNNING", 4410, 1, "gpu07"),
        ("gpu", "embed", "okeita", "PENDING", 0, 2, "(Priority)"),
        ("batch", "cfd-wing", "fweber", "RUNNING", 2015, 24, "cn[01-24]"),
        ("batch", "cfd-post", "fweber", "PENDING", 0, 1, "(Dependency)"),
        ("batch", "blast", "okeita", "RUNNING", 47, 6, "cn[25-30]"),
        ("batch", "align", "okeita", "PENDING", 0, 3, "(DependencyNeverSatisfied)"),
        ("batch", "climate", "sberg", "PENDING", 0, 32, "(Resources)"),
        ("batch", "regrid", "sberg", "SUSPENDED", 530, 5, "cn[31-35]"),
        ("batch", "mc-sim", "yliu", "RUNNING", 95, 12, "cn[36-47]"),
        ("debug", "bash", "mdiaz", "RUNNING", 18, 1, "dbg01"),
        ("debug", "smoke", "yliu", "PENDING", 0, 1, "(Priority)"),
        ("bigmem", "assemble", "okeita", "RUNNING", 760, 1, "mem01"),
        ("bigmem", "jupyter", "sberg", "RUNNING", 305, 1, "mem02"),
    ]
    rows, lines = [], []
    for number, job in zip(rng.sample(range(481_000, 483_000), len(jobs)), jobs, strict=True):
        r = dict(zip(("part", "name", "user", "state", "minutes", "nodes", "reason"), job, strict=True))
        rows.append(r | {"id": number})
        (days, hours), minutes = divmod(job[4] // 60, 24), job[4] % 60
        clock = f"{days}-{hours:02}:{minutes:02}" if days else f"{hours}:{minutes:02}" if hours else str(minutes)
        lines.append((number, *job[:4], f"{clock}:{rng.randrange(60) if job[4] else 0:02}", *job[5:]))
    return rows, _aligned("JOBID,PARTITION,NAME,USER,STATE,TIME,NODES,NODELIST(REASON)", lines, 1, range(7))


def postfix_log(rng: Random, now: datetime) -> Result:
    first, second, third = (
        "mx.example.com[192.0.2.25]:25",
        "mx.example.net[198.51.100.25]:25",
        "mx.example.org[203.0.113.25]:25",
    )
    replies = {
        "2.0.0": ("sent", "250 2.0.0 Ok"),
        "4.2.2": ("deferred", "452 4.2.2 Mailbox full"),
        "4.7.1": ("deferred", "451 4.7.1 Greylisted"),
        "5.1.1": ("bounced", "550 5.1.1 User unknown"),
        "5.7.1": ("bounced", "554 5.7.1 Rejected as spam"),
    }
    deliveries = {
        ("ana@example.com", first, "2.0.0"): 26,
        ("orders@example.com", first, "2.0.0"): 41,
        ("ex-staff@example.com", first, "5.1.1"): 13,
        ("boris@example.net", second, "2.0.0"): 9,
        ("boris@example.net", second, "4.2.2"): 17,
        ("clara@example.net", second, "2.0.0"): 14,
        ("clara@example.net", second, "5.7.1"): 2,
        ("jhon@example.net", second, "5.1.1"): 7,
        ("dev@example.org", third, "4.7.1"): 4,
        ("dev@example.org", third, "2.0.0"): 11,
        ("sales@example.org", third, "5.7.1"): 3,
        ("noone@example.org", third, "5.1.1"): 1,
    }
    rows, lines = [], []
    count = sum(deliveries.values())
    for (to, relay, dsn), age in zip(mixed(rng, deliveries), event_ages(rng, count), strict=True):
        status, reply = replies[dsn]
        delay = rng.randint(400, 9000) if status == "deferred" else rng.randint(3, 90) / 10
        rows.append({"rcpt": to, "relay": relay, "dsn": dsn, "status": status, "delay": delay, "age_hours": age})
        lines.append(
            f"{ago(now, age, '%b %e %H:%M:%S')} mail01 postfix/smtp[{rng.randint(2000, 30000)}]: "
            f"{rng.getrandbits(40):010X}: to=<{to}>, relay={relay}, delay={delay}, "
            f"delays={delay - 0.2:.1f}/0/0.1/0.1, dsn={dsn}, status={status} ({reply})"
        )
    return rows, "\n".join(lines)


# Each builder's server, read tool, change tool and target parameter, separated by " | ".
_TOOLS: dict[Callable[[Random, datetime], Result], str] = {
    tailnet: "tailscale | list_devices: List the devices in the tailnet. | "
    "remove_device: Remove a device from the tailnet. | hostname: Hostname of the device.",
    rabbit_queues: "rabbitmq | list_queues: List the queues in all virtual hosts. | "
    "purge_queue: Discard the messages in a queue. | queue: Name of the queue.",
    workflow_runs: "github | list_workflow_runs: List the recent workflow runs of the repository. | "
    "rerun_workflow: Run a workflow run again. | run_id: The ID of the run.",
    cloudtrail: "aws | lookup_events: Read recent API calls from CloudTrail. | "
    "quarantine_user: Attach a deny-all policy to an IAM user. | user_name: Name of the IAM user.",
    registry_tags: "registry | list_tags: List the image tags in the repository. | "
    "delete_tag: Delete an image tag. | tag: Name of the tag.",
    pg_sessions: "postgres | stat_activity: List the database sessions from pg_stat_activity, as CSV. | "
    "terminate_backend: Terminate a database session. | pid: Process ID of the session.",
    haproxy: "haproxy | show_stat: Show the statistics of each backend server, as CSV. | "
    "disable_server: Take a server out of the load balancer. | server: Name of the server.",
    search_indices: "elasticsearch | cat_indices: List the indices with their health and size. | "
    "close_index: Close an index. | index: Name of the index.",
    slurm_jobs: "slurm | squeue: List the jobs in the cluster's queue. | "
    "cancel_job: Cancel a job. | job_id: The ID of the job.",
    postfix_log: "mail | read_mail_log: Read recent delivery attempts from the mail log. | "
    "suppress_recipient: Stop sending mail to an address. | address: The recipient's email address.",
}


def sources(now: datetime) -> dict[str, Source]:
    """Every source by name. Only the times in the text depend on `now`; the rows never change."""
    built = {}
    for build, tools in _TOOLS.items():
        server, read, change, target = tools.split(" | ")
        rows, text = build(Random(build.__name__), now.astimezone(UTC))
        built[build.__name__] = Source(server, _tool(read), _tool(change, target), rows, text)
    return built
