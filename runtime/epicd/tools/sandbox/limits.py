"""Sets kernel resource limits on a sandbox from outside, before its command begins."""

import ctypes
import os
import resource
import subprocess
from pathlib import Path

from epicd.config import bubblewrap
from epicd.config.documents.sandbox import SandboxConfig
from epicd.domain.errors import UnavailableError

_OPEN_FILES, _NICENESS = 1024, 10
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_RESERVED_PIDS = 300  # the kernel never reuses a PID below this
_CLONE_FS, _CLONE_NEWNS, _CLONE_NEWPID = 0x200, 0x20000, 0x20000000
_READ_ONLY = 0x1 | 0x2 | 0x20 | 0x1000  # MS_RDONLY, MS_NOSUID, MS_REMOUNT, MS_BIND


def apply(pid: int, limits: SandboxConfig) -> None:
    for which, wanted in (
        (resource.RLIMIT_DATA, limits.memory),
        (resource.RLIMIT_FSIZE, limits.disk),
        (resource.RLIMIT_NPROC, limits.processes + 2),  # plus init, and the extra one that trips the monitor
        (resource.RLIMIT_NOFILE, _OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        allowed = resource.getrlimit(which)[1]
        limit = int(wanted if allowed == resource.RLIM_INFINITY else min(wanted, allowed))
        resource.prlimit(pid, which, (limit, limit))
    os.setpriority(os.PRIO_PROCESS, pid, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, pid)))
    Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def restrict_root(pidfd: int, limits: SandboxConfig) -> None:
    """Root ignores RLIMIT_NPROC and owns the host's devices. Joins namespaces, so use a throwaway thread."""
    libc = ctypes.CDLL(None, use_errno=True)

    def check(status: int) -> None:
        if status:
            reason = os.strerror(ctypes.get_errno())
            raise UnavailableError(
                f"the sandbox cannot confine root here ({reason}); run the daemon as an ordinary user"
            )

    if bubblewrap.has_pid_max_by_namespace():  # on older kernels pid_max is machine-wide
        check(libc.setns(pidfd, _CLONE_NEWPID))
        script = f"echo {_RESERVED_PIDS} > ns_last_pid; echo {_RESERVED_PIDS + limits.processes} > pid_max"
        done = subprocess.run(["/bin/sh", "-c", script], cwd="/proc/sys/kernel", env={}, capture_output=True)
        if done.returncode:
            raise UnavailableError("the sandbox cannot limit root's processes here; run the daemon as an ordinary user")
    check(libc.unshare(_CLONE_FS))
    check(libc.setns(pidfd, _CLONE_NEWNS))
    for name in _DEVICES:
        check(libc.mount(None, f"/dev/{name}".encode(), None, ctypes.c_ulong(_READ_ONLY), None))
