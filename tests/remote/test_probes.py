"""The routes that a load balancer asks, with no token."""

import signal

import httpx
import pytest
from tests.support.daemon import eventually
from tests.support.documents import agent, policy, runtime
from tests.support.web import free_port


@pytest.fixture
def probe(daemon):
    """It names the daemon by an address that is not in the configuration, as a balancer does."""
    listen = f"127.0.0.1:{free_port()}"
    daemon.write(runtime(remote={"listen": listen}), name="main.d/runtime.yaml")
    with httpx.Client(base_url=f"http://{listen}", headers={"Host": "node-7:8443"}, trust_env=False) as client:
        yield client


def statuses(probe):
    return [probe.get(path).status_code for path in ("/healthz", "/readyz")]


def test_it_is_alive_but_not_ready_until_each_server_has_been_tried(daemon, probe):
    daemon.write(daemon.wire(spec={"mute": True}), agent()).start(ready=False)
    assert statuses(probe) == [200, 503]
    daemon.reload(agent())
    eventually(lambda: statuses(probe) == [200, 200])
    assert probe.get("/readyz").json() == daemon.get("/healthz") == {"ok": True}
    assert daemon.records(type="access.refused") == []
    assert [probe.get(path).status_code for path in ("/v1/status", "/", "/readyz/../v1/status")] == [403] * 3


def test_it_stops_being_ready_while_calls_in_flight_end(daemon, probe):
    daemon.write(daemon.wire(tools=["read"]), agent(), policy()).start()
    daemon.call("s.read", {"do": "wait", "until": str(go := daemon.folder / "go")}, wait=0)
    eventually(daemon.effects)
    assert statuses(probe) == [200, 200]
    daemon.process.send_signal(signal.SIGTERM)
    eventually(lambda: statuses(probe) == [200, 503])
    assert probe.get("/readyz").json()["error"]["code"] == "stopping"
    go.touch()
    assert daemon.process.wait(30) == 0
