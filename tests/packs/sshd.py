"""A real sshd and its clients, in two network namespaces that are joined only to each other."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support import needs
from tests.support.daemon import eventually

SERVER = {4: "203.0.113.1", 6: "2001:db8::1"}
ATTACKER = {4: "203.0.113.45", 6: "2001:db8::45"}
BYSTANDER = {4: "203.0.113.46", 6: "2001:db8::46"}
_ACCOUNTS = "root:x:0:0::/:/bin/sh\nsshd:x:900:900::/:/bin/false\n"


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def _inside(pid, *command):
    return ["nsenter", f"--net=/proc/{pid}/ns/net", *map(str, command)]


@contextmanager
def sshd(folder, host_pid, syslog):
    """It listens in the namespace of `host_pid`, and logs to the socket `syslog`. Gives `try_login` and `answers`."""
    program, ip, ssh = Path(needs.program("sshd")).resolve(), needs.program("ip"), needs.program("ssh")
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / "key"], check=True)
    (folder / "passwd").write_text(_ACCOUNTS)
    (folder / "askpass").write_text("#!/bin/sh\necho wrong\n")
    (folder / "askpass").chmod(0o755)
    # A recent sshd would itself refuse a client that keeps failing.
    (folder / "sshd_config").write_text(f"PerSourcePenalties no\nHostKey {folder}/key\nPidFile none\n")
    with ExitStack() as stack:
        client = stack.enter_context(running("unshare", "--net", "sleep", "600")).pid
        eventually(lambda: not os.path.samefile(f"/proc/{client}/ns/net", "/proc/self/ns/net"))  # noqa: PTH121
        subprocess.run(_inside(host_pid, ip, *f"link add to type veth peer name to netns {client}".split()), check=True)
        for pid, hosts in ((host_pid, [SERVER]), (client, [ATTACKER, BYSTANDER])):
            lines = [f"address add {one[4]}/24 dev to\naddress add {one[6]}/64 dev to nodad\n" for one in hosts]
            script = "".join(lines) + "link set dev to up\n"
            subprocess.run(_inside(pid, ip, "-batch", "-"), input=script, text=True, check=True)
        box = [needs.program("bwrap"), "--die-with-parent", "--cap-add", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]
        box += ["--bind", syslog, "/dev/log", "--bind", folder / "passwd", "/etc/passwd"]
        box += ["--tmpfs", "/var", "--dir", "/var/empty", "--tmpfs", "/run", "--dir", "/run/sshd"]
        stack.enter_context(running(*_inside(host_pid, *box, program, "-D", "-f", folder / "sshd_config")))

        def try_login(source, user="root", passwords=1):
            options = {"StrictHostKeyChecking": "no", "UserKnownHostsFile": "/dev/null", "ConnectTimeout": 2}
            options |= {"PreferredAuthentications": "password", "NumberOfPasswordPrompts": passwords}
            (folder / "ssh_config").write_text(f'User "{user}"\n' + "".join(f"{k} {v}\n" for k, v in options.items()))
            command = _inside(client, ssh, "-F", folder / "ssh_config", "-b", source, SERVER[6 if ":" in source else 4])
            env = {"SSH_ASKPASS": str(folder / "askpass"), "SSH_ASKPASS_REQUIRE": "force", "PATH": os.environ["PATH"]}
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env).stderr

        def answers(source):
            said = try_login(source, passwords=0)
            assert "Permission denied" in said or "timed out" in said, said
            return "Permission denied" in said

        eventually(lambda: "Permission denied" in try_login(BYSTANDER[4], passwords=0))
        yield SimpleNamespace(try_login=try_login, answers=answers)
