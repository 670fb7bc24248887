"""An approver corrects a value of a held call."""

import signal

import pytest
from tests.playbooks.books import call, made
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.documents import agent, runtime
from tests.support.scripted import order
from tests.support.web import free_port

WRONG, RIGHT = "192.0.2.1", "192.0.2.2"


def correct(http, run, place=0, **arguments):
    return http.post(f"/v1/approvals/{run['approvals'][place]}/correct", json={"arguments": arguments, "wait": 30})


def block(**undo):
    return call("block", ip=WRONG, note="scan") | {"undo": {"call": "s.unblock", "with": undo, "after": "1h"}}


@pytest.mark.parametrize(
    "start",
    [
        lambda d: d.call("s.block", {"ip": WRONG, "note": "scan"}),
        lambda d: d.run(order("s.block", ip=WRONG, note="scan")),
        lambda d: d.play(call("block", ip=WRONG, note="scan")),
    ],
    ids=["direct", "planned", "playbook"],
)
def test_a_new_call_takes_the_place_of_the_first_and_needs_its_own_approval(d, start):
    first = start(d)
    run = correct(d.http, first, ip=RIGHT).json()
    old, new = run["calls"]
    assert (made(run), new["replaces"], d.sent()) == ([("block", "denied"), ("block", "held")], old["id"], [])
    assert (new["sources"]["ip"]["kind"], new["sources"]["ip"]["detail"]) == ("approver", run["caller"])
    assert new["sources"]["note"] == old["sources"]["note"]
    assert d.http.post(f"/v1/approvals/{first['approvals'][0]}/approve").status_code == 409
    run = d.decide(run)
    assert (run["state"], run["undone"], d.effects()) == ("completed", [], [("block", {"ip": RIGHT, "note": "scan"})])
    assert d.records(run=run["id"], type="approval.denied")[0]["data"]["reason"] == "corrected ip"


def test_the_undo_follows_the_correction_through_a_kill(d):
    run = d.play(block(address=WRONG, note="scan"))
    shown = d.ctl("correct", run["approvals"][0], f"ip={RIGHT}").stdout
    assert "CORRECTED BY AN APPROVER" in shown and f's.unblock address="{RIGHT}"' in shown
    run = d.stop(signal.SIGKILL).start().decide(d.now(run))
    assert run["undos"][0]["arguments"] == {"address": RIGHT, "note": "scan"}


def test_an_item_is_corrected_while_its_loop_is_at_work(d):
    go = d.folder / "go-corrected"
    loop = call("block", n="{{ item }}") | {"for_each": "[1, 2, 3]"}
    run = d.play({"parallel": [call("read", do="wait", until=str(go)), loop]}, wait=0)
    ids = eventually(lambda: len(found := d.now(run)["approvals"]) == 3 and found)
    d.post(f"/v1/approvals/{ids[1]}/correct", arguments={"n": 20})
    go.touch()
    d.post("/v1/approvals/decide", approve=d.settled(run)["approvals"])
    assert (d.ended(run)["state"], d.sent("n")) == ("completed", [None, 1, 20, 3])


def test_a_correction_that_cannot_be_made_leaves_the_call_waiting(d):
    d.configure({"name": "ours", "match": "s.block", "when": "args.note == 'ours'", "tier": "deny"})
    run = d.play(block(rule=f"block-{WRONG}"))
    for arguments, status, cause in (
        ({"notes": "x"}, 400, "did you mean"),
        ({"note": "scan"}, 400, "changes no value"),
        ({"note": "password=hunter2hunter2"}, 400, "holds a secret"),
        ({"note": "[personal]"}, 400, "would be refused"),
        ({"note": "ours"}, 403, "would be refused"),
        ({"ip": RIGHT}, 400, "worked out from it"),
    ):
        reply = correct(d.http, run, **arguments)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    assert made(d.now(run)) == [("block", "held")]
    d.decide(run, "deny")
    assert correct(d.http, run, note="late").status_code == 409
    d.configure()


def test_a_correction_avoids_neither_a_quorum_nor_the_second_pair_of_eyes(d):
    needs.root()
    terms = {"quorum": 2, "requester_may_approve": False}
    rule = {"name": "two", "match": "s.tag", "when": "args.n == 1", "tier": "approve", "approval": terms}
    listen = f"127.0.0.1:{free_port()}"
    settings = runtime(remote={"listen": listen}, roles={"admin": {"users": ["root", 60123]}})
    run = d.configure(rule, runtime=settings).call("s.tag", {"n": 1})
    assert correct(d.http, run, n=2).status_code == 403
    with d.remote(url=f"http://{listen}", maker=60123) as ann:
        (id_,) = correct(ann, run, n=2).json()["approvals"]
        assert "who corrected" in ann.post(f"/v1/approvals/{id_}/approve").text
    held = d.get(f"/v1/approvals/{id_}")
    assert (held["rule"], held["terms"]["quorum"], d.sent()) == ("correction", 2, [])
    d.configure()


def test_run_warns_that_a_playbook_does_not_read_the_request(d):
    books = [agent("deaf", steps=[call("read")]), agent("hearing", steps=[{"steps": [call("read", q="{{ input }}")]}])]
    d.reload(*books, name="books.d/book.yaml")
    assert ["does not read" in d.ctl("run", name, "Hello").stderr for name in ("deaf", "hearing")] == [True, False]


def test_a_retry_does_not_bring_back_the_value_that_was_corrected(d):
    run = d.decide(correct(d.http, d.play(call("block", ip=WRONG, do="fail")), ip=RIGHT).json())
    refused = d.http.post(f"/v1/runs/{run['id']}/retry", json={})
    assert (run["state"], refused.status_code, "old value" in refused.text) == ("failed", 409, True)


def test_an_operator_learns_neither_a_personal_field_nor_a_hidden_agents_pause(d):
    listen = f"127.0.0.1:{free_port()}"
    run = d.configure(runtime=runtime(remote={"listen": listen})).call("s.block", {"ssn": "123-45-6789"})
    d.reload(agent("hr", groups=["hr"]), name="books.d/book.yaml")
    d.post("/v1/pause", agent="hr", reason="private")
    with d.remote(url=f"http://{listen}") as ann:
        assert [correct(ann, run, ssn=guess).status_code for guess in ("123-45-6789", "123-45-0000")] == [403, 403]
        assert (ann.get("/v1/status").json()["pauses"], len(d.get("/v1/status")["pauses"])) == ([], 1)
    d.post("/v1/resume", agent="hr")
    d.configure()
