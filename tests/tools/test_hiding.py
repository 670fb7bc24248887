"""What a stdio server with no sandbox can and cannot reach, under a daemon that is root and one that is not."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from tests.support import needs
from tests.support.daemon import ROOT, Daemon, epicctl, eventually
from tests.support.documents import agent, runtime
from tests.tools.boxes import FREE, ORDINARY, as_ordinary_user, given, refusal

PRYING = Path(__file__).with_name("prying_server.py")

_REFUSING = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0)]
for number in sys.argv[1].split():
    steps += [(0x15, 0, 1, int(number)), (6, 0, 0, 0x50001)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in [*steps, (6, 0, 0, 0x7FFF0000)]))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert os.geteuid() == 0 or prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps) + 1, ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def refusing(*calls):
    """A command prefix: a seccomp filter under which these system calls fail with EPERM."""
    numbers = {"unshare": (272, 97), "mount": (165, 40), "landlock_create_ruleset": (444, 444)}
    numbers["process_vm_readv"] = (310, 270)
    column = os.uname().machine == "aarch64"
    return [sys.executable, "-Sc", _REFUSING, " ".join(str(numbers[call][column]) for call in calls)]


def prying(name="s", *arguments, **settings):
    return {"kind": "Server", "name": name, "command": [sys.executable, "-S", str(PRYING), *arguments], **settings}


def works(d, command, server="s"):
    done = given(d, f"{server}.do", command=command)
    assert done["status"] == 0, done
    return done["out"]


def fails(d, command, server="s"):
    done = given(d, f"{server}.do", command=command)
    assert done["status"] not in (0, 127), done
    return done["err"]


def put(path, text):
    """As an editor saves: the file is a new one, and the daemon's user owns it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_name(".saved")).write_text(text)
    shutil.chown(draft, path.parent.stat().st_uid)
    draft.replace(path)


@pytest.fixture(scope="module", params=["own user", "ordinary user"])
def d(request, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("hiding"), scripted=True) as d:
        d.credentials = d.folder / "credentials"
        d.env["CREDENTIALS_DIRECTORY"] = str(d.credentials)
        for name in ("credentials/siem", "credentials/handed", "config/environment", "config/token", "state/old.txt"):
            put(d.folder / name, f"the text of {name}")
        put(d.config / "main.d/data.txt", "data")
        shutil.copy(PRYING, d.config / "script.py")
        d.write(prying("literal", env={"API_TOKEN": "written-in-the-file"}), name="main.d/literal.yaml")
        files = [needs.program("mcp-server-filesystem"), str(d.folder)]
        d.documents = [
            prying() | {"command": [sys.executable, "-S", "script.py"]},
            prying("given", env={"A": "${credential:siem}", "B": "${file:token}"}),
            prying("named", str(d.state / "old.txt"), str(d.state / "audit.key"), str(d.credentials / "handed")),
            prying("trusted", hide_daemon_files=False),
            {"kind": "Server", "name": "fs", "command": files},
            {
                "kind": "Server",
                "name": "firewall",
                "command": ["epicctl", "sample-server", "firewall", str(d.state / "blocked.txt")],
                "env": {"HOME": str(d.folder)},  # the ordinary user has no account
            },
            agent(),
            FREE,
        ]
        d.write(*d.documents)
        if request.param == "ordinary user":
            needs.root()
            as_ordinary_user(d)
        yield d.start()


@pytest.mark.parametrize("name", ["audit.key", "seal.key", "epicd.db", "epicd.db-wal", "lock"])
def test_the_state_can_be_neither_read_nor_changed(d, name):
    path = d.state / name
    for server in ("s", "named"):
        fails(d, f"cat {path} || cat ../state/{name}", server)
    works(d, f"echo forged > {path} && rm {path}")  # in the servers' own folder
    assert not path.read_bytes().startswith(b"forged")
    assert d.get("/v1/audit/verify")["ok"]


def test_a_file_that_the_daemon_makes_later_is_hidden_too(d):
    put(d.state / "oauth.sqlite3-journal", "tokens")
    fails(d, f"cat {d.state}/oauth.sqlite3-journal")


@pytest.mark.parametrize(
    "name", ["credentials/siem", "config/environment", "config/token", "config/main.d/literal.yaml"]
)
def test_credentials_can_be_neither_read_nor_changed(d, name):
    path = d.folder / name
    fails(d, f"cat {path} || (ln {path} linked && cat linked)")
    fails(d, f"echo x > {path} || rm {path} || mv {path} moved")


def test_a_credential_that_is_replaced_or_added_is_hidden_from_a_server_that_keeps_running(d):
    pid = works(d, "echo $PPID")
    for _ in range(2):
        put(d.config / "environment", "A=rotated")
        assert "Permission denied" in fails(d, "cat environment")
    put(d.config / "later", "a later secret")
    d.reload(*d.documents, prying("late", env={"A": "${file:later}"}))
    assert "Permission denied" in fails(d, "cat later")
    assert works(d, "echo $PPID") == pid


def test_the_configuration_and_the_daemons_code_cannot_be_changed(d):
    fails(d, "echo > main.d/main.yaml || touch main.d/new.yaml || mv main.d gone")
    fails(d, f"test -w {ROOT}/runtime/epicd/tools/sandbox/launcher.py")


def test_a_server_cannot_add_a_folder_of_documents_but_keeps_its_own_folders(d):
    works(d, "mkdir -p own/conf.d ../elsewhere.d && echo 'kind: Policy' > own/free.yaml && ln -s . here")
    for command in (
        "mkdir new.d",
        f"mkdir -p {d.config}/NEW.D/",
        "cd own && mkdir ../new.d",
        "mkdir here/new.d",
        "mkdir /proc/self/cwd/new.d",
        "mv own new.d",
        "mv ../elsewhere.d .",
        "cp -r own new.d",
        "ln -s own new.d",
        "ln -P here new.d",
        f'{sys.executable} -Sc \'import os; os.mkdir("new.d", dir_fd=os.open(".", 0))\'',
    ):
        fails(d, command)
    assert "EACCES" in refusal(d, "fs.create_directory", path=str(d.config / "new.d"))
    assert [path.name for path in d.config.glob("*.[dD]")] == ["main.d"]


def test_a_folder_that_the_operator_adds_is_loaded_and_is_read_only_even_while_empty(d):
    (d.config / "added.d").mkdir(mode=0o777)
    assert "Read-only" in fails(d, "touch added.d/free.yaml")
    d.write(agent("added"), name="added.d/agent.yaml")
    eventually(lambda: "added" in [one["name"] for one in d.get("/v1/agents")])


def test_proc_is_no_way_round(d):
    pid, key = d.process.pid, d.state / "seal.key"
    others = [works(d, "echo $PPID", "trusted").strip(), works(d, "echo $PPID", "given").strip()]
    for place in (f"{pid}/environ", f"{pid}/mem", f"{pid}/root{key}", f"self/root{key}", "self/cwd/../state/seal.key"):
        fails(d, f"exec 3< /proc/{place}")
    for other in others:
        fails(d, f"cat /proc/{other}/root{key} || cat /proc/{other}/environ")
    assert "epicd.db" not in works(d, f"readlink /proc/{pid}/fd/* /proc/self/fd/*; true")


def test_the_mounts_cannot_be_undone_or_moved_aside(d):
    look = f"umount -l {d.state}; mkdir -p copy; mount --bind {d.folder} copy; cat {d.state}/seal.key"
    fails(d, f"{look} || cat copy/state/seal.key")
    fails(d, f"unshare -Urm bash -c '{look} || cat copy/state/seal.key'")
    for folder in (d.state, d.config, d.folder):
        fails(d, f"mv {folder} {folder}.moved")
    fails(d, f"rm {d.socket}")


def test_the_socket_answers_a_server_and_gives_it_no_backup(d):
    assert "403" in works(
        d,
        f"{sys.executable} -Sc \"import socket; s = socket.socket(1); s.connect('{d.socket}'); "
        "s.send(b'POST /v1/backup HTTP/1.1\\r\\nHost: epicd\\r\\nContent-Length: 0\\r\\n\\r\\n'); print(s.recv(20))\"",
    )


def test_the_rest_of_the_host_is_as_it_was(d):
    put(d.folder / "made-later", "later")
    assert works(d, "cat main.d/data.txt ../made-later") == "datalater"
    rename = f"{sys.executable} -Sc 'import os, sys; os.rename(*sys.argv[1:])'"  # `mv` would fall back on a copy
    works(d, f"echo a > draft && mkdir ../cache && {rename} draft ../cache/a && echo b > kept")
    works(d, f"mkdir -p {d.state}/workspaces/default && echo c > {d.state}/workspaces/default/c")
    written = [d.folder / "cache/a", d.config / "kept", d.state / "workspaces/default/c"]
    assert [path.read_text() for path in written] == ["a\n", "b\n", "c\n"]
    same = "id -u; id -g; grep -E 'NoNewPrivs|SigIgn' /proc/self/status; env | sort; ls /proc/$PPID/fd"
    assert works(d, same) == works(d, same, "trusted")


def test_servers_keep_their_own_files_in_the_state_folder(d):
    works(d, f"mkdir {d.state}/.npm && echo kept > {d.state}/.npm/a")  # under the unit, HOME is the state folder
    assert (d.state / "servers/.npm/a").read_text() == "kept\n"
    given(d, "firewall.block_ip", ip="203.0.113.9")
    assert (d.state / "blocked.txt").read_text() == "203.0.113.9\n"


def test_a_file_that_a_servers_settings_name_is_shown_to_that_server_alone(d):
    for path in (d.state / "old.txt", d.credentials / "handed"):
        assert works(d, f"cat {path}", "named").startswith("the text of")
        fails(d, f"grep text {path}")
    fails(d, f"cat {d.credentials}/siem", "named")


def test_the_real_filesystem_server(d):
    for path in (d.state / "seal.key", d.state / "epicd.db", d.config / "environment", d.credentials / "siem"):
        assert re.search("ENOENT|EACCES", refusal(d, "fs.read_text_file", path=str(path)))

    def approved(tool, **arguments):
        return d.decide(d.call(tool, {name: str(value) for name, value in arguments.items()}))["calls"][0]

    assert "EROFS" in approved("fs.write_file", path=d.config / "main.d/free.yaml", content="kind: Policy")["reason"]
    approved("fs.write_file", path=d.folder / "note.txt", content="hello")
    approved("fs.move_file", source=d.folder / "note.txt", destination=d.config / "note.txt")
    assert (d.config / "note.txt").read_text() == "hello"


def test_the_operator_can_accept_the_risk_for_one_server(d):
    works(d, f"test -r {d.state}/seal.key", "trusted")
    assert "trusted can read the daemon's keys" in d.ctl("doctor").stdout


def test_under_root_setuid_helpers_and_other_capabilities_work(daemon):
    needs.root()
    helper = Path(shutil.copy("/usr/bin/id", daemon.socket.parent))
    if os.statvfs(helper).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is nosuid")
    helper.chmod(0o4755)
    daemon.write(prying(), agent(), FREE).start()
    assert works(daemon, f"setpriv --reuid {ORDINARY} {helper} -u") == "0\n"
    assert works(daemon, "readlink /proc/self/ns/user").strip() == str(Path("/proc/self/ns/user").readlink())
    net_admin = 1 << 12
    assert int(works(daemon, "grep CapEff /proc/self/status").split()[1], 16) & net_admin


def test_a_setuid_program_of_an_ordinary_user_is_refused_with_the_setting_that_lets_it_run(daemon):
    needs.root()
    server = {"kind": "Server", "name": "s", "command": [needs.program("mount"), "--version"]}
    as_ordinary_user(daemon.write(server, agent(), FREE)).start()
    assert "is setuid" in (error := daemon.server("s")["error"]) and "hide_daemon_files: false" in error


def test_with_neither_namespaces_nor_landlock_a_server_does_not_start_until_the_risk_is_accepted(daemon):
    daemon.program = [*refusing("unshare", "landlock_create_ruleset"), *daemon.program]
    daemon.write(prying(), agent(), FREE).start()
    assert "set hide_daemon_files: false" in daemon.server("s")["error"]
    assert "set hide_daemon_files: false" in daemon.ctl("doctor").stdout
    daemon.reload(prying(hide_daemon_files=False), agent(), FREE)
    eventually(lambda: daemon.server("s")["state"] == "ready")


def test_a_daemon_that_cannot_inspect_a_server_still_gets_no_folder_of_documents_from_it(daemon):
    daemon.program = [*refusing("process_vm_readv"), *daemon.program]
    daemon.write(prying(), agent(), FREE).start()
    if daemon.server("s")["state"] == "ready":  # with Landlock alone
        fails(daemon, "mkdir new.d")
    else:
        assert "set hide_daemon_files: false" in daemon.server("s")["error"]


def test_a_signing_key_elsewhere_is_hidden_and_a_socket_in_the_state_folder_is_not(daemon):
    daemon.write(agent()).start().stop()
    shutil.move(daemon.state / "audit.key", daemon.config / "signing.key")
    daemon.state = shutil.move(daemon.state, daemon.socket.parent / "state")
    daemon.socket.symlink_to(daemon.state / "socket")
    daemon.socket = daemon.state / "socket"
    daemon.write(runtime(audit={"signing_key": "signing.key"}), prying("s", "signing.key"), agent(), FREE).start()
    fails(daemon, "cat signing.key")
    works(daemon, f"test -S {daemon.socket}")


def test_the_setting_goes_only_with_a_command_that_has_no_sandbox(daemon):
    daemon.write(prying(sandbox=True, hide_daemon_files=False))
    done = epicctl("check", daemon.config)
    assert "hide_daemon_files goes with a command that has no sandbox" in done.stdout + done.stderr
