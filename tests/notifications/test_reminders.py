import signal

from tests.support.clock import Clock
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import Web

SHORT = {"name": "short", "match": "s.isolate", "tier": "approve", "approval": {"ttl": "20m"}}
TWO = {"name": "two", "match": "s.other", "tier": "approve", "approval": {"quorum": 2}}
LOOP = [{"for_each": "[1, 2, 3]", "call": "s.block", "with": {"n": "{{ item }}"}}]


def test_what_is_still_pending_gets_one_reminder_even_after_a_crash(daemon):
    with Web() as chat:
        chat.override = lambda request: (200, {}, b"ok")
        channels = [{"name": "chat", "webhook": chat.url}, {"name": "once", "webhook": chat.url, "remind": False}]
        clock = Clock(daemon)
        clock.set("2027-03-01T10:00:00Z")
        documents = daemon.wire("s", TOOLS), policy(SHORT, TWO, approval={"ttl": "4h"}), agent(), agent("b", steps=LOOP)
        daemon.write(runtime(notifications=[one | {"on": "approval"} for one in channels]), *documents).start()
        _, voted, decided = (daemon.call(f"s.{tool}") for tool in ("isolate", "other", "block"))
        loop = daemon.run("", agent="b")

        def reminders(sent):
            eventually(lambda: len(daemon.records(type="notification.sent")) >= sent)
            return [one.json["text"] for one in chat.requests if one.json["epicd"]["event"] == "reminder"]

        assert reminders(8) == []
        daemon.decide(decided)
        daemon.post(f"/v1/approvals/{voted['calls'][0]['approval']}/approve")
        daemon.post(f"/v1/approvals/{loop['approvals'][0]}/deny")
        clock.set("2027-03-01T10:12:00Z")
        [short] = reminders(9)
        assert short.startswith("Expires in ") and "minutes: a asks to call s.isolate" in short
        daemon.stop(signal.SIGKILL)
        clock.set("2027-03-01T13:30:00Z")
        daemon.start()
        _, quorum, rest = reminders(11)
        assert "It needs 2 approvers, and has " in quorum and "b asks to make 2 calls" in rest
        clock.set("2027-03-01T15:00:00Z")
        eventually(lambda: daemon.get("/v1/approvals") == [])
        assert len(reminders(11)) == 3 and daemon.records(type="notification.dropped") == []
