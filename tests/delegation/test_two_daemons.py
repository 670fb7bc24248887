"""Two daemons that delegate to each other, over TLS."""

import signal

import pytest
from tests.delegation.asking import FREE, ask, ended, ending, step
from tests.support.certificates import certify
from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

BLOCK = {"call": "s.block", "with": {"ip": "{{ input }}"}}


def remote(host, name):
    auth = {"type": "bearer", "token": host.token}
    place = {"url": f"{host.url}/a2a/{name}", "ca": str(host.folder / "cert.pem")}
    return {"kind": "RemoteAgent", "name": f"far-{name}", "auth": auth} | place


def relay(name, to):
    return agent(name, a2a=True, disclosure="redacted", delegates=[to], steps=[step(to, "{{ input }}")])


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    east, west = (Daemon(tmp_path_factory.mktemp(name), scripted=True) for name in ("east", "west"))
    with east, west:
        for d in (east, west):
            certify(d.folder)
            d.url = f"https://127.0.0.1:{free_port()}"
            tls = {"certificate": str(d.folder / "cert.pem"), "key": str(d.folder / "key.pem")}
            settings = runtime(
                remote={
                    "listen": d.url.removeprefix("https://"),
                }
                | tls
            )
            d.write(d.wire(tools=TOOLS), policy(tiers=FREE), settings, name="base.d/base.yaml").start()
            d.token = d.post("/v1/tokens", name="peer", role="client")["token"]
        east.reload(
            *(remote(west, name) for name in ("guard", "bounce", "mirror")),
            agent("lead", a2a=True, disclosure="redacted", delegates=["far-guard", "far-bounce", "far-mirror"]),
            agent("sentry", a2a=True, steps=[BLOCK]),
        )
        west.reload(
            *(remote(east, name) for name in ("sentry", "lead")),
            agent("guard", a2a=True, steps=[BLOCK]),
            relay("bounce", "far-sentry"),
            relay("mirror", "far-lead"),
        )
        yield east, west


def pending(d):
    (approval,) = d.get("/v1/approvals")
    return f"/v1/approvals/{approval['id']}"


def test_a_task_waits_for_the_other_daemons_approval_through_restarts_of_both(pair):
    east, west = pair
    run = ask(east, "far-guard", "203.0.113.9")
    assert (run["state"], east.get("/v1/approvals")) == ("waiting", [])
    west.stop()
    east.stop(signal.SIGKILL).start()
    west.start().post(f"{pending(west)}/approve")
    state, answer = ending(ended(east, run))
    assert (state, "203.0.113.9" in answer, west.effects()) == ("succeeded", True, [("block", {"ip": "203.0.113.9"})])


def test_a_task_goes_there_and_back_and_is_approved_where_it_began(pair):
    east, _ = pair
    run = ask(east, "far-bounce", "203.0.113.7")
    assert run["state"] == "waiting"
    east.post(f"{pending(east)}/approve")
    assert (ended(east, run)["state"], east.effects()) == ("completed", [("block", {"ip": "203.0.113.7"})])


def test_a_cancellation_goes_there_and_back(pair):
    east, west = pair
    run = ask(east, "far-bounce", "203.0.113.8")
    east.post(f"/v1/runs/{run['id']}/cancel")
    assert ending(ended(east, run))[0] == "failed"
    assert (east.get("/v1/approvals"), west.get("/v1/runs", limit=1)[0]["state"]) == ([], "cancelled")


def test_a_denial_there_fails_the_call_as_a_local_one_does(pair):
    east, west = pair
    run = ask(east, "far-guard", "203.0.113.6")
    west.post(f"{pending(west)}/deny")
    state, reason = ending(ended(east, run))
    assert (state, "was denied" in reason) == ("failed", True)
    assert ("block", {"ip": "203.0.113.6"}) not in west.effects()


def test_a_cycle_across_daemons_is_refused(pair):
    east, west = pair
    assert ending(ask(east, "far-mirror", "round we go"))[0] == "failed"
    assert "would be a cycle" in west.get("/v1/runs", agent="mirror")[0]["error"]
