"""A real systemd that runs a unit, as PID 1 of namespaces of its own. It takes root, and the unified cgroup tree.

Its root is an ordinary user of the host, so it can change nothing there. Run as a program, this file starts it.
"""

import ctypes
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import needs
from tests.support.daemon import ROOT, Daemon, eventually
from tests.tools.boxes import reach

FIRST_UID = 3_000_000
PYTHON = Path(f"/usr/bin/python3.{sys.version_info.minor}")  # the unit hides one in /home or /root
CGROUPS = next((one for one in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified") if Path(one, "cgroup.procs").exists()), "")
_CLONE_NEWUSER = 0x10000000
_FILES = {
    "etc/passwd": "root:x:0:0::/:/bin/sh\nepicd:x:900:900::/var/lib/epicd:/usr/sbin/nologin\n",
    "etc/group": "root:x:0:\nepicd:x:900:\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "units/sysinit.target": "[Unit]\n",
    "units/basic.target": "[Unit]\n",
    "units/epicd.service.d/log.conf": "[Service]\nStandardOutput=append:/var/epicd.log\n",
    "opt/epicd/bin/epicd": "#!/bin/sh\nPYTHONPATH=/opt/source:/opt/source/runtime "
    "exec /opt/epicd/bin/python -m tests.support.scripted\n",
    "opt/epicd/bin/epicd-helper": "#!/bin/sh\nPYTHONPATH=/opt/source/runtime "
    "exec /opt/epicd/bin/python -m epicd.helper\n",
}


class Booted(Daemon):
    def get(self, path):
        return self.request_as(FIRST_UID + 900, "GET", path)[1]

    def call(self, tool, arguments=None):
        body = {"agent": "a", "tool": tool, "arguments": arguments, "wait": 60}
        return self.request_as(FIRST_UID + 900, "POST", "/v1/calls", **body)[1]


@contextmanager
def booted(unit, *documents, files=None):
    with tempfile.TemporaryDirectory(prefix="epicd-") as folder, Booted(folder) as d:
        d.config = d.folder / "etc/epicd"
        _install(d.write(*documents), {"units/epicd.service": unit} | (files or {}))
        cgroup = Path(tempfile.mkdtemp(prefix="epicd-test-", dir=CGROUPS))
        subprocess.run(["chown", "-hR", f"{FIRST_UID}:{FIRST_UID}", folder, cgroup], check=True)
        order = json.dumps([folder, str(cgroup), _machine(d.folder)])
        with (d.folder / "epicd.log").open("w") as log:
            command = ["unshare", "--mount", sys.executable, "-m", "tests.tools.booted", order]
            machine = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def ready():
            assert machine.poll() is None, d.log
            return "info ready" in (said := (d.folder / "var/epicd.log").read_text()) or "epicd: cannot" in said

        try:
            eventually(ready, 100)
            yield d
        finally:
            machine.kill()
            machine.wait()
            eventually(lambda: _removed(cgroup))


def _install(d, files):
    """As systemd/README.md has it, but with the scripted planner, and the log in a file since there is no journal."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", d.folder / "opt/epicd"], check=True)
    for name, text in (_FILES | files | {"var/epicd.log": ""}).items():
        (d.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (d.folder / name).write_text(text)
    (d.folder / "run").mkdir()
    subprocess.run(["chmod", "-R", "a+rX", d.folder], check=True)
    for name in ("epicd", "epicd-helper"):
        (d.folder / "opt/epicd/bin" / name).chmod(0o755)
    d.socket.symlink_to(d.folder / "run/epicd/epicd.sock")


def _machine(folder):
    options = [needs.program("bwrap"), "--die-with-parent", "--as-pid-1", "--cap-add", "ALL", "--clearenv"]
    options += [f"--unshare-{name}" for name in ("pid", "net", "ipc", "uts", "cgroup")]
    for name in ("etc", "opt", "run", "units", "var"):
        options += ["--bind", f"{folder}/{name}", f"/{name}"]
    for name in ("/usr", "/sys", "/etc/alternatives", "/etc/fonts", "/etc/chromium.d", "/etc/ld.so.cache"):
        options += ["--ro-bind-try", name, name]
    for name in ("/bin", "/sbin", "/lib", "/lib64"):
        options += ["--symlink", f"usr{name}", name]
    packages = f"/opt/epicd/lib/{PYTHON.name}/site-packages"
    options += ["--ro-bind", os.path.realpath(sysconfig.get_path("purelib")), packages]
    options += ["--ro-bind", str(ROOT.resolve()), "/opt/source", "--proc", "/proc", "--dev", "/dev"]
    options += ["--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--dir", "/var/tmp"]
    start = "container=test SYSTEMD_UNIT_PATH=/units exec /lib/systemd/systemd --unit=epicd.service"
    mounts = "mount -t cgroup2 none /sys/fs/cgroup && mount --make-shared /run"  # shared, as credentials need
    return [*options, "/bin/sh", "-c", f"{mounts} && {start}"]


def _removed(cgroup):
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not cgroup.exists()


def _start(folder, cgroup, command):
    Path(cgroup, "cgroup.procs").write_text("0")
    reach([folder, ROOT, sys.prefix])
    wait, go = os.pipe()
    if (mapper := os.fork()) == 0:  # only a process that stays outside may write these
        os.close(go)
        os.read(wait, 1)
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{os.getppid()}/{name}").write_text(f"0 {FIRST_UID} 65536")
        os._exit(0)
    assert ctypes.CDLL(None).unshare(_CLONE_NEWUSER) == 0
    os.close(go)
    os.waitpid(mapper, 0)
    os.setgroups([])
    os.setgid(0)
    os.setuid(0)
    os.execv(command[0], command)


if __name__ == "__main__":
    _start(*json.loads(sys.argv[1]))
