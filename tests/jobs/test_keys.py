"""A trigger's `key`, `denial_cooldown`, `withdraw` and `for_each`."""

import itertools
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, loaded, policy, runtime
from tests.support.web import Web

from epicd.config.faults import ConfigError

TOKEN = "0123456789abcdef-key"
HOOK = {"webhook": {"token": TOKEN}}
KEYED = HOOK | {"key": "event.ip", "withdraw": "has(event.over)"}
ALERTS = HOOK | {"for_each": "event.alerts", "key": "event.labels.ip", "withdraw": "event.status == 'resolved'"}
BLOCK = {"call": "s.block", "with": {"ip": "{{ event.ip }}"}}
PAGE = {"on_error": [{"call": "s.read", "with": {"page": "{{ event.ip }}"}}]}
WAIT = {"call": "s.read", "with": {"do": "wait", "until": "{{ event.until }}"}}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    agents = [
        agent("a", steps=[BLOCK | PAGE], triggers=[KEYED, KEYED | {"name": "brief", "denial_cooldown": "1ms"}]),
        agent("parent", steps=[{"playbook": "a", "with": {"ip": "{{ event.ip }}"}} | PAGE], triggers=[KEYED]),
        agent("late", steps=[WAIT, BLOCK | PAGE], triggers=[KEYED]),
        agent("early", steps=[BLOCK, WAIT, {"call": "s.read"}], triggers=[KEYED]),
        agent("refused", steps=[{"call": "s.wipe"}], triggers=[KEYED]),
        agent("failing", steps=[{"id": "n", "set": "event.needed"}, BLOCK], triggers=[KEYED]),
        agent("alerts", steps=[{"call": "s.block", "with": {"ip": "{{ event.labels.ip }}"}}], triggers=[ALERTS]),
        agent("narrow", steps=[WAIT], triggers=[HOOK | {"for_each": "event"}], concurrency=1, queue=1),
    ]
    with Daemon(tmp_path_factory.mktemp("keys"), scripted=True) as d, Web() as chat:
        chat.override, d.chat = lambda request: (200, {}, b"ok"), chat
        settings = runtime(notifications=[{"name": "chat", "webhook": chat.url, "on": ["failure"]}])
        yield d.write(settings, d.wire("s", TOOLS), policy(), *agents).start()


def post(d, trigger, body):
    path = trigger if "/" in trigger else f"{trigger}/webhook"
    return d.http.post(f"/v1/hooks/{path}", json=body, headers={"Authorization": f"Bearer {TOKEN}"})


def send(d, trigger, ip, **more):
    reply = post(d, trigger, {"ip": ip, "n": next(NUMBERS), **more})
    assert reply.status_code == 202, reply.text
    return reply.json()


def run_of(d, reply):
    return d.settled({"id": reply["run"]})


def approvals(d, ip):
    return [one["id"] for one in d.get("/v1/approvals") if one["arguments"]["ip"] == ip]


def was_paged(d, ip):
    return ("read", {"page": ip}) in d.effects()


def test_a_key_has_one_open_run_however_its_events_race_and_across_a_kill(d):
    with ThreadPoolExecutor(8) as senders:
        replies = list(senders.map(lambda _: send(d, "a", "one"), range(8)))
    (first,) = (reply for reply in replies if reply["state"] == "started")
    run = run_of(d, first)
    d.stop(signal.SIGKILL).start()
    reason = f"{run['id']} is still open for the key one"
    assert send(d, "a", "one") == {"state": "skipped", "run": None, "reason": reason}
    skips = [record["data"] for record in d.records(type="trigger.skipped", agent="a")]
    assert [(skip["key"], skip["reason"]) for skip in skips] == [("one", reason)] * 8
    assert reason in d.http.post("/v1/triggers/a/webhook/fire", json={"event": {"ip": "one"}}).text
    assert [send(d, *other)["state"] for other in (("a", "another"), ("a/brief", "one"))] == ["started"] * 2
    assert d.decide(run)["state"] == "completed"
    assert send(d, "a", "one")["state"] == "started"


@pytest.mark.parametrize(("trigger", "then"), [("a", "skipped"), ("parent", "skipped"), ("a/brief", "started")])
def test_a_persons_denial_holds_the_key_back_for_its_cooldown(d, trigger, then):
    first = send(d, trigger, ip := f"denied in {trigger}")
    d.post(f"/v1/approvals/{eventually(lambda: approvals(d, ip))[0]}/deny")
    eventually(lambda: run_of(d, first)["state"] == "completed")
    again = send(d, trigger, ip)
    assert (again["state"], was_paged(d, ip)) == (then, True)
    assert then == "started" or again["reason"].startswith(f"a person denied {first['run']}, so the key {ip} starts no")


def test_a_policys_denial_has_no_cooldown(d):
    assert [run_of(d, send(d, "refused", "x"))["calls"][0]["state"] for _ in range(2)] == ["denied"] * 2


@pytest.mark.parametrize("name", ["a", "parent"])
def test_a_withdrawal_is_no_denial_and_pages_nobody(d, name):
    first = send(d, name, ip := f"withdrawn in {name}")
    (approval,) = eventually(lambda: approvals(d, ip))
    assert send(d, name, ip, over=True) == first | {"state": "withdrawn", "reason": "its approval is withdrawn"}
    assert (approvals(d, ip), d.http.post(f"/v1/approvals/{approval}/approve", json={}).status_code) == ([], 409)
    assert run_of(d, first)["state"] == "cancelled"
    assert [one["run"] for one in d.records(type="trigger.withdrew", agent=name)] == [first["run"]]
    assert "no run is open" in send(d, name, ip, over=True)["reason"]
    assert run_of(d, send(d, name, ip))["state"] == "waiting"
    assert (was_paged(d, ip), d.get("/v1/notifications")[0]["waiting"], d.chat.requests) == (False, 0, [])


@pytest.mark.parametrize(("fires_again", "state", "asked"), [(False, "cancelled", 0), (True, "waiting", 1)])
def test_a_run_that_is_withdrawn_before_it_asks_never_asks(d, tmp_path, fires_again, state, asked):
    first = send(d, "late", ip := f"late {state}", until=str(tmp_path / "go"))
    assert send(d, "late", ip, over=True)["state"] == "withdrawn"
    assert not fires_again or send(d, "late", ip)["state"] == "skipped"
    (tmp_path / "go").touch()
    assert (run_of(d, first)["state"], was_paged(d, ip)) == (state, False)
    assert len(d.records(type="approval.requested", run=first["run"])) == asked


def test_approved_work_is_finished_despite_a_withdrawal(d, tmp_path):
    first = send(d, "early", "approved", until=str(tmp_path / "go"))
    d.post(f"/v1/approvals/{eventually(lambda: approvals(d, 'approved'))[0]}/approve")
    assert "it goes on" in send(d, "early", "approved", over=True)["reason"]
    (tmp_path / "go").touch()
    assert [call["state"] for call in run_of(d, first)["calls"]] == ["succeeded"] * 3


def test_a_failed_run_is_not_retried_beside_its_keys_open_run(d):
    failed, _ = run_of(d, send(d, "failing", "x")), run_of(d, other := send(d, "failing", "x", needed=1))
    reply = d.http.post(f"/v1/runs/{failed['id']}/retry", json={})
    assert (reply.status_code, f"{other['run']} is open for the same key" in reply.text) == (409, True)


def test_each_alert_of_a_group_is_an_event_whatever_else_is_in_the_group(d):
    def outcomes(*alerts):
        listed = [
            {"labels": {"alertname": name, **({"ip": ip} if ip else {})}, "status": status, "startsAt": "2027-03-01"}
            for name, ip, status in map(str.split, alerts, itertools.repeat(":"))
        ]
        reply = post(d, "alerts", {"groupKey": "{}", "alerts": listed}).json()
        return reply["state"], [item["state"] for item in reply["items"]]

    assert outcomes("ssh:A:firing", "ssh:B:firing", "scan:B:firing") == ("started", ["started", "started", "skipped"])
    eventually(lambda: approvals(d, "A") and approvals(d, "B"))
    d.post(f"/v1/approvals/{approvals(d, 'A')[0]}/approve")
    assert outcomes("ssh:A:firing", "ssh::firing", "ssh:C:firing") == ("started", ["duplicate", "skipped", "started"])
    eventually(lambda: any(b"its key cannot be evaluated" in request.body for request in d.chat.requests))
    assert outcomes("ssh:B:resolved", "scan:B:firing") == ("skipped", ["skipped"] * 2) and approvals(d, "B")
    assert outcomes("ssh:A:firing", "scan:B:resolved") == ("withdrawn", ["duplicate", "withdrawn"])
    assert outcomes("ssh:A:firing", "scan:B:resolved") == ("duplicate", ["duplicate"] * 2)
    assert approvals(d, "B") == []


def test_items_beyond_the_queue_start_once_each_when_the_sender_tries_again(d, tmp_path):
    items = [{"until": str(tmp_path / "go"), "n": n} for n in range(5)]
    assert [post(d, "narrow", items).status_code for _ in range(2)] == [429] * 2
    assert len(d.get("/v1/runs", agent="narrow")) == 2
    (tmp_path / "go").touch()
    reply = eventually(lambda: (reply := post(d, "narrow", items)).status_code == 202 and reply)
    assert len({item["run"] for item in reply.json()["items"]}) == len(d.get("/v1/runs", agent="narrow")) == 5


@pytest.mark.parametrize(
    ("trigger", "body", "said"),
    [
        ("a", {"ip": None}, "its key cannot be evaluated: `event.ip` is null"),
        ("a", {"ip": ""}, "`event.ip` is empty"),
        ("a", {"id": 1}, 'no key "ip"'),
        ("narrow", {"a": 1}, "its for_each cannot be evaluated: it must give a list"),
        ("narrow", [], "its for_each gave no items"),
        ("narrow", [None], "is null, which is no event"),
        ("narrow", [{}] * 1001, "it gives 1,001 items, and one delivery may have 1,000"),
    ],
)
def test_the_sender_is_told_why_an_event_cannot_be_used(d, trigger, body, said):
    reply = post(d, trigger, body).json()
    assert (reply["state"], said in reply["reason"]) == ("skipped", True), reply


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ({"every": "1h", "key": "event.ip"}, "a schedule has none"),
        (HOOK | {"withdraw": "true"}, "withdraw goes with key"),
        (HOOK | {"denial_cooldown": "1h"}, "denial_cooldown goes with key"),
        (HOOK | {"key": "evnet.ip"}, 'did you mean "event"'),
        (KEYED | {"withdraw": "'resolved'"}, "where a bool is needed"),
        (HOOK | {"for_each": "1"}, "where a list is needed"),
        ({"file": "a.json", "for_each": "event.content"}, "for_each goes with webhook"),
    ],
)
def test_a_mistake_is_a_fault_at_load(trigger, said):
    with pytest.raises(ConfigError, match=said):
        loaded(json.dumps(agent(tools=[], triggers=[trigger | {"input": "Look."}])))
