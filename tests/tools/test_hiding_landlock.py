"""What a stdio server can and cannot reach on a host where no namespace can be used."""

import ctypes
import sys

import pytest
import yaml
from tests.support import needs
from tests.support.daemon import ROOT, Daemon, result
from tests.support.documents import agent
from tests.tools.boxes import FREE, as_ordinary_user, given, refusal
from tests.tools.test_hiding import fails, prying, put, refusing, works

pytestmark = pytest.mark.skipif(ctypes.CDLL(None).syscall(444, None, 0, 1) < 3, reason="it takes Landlock version 3")

SECRETS = ["credentials/siem", "config/environment", "config/token", "config/main.d/literal.yaml"]
PYTHON = f"{sys.executable} -Sc"


@pytest.fixture(scope="module", params=["unshare fails", "mount fails, for an ordinary user"])
def d(request, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("landlock"), scripted=True) as d:
        d.env["CREDENTIALS_DIRECTORY"] = str(d.folder / "credentials")
        for name in (*SECRETS[:3], "credentials/handed", "state/old.txt", "data/a", "other/a", "config/plain"):
            put(d.folder / name, f"the text of {name}")
        (d.folder / "to-state").symlink_to(d.state)
        (d.folder / "to-token").symlink_to(d.config / "token")
        (d.folder / "hard-link").hardlink_to(d.config / "token")
        d.write(prying("literal", env={"API_TOKEN": "written-in-the-file"}), name="main.d/literal.yaml")
        samples = list(yaml.safe_load_all((ROOT / "agents.d/servers.yaml").read_text()))
        if "ordinary" in request.param:  # the user has no account, and so no home
            samples = [one | {"env": {"HOME": str(d.state)}} for one in samples]
        d.write(*samples, name="main.d/servers.yaml")
        named = [d.state / "old.txt", d.state / "audit.key", d.folder / "credentials/handed"]
        d.documents = [
            prying(env={"HOME": str(d.state)}),
            prying("given", env={"A": "${credential:siem}", "B": "${file:token}"}),
            prying("named", *map(str, named)),
            {"kind": "Server", "name": "fs", "command": [needs.program("mcp-server-filesystem"), str(d.folder)]},
            agent(),
            FREE,
        ]
        d.write(*d.documents)
        d.program = [*refusing(request.param.split()[0]), *d.program]
        if "ordinary" in request.param:
            needs.root()
            as_ordinary_user(d)
            d.env["STATE_DIRECTORY"] = str(d.state)
        yield d.start()


def approved(d, tool, **arguments):
    run = d.call(tool, {name: str(value) for name, value in arguments.items()})
    return (d.decide(run) if run["calls"][0].get("approval") else run)["calls"][0]


@pytest.mark.parametrize("name", ["state/audit.key", "state/seal.key", "state/epicd.db", *SECRETS])
def test_keys_store_and_credentials_can_be_neither_read_nor_changed(d, name):
    path, data = d.folder / name, d.folder / "data"
    for server in ("s", "named"):
        assert "Permission denied" in fails(d, f"cat {path}", server)
    fails(d, f"echo x >> {path} || rm -f {path} || mv {path} {data} || ln {path} {data}")
    assert "PermissionError" in fails(d, f"{PYTHON} 'import os; os.truncate(\"{path}\", 0)'")
    assert d.get("/v1/audit/verify")["ok"]


def test_links_and_proc_are_no_way_round(d):
    pid, key = d.process.pid, d.state / "seal.key"
    for path in (
        "../to-state/seal.key",
        "../to-token",
        "../hard-link",
        f"/proc/{pid}/environ",
        f"/proc/{pid}/root{key}",
    ):
        assert "Permission denied" in fails(d, f"cat {path}")
    sys_admin = 1 << 21
    assert not int(works(d, "grep CapPrm /proc/self/status").split()[1], 16) & sys_admin


def test_the_configuration_and_the_code_are_read_only(d):
    works(d, "cat main.d/main.yaml")
    fails(d, f"echo >> main.d/main.yaml || mkdir new.d || touch main.d/new.yaml || mv main.d gone || rm {d.socket}")
    fails(d, f": >> {ROOT}/runtime/epicd/tools/sandbox/launcher.py")


def test_a_server_keeps_the_rest(d):
    works(d, f'ls / .. && {PYTHON} \'import os; os.rename("../data/a", "../other/b")\' && rm $(mktemp)')
    works(d, f"mkdir ~/.npm && echo kept > ~/.npm/a && mkdir {d.state}/workspaces/new")
    assert (d.state / "servers/.npm/a").read_text() == "kept\n"
    for path in (d.state / "old.txt", d.folder / "credentials/handed"):
        assert works(d, f"cat {path}", "named").startswith("the text of")
        fails(d, f"cat {path}")


def test_the_sample_servers(d):
    assert given(d, "logs.failed_logins")
    assert approved(d, "firewall.block_ip", ip="203.0.113.9")["state"] == "succeeded"
    folder = d.state if "STATE_DIRECTORY" in d.env else d.config
    assert (folder / "blocked.txt").read_text() == "203.0.113.9\n"


def test_the_real_filesystem_server(d):
    for name in ("state/seal.key", "state/epicd.db", *SECRETS):
        assert "EACCES" in refusal(d, "fs.read_text_file", path=str(d.folder / name))
    approved(d, "fs.write_file", path=d.folder / "data/note.txt", content="hello")
    assert "hello" in str(given(d, "fs.read_text_file", path=str(d.folder / "data/note.txt")))


def test_a_file_that_is_replaced_or_added_stays_hidden_with_no_restart(d):
    pid = works(d, "echo $PPID")
    for name in ("config/environment", "state/oauth.sqlite3-journal", "credentials/new"):
        put(d.folder / name, "A=rotated")
        assert "Permission denied" in fails(d, f"cat {d.folder / name}")
    assert works(d, "echo $PPID") == pid


def test_a_server_restarts_if_it_could_read_a_newly_hidden_file(d):
    def restarts_and_hides(path):
        run = d.call("s.do", {"command": f"cat {path}"})
        assert "must restart" in d.records(run=run["id"], type="call.postponed")[0]["data"]["reason"]
        assert "Permission denied" in result(run)["err"]

    works(d, "cat plain")
    (d.config / "plain").replace(d.config / "environment")  # its rule moves with it
    restarts_and_hides("environment")
    put(later := d.folder / "other/later", "a later secret")
    d.reload(*d.documents, prying("late", env={"A": f"${{file:{later}}}"}))
    restarts_and_hides(later)
