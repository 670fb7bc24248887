"""Starting, stopping, crashing, and a disk that fills."""

import os
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from tests.support import needs
from tests.support.daemon import ROOT, SCRIPTED, Daemon, eventually, is_alive, result
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.faults import full_disk
from tests.support.forked import Forked
from tests.support.scripted import order
from tests.support.web import free_port


@pytest.fixture
def d(daemon):
    return daemon.write(daemon.wire(tools=TOOLS), agent(), policy())


def in_flight(d, tool="s.read"):
    """A run whose call stays in flight until the file is made."""
    release, before = d.folder / "release", len(d.effects())
    run = d.call(tool, {"do": "wait", "until": str(release)}, wait=0)
    eventually(lambda: len(d.effects()) > before)
    return run, release


def refused_start(d, *changes):
    (log := d.folder / "refused.log").write_text("")
    status = Forked([*d.command[len(SCRIPTED) :], *changes], d.env, ROOT, log).wait(60)
    assert (status, "Traceback" in log.read_text()) == (1, False)
    return log.read_text()


def test_sigterm_lets_a_call_finish_starts_no_other_and_the_run_goes_on_afterwards(d):
    release = d.start().folder / "release"
    run = d.run(order("s.read", do="wait", until=str(release)) + order("s.isolate"), wait=0)
    eventually(d.effects)
    d.process.terminate()
    eventually(lambda: "stopping" in d.log)
    assert d.http.post("/v1/calls", json={"agent": "a", "tool": "s.read"}).status_code == 503
    release.touch()
    assert (d.process.wait(), d.socket.exists(), len(d.effects())) == (0, False, 1)
    assert [call["state"] for call in d.start().settled(run)["calls"]] == ["succeeded", "succeeded"]
    assert len(d.effects()) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_call_in_flight_at_a_crash_or_past_the_drain_is_unknown_until_a_person_resolves_it(d, how):
    run, _ = in_flight(d.write(runtime(drain="200ms"), name="r.d/r.yaml").start())
    after = d.stop(how).start().settled(run)
    assert (after["state"], after["calls"][0]["state"]) == ("waiting", "unknown")
    assert d.ctl("runs", "resolve", run["id"], "succeeded", "--reason", "it is in the console").returncode == 0
    assert (d.settled(run)["state"], len(d.effects())) == ("completed", 1)
    assert d.ctl("runs", "resolve", run["id"], "failed").returncode == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_busy_children_and_grandchildren_die_with_the_daemon(d, how):
    d.write(runtime(drain="200ms"), name="r.d/r.yaml").start()
    stubborn = ["sh", "-c", "trap '' TERM; sleep 600"]
    pids = [result(d.call("s.read", does))["pid"] for does in ({"do": "self"}, {"do": "spawn", "command": stubborn})]
    in_flight(d)
    assert all(map(is_alive, pids))
    d.stop(how)
    eventually(lambda: not any(map(is_alive, pids)))


@pytest.mark.single_machine("it fills the disk under epicd.db")
def test_with_a_full_disk_nothing_runs_unrecorded_and_nothing_is_lost(d):
    held = d.start().call("s.block")
    running, release = in_flight(d)
    with full_disk(d):
        assert (
            d.http.post("/v1/calls", json={"agent": "a", "tool": "s.read"}).json()["error"]["code"]
            == "store_unavailable"
        )
        assert d.http.post(f"/v1/approvals/{held['calls'][0]['approval']}/approve").status_code == 503
        release.touch()
        assert d.get(f"/v1/runs/{running['id']}", wait=1)["calls"][0]["state"] == "running"
        assert (len(d.effects()), d.get("/v1/status")["pending"]["approvals"]) == (1, 1)
        assert (d.http.get("/readyz").status_code, "disk is full" in d.ctl("status").stdout) == (503, True)
    assert d.http.get("/readyz").status_code == 200
    assert [d.settled(running)["state"], d.decide(held)["state"]] == ["completed", "completed"]
    assert (len(d.effects()), d.get("/v1/audit/verify")["ok"]) == (2, True)


@pytest.mark.single_machine("it fills the disk under epicd.db")
def test_a_result_too_large_for_the_disk_is_reported_lost_and_leaves_the_disk_free(d):
    """The state folder is a real file system of 12 MB, which only the daemon's namespace sees."""
    d.state.mkdir()
    mount = f'mount -t tmpfs -o size=12m,mode=700 none {d.state} && exec "$@"'
    d.program = [needs.program("unshare"), "-rm", "sh", "-c", mount, "sh", *SCRIPTED]
    steps = [{"call": "s.isolate", "with": {"do": "large", "size": 13_000_000}}, {"call": "s.read"}]
    d.write(agent("book", steps=steps), name="b.d/b.yaml").start()
    disk = Path(f"/proc/{d.process.pid}/root{d.state}")
    run = d.run("", agent="book")
    assert (run["state"], "succeeded, but its result could not be kept" in run["error"]) == ("failed", True)
    assert ([(call["state"], call["result"]) for call in run["calls"]], len(d.effects())) == ([("succeeded", None)], 1)
    assert "may not be made twice" in d.http.post(f"/v1/runs/{run['id']}/retry").text
    assert len(d.call("s.read", {"do": "large", "size": 1_000_000})["calls"][0]["result"]) == 1_000_000
    assert (shutil.disk_usage(disk).free > 9_000_000, d.http.get("/readyz").status_code) == (True, 200)
    assert "would fill the disk" in d.http.post("/v1/backup").text
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(12 << 20))
    assert d.http.get("/readyz").status_code == 503
    (disk / "filler").unlink()
    assert (d.http.get("/readyz").status_code, d.get("/v1/audit/verify")["ok"]) == (200, True)


@pytest.mark.single_machine("it adds a SQLite trigger")
def test_if_the_dispatch_cannot_be_recorded_the_call_does_not_run_and_no_half_of_it_is_kept(d):
    with closing(sqlite3.connect(d.start().state / "epicd.db", isolation_level=None)) as database:
        database.execute(
            "CREATE TRIGGER jam BEFORE INSERT ON audit WHEN new.type = 'call.dispatched' "
            "BEGIN SELECT RAISE(ABORT, 'jammed'); END"
        )
        run = d.call("s.read", wait=0)
        eventually(lambda: "jammed" in d.log)
        assert (d.get(f"/v1/runs/{run['id']}")["calls"], d.records(type="call.*"), d.effects()) == ([], [], [])
        database.execute("DROP TRIGGER jam")
    assert (d.settled(run)["state"], len(d.effects())) == ("completed", 1)


def test_a_second_daemon_is_refused_and_the_first_is_unharmed(d):
    d.start()
    assert "another epicd is already running" in refused_start(d)
    assert "already listening" in refused_start(d, f"--state={d.folder / 'other'}")
    assert d.call("s.read")["state"] == "completed"


@pytest.mark.single_machine("it damages epicd.db")
def test_what_keeps_it_from_starting_is_said_plainly(d):
    assert "epicctl init" in refused_start(d, f"--config={d.folder / 'nowhere'}")
    d.start().stop()
    with closing(sqlite3.connect(d.state / "epicd.db")) as database, database:
        database.execute(
            "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('epicd', '9999_x', '')"
        )
    assert "newer format" in refused_start(d)
    (d.state / "epicd.db").write_text("not a database" * 100)
    assert "cannot open the store" in refused_start(d)
    assert "main.d/main.yaml:2: " in refused_start(d.write("kind: Agent\nnmae: a"))


def test_its_socket_and_state_are_private_and_it_opens_no_port_unasked(d):
    d.start()
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (d.socket, d.state, *d.state.glob("*.[kdj]*"))} == {0}
    needs.root()
    own = {path.resolve().name for path in Path(f"/proc/{d.process.pid}/fd").iterdir()}
    tables = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    assert any(name.startswith("socket:") for name in own)
    own_states = {row[3] for row in tables if f"socket:[{row[9]}]" in own}
    assert own_states <= ({"01"} if d.cluster else set())  # a node has established connections to its two services


def test_metrics_count_what_happened_and_pass_promtool(d):
    address = f"127.0.0.1:{free_port()}"
    d.write(runtime(metrics={"listen": address}), name="r.d/r.yaml").start()
    for tool in ("s.read", "s.read", "s.wipe", "s.block"):
        d.call(tool)
    d.post("/v1/reload")
    text = httpx.get(f"http://{address}/metrics").text
    for line in (
        'epicd_calls_total{outcome="succeeded",tier="auto"} 2.0',
        'epicd_calls_total{outcome="denied",tier="deny"} 1.0',
        'epicd_runs_total{state="completed"} 3.0',
        'epicd_config_reloads_total{result="applied"} 1.0',
        'epicd_server_up{server="s"} 1.0',
        "epicd_approvals_pending 1.0",
    ):
        assert line in text
        assert line in d.http.get("/metrics").text
    assert all(line.startswith(("epicd_", "#")) for line in text.splitlines())
    assert "approval-" not in httpx.get(f"http://{address}/v1/approvals").text
    checked = subprocess.run(
        [needs.program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_it_tells_systemd_that_it_is_ready_alive_reloading_and_stopping(d):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0epicd-test-{os.getpid()}")
        systemd.settimeout(60)

        def hear(word):
            while word not in (message := systemd.recv(4096).decode().splitlines()):
                pass
            return message

        d.env |= {"NOTIFY_SOCKET": f"@epicd-test-{os.getpid()}", "WATCHDOG_USEC": "3000000"}
        d.start(ready=False)
        hear("READY=1")
        assert d.get("/v1/status")["ready"]
        hear("WATCHDOG=1")
        d.process.send_signal(signal.SIGHUP)
        assert hear("RELOADING=1")[1].startswith("MONOTONIC_USEC=")
        hear("READY=1")
        d.process.terminate()
        hear("STOPPING=1")


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "epicd.service"
    unit.write_text((ROOT / "systemd/epicd.service").read_text().replace("/opt/epicd/bin/epicd", "/bin/true"))
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=30"]):
        done = subprocess.run([needs.program("systemd-analyze"), *check, unit], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_without_its_model_it_stays_up_and_says_why(tmp_path):
    with Daemon(tmp_path) as d:
        d.write(runtime(orchestrator={"model": "missing.gguf"}), d.wire(tools=TOOLS), agent(), policy()).start(
            ready=False
        )
        run = d.run("have a look around")
        assert (run["state"], "missing.gguf" in run["error"]) == ("failed", True)
        assert (d.get("/v1/status")["ready"], "missing.gguf" in d.ctl("status").stdout) == (False, True)
        waited = d.ctl("wait")
        assert (waited.returncode, "missing.gguf" in waited.stderr) == (1, True)
        assert d.http.post("/v1/plan", json={"input": "hi there", "agent": "a"}).status_code == 503
        assert d.call("s.read")["state"] == "completed"
        d.reload(d.wire(tools=TOOLS), agent(), policy())
        eventually(lambda: d.get("/v1/status")["ready"], 200)
