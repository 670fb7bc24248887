import json

import pytest
from a2a import types as a2a
from hypothesis import given
from hypothesis import strategies as st
from tests.support.documents import loaded

from epicd.config.documents import delegation
from epicd.config.faults import ConfigError
from epicd.delegation.requests import parse_addressed
from epicd.federation.a2a.tracker import TaskTracker
from epicd.runs import run_events

LEAD = "kind: Agent\nname: lead\ndelegates: [aide]\n---\n"
REMOTE = "kind: RemoteAgent\nname: aide\nurl: https://x.example/a\n"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (LEAD + "kind: Agent\nname: aid", 'x.yaml:3: no Agent or RemoteAgent "aide" is defined; did you mean "aid"?'),
        ("kind: Agent\nname: lead\ndelegates: lead", "cannot delegate to itself"),
        (REMOTE + "---\nkind: Agent\nname: Aide", "an Agent is already named"),
        (LEAD + REMOTE + "---\nkind: Server\nname: delegation\ncommand: [x]", "has taken the name"),
        ("kind: Server\nname: w\nbuiltin: delegation\ntrust: internal_system", "never trusted"),
        (REMOTE + "rest: {}", "rest needs capability"),
        (REMOTE + "rest: {capability: ../x}", "rest.capability"),
        (REMOTE + "auth: {type: oauth}", "use bearer, basic or api-key"),
        (REMOTE + "streaming: false\nfallback: false", "cannot be called"),
    ],
)
def test_faults_are_named(text, fault):
    with pytest.raises(ConfigError) as raised:
        loaded(text)
    assert [fault in str(one) for one in raised.value.faults] == [True]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(delegation, "find_spec", lambda _name: None)
    with pytest.raises(ConfigError, match=r"\[a2a\]"):
        loaded(REMOTE)


def test_a_delegate_that_would_get_no_tools_is_warned_of():
    (warning,) = loaded(LEAD + "kind: Agent\nname: aide\ntools: 'fire*'").warnings
    assert "add fire* to tools" in warning.message


@pytest.mark.parametrize(
    ("url", "base"),
    [
        ("https://x.example:8443", "https://x.example:8443/api/v1/a2a/capabilities/q"),
        ("https://x.example/gw/", "https://x.example/gw/api/v1/a2a/capabilities/q"),
        ("https://x.example/v2/capabilities/other", "https://x.example/v2/capabilities/other"),
        ("https://x.example/v2/capabilities/other:stream", "https://x.example/v2/capabilities/other"),
    ],
)
def test_the_rest_forms_urls(url, base):
    config = loaded(f"kind: RemoteAgent\nname: r\nurl: {url}\nrest: {{capability: q, invoke_action: run}}")
    assert config.endpoints == {f"{base}:stream", f"{base}:run"}


@given(st.lists(st.tuples(st.sampled_from("ab"), st.text("xy\n", max_size=3), st.booleans()), max_size=8))
def test_an_answer_is_the_same_from_a_stream_as_from_a_later_look(chunks):
    streamed, whole, done = TaskTracker("t"), {}, a2a.TaskStatus(state="TASK_STATE_COMPLETED")
    for name, text, append in chunks:
        artifact = a2a.Artifact(artifact_id=name, parts=[a2a.Part(text=text)])
        streamed.apply(a2a.StreamResponse(artifact_update={"task_id": "t", "artifact": artifact, "append": append}))
        whole[name] = [*whole.get(name, []), *artifact.parts] if append else artifact.parts
    task = a2a.Task(id="t", status=done, artifacts=[{"artifact_id": name, "parts": one} for name, one in whole.items()])
    last = streamed.apply(a2a.StreamResponse(status_update={"task_id": "t", "status": done}))
    assert last.text == TaskTracker("t").apply(a2a.StreamResponse(task=task)).text


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Have net guard list the blocks", ("net-guard", "list the blocks")),
        ("Delegate to net: block it", ("net", "block it")),
        ('delegate "add x to y" to NET.', ("net", "add x to y")),
        ("@net, is it blocked?", ("net", "is it blocked?")),
        ("Get network statistics", None),
        ("Get net statistics", None),
        ("Do not ask net to block it", None),
    ],
)
def test_a_request_is_addressed_to_a_delegate_or_not(text, found):
    assert parse_addressed(text, ["net", "net-guard"]) == found


def test_the_oldest_remote_events_make_room(monkeypatch):
    monkeypatch.setattr(run_events, "RELAYED_EVENTS", 3)
    monkeypatch.setattr(run_events, "RELAYED_BYTES", 5 * len(json.dumps({"type": "remote.event", "data": {"n": 0}})))
    kept = run_events.RunEvents()
    for run, number in [*(("a", n) for n in range(5)), *(("b", n) for n in range(3))]:
        kept.publish(run, {"n": number})
    assert [[json.loads(one.text)["data"]["n"] for one in kept.transient_since(run, 0)] for run in "ab"] == [
        [3, 4],
        [0, 1, 2],
    ]
