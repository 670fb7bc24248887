"""The runtime inside the tests' own process, and its app mounted in another."""

import asyncio
import logging
import re
import socket
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path

import httpx
import pytest
import uvicorn
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.routing import Mount
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order

import epicd
from epicd.config import yaml12
from epicd.config.files import files_of

pytestmark = pytest.mark.usefixtures("scripted")
TWO = {"name": "two", "match": "s.other", "tier": "approve", "approval": {"quorum": 2}}


def on_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@pytest.fixture
def documents(daemon):
    return [daemon.wire(tools=TOOLS), agent(), policy(TWO)]


async def until(events, type_):
    return await anext(event async for event in events if event.type == type_)


@on_a_loop
async def test_a_held_call_outlasts_a_close_and_goes_on_under_the_daemon(daemon, documents):
    embedded = epicd.Runtime(documents, daemon.state)
    tasks = asyncio.all_tasks()
    async with embedded:
        first, second = [await embedded.run("a", order("s.block", n=number)) for number in (1, 2)]
        assert (await embedded.call("a", "s.wipe")).calls[0].state == "denied"
        with pytest.raises(epicd.ConflictError, match="already open"):
            await embedded.__aenter__()
    assert (asyncio.all_tasks(), daemon.effects()) == (tasks, [])
    with pytest.raises(epicd.UnavailableError, match="not open"):
        await embedded.status()
    async with embedded:
        await embedded.approve(first.approval)
        assert [event.type async for event in embedded.stream(first.id)][-1] == "run.completed"
    daemon.write(*documents).start()
    assert daemon.decide(second.raw)["state"] == "completed"
    assert daemon.effects() == [("block", {"n": 1}), ("block", {"n": 2})]
    assert daemon.get("/v1/audit/verify")["ok"]
    with pytest.raises(epicd.ConflictError, match="already running on the state folder"):
        await embedded.__aenter__()


@on_a_loop
async def test_two_at_once_and_a_folder_is_watched(daemon, documents, tmp_path):
    daemon.write(*documents)
    async with epicd.Runtime(daemon.config, daemon.state) as one:
        async with epicd.Runtime(agent("b"), tmp_path / "other") as other:
            run = await one.call("a", "s.block")
            assert (len(await one.approvals()), await other.approvals()) == (1, [])
        events = one.events()
        daemon.write(agent("new"), name="main.d/new.yaml")
        await until(events, "config.applied")
        await one.approve(run.approval)
        assert (await one.get(run.id, wait=60)).state == "completed"
        assert (await one.call("new", "s.read")).state == "completed"


@on_a_loop
async def test_people_whom_the_host_names_have_their_own_roles_votes_and_tenants(daemon, documents):
    async with epicd.Runtime([*documents, runtime(roles={"admin": {"users": ["nobody"]}})], daemon.state) as embedded:
        people = [("ann", "operator", "Acme"), ("bob@example.com", "operator"), ("vi", "viewer"), ("x", "admin", "b")]
        ann, bob, viewer, rival = (embedded.acting_as(epicd.Identity(*one)) for one in people)
        run = await ann.call("a", "s.other")
        for who, error in ((embedded, "has no role"), (viewer, "is viewer"), (rival, "there is no approval")):
            with pytest.raises(epicd.EpicdError, match=error):
                await who.approve(run.approval)
        events = embedded.events()
        assert [(await who.approve(run.approval)).state for who in (ann, bob)] == ["pending", "approved"]
        assert (await until(events, "approval.voted")).actor == "ann@acme"
    tenants = [("a", "viewer", name) for name in ("", "straße", "Remote")]  # each would pass for another, or for none
    for wrong in (("", "viewer"), ("a", "agent_internal"), *tenants, ("a", "viewer", None, "soc")):
        with pytest.raises(epicd.InvalidError):
            epicd.Identity(*wrong)


@on_a_loop
async def test_readers_that_stall_hold_up_nothing_and_are_told_what_they_missed(daemon, documents):
    async with epicd.Runtime(documents, daemon.state) as embedded:
        late, unread, attentive = embedded.events(), embedded.events(), embedded.events(after=0)
        collected = asyncio.create_task(_all(attentive))
        held = await embedded.call("a", "s.block")
        stalled = embedded.stream(held.id)
        await anext(stalled)
        runs = await asyncio.gather(*(embedded.call("a", "s.read") for _ in range(120)))
        await embedded.approve(held.approval)
        assert {run.state for run in (*runs, await embedded.get(held.id, wait=60))} == {"completed"}
        assert [event.type async for event in stalled][-1] == "run.completed"
        assert (await anext(late)).run == held.id
        with pytest.raises(epicd.InvalidError, match="has no event 9999"):
            embedded.events(after=9999)
    *seen, last = await collected
    assert ([event.id for event in seen], len(seen) > 500) == (list(range(1, len(seen) + 1)), True)
    assert (last.type, last.id) in (("daemon.stopped", len(seen) + 1), ("events.missed", None))
    assert [(event.type, event.data["reason"]) async for event in unread] == [("events.missed", "closed")]

    async with epicd.Runtime([*documents, runtime(audit={"max_size": 5000})], daemon.state) as embedded:
        await until(embedded.events(after=len(seen)), "audit.pruned")
        while (missed := await anext(resumed := embedded.events(after=3))).id:
            await asyncio.sleep(0)
        assert (missed.data["from"], missed.data["reason"]) == (4, "pruned")
        assert (await anext(resumed)).id == missed.data["through"] + 1


async def _all(events):
    return [event async for event in events]


@on_a_loop
async def test_a_close_ends_streams_and_a_fault_closes_only_the_runtime(daemon, documents, monkeypatch):
    async with epicd.Runtime(documents, daemon.state) as embedded:
        stream = embedded.stream((await embedded.call("a", "s.block")).id)
        await anext(stream)
        reading = asyncio.create_task(_all(stream))
    with pytest.raises(epicd.UnavailableError):
        await reading

    tasks = asyncio.all_tasks()
    await embedded.__aenter__()
    events = embedded.events()
    monkeypatch.setattr("epicd.gate.decisions.DecisionService.expire", lambda *_: 1 / 0)
    await _all(events)
    with pytest.raises(epicd.UnavailableError):
        await embedded.status()
    with pytest.raises(ExceptionGroup) as raised:
        await embedded.__aexit__(None, None, None)
    assert (raised.group_contains(ZeroDivisionError), asyncio.all_tasks()) == (True, tasks)


@on_a_loop
async def test_a_start_that_fails_or_is_given_up_leaves_the_state_folder_free(daemon, documents):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = runtime(metrics={"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        with pytest.raises(epicd.UnavailableError, match="Address already in use"):
            await epicd.Runtime(busy, daemon.state).__aenter__()
    with pytest.raises(epicd.InvalidError, match="no configuration folder"):
        await epicd.Runtime(daemon.folder / "none", daemon.state).__aenter__()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(epicd.Runtime(daemon.wire("mute", spec={"mute": True}), daemon.state).__aenter__(), 0.3)
    async with epicd.Runtime(documents, daemon.state) as embedded:
        assert (await embedded.status()).ready


@on_a_loop
async def test_dicts_get_the_faults_that_yaml_gets(daemon):
    async def faults(config):
        with pytest.raises(epicd.ConfigError) as raised:
            await epicd.Runtime(config, daemon.state).__aenter__()
        return raised.value.faults

    wrong = [agent(persnoa="x"), agent("b", prompt="${NO_SUCH_VARIABLE}"), agent("c", persona="p"), {"agents": []}]
    from_dicts = await faults(wrong)
    assert [fault.file for fault in from_dicts] == [f"config[{index}]" for index in range(4)]
    assert [one.message for one in from_dicts] == [one.message for one in await faults(daemon.write(*wrong).config)]
    assert "this one holds a set" in (await faults(agent(groups={"a"})))[0].message


TEXT = st.text(
    st.characters(max_codepoint=0x7FF) | st.sampled_from("\x85\u2028\ufeff\uffff\U0001f600\x7f\t #:'\"\\"), max_size=8
)
SCALARS = st.none() | st.booleans() | st.integers() | st.sampled_from([1e-7, 2.5, 1e20, "1e3", "tRue", "~"]) | TEXT


@settings(max_examples=30)
@given(
    st.dictionaries(
        TEXT, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6)
    )
)
def test_a_dict_is_read_as_it_was_given(document):
    (node,) = yaml12.parse("config", files_of(document, Path()).contents["config"])
    assert node.plain() == document


@on_a_loop
async def test_the_hosts_log_gets_no_secret(daemon, caplog):
    noisy = {"kind": "Server", "name": "s", "command": ["sh", "-c", 'echo "it is $A_TOKEN" >&2']}
    with caplog.at_level(logging.INFO, "epicd"):
        async with epicd.Runtime(noisy | {"env": {"A_TOKEN": "plain-words"}}, daemon.state):
            pass
    assert ("it is [secret]" in caplog.text, "plain-words" in caplog.text) == (True, False)
    assert logging.getLogger("epicd").handlers == []


@asynccontextmanager
async def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="on", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            async with httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False
            ) as http:
                yield http
        finally:
            server.should_exit = True
            await serving


@on_a_loop
async def test_a_mounted_app_knows_callers_by_token_or_by_the_host_and_nobody_else(daemon, documents):
    embedded = epicd.Runtime([*documents, agent("open", description="Reads.", a2a={})], daemon.state)

    async def identify(request):
        return request.state.sessions.get(request.cookies.get("session"))

    @asynccontextmanager
    async def lifespan(_):
        sessions = {"1": epicd.Identity("ann", "operator"), "2": epicd.Identity("al", "admin"), "3": "admin"}
        yield {"sessions": sessions, "on_socket": True, "peer": "the host's own"}

    mounts = [Mount("/v1", embedded.app()), Mount("/{id}/epicd", embedded.app(identify))]
    async with served(Starlette(routes=mounts, lifespan=lifespan)) as http:

        async def status(path, session="", method="GET", **headers):
            return (await http.request(method, path, headers={"cookie": f"session={session}"} | headers)).status_code

        assert await status("/x/epicd/v1/status", "1") == 503
        async with embedded:
            assert [await status("/x/epicd/v1/status", session) for session in ("", "1", "3")] == [401, 200, 500]
            assert [await status(path, "1") for path in ("/v1/v1/status", "/v1/status")] == [401, 404]
            assert await status("/x/epicd/v1/tokens", "2") == 403
            page = await http.get("/x/epicd/console/", follow_redirects=True)
            links = [page.url.join(link) for link in re.findall(r'(?:href|src)="(.+?)"', page.text)]
            assert {(await http.get(link)).status_code for link in links} == {200}
            card = await http.get("/x/epicd/a2a/open/.well-known/agent-card.json", headers={"cookie": "session=1"})
            assert f'"{http.base_url}/x/epicd/a2a/open"' in card.text

            made = await embedded.request("POST", "/v1/tokens", {"name": "bob", "role": "operator"})
            async with epicd.AsyncClient(f"{http.base_url}/v1/", token=made["token"]) as bob:
                run, waiting = await bob.call("a", "s.block"), await bob.call("a", "s.block")
                approve = f"/x/epicd/v1/approvals/{run.approval}/approve"
                assert await status(approve, "1", "POST", origin="http://other.invalid") == 403
                assert await status(approve, "1", "POST", origin=str(http.base_url)) == 200
                assert (await until(bob.stream(run.id), "approval.approved")).actor == "ann@remote"

                stream = bob.stream(waiting.id)
                await anext(stream)
                await embedded.request("DELETE", f"/v1/tokens/{made['id']}")
                with pytest.raises(epicd.UnauthorizedError):
                    await _all(stream)
            assert len(await embedded.request("GET", "/v1/audit?type=access.refused")) >= 3
