"""While the model downloads, everything that needs none is served, and a run that needs it can be cancelled."""

import socket

from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.models import loaded
from tests.support.planning import tool

BLOCK = tool("block_ip", "Block an IP address", "ip", ip="string")
TOOLS = [{"name": BLOCK.own_name, "description": BLOCK.description, "inputSchema": BLOCK.schema}]


def test_a_download_that_stalls_holds_up_only_the_models_own_work(tmp_path):
    loaded()  # which fetches the embedder
    playbook = agent("book", ["s.*"], steps=[{"call": "s.block_ip", "with": {"ip": "192.0.2.2"}}])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "EPICD_MODEL": "hf:some/model/slow.gguf"}
        with Daemon(tmp_path, env=env) as d:
            d.write(runtime(), d.wire("s", TOOLS), agent("a", ["s.*"]), playbook, policy(tiers={"auto": ["*"]}))
            d.start(ready=False)
            waiting = d.run("someone at 192.0.2.3 is up to no good", wait=0)
            assert (d.run("Block 192.0.2.1")["state"], d.run("", agent="book")["state"]) == ("completed",) * 2
            status = d.get("/v1/status")
            assert (status["ready"], "slow.gguf" in status["model"]["detail"]) == (False, True)

            with d.http.stream("GET", f"/v1/runs/{waiting['id']}/events") as events:
                assert any("waiting for the model" in line for line in events.iter_lines())
            d.post(f"/v1/runs/{waiting['id']}/cancel")
            eventually(lambda: d.get(f"/v1/runs/{waiting['id']}")["state"] == "cancelled")
            assert [arguments["ip"] for _, arguments in d.effects()] == ["192.0.2.1", "192.0.2.2"]
