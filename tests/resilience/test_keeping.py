"""Retention, backups and `doctor`."""

import json
import os
import shutil
import stat
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support import needs
from tests.support.daemon import epicctl, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order

from epicd.domain.errors import InvalidError
from epicd.store import backup


@pytest.fixture
def d(daemon):
    return daemon.write(daemon.wire("s", TOOLS), policy(), agent())


def test_retention_drops_results_then_runs_and_spares_what_is_open(d):
    d.start()
    done, reviewed, held = d.run(order("s.read", n=1)), d.call("s.isolate"), d.call("s.block")
    doubtful = d.call("s.read", {"do": "exit"})
    assert d.post(f"/v1/runs/{doubtful['id']}/cancel", wait=60)["state"] == "cancelled"

    def after_reloading(**retention):
        d.reload(runtime(retention=retention), name="r.d/r.yaml")
        return d.http.get(f"/v1/runs/{done['id']}")

    assert after_reloading(results="1d").json()["calls"][0]["result"]
    pruned = eventually(lambda: (run := after_reloading(results="1ms").json())["pruned_at"] and run)
    assert (pruned["calls"][0]["result"], pruned["calls"][0]["arguments"]) == (None, {"n": 1})
    assert "its results were dropped" in d.ctl("runs", "show", done["id"]).stdout
    eventually(lambda: after_reloading(runs="1ms").status_code == 404)
    assert {run["id"] for run in d.get("/v1/runs")} == {reviewed["id"], held["id"], doubtful["id"]}
    assert d.get("/v1/threads") == [] and d.records(run=done["id"]) and d.get("/v1/audit/verify")["ok"]
    assert d.post(f"/v1/approvals/{held['calls'][0]['approval']}/approve")["state"] == "approved"


def test_a_backup_of_a_busy_daemon_restores_whole_and_starts_paused(d):
    archive = d.folder / "epicd.tar.gz"
    done, held = d.start().call("s.read", {"n": 1}), d.call("s.block")
    d.post("/v1/automations", agent="a", name="n", cron="@yearly", input="x")
    with ThreadPoolExecutor() as pool:
        backing_up = pool.submit(d.ctl, "backup", archive)
        while not backing_up.done():
            d.call("s.read")
    assert backing_up.result().returncode == 0, backing_up.result().stderr
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert "already exists" in d.ctl("backup", archive).stderr
    assert "not empty" in epicctl("restore", archive, "--state", d.state).stderr
    later, key = d.call("s.read"), d.get("/v1/audit/key")

    shutil.rmtree(d.stop().state)
    assert epicctl("restore", archive, "--state", d.state).returncode == 0
    d.start()
    assert d.get("/v1/audit/verify")["ok"] and d.get("/v1/audit/key") == key
    assert d.settled(done) == done and d.http.get(f"/v1/runs/{later['id']}").status_code == 404
    assert [one["id"] for one in d.get("/v1/automations")] == ["a/n"]
    assert "paused" in d.decide(held)["calls"][0]["reason"]
    d.post("/v1/resume")
    assert d.settled(held)["state"] == "completed"
    assert d.stop().start().get("/v1/status")["pauses"] == []

    for damaged in (archive.read_bytes()[:-5], archive.read_bytes()[:500], b"", b"plain text"):
        archive.write_bytes(damaged)
        refusal = epicctl("restore", archive, "--state", d.folder / "other")
        assert "not a whole backup" in refusal.stderr and not list((d.folder / "other").iterdir())


def test_a_backup_holds_workspaces_as_they_are_and_names_what_it_lacks(d):
    archive, desk, odd = d.folder / "epicd.tar.gz", d.start().state / "workspaces/desk", os.fsdecode(b"odd \xff\n")
    (desk / "locked/empty").mkdir(parents=True)
    (desk / "locked" / odd).write_text("kept")
    (desk / "locked" / odd).chmod(0o4750)
    (desk / "locked").chmod(0o500)
    (desk / "key").symlink_to(d.state / "audit.key")
    os.mkfifo(desk / "pipe")
    (desk / "holes").touch()
    os.truncate(desk / "holes", 1 << 40)
    desk.joinpath(*"d" * 101).mkdir(parents=True)
    (d.state / "servers/notes").write_text("of a server")
    (d.state / "stray").touch()
    taken, restored = d.ctl("backup", archive), epicctl("restore", archive, "--state", other := d.folder / "other")
    assert taken.stdout.splitlines()[1:] == restored.stdout.splitlines()[1:]
    for word in (
        "workspaces (1 file)",
        "Not included: the configuration",
        "pipe: left",
        "holes: left",
        "deep",
        "stray",
    ):
        assert word in taken.stdout
    copy = other / "workspaces/desk"
    assert [stat.S_IMODE((copy / name).stat().st_mode) for name in ("locked", f"locked/{odd}")] == [0o500, 0o750]
    assert [(copy / "locked" / odd).read_text(), (other / "servers/notes").read_text()] == ["kept", "of a server"]
    assert ((copy / "key").readlink(), (copy / "locked/empty").is_dir()) == (d.state / "audit.key", True)

    def repacked(*members):
        """The four files of a backup by epicd 0.1.0, and these."""
        with tarfile.open(archive, "w:gz") as tar:
            for name in ("seal.key", "checkpoints.jsonl", "audit.key", "epicd.db"):
                tar.add(other / name, name)
            for name, type_ in members:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = type_, str(d.config)
                tar.addfile(member)
        return archive

    assert "workspaces" in backup.restore(repacked(), d.folder / "released").left_out
    top, file, link = ("workspaces", tarfile.DIRTYPE), tarfile.REGTYPE, tarfile.SYMTYPE
    for members in (
        [("workspaces", link)],
        [top, ("workspaces/x", link), ("workspaces/x/escaped", file)],
        [top, ("workspaces/x", link), ("workspaces/x", file)],
        [top, ("workspaces/../../escaped", file)],
        [top, ("workspaces/x", tarfile.LNKTYPE)],
        [(str(d.config / "escaped"), file)],
    ):
        with pytest.raises(InvalidError, match="it holds"):
            backup.restore(repacked(*members), d.folder / "refused")
    assert not [*(d.folder / "refused").iterdir(), *d.config.glob("escaped")]


def test_an_admin_who_could_not_read_the_keys_gets_no_backup(d):
    needs.root()
    d.write(runtime(roles={"admin": {"users": ["root", "4001"]}}), name="r.d/r.yaml").start()
    assert d.request_as(4001, "POST", "/v1/backup")[0] == 403


def faults(done):
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return "\n".join(one["text"] for one in report["findings"] if one["level"] == "fault")


def test_doctor_warns_of_a_misspelt_tool_and_a_file_that_is_not_read(d):
    d.write(policy(name="q", tiers={"deny": ["s.wype", "s.WIPE", "s.re*", "*.none", "none"]}), name="x.d/x.yaml")
    d.write(policy(name="stray"), name="stray.yaml")
    assert [one["text"] for one in d.start().get("/v1/doctor") if one["level"] == "warning"] == [
        "stray.yaml:1: warning: this file is not read; move it into a folder such as agents.d",
        'x.d/x.yaml:6: s offers no tool "s.wype"; did you mean "s.wipe"?',
    ]


def test_doctor_finds_faults_with_the_daemon_and_without(d):
    assert faults(d.start().ctl("doctor", "--json")) == ""
    gone = {"kind": "Server", "name": "gone", "command": ["no-such-program"]}
    d.reload(gone, agent("b", steps=[{"call": "gone.nothing"}]), name="x.d/x.yaml")
    (d.config / "x.d").chmod(0o777)
    (d.state / "audit.key").chmod(0o644)
    eventually(lambda: d.server("gone")["error"])
    found = faults(d.ctl("doctor", "--json"))
    for cause in ("no-such-program", "b calls gone.nothing", "any user can write", "audit.key is open"):
        assert cause in found

    offline = ["doctor", "--config", d.config, "--state", d.stop().state]
    found = faults(d.ctl(*offline, "--json"))
    for cause in ("cannot reach epicd", 'no program "no-such-program"', "audit.key is open"):
        assert cause in found
    d.write("kind: Agnet", name="x.d/x.yaml")
    assert "x.d/x.yaml:1" in d.ctl(*offline).stdout
