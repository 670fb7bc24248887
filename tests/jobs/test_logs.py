"""`tail` and `journal` triggers through the real daemon."""

import grp
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support import needs
from tests.support.daemon import Daemon, epicctl, eventually, is_alive
from tests.support.documents import TOOLS, agent, loaded, policy, runtime
from tests.support.journald import journald
from tests.support.web import Web
from tests.tools.boxes import as_ordinary_user

from epicd.config.documents.log_triggers import Threshold
from epicd.config.faults import ConfigError
from epicd.jobs.logs import thresholds
from epicd.jobs.logs.matching import Hit

FAILED = r"Failed password for (?P<user>.*) from (?P<ip>\S+) port \d+ ssh2$"
THREE = {"match": FAILED, "threshold": {"count": 3, "within": "10m", "by": "ip"}}
ECHO = {"call": "s.read", "with": {"event": "{{ event }}"}}
SECRET = "ghp_" + "a1B2" * 9


def message(ip, user="root"):
    return f"Failed password for {user} from {ip} port 4022 ssh2"


def failure(ip, user="root", at=None):
    return f"{(at or datetime.now(UTC)).isoformat()} host sshd[7]: {message(ip, user)}"


def append(d, name, *lines):
    with (d.folder / "logs" / name).open("ab") as file:
        file.write(b"".join((line if isinstance(line, bytes) else line.encode()) + b"\n" for line in lines))


def events(d, name):
    """Of the agent's runs, in order, once no run is active."""
    runs = [
        d.settled(run) for run in sorted(d.get("/v1/runs", agent=name, limit=1000), key=lambda run: run["created_at"])
    ]
    return [run["calls"][0]["arguments"]["event"] for run in runs]


def until(d, name, ip):
    """The events before the one for this address."""
    found = eventually(lambda: (found := events(d, name)) and found[-1].get("ip") == ip and found)
    return found[:-1]


def view(d, name):
    return next(one for one in d.get("/v1/triggers") if one["agent"] == name)


def doctor(d):
    return "\n".join(
        f"{one['level']}: {one['text']}" for one in json.loads(d.ctl("doctor", "--json").stdout)["findings"]
    )


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (logs := folder / "logs").mkdir()

    def following(name, steps=(ECHO,), more=None, **trigger):
        (logs / name).write_text(f"{failure('old')}\n" * 3)
        return agent(name, steps=list(steps), triggers=[{"tail": str(logs / name), **trigger}], **more or {})

    wait = {"call": "s.read", "with": {"do": "wait", "until": str(folder / "go")}}
    with Daemon(folder, scripted=True) as d, Web() as chat, journald(folder / "run") as journal:
        for _ in range(3):
            journal.log(message("old"), SYSLOG_IDENTIFIER="sshd")
        journal.log("the last entry, which fits no filter")
        of_journal = {"directory": str(journal.directory)}
        agents = [
            *(following(name, **THREE) for name in ("counts", "restart", "rsyslog")),
            following("backlog", match=FAILED, threshold=THREE["threshold"] | {"within": "2s"}),
            following("junk", match=[FAILED, r"Invalid user \S+ from (?P<ip>\S+)"]),
            following("flood", [ECHO, wait], {"concurrency": 1, "queue": 2}, **THREE),
            following("keyed", [ECHO | {"call": "s.block"}], key="event.ip", when="event.user != 'ann'", **THREE),
            following("many", match=FAILED, threshold=THREE["threshold"] | {"within": "1s"}),
            agent("missing", steps=[ECHO], triggers=[{"tail": str(logs / "missing"), "match": FAILED}]),
            agent("journal", steps=[ECHO], triggers=[{"journal": of_journal | {"identifier": "sshd"}, **THREE}]),
            agent("unit", steps=[ECHO], triggers=[{"journal": of_journal | {"unit": "ssh", "fields": {"A": [1, 2]}}}]),
        ]
        chat.override, d.chat, d.journal = lambda request: (200, {}, b"ok"), chat, journal
        settings = runtime(notifications=[{"name": "chat", "webhook": chat.url, "on": ["failure"]}])
        yield d.write(settings, d.wire("s", TOOLS), policy(), *agents).start()


def test_a_threshold_counts_each_address_from_the_end_of_the_log_and_then_starts_again(d):
    forged = "x from 192.0.2.9 port 22 ssh2"
    lines = [failure("a", "one"), failure("b"), "something else", failure("a", forged), failure("old"), failure("a")]
    append(d, "counts", *lines, *[failure("a")] * 5, *[failure("end")] * 3)
    first, second = until(d, "counts", "end")
    assert first == {"ip": "a", "user": "root", "count": 3, "lines": [lines[0], lines[3], lines[5]]}
    assert (second["ip"], second["count"], view(d, "counts")["error"]) == ("a", 3, None)
    assert d.get("/v1/runs", agent="counts")[0]["calls"][0]["sources"]["event"]["trust"] == "unstructured_external"


def test_counts_and_positions_outlive_a_kill_and_rotations_while_the_daemon_is_down(d):
    log, log_entry = d.folder / "logs/restart", lambda ip: d.journal.log(message(ip), SYSLOG_IDENTIFIER="sshd")
    ips = ["a", "b", "a", "c", "c", "c"]
    append(d, "restart", failure("secret", f"token={SECRET}"), *map(failure, ips))
    [*map(log_entry, ips)]
    assert until(d, "restart", "c") == until(d, "journal", "c") == []
    counters = d.sql("SELECT counted FROM log_counters WHERE log LIKE ?", ["restart/tail%"])  # a node adds its host
    assert (len(counters), any(SECRET in text or b"token" in b64decode(text) for (text,) in counters)) == (3, False)
    following = Path(f"/proc/{d.process.pid}/task/{d.process.pid}/children").read_text().split()
    d.stop(signal.SIGKILL)

    append(d, "restart", failure("a"))
    log.rename(log.with_suffix(".2"))
    append(d, "restart", failure("b"))
    log.with_suffix(".1").write_bytes(log.read_bytes())
    os.truncate(log, 0)
    append(d, "restart", failure("b"), failure("c"), failure("c"), *[failure("end")] * 3)
    log_entry("a")
    d.journal.process.send_signal(signal.SIGUSR2)  # rotate
    eventually(lambda: any(d.journal.directory.glob("*/system@*")))
    [*map(log_entry, ["b", "b", "c", "c", "end", "end", "end"])]
    d.start()
    for name in ("restart", "journal"):
        assert [(event["ip"], event["count"]) for event in until(d, name, "end")] == [("c", 3), ("a", 3), ("b", 3)]
        assert view(d, name)["warning"] is None
    assert events(d, "journal")[0]["lines"] == [message("c")] * 3
    assert following and eventually(lambda: not any(map(is_alive, following)))


def test_lines_from_a_backlog_count_by_when_they_were_written(d):
    d.stop()
    for log, position in d.sql("SELECT log, position FROM log_positions"):  # as if it had been down for an hour
        earlier = json.dumps(json.loads(position) | {"caught_up": time.time() - 3600})
        d.sql("UPDATE log_positions SET position = ? WHERE log = ?", [earlier, log])
    ago = [datetime.now(UTC) - timedelta(minutes=minutes) for minutes in (50, 40, 30, 20)]
    append(d, "backlog", *(failure("slow", at=at) for at in ago[:3]), *[failure("fast", at=ago[3])] * 3)
    d.start()
    assert until(d, "backlog", "fast") == []


def test_the_journal_is_filtered_and_its_odd_entries_cost_no_other(d):
    ours = {"OBJECT_SYSTEMD_UNIT": "ssh.service", "A": "2"}  # only root may set this, and `--unit` finds it
    d.journal.log("another unit", **ours | {"OBJECT_SYSTEMD_UNIT": "cron.service"})
    d.journal.log("another field", **ours | {"A": "3"})
    for text in ("two\nlines", b"not \xff text", "y" * 5000, "x" * 10_000_000, "last"):
        d.journal.log(text, **ours)
    eventually(lambda: len(events(d, "unit")) == 4)
    assert [event["lines"] for event in events(d, "unit")] == [
        ["two\nlines"],
        ["not \ufffd text"],
        ["y" * 5000],
        ["last"],
    ]
    assert "over 64 KiB" in view(d, "unit")["warning"] and "ssh A=1 A=2" in d.ctl("triggers").stdout


def test_journalctl_is_started_again_where_it_died(d):
    before = len(events(d, "unit"))
    children = Path(f"/proc/{d.process.pid}/task/{d.process.pid}/children").read_text().split()
    os.kill(next(int(pid) for pid in children if b"--unit=ssh" in Path(f"/proc/{pid}/cmdline").read_bytes()), 9)
    d.journal.log("meanwhile", OBJECT_SYSTEMD_UNIT="ssh.service", A="1")
    assert [event["lines"] for event in eventually(lambda: events(d, "unit")[before:])] == [["meanwhile"]]


def test_what_a_real_rsyslog_reports_as_repeated_counts_that_often(d):
    with tempfile.TemporaryDirectory() as folder, closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as sender:
        Path(folder, "conf").write_text(
            f'module(load="imuxsock" SysSock.Use="off")\ninput(type="imuxsock" Socket="{folder}/log")\n'
            f"$RepeatedMsgReduction on\n*.* {d.folder}/logs/rsyslog\n"
        )
        with subprocess.Popen([needs.program("rsyslogd"), "-n", "-f", f"{folder}/conf", "-iNONE"]) as rsyslogd:
            try:
                eventually(Path(folder, "log").exists)
                forged = message("b", "x: message repeated 9 times: [ " + message("victim")) + "]"
                for text in (*[message("a")] * 7, forged, *[message("end")] * 3, "another message"):
                    sender.sendto(f"<38>sshd[7]: {text}".encode(), f"{folder}/log")
                (event,) = until(d, "rsyslog", "end")
            finally:
                rsyslogd.kill()
    assert "message repeated 6 times" in (d.folder / "logs/rsyslog").read_text()
    assert (event["ip"], event["count"]) == ("a", 7)


def test_junk_and_a_huge_line_are_named_and_cost_no_other_line(d):
    junk = bytes(range(256)) * 100
    hidden = failure("b", "<>").encode().replace(b"<>", b"\xff\0")
    append(d, "junk", failure("a") + "\r", junk, hidden, "x" * 10_000_000 + failure("cut"), "Invalid user é from end")
    assert [(event["ip"], event["user"]) for event in until(d, "junk", "end")] == [("a", "root"), ("b", "\ufffd" * 2)]
    assert events(d, "junk")[-1] == {"ip": "end", "user": None, "count": 1, "lines": ["Invalid user é from end"]}
    assert all(said in view(d, "junk")["warning"] for said in ("binary data", "a line of over 64 KiB was skipped"))
    assert "warning: junk/tail: " in doctor(d) and len(d.records(type="trigger.skipped", agent="junk")) == 1
    eventually(lambda: any(b"junk/tail skipped an event" in request.body for request in d.chat.requests))


def test_a_flood_waits_in_the_log_and_loses_nothing_across_a_restart(d):
    ips = [f"n{number}" for number in range(12)]
    append(d, "flood", *map(failure, ips * 3), *[failure("end")] * 3)
    eventually(lambda: "queue is full" in (view(d, "flood")["warning"] or ""))
    assert len(d.get("/v1/runs", agent="flood")) == 3
    (d.folder / "go").touch()
    d.stop().start()
    assert [(event["ip"], len(event["lines"])) for event in until(d, "flood", "end")] == [(ip, 3) for ip in ips]


def test_a_key_and_a_condition_apply_to_a_logs_events(d):
    append(d, "keyed", *[failure("a")] * 900, *[failure("b", "ann")] * 3, *[failure("end")] * 3)
    assert [event["ip"] for event in until(d, "keyed", "end")] == ["a"]
    skips = [record["data"] for record in d.records(type="trigger.skipped", agent="keyed")]
    assert (sum(skip.get("events", 1) for skip in skips), len(skips) < 20) == (300, True)


def test_counters_are_dropped_when_their_window_has_passed(d):
    def counters():
        return d.sql("SELECT COUNT(*) FROM log_counters WHERE log LIKE ?", ["many/tail%"])[0][0]

    append(d, "many", *map(failure, range(3000)))
    eventually(lambda: counters() > 1000)
    eventually(lambda: counters() == 0)


def test_a_missing_log_is_named_and_is_read_from_its_start_when_it_appears(d):
    said = f"there is no {d.folder}/logs/missing"
    assert eventually(
        lambda: view(d, "missing")["error"]
    ) == said and f"fault: missing/tail cannot fire: {said}" in doctor(d)
    assert f"warning: {said}" in epicctl("check", d.config).stdout
    append(d, "missing", failure("first"), failure("end"))
    assert ([event["ip"] for event in until(d, "missing", "end")], view(d, "missing")["error"]) == (["first"], None)


def test_a_log_that_may_not_be_read_names_the_group(daemon):
    needs.root()
    log, journal = daemon.folder / "auth.log", daemon.folder / "journal/system.journal"
    triggers = [{"tail": str(log)}, {"journal": {"directory": str(journal.parent)}}, {"tail": str(daemon.folder)}]
    as_ordinary_user(daemon.write(daemon.wire("s", TOOLS), agent(steps=[ECHO], triggers=triggers)))
    journal.parent.mkdir()
    for path, group in ((log, "adm"), (journal, "systemd-journal")):
        path.touch(0o640)
        os.chown(path, 0, grp.getgrnam(group).gr_gid)
    errors = {one["id"]: one["error"] for one in daemon.start().get("/v1/triggers")}
    assert "without the group adm; add SupplementaryGroups=adm" in errors["a/tail"]
    assert "add SupplementaryGroups=systemd-journal" in errors["a/journal"]
    assert errors["a/tail-2"].endswith("is not a regular file")
    eventually(lambda: len(daemon.records(type="trigger.skipped")) == 3)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 6), st.integers(1, 3)), max_size=40),
    st.integers(1, 6),
    st.integers(1, 7),
)
def test_a_sliding_count_is_the_same_however_the_lines_are_batched(lines, wanted, batch):
    threshold, hits, now = Threshold(count=wanted, within="10s", by="ip"), [], 0
    expected, counted = [], {"a": [], "b": []}
    for index, (ip, pause, times) in enumerate(lines):
        hits.append(hit := Hit(index, str(index), {"ip": ip}, times, now := now + pause))
        counted[ip] = [one for one in (*counted[ip], hit) if now - one.at <= 10]
        if (total := sum(one.times for one in counted[ip])) >= wanted:
            expected.append({"ip": ip, "count": total, "lines": [one.line for one in counted[ip]]})
            counted[ip] = []
    found, store = [], {}
    while some := hits[:batch]:
        tally = thresholds.count(
            threshold, [*zip(thresholds.counter_names(threshold, some), some, strict=True)], store, str, 2
        )
        found += [event for _, event in tally.events]
        store = {name: text for name, text in store.items() if name not in tally.counters}
        store |= {name: counter[0] for name, counter in tally.counters.items() if counter}
        hits = hits[tally.used :]
    assert found == expected


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ({"tail": "a", "match": "(?<=a)b"}, "not a valid RE2 pattern"),
        ({"tail": "a", "match": "from <HOST>"}, "fail2ban's"),
        ({"tail": "a", "match": "ssh2$\n"}, "ends in a newline"),
        ({"tail": "a", "match": "(?P<count>.)"}, 'has its own "count"'),
        ({"tail": "a", "match": "a (?P<ip>.)|b (?P<ip>.)"}, "a pattern for each form"),
        ({"tail": "a", **THREE, "match": [FAILED, "(?P<ips>.)"]}, 'needs that group; did you mean "ips"'),
        ({"tail": "a", "threshold": {"count": 0, "within": "1m"}}, "count"),
        ({"tail": "a", "threshold": {"count": 2}}, "within"),
        ({"tail": "/var/log/*.log"}, "name one file"),
        ({"tail": "a", "journal": "ssh"}, "exactly one of"),
        ({"journal": {"fields": {"--since": "now"}}}, "not a field of the journal"),
        ({"journal": {"units": "ssh"}}, 'did you mean "unit"'),
        ({"every": "1m", "match": "a"}, "match goes with tail or journal"),
    ],
)
def test_a_mistake_is_a_fault_at_load(trigger, said):
    with pytest.raises(ConfigError, match=said):
        loaded(json.dumps(agent(tools=[], triggers=[trigger | {"input": "Look."}])))


@pytest.mark.parametrize("edit", ["-i /scrub/d", "-i 1d", "-i.bak s/x^//"])
def test_a_log_that_is_rewritten_does_not_replay_its_history(daemon, edit):
    (daemon.folder / "logs").mkdir()
    daily = [failure("192.0.2.7", at=datetime.now(UTC) - timedelta(days=days)) for days in range(6, 0, -1)]
    append(daemon, "auth.log", *daily[:3], "scrub", *daily[3:])
    daemon.write(daemon.wire(tools=TOOLS), policy(tiers={"auto": ["*"]}))
    guard = agent(steps=[ECHO], triggers=[THREE | {"tail": str(log := daemon.folder / "logs/auth.log")}])
    daemon.write(guard, name="main.d/guard.yaml").start()
    subprocess.run(["sed", *edit.split(), log], check=True)
    append(daemon, "auth.log", *[failure("192.0.2.8")] * 3)
    assert [one["ip"] for one in eventually(lambda: events(daemon, "a"))] == ["192.0.2.8"]
    assert "skipped" in str(daemon.get("/v1/triggers"))


def test_only_stored_counters_limit_how_many_lines_one_commit_counts():
    names = ["new", "large", "large", "other new", "small", "large"]
    assert thresholds.loadable(names, {"large": 1 << 30, "small": 9}) == names[:4]
