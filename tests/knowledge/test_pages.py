"""A page that is found gives the section that was asked for, with the local model and without it."""

import sqlite3
from contextlib import closing

import pytest
from tests.knowledge.runbooks import FILES, base, put, search
from tests.support.daemon import Daemon
from tests.support.documents import agent, policy

TOKEN = "ghp_" + "a1B2" * 9
STEPS = "".join(f"### Stage {number}\n\nTurn valve {number}.\n\n" for number in range(1, 7))
PAGES = {
    "QueueBacklog.md": f"""---
title: Queue Backlog
weight: 20
owner: team-otter
deploy: {TOKEN}
tags:
  - rabbitmq
---
# QueueBacklog
## Meaning
The queue has a backlog of over 10,000 messages.
## Impact
Orders are confirmed late.
## Possible causes
A consumer has crashed.
## Diagnosis
List the consumers.
### Fix the dashboard first
The queue backlog panel is often stale.
## Mitigation
Start two more workers.
## Rollback
Stop the added workers.
## Escalation
Page the messaging lead.
""",
    "QueueBacklogCritical.md": "# QueueBacklogCritical\n## Meaning\nThe queue backlog is critical.\n## Fix\nShed load.",
    "QueueStalled.md": "# QueueStalled\n## Meaning\nNothing moves.\n## Mitigation\nTODO\n## Resolution\n",
    "cert.md": (
        '\ufeff+++\r\ntitle = "Certificate Expiring"\r\nseverity = "page"\r\n+++\r\n'
        "A certificate has under a week left.\r\n"
        "## Troubleshooting\r\nRun openssl on the expiring certificate.\r\n## 2. Steps to resolve\r\nRenew it.\r\n"
    ),
    "boiler.md": f"# Boiler Overheating\n## Symptoms\nThe gauge is red and steam escapes.\n## Remediation\n{STEPS}",
    "rollback.md": "# Rollback Failed\n## Meaning\nA release is stuck.\n## Rollback\nRetry.\n## Solution\nPin the tag.",
    "flat.md": "# Fan Noise\nIt rattles.\n# Impact\nNobody sleeps.\n# Workaround\nWedge it.",
    "many.md": """# Alerts
## CacheCold
### Meaning
Hits are rare.
### Solution
Warm it.
## CacheEvicting
### Meaning
Keys vanish early.
## DNS resolution
### Cause
A stale forwarder.
### Solution
Flush unbound.
""",
    "guide.md": """# Operations guide
## Clock skew
Restart chrony when the clock has skew.
## Recovery
Reinstall from the golden image.
## Troubleshooting
### Printer offline
Plug it in.
### Badge reader beeps
Wipe the glass.
""",
    "index.md": "---\ntitle: Zeppelin hangar\nweight: 1\n---\n",
    "wiki.html": "<h1>Tunnel Down</h1><h2>Overview</h2><p>The tunnel is down.<h2>Recovery</h2><p>Rekey the peer.",
    "zh/勒索.md": FILES["zh/勒索.md"] + "\n## 影响\n\n勒索软件会加密文件。\n",
    "zh/工具.md": "# 工具\n\n服务器用户可以查询、创建、删除和更新系统里的所有文件，并且检查网络状态和错误日志。\n",
}


@pytest.fixture(scope="module", params=["words", "model"])
def d(tmp_path_factory, request):
    with Daemon(tmp_path_factory.mktemp("pages"), scripted=request.param == "words") as d:
        put(d, PAGES)
        yield d.write(base(), agent(tools=[], knowledge="runbooks"), policy()).start()


@pytest.mark.parametrize(
    ("question", "section"),
    [
        ("How do I fix Queue Backlog?", "QueueBacklog > Mitigation"),
        ("queuebacklog is firing, what should I do?", "QueueBacklog > Mitigation"),
        ("What does QueueBacklog mean?", "QueueBacklog > Meaning"),
        ("What is QueueBacklog?", "QueueBacklog > Meaning"),
        ("What is the impact of QueueBacklog?", "QueueBacklog > Impact"),
        ("Why is QueueBacklog firing?", "QueueBacklog > Possible causes"),
        ("What should I do to diagnose QueueBacklog?", "QueueBacklog > Diagnosis"),
        ("How do I troubleshoot QueueBacklog?", "QueueBacklog > Diagnosis"),
        ("How do I roll back QueueBacklog?", "QueueBacklog > Rollback"),
        ("Who do I escalate QueueBacklog to?", "QueueBacklog > Escalation"),
        ("How do I mitigate QueueBacklogCritical?", "QueueBacklogCritical > Fix"),
        ("How do I fix Certificate Expiring?", "Certificate Expiring > 2. Steps to resolve"),
        ("How do I diagnose Certificate Expiring?", "Certificate Expiring > Troubleshooting"),
        ("What does Certificate Expiring mean?", "Certificate Expiring"),
        ("The gauge is red and steam escapes. What do I do?", "Boiler Overheating > Remediation > Stage 1"),
        ("Rollback Failed: how do I fix it?", "Rollback Failed > Solution"),
        ("How do I fix Fan Noise?", "Workaround"),
        ("How do I fix CacheCold?", "Alerts > CacheCold > Solution"),
        ("How do I fix DNS resolution?", "Alerts > DNS resolution > Solution"),
        ("How do I fix Tunnel Down?", "Tunnel Down > Recovery"),
        ("勒索软件怎么处置", "勒索软件 > 处置步骤"),
        # No other runbook's remedy stands in for one that is missing, or that has a heading of its own.
        ("How do I fix QueueStalled?", "QueueStalled > Meaning"),
        ("How do I fix CacheEvicting?", "Alerts > CacheEvicting > Meaning"),
        ("How do I fix clock skew?", "Operations guide > Clock skew"),
        ("How do I fix a badge reader that beeps?", "Operations guide > Troubleshooting > Badge reader beeps"),
        # These ask for no section.
        ("orders are confirmed late", "QueueBacklog > Impact"),
        ("How many messages should I fix in a queue backlog of over 10,000?", "QueueBacklog > Meaning"),
    ],
)
def test_the_section_that_is_asked_for_comes_first_in_a_search_and_in_a_run(d, question, section):
    found = search(d, question)
    assert (found[0]["section"], found[0]["relevant"]) == (section, True)
    assert [one["score"] for one in found] == sorted((one["score"] for one in found), reverse=True)
    assert d.run(question)["answer"].startswith(f"From {found[0]['source']} ({section}):")


def test_a_long_remedy_is_quoted_whole_and_in_order(d):
    answer = d.run("How do I fix Boiler Overheating?")["answer"]
    assert [line for line in answer.splitlines() if "valve" in line] == [f"  > Turn valve {n}." for n in range(1, 7)]
    assert len(search(d, "How do I fix Boiler Overheating?", limit=2)) == 2


def test_two_sections_come_in_the_order_asked(d):
    found = search(d, "What is the impact of QueueBacklog, and how do I fix it?", ranking="rrf")
    assert [one["section"] for one in found[:2]] == ["QueueBacklog > Impact", "QueueBacklog > Mitigation"]


@pytest.mark.parametrize("ranking", ["weighted", "rrf", "bm25"])
@pytest.mark.parametrize(
    ("query", "source"),
    [("rabbitmq", "QueueBacklog.md"), ("team-otter", "QueueBacklog.md"), ("zeppelin hangar", "index.md")],
)
def test_front_matter_finds_its_page_and_is_never_a_passage(d, query, source, ranking):
    found = search(d, query, ranking=ranking, limit=100)
    assert found[0]["source"] == f"runbooks/{source}" and found[0]["relevant"]
    assert not any("weight" in one["text"] or "title" in one["text"] for one in found)
    assert len({(one["source"], one["text"]) for one in found}) == len(found)


def test_a_field_that_is_asked_for_is_quoted_without_the_others(d):
    answer = d.run("Who owns QueueBacklog?")["answer"]
    assert answer.splitlines()[1] == "  > owner: team-otter" and "weight" not in answer
    assert "severity: page" in search(d, "What is the severity of Certificate Expiring?")[0]["text"]
    text = search(d, "What is the deploy of QueueBacklog?")[0]["text"]
    assert "deploy: [" in text and TOKEN not in text


def test_asking_for_a_section_does_not_make_a_page_relevant(d):
    assert d.run("How do I repair my grandmother's violin?")["briefs"] == []


def test_a_chunk_that_the_model_cannot_read_is_found_only_by_its_words(d):
    found = search(d, "Our purchases take too long on the computer", limit=100)
    assert all(one["score"] < 0.1 and not one["relevant"] for one in found if "/zh/" in one["source"])
    assert search(d, "ransomware")[0]["relevant"]
    assert search(d, "检查网络状态")[0]["source"] == "runbooks/zh/工具.md"


def test_an_index_from_before_metadata_is_made_anew(tmp_path):
    with Daemon(tmp_path, scripted=True) as d:
        put(d, PAGES)
        d.write(base()).start().stop()
        with closing(sqlite3.connect(next((d.state / "knowledge").glob("*/index.db")))) as index:
            index.executescript("ALTER TABLE chunks DROP COLUMN kind; PRAGMA user_version = 2")
        assert search(d.start(), "How do I fix QueueBacklog?")[0]["section"] == "QueueBacklog > Mitigation"


def test_an_index_with_the_stems_of_version_3_is_rebuilt_but_keeps_remote_vectors(tmp_path):
    with Daemon(tmp_path, scripted=True) as d:
        put(d, PAGES)
        d.write(base()).start().stop()
        path = next((d.state / "knowledge").glob("*/index.db"))
        with closing(sqlite3.connect(path)) as index:
            index.executescript("""
                UPDATE chunks SET terms = x'0102030401';
                INSERT INTO encodings VALUES (x'01', 'remote', x'7f', x''), (x'01', 'local', x'7f', x'01');
                PRAGMA user_version = 3""")
        assert search(d.start(), "How do I fix QueueBacklog?")[0]["section"] == "QueueBacklog > Mitigation"
        with closing(sqlite3.connect(path)) as index:
            assert index.execute("SELECT model FROM encodings WHERE digest = x'01'").fetchall() == [("remote",)]
