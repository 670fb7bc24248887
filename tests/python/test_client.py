"""The clients, against a real daemon."""

import asyncio
import dataclasses
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.certificates import certify
from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.web import Web, free_port

import epicd
from epicd.python.clients import _run_blocking
from epicd.python.operations import Operations


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("client"), scripted=True) as d:
        certify(d.config)
        listen = f"127.0.0.1:{free_port()}"
        d.url, remote = f"https://{listen}", {"listen": listen, "certificate": "cert.pem", "key": "key.pem"}
        yield d.write(d.wire(tools=TOOLS), agent(), policy(), runtime(remote=remote)).start()


@pytest.fixture
def client(d):
    with epicd.Client(d.socket) as client:
        yield client


def test_a_run_is_held_approved_and_finished(d, client):
    run = client.run("a", order("s.block", ip="203.0.113.9"))
    (approval,) = (one for one in client.approvals() if one.run == run.id)
    assert (run.state, run.ended, run.approval) == ("waiting", False, approval.id)
    assert (approval.arguments, approval.sources["ip"]["kind"]) == ({"ip": "203.0.113.9"}, "request")
    assert client.approve(approval.id, reason="seen").raw["votes"][0]["reason"] == "seen"
    run = client.get(run.id, wait=60)
    assert (run.state, run.approval, run.calls[0].value) == ("completed", None, {"ip": "203.0.113.9"})
    assert client.run("a", "And then?", thread=run.thread).thread == run.thread
    with pytest.raises(dataclasses.FrozenInstanceError):
        run.state = "failed"
    with pytest.raises(epicd.ConflictError, match="already approved"):
        client.deny(approval.id)


def test_denying_cancelling_and_the_status(client):
    assert client.call("a", "s.wipe").calls[0].state == "denied"
    assert client.deny(client.call("a", "s.block").approval).state == "denied"
    assert client.cancel(client.call("a", "s.block").id, wait=60).state == "cancelled"
    status = client.status()
    assert (status.ready, status.generation, status.error) == (True, 1, None)
    assert status.servers == (epicd.ServerStatus(name="s", state="ready", tools=len(TOOLS), error=None),)
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda number: client.call("a", "s.read", {"n": number}), range(8))
    assert [run.calls[0].value["n"] for run in runs] == list(range(8))


@pytest.mark.parametrize(
    ("ask", "kind", "words"),
    [
        (lambda c: c.run("b", "x"), epicd.NotFoundError, 'no agent "b"'),
        (lambda c: next(c.stream("run-0")), epicd.NotFoundError, 'no run "run-0"'),
        (lambda c: c.approve(None), epicd.InvalidError, "None is not an id"),
        (lambda c: c.get("x/events"), epicd.InvalidError, "is not an id"),
        (lambda c: c.get("x", wait=-1), epicd.InvalidError, "wait must be"),
        (lambda c: c.call("a", "s.read", {"x": {1}}), epicd.InvalidError, "cannot be sent as JSON"),
        (lambda c: c.call("a", "s.read", {"x": "\0"}), epicd.InvalidError, "holds a NUL"),
        (lambda c: c.request("GET", "v1/status"), epicd.InvalidError, "not a percent-encoded path"),
        (lambda c: c.request("GET", "/metrics"), epicd.EpicdError, "not JSON"),
        (lambda _: epicd.Client("http://epicd.invalid", token="t"), epicd.InvalidError, "in the clear"),
        (lambda _: epicd.Client("https://epicd.invalid"), epicd.InvalidError, "needs a token"),
        (lambda _: epicd.Client("a.sock", token="t"), epicd.InvalidError, "goes with a URL"),
    ],
)
def test_errors_are_typed(client, ask, kind, words):
    with pytest.raises(kind, match=words) as raised:
        ask(client)
    assert raised.value.code == kind.code


def test_nobody_there_and_somebody_else_there(tmp_path, monkeypatch):
    monkeypatch.setenv("EPICD_SOCKET", str(tmp_path / "gone"))
    with epicd.Client() as client, pytest.raises(epicd.UnavailableError, match=r"cannot reach epicd at .*gone"):
        next(client.stream("run-0"))
    with Web() as web, epicd.Client(web.url, token="t") as client, pytest.raises(epicd.NotFoundError, match="not from"):
        client.status()


def test_a_url_with_a_token(d, client):
    made = client.request("POST", "/v1/tokens", {"name": "ann", "role": "operator", "tenant": "acme"})

    async def use():
        async with epicd.AsyncClient(d.url, token=made["token"] + "\n", ca=d.config / "cert.pem") as ann:
            run = await ann.call("a", "s.block")
            assert [one.requester for one in await ann.approvals()] == ["ann@acme"]
            await ann.approve(run.approval)
            assert [event.type async for event in ann.stream(run.id)][-1] == "run.completed"
            assert (await ann.status()).servers == ()
            with pytest.raises(epicd.ForbiddenError):
                await ann.request("POST", "/v1/reload")
            client.request("DELETE", f"/v1/tokens/{made['id']}")  # the blocking one works under a running loop too
            with pytest.raises(epicd.UnauthorizedError):
                await ann.status()

    asyncio.run(use())
    with epicd.Client(d.url, token="t") as wary, pytest.raises(epicd.UnavailableError, match="CERTIFICATE_VERIFY"):
        wary.status()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stream_outlasts_a_restart(d, client, how):
    run = client.call("a", "s.block")
    stream = client.stream(run.id)
    events = [next(stream)]
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, stream)
        d.stop(how).start()
        client.approve(run.approval)
    events += rest.result()
    assert [event.raw["hash"] for event in events] == [one["hash"] for one in d.records(run=run.id)]
    assert list(client.stream(run.id, after=events[2].id)) == events[3:]
    assert list(client.stream(run.id, after=events[-1].id)) == []


class Flaky:
    """Gives a run's events in pieces of any size, and loses each connection after so many bytes."""

    reconnect_seconds = 60

    def __init__(self, size, cuts):
        self.size, self.cuts = size, iter(cuts)

    async def exchange(self, ask):
        records = [{"seq": seq, "type": "call.decided", "run": "r", "data": {"é": "a\nb"}} for seq in (1, 2, 3)]
        events = [one for one in records if one["seq"] > int(ask.headers["last-event-id"])]
        events += [{"type": "answer.delta", "data": {"text": text}} for text in ("It ", "is.")]
        events += [{"seq": 4, "type": "run.completed", "run": "r", "data": {}, "state": "completed"}]
        whole = "".join(f": hello\nevent: x\ndata: {json.dumps(one)}\n\n" for one in events).encode()
        sent = whole[: next(self.cuts, None)]
        yield b""
        for start in range(0, len(sent), self.size):
            yield sent[start : start + self.size]
        if sent != whole:
            raise epicd.UnavailableError

    async def pause(self, seconds):
        pass


@given(st.integers(1, 200), st.lists(st.integers(0, 650), max_size=5))
def test_however_a_stream_is_cut_each_record_and_the_answer_come_once(size, cuts):
    stream, ids, answer = Operations(Flaky(size, cuts)).stream("r"), [], ""
    while event := _run_blocking(anext(stream, None)):
        ids += [event.id] if event.id else []
        answer = "" if event.type == "answer.reset" else answer + event.data.get("text", "")
    assert (ids, answer) == ([1, 2, 3, 4], "It is.")
