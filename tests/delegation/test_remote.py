"""Delegating to a real a2a-sdk server."""

import hashlib
import json
import signal

import pytest
from tests.delegation.asking import FREE, TOOL, ask, ended, ending, events, step
from tests.delegation.peer import FORMS, TOKEN, Peer
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy
from tests.support.web import free_port


@pytest.fixture(scope="module")
def peer():
    with Peer() as peer:
        yield peer


@pytest.fixture(scope="module")
def d(tmp_path_factory, peer):
    remotes = [peer.document(form) for form in FORMS] + [
        peer.document("rpc", "skilled", skill="echo", url=f"{peer.url}/rpc/.well-known/agent-card.json"),
        peer.document("rpc", "unskilled", skill="juggle"),
        peer.document("rpc", "stranger", auth={"type": "bearer", "token": "wrong-token"}),
        peer.document("rpc", "absent", url=f"http://127.0.0.1:{free_port()}"),
        peer.document("plain", "choosy", fallback=False),
        peer.document("rpc", "hasty", timeout="1s"),
    ]
    names = [one["name"] for one in remotes]
    quoting = [{"id": "found", "call": "s.get_user"}, step("rpc", "echo {{ steps.found.user }} did it")]
    with Daemon(tmp_path_factory.mktemp("remote"), scripted=True) as d:
        d.write(
            *remotes,
            d.wire(tools=["get_user", "other"], spec={"results": {"get_user": {"user": "qwilfred"}}}),
            policy(tiers=FREE),
            policy({"name": "ask", "match": TOOL, "tier": "approve"}, name="q", tiers={}, agents=["timid"]),
            agent("lead", delegates=names),
            agent("open", delegates=names, disclosure="redacted"),
            agent("terse", delegates=names, disclosure="summary"),
            agent("quoting", delegates=names, steps=quoting),
            agent("close", delegates=names, steps=quoting, disclosure="summary"),
            agent("trusting", delegates=names, steps=[step("rpc", "echo {{ input }}"), {"call": "s.other"}]),
        )
        yield d.start()


@pytest.fixture(autouse=True)
def fresh(peer):
    peer.reset()


def texts(peer):
    return [message["parts"][0]["text"] for message in peer.messages]


def taken(d, delegate, task, **more):
    run = ask(d, delegate, task, wait=0, **more)
    eventually(lambda: d.records(run=run["id"], type="call.handed_on"))
    return run


@pytest.mark.parametrize("form", FORMS)
def test_each_binding_and_version_answers_and_is_sent_the_task_once(d, peer, form):
    assert ending(ask(d, form, "echo good morning")) == ("succeeded", "You said: good morning")
    assert texts(peer) == ["echo good morning"]


def test_an_answer_may_be_a_message_or_data_and_a_failure_has_its_reason(d):
    assert ending(ask(d, "rpc", "reply at once")) == ("succeeded", "at once")
    assert json.loads(ending(ask(d, "rpc", "data this"))[1]) == {"found": "this"}
    assert ending(ask(d, "rpc", "fail no such ticket")) == ("failed", "the remote task failed: no such ticket")


def test_a_question_fails_the_call_and_the_task_is_not_left_open(d, peer):
    assert ending(ask(d, "rpc", "wonder which one?")) == ("failed", "the remote agent needs more to go on: which one?")
    assert len(peer.cancelled) == 1


def test_the_skill_and_an_opaque_chain_go_with_the_task(d, peer):
    ask(d, "skilled", "echo hi")
    (metadata,) = [message["metadata"] for message in peer.messages]
    assert (metadata["skillId"], len(metadata["epicd"]["chain"]), "lead" in str(metadata)) == ("echo", 1, False)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("unskilled", 'no skill "juggle"; it has echo'),
        ("stranger", "401"),
        ("absent", "Connect"),
        ("choosy", "fallback"),
    ],
)
def test_what_was_never_taken_has_failed_and_says_why(d, peer, name, cause):
    state, reason = ending(ask(d, name, "echo hi"))
    assert (state, cause in reason, peer.messages) == ("failed", True, []), reason


def test_every_event_reaches_those_who_follow_in_order_and_without_secrets(d):
    run = ask(d, "rpc", "echo YOUR-KEY at 203.0.113.9", agent="open")
    seen = events(d, run)
    remote = [one["data"]["event"] for one in seen if one["type"] == "remote.event"]
    assert [min(one) for one in remote] == ["task", "statusUpdate", "artifactUpdate", "artifactUpdate", "statusUpdate"]
    assert remote[3]["artifactUpdate"]["artifact"]["parts"] == [{"text": "[secret] at 203.0.113.9"}]
    kinds = [one["type"] for one in seen]
    assert kinds.index("disclosure.sent") < kinds.index("remote.event")
    assert "remote.event" not in kinds[kinds.index("call.succeeded") :]
    assert TOKEN not in str([seen, run])


@pytest.mark.parametrize("name", ["lead", "terse"])
def test_a_task_with_real_values_waits_for_a_person_and_is_then_sent_whole_and_recorded(d, peer, name):
    run = ask(d, "rpc", "echo isolate web-01", agent=name)
    (call,) = run["calls"]
    assert (run["state"], call["tier"], "real names" in call["reason"], peer.messages) == (
        "waiting",
        "approve",
        True,
        [],
    )
    assert call["diff"].endswith("is sent:\n  echo isolate web-01")
    assert ending(d.decide(run)) == ("succeeded", "You said: isolate web-01")
    assert texts(peer) == ["echo isolate web-01"]
    (sent,) = d.get(f"/v1/runs/{run['id']}/disclosure")
    (record,) = d.records(run=run["id"], type="disclosure.sent")
    assert json.loads(sent["body"])["params"]["message"]["messageId"] == peer.messages[0]["messageId"]
    assert record["data"]["sha256"] == hashlib.sha256(sent["body"].encode()).hexdigest()


@pytest.mark.parametrize("value", ["203.0.113.9", "grace", "ann@corp.example", "i-0a1b2c3d4e", "20481234", "the s"])
def test_a_task_that_a_person_refuses_is_not_sent(d, peer, value):
    run = ask(d, "rpc", f"echo disable {value}")
    (approval,) = [one for one in d.get("/v1/approvals") if one["run"] == run["id"]]
    d.post(f"/v1/approvals/{approval['id']}/deny")
    assert (ending(ended(d, run))[0], peer.messages) == ("denied", [])


@pytest.mark.parametrize("name", ["lead", "open"])
@pytest.mark.parametrize("value", ["ghp_" + "a1B2" * 9, '{"ssn": "078-05-1120"}', "[personal]"])
def test_a_task_that_would_need_a_secret_or_a_personal_field_is_refused(d, peer, name, value):
    assert (ending(ask(d, "rpc", f"echo use {value}", agent=name))[0], peer.messages) == ("denied", [])


def test_the_disclosure_setting_decides_whether_a_person_is_asked(d, peer):
    ask(d, "rpc", "echo block 203.0.113.9", agent="open")
    assert ending(d.decide(d.run("", agent="quoting"))) == ("succeeded", "You said: qwilfred did it")
    state, reason = ending(d.run("", agent="close"))
    assert (state, "summary" in reason) == ("denied", True)
    assert texts(peer) == ["echo block 203.0.113.9", "echo qwilfred did it"]


def test_an_approval_is_for_the_text_and_the_place_that_were_shown(d, peer):
    def define(form):
        d.reload(peer.document(form, "moving"), agent("timid", delegates=["moving"]), name="more.d/more.yaml")

    define("rpc")
    kept, moved = (ask(d, "moving", "echo block 203.0.113.9", agent="timid") for _ in range(2))
    assert f"{peer.url}/rpc, and is sent:\n  echo block 203.0.113.9" in kept["calls"][0]["diff"]
    assert ending(d.decide(kept))[0] == "succeeded"
    define("json")
    state, reason = ending(d.decide(moved))
    assert (state, "has changed" in reason, len(peer.messages)) == ("failed", True, 1)


def test_a_run_that_is_narrowed_to_other_endpoints_sends_nothing(d, peer):
    assert (ending(ask(d, "rpc", "echo hi", endpoints=[f"{peer.url}/json"]))[0], peer.messages) == ("denied", [])


@pytest.mark.parametrize("form", ["rpc", "json", "plain"])
def test_cancelling_the_run_cancels_the_task(d, peer, form):
    run = taken(d, form, "hang on")
    d.post(f"/v1/runs/{run['id']}/cancel")
    run = ended(d, run)
    assert (run["state"], ending(run)[0], len(peer.cancelled)) == ("cancelled", "failed", 1)


def test_silence_and_expiry_cancel_the_task(d, peer):
    silent, late = ask(d, "hasty", "hang on", wait=0), ask(d, "plain", "hang on", wait=0, expires="2s")
    assert ending(ended(d, silent)) == ("failed", "it was silent for 1s; the remote task was cancelled")
    assert ending(ended(d, late)) == ("failed", "the run expired; the remote task was cancelled")
    assert len(peer.cancelled) == 2


def test_tasks_at_work_and_waiting_for_people_are_followed_up_after_a_crash(d, peer):
    waiting = [ask(d, name, "consult about 203.0.113.9", agent="open") for name in ("hasty", "plain")]
    for run in waiting:
        assert (run["state"], "says: the duty officer has to agree" in run["answer"]) == ("waiting", True)
    working, unwanted = taken(d, "rpc", "hang about 203.0.113.9", agent="open"), ask(d, "rpc", "consult nobody")
    d.stop(signal.SIGKILL).start()
    d.post(f"/v1/runs/{unwanted['id']}/cancel")
    assert (ended(d, unwanted)["state"], len(peer.cancelled)) == ("cancelled", 1)
    peer.go.set()
    for run in (*waiting, working):
        assert ending(ended(d, run)) == ("succeeded", "You said: about 203.0.113.9")
    assert len(peer.messages) == 4
