"""A loop's held calls as one decision: in the API, in epicctl and in a notification."""

import os
import pty
import re
import subprocess

import pytest
from tests.playbooks.books import call, made
from tests.support.daemon import BIN, eventually
from tests.support.documents import agent, runtime
from tests.support.web import Web

BLOCK = call("block", n="{{ item }}") | {"undo": {"call": "s.unblock", "with": {"n": "{{ item }}"}, "after": "90m"}}


def loop(count, step=BLOCK, **more):
    return {"for_each": str(list(range(1, count + 1))), **step, **more}


def decide(d, **body):
    return d.http.post("/v1/approvals/decide", json=body)


def test_one_decision_approves_some_and_denies_others_and_each_has_its_own_record(d):
    run = d.play(loop(4))
    ids = run["approvals"]
    assert ids == d.approvals(run) and len({d.get(f"/v1/approvals/{one}")["batch"] for one in ids}) == 1
    reply = decide(d, approve=[ids[0], *ids[2:]], deny=[ids[1]], reason="scanners").json()
    assert [one["state"] for one in reply] == ["approved"] * 3 + ["denied"]
    assert (d.ended(run)["state"], d.sent("n")) == ("completed", [1, 3, 4])
    records = [one for one in d.records(run=run["id"], type="approval.*") if one["type"] != "approval.requested"]
    assert sorted((one["data"]["approval"], one["data"]["reason"]) for one in records) == [
        (one, "scanners") for one in sorted(ids)
    ]


def test_a_batch_is_one_step_of_one_loop_even_through_a_sub_playbook(d):
    inner = agent("inner", steps=[call("block", n="{{ event.n }}")])
    child = {"playbook": "inner", "with": {"n": "{{ item }}"}, "concurrency": 2}
    run = d.play({"parallel": [loop(2), loop(2), call("block", n=0), loop(2, child)]}, others=[inner])
    ids = eventually(lambda: len(found := d.now(run)["approvals"]) == 7 and found)
    batches = [d.get(f"/v1/approvals/{one}")["batch"] for one in ids]
    assert sorted(map(batches.count, set(batches))) == [1, 2, 2, 2] and None in batches
    assert all(len(d.get("/v1/approvals", batch=one)) == 2 for one in filter(None, batches))
    d.post(f"/v1/runs/{run['id']}/cancel", wait=30)


def test_if_one_is_refused_none_is_decided(d):
    first, second, third = (run := d.play(loop(3)))["approvals"]
    d.post(f"/v1/approvals/{third}/deny")
    for body, status, cause in (
        ({"approve": [first, third]}, 409, f"nothing was decided: {third} is already denied"),
        ({"approve": [first], "deny": ["approval-none"]}, 404, "approval-none"),
        ({"approve": [first], "deny": [first]}, 400, "both"),
        ({"approve": [first] * 1001}, 400, "at most 1,000"),
    ):
        reply = decide(d, **body)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    assert d.now(run)["approvals"] == [first, second]
    decide(d, deny=[first, second])


def test_each_approval_keeps_its_own_terms(d):
    terms = {"quorum": 2, "reason_required": True}
    d.configure({"name": "two", "match": "s.block", "when": "args.n == 2", "tier": "approve", "approval": terms})
    ids = (run := d.play(loop(2)))["approvals"]
    assert f"for {ids[1]}, this approval needs a reason" in decide(d, approve=ids).text
    assert [one["state"] for one in decide(d, approve=ids, reason="yes").json()] == ["approved", "pending"]
    assert len(decide(d, approve=ids[1:], reason="again").json()[0]["votes"]) == 1
    decide(d, deny=ids[1:])
    assert made(d.ended(run)) == [("block", "succeeded"), ("block", "denied")]
    d.configure()


def test_a_range_covers_only_the_calls_between_its_ends(d):
    ids, other = (run := d.play(loop(4)))["approvals"], d.call("s.block")["approvals"][0]
    listed = d.ctl("approvals").stdout
    assert f"epicctl approve {ids[0]}..{ids[3]}" in listed
    assert "s.unblock n=4, 90m after the call succeeds" in listed and listed.count("agent book") == 1
    assert "not of one loop" in d.ctl("approve", f"{ids[0]}..{other}").stderr
    assert d.ctl("approve", f"{ids[0]}..{ids[2]}", "--except", ids[3]).returncode == 2
    done = d.ctl("approve", f"{ids[0]}..{ids[2]}", "--except", ids[1], "-r", "why").stdout
    assert "Denied s.block n=2" in done and "and its undo: s.unblock n=3" in done
    assert (d.settled(run)["approvals"], d.sent("n")) == ([ids[3]], [1, 3])
    assert d.ctl("deny", ids[3], other).stdout.count("Denied") == 2


@pytest.mark.parametrize(
    ("answers", "status", "sent"), [(["9", "1", "n", "2-3", "y"], 1, [1, 4]), (["y"], 0, [1, 2, 3, 4])]
)
def test_the_prompt_offers_a_loop_once_and_takes_the_numbers_to_strike_out(d, answers, status, sent):
    d.reload(agent("book", steps=[loop(4)]), name="books.d/book.yaml")
    ours, theirs = pty.openpty()
    command = [BIN / "epicctl", "--socket", d.socket, "run", "book"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        screen = ""
        for asked, answer in enumerate(answers):
            while len(re.findall(r"5-7\): |\[y/n\]: ", screen)) <= asked:
                screen += os.read(ours, 4096).decode()
            os.write(ours, f"{answer}\n".encode())
    os.close(ours), os.close(theirs)
    assert (process.returncode, d.sent("n"), screen.count("4 calls of one loop")) == (status, sent, 1)


def test_a_loop_sends_one_notification_and_another_for_the_calls_that_it_offers_later(d):
    with Web() as chat:
        chat.override = lambda request: (200, {}, b"ok")
        d.configure(runtime=runtime(notifications=[{"name": "chat", "webhook": chat.url, "on": ["approval"]}]))
        ids = (run := d.play(loop(102)))["approvals"]
        eventually(lambda: chat.requests)
        decide(d, deny=ids)
        later = d.settled(run)["approvals"]
        eventually(lambda: len(chat.requests) > 1 and not d.get("/v1/notifications")[0]["waiting"])
        first, second = (request.json["text"] for request in chat.requests)
        d.configure()
    assert (
        "100 calls" in first
        and f"{ids[0]}..{ids[-1]}" in first
        and 's.unblock {"n":1}, 90m after' in first.replace(": 1", ":1")
    )
    assert "2 calls" in second and "..".join(later) in second
    decide(d, deny=later)
