import os
import shutil
import signal
import socket
import time

import pytest
import yaml
from tests.support.daemon import eventually, is_alive, result
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order


def agents(d):
    return [one["name"] for one in d.get("/v1/agents")]


def config(d):
    return d.get("/v1/status")["config"]


def put(path, name):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(agent(name)))


def test_files_sighup_and_epicctl_each_reload(daemon):
    d = daemon.write(agent()).start()
    put(d.config / "new.d/b.yaml", "b")
    eventually(lambda: agents(d) == ["a", "b"])
    (d.config / "main.d/main.yaml").unlink()
    eventually(lambda: agents(d) == ["b"])
    generation = config(d)["generation"]
    d.process.send_signal(signal.SIGHUP)
    eventually(lambda: config(d)["generation"] == generation + 1)
    assert d.ctl("reload").stdout == f"Reloaded: generation {generation + 2}.\n"
    assert d.records(type="config.applied")[-1]["data"]["config"] == config(d)["hash"]


def test_variables_that_the_unit_hands_over_last_until_the_next_ones_but_not_past_a_restart(daemon):
    def described():
        return d.get("/v1/agents")[0]["description"]

    d = daemon.write(agent(description="${NOTE:-first}")).start()
    copy = d.state / "epicd.environment"
    copy.write_bytes(b"OTHER=\xff\0NOTE=a=b\nc\0")
    d.process.send_signal(signal.SIGHUP)
    eventually(lambda: described() == "a=b\nc")
    d.reload(agent(description="${NOTE:-first}!"))
    assert (described(), copy.exists()) == ("a=b\nc!", False)
    d.stop()
    copy.write_bytes(b"NOTE=stale\0")
    d.start()
    assert (described(), copy.exists()) == ("first!", False)


def test_a_missing_file_is_awaited_and_an_empty_folder_is_refused(daemon):
    d = daemon.write(agent()).write(agent("b"), name="main.d/other.yaml").start()
    (d.config / "main.d/other.yaml").rename(d.folder / "b.yaml")
    time.sleep(1.5)  # long enough for the watcher to notice
    assert (agents(d), config(d)["generation"]) == (["a", "b"], 1)
    (d.config / "main.d").rename(d.folder / "away")
    assert "kind: Runtime" in eventually(lambda: config(d)["error"])
    assert (d.write("# nothing").ctl("reload").returncode, agents(d)) == (1, ["a", "b"])
    d.reload("kind: Runtime")
    assert (agents(d), config(d)["error"]) == ([], None)


def test_a_reload_with_a_fault_changes_nothing_and_is_seen(daemon):
    d = daemon.write(daemon.wire(tools=TOOLS), agent(), policy()).start()
    d.write("kind: Agent\nname: b\npersnoa: x", name="bad.d/b.yaml").write(agent("c"))
    eventually(lambda: config(d)["error"])
    refused = d.ctl("reload")
    assert (refused.returncode, 'bad.d/b.yaml:3: unknown key "persnoa"' in refused.stderr) == (1, True)
    assert (config(d)["generation"], agents(d), d.call("s.read")["state"]) == (1, ["a"], "completed")
    assert "persnoa" in d.ctl("status").stdout
    assert "epicd_config_last_reload_successful 0.0" in d.http.get("/metrics").text
    assert "persnoa" in d.records(type="config.refused")[-1]["data"]["error"]
    shutil.rmtree(d.config / "bad.d")
    eventually(lambda: config(d)["error"] is None)
    assert (agents(d), d.get("/v1/servers")) == (["c"], [])


def test_what_fails_only_when_applied_is_all_or_nothing_too(daemon):
    d = daemon.write(agent()).start()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for change, message in (
            (runtime(metrics={"listen": f"127.0.0.1:{taken.getsockname()[1]}"}), "cannot serve metrics"),
            (runtime(audit={"checkpoints": "elsewhere"}), "only at a restart"),
        ):
            assert message in d.write(agent("b"), change).ctl("reload").stderr
            assert (agents(d), config(d)["generation"]) == (["a"], 1)


def test_a_configmap_swap_is_seen(daemon):
    folder = daemon.config / "a.d"
    put(folder / "..1/a.yaml", "one")
    (folder / "..data").symlink_to("..1")
    (folder / "a.yaml").symlink_to("..data/a.yaml")
    daemon.start()
    put(folder / "..2/a.yaml", "two")
    (folder / "..new").symlink_to("..2")
    (folder / "..new").replace(folder / "..data")
    eventually(lambda: agents(daemon) == ["two"])


def test_a_root_that_is_made_anew_or_a_link_to_it_that_is_turned_is_still_watched(daemon):
    d = daemon
    d.config.rmdir()
    put(d.folder / "v1/a.d/a.yaml", "one")
    d.config.symlink_to("v1")
    d.start()
    put(d.folder / "v2/a.d/a.yaml", "two")
    (d.folder / "next").symlink_to("v2")
    (d.folder / "next").replace(d.config)
    eventually(lambda: agents(d) == ["two"])

    (d.folder / "v2").rename(d.folder / "gone")
    eventually(lambda: config(d)["error"])
    assert agents(d) == ["two"]
    for name in ("three", "four"):
        put(d.folder / "v2/a.d/a.yaml", name)
        eventually(lambda name=name: agents(d) == [name])


@pytest.mark.parametrize("change", ["changed", "removed"])
def test_only_a_changed_server_restarts_and_its_call_in_flight_finishes(daemon, change):
    d, release = daemon, daemon.folder / "release"
    same, other = d.wire("same", TOOLS), d.wire("s", TOOLS)
    d.write(same, other, agent(), policy()).start()
    pids = {name: result(d.call(f"{name}.read", {"do": "self"}))["pid"] for name in ("same", "s")}
    run = d.call("s.read", {"do": "wait", "until": str(release)}, wait=0)
    eventually(lambda: len(d.effects()) == 2)
    d.reload(
        same | {"read_only": ["read"]},
        *([other | {"env": {"X": "1"}}] if change == "changed" else []),
        agent(),
        policy(),
    )
    release.touch()
    assert d.settled(run)["calls"][0]["state"] == "succeeded"
    eventually(lambda: not is_alive(pids["s"]))
    assert result(d.call("same.read", {"do": "self"}))["pid"] == pids["same"]
    again = d.call("s.read", {"do": "self"})
    assert result(again)["environment"]["X"] == "1" if change == "changed" else again["calls"][0]["state"] == "denied"


def test_a_run_keeps_its_agent_and_meets_the_newest_policy(daemon):
    server = daemon.wire(tools=TOOLS)
    d = daemon.write(server, agent(), policy()).start()
    run = d.run(order("s.block") + order("s.read") + order("s.isolate"))
    d.reload(server, policy(tiers={"auto": ["read"], "deny": ["isolate"]}))
    d.stop().start()
    assert [call["state"] for call in d.decide(run)["calls"]] == ["succeeded", "succeeded", "denied"]


def test_a_file_whose_name_is_not_text_harms_nothing(daemon):
    d = daemon.write(agent()).start()
    (d.config / "main.d" / os.fsdecode(b".caf\xe9")).touch()
    (d.config / "main.d" / os.fsdecode(b"caf\xe9.yaml")).write_text("kind: Nope")
    eventually(lambda: config(d)["error"])
    assert agents(d) == ["a"]


def test_a_reloads_record_names_the_documents_that_changed_and_none_of_their_values(daemon):
    def changes():
        data = d.records(type="config.applied")[-1]["data"]
        return data["added"], data["changed"], data["removed"]

    rule = {"name": "r", "match": "s.*", "when": "size(args) > 9", "tier": "deny"}
    same = [agent("same", steps=[{"call": "s.read", "with": {"n": "{{ 1 + 1 }}"}}]), policy(rule)]
    d = daemon.write(daemon.wire(tools=TOOLS, env={"TOKEN": "first-token-value"}), agent(), agent("old"), *same).start()
    d.call("s.read", agent="same")
    documents = [d.wire(tools=TOOLS, env={"TOKEN": "second-token-value"}), agent(tools=["s.read"]), agent("new")]
    d.post("/v1/reload")
    assert changes() == ([], [], [])
    d.write(*same, runtime(), *documents)
    eventually(lambda: changes()[0])
    assert changes() == (["Agent/new", "Runtime"], ["Agent/a", "Server/s"], ["Agent/old"])
    assert (
        "added Agent/new, Runtime; changed Agent/a, Server/s; removed Agent/old"
        in d.ctl("audit", "list", "Agent/old").stdout
    )
    assert "token-value" not in str(d.records())
