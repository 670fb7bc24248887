"""Checks that bubblewrap can create a sandbox, and suggests a fix if it cannot."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator

from epicd.config.diagnostics import Diagnostic
from epicd.config.documents.server import Server
from epicd.domain.errors import UnavailableError

ISOLATION = ("--unshare-user", "--disable-userns", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")

_INSTALL = "install version 0.8 or later: `apt install bubblewrap` or `dnf install bubblewrap`"
_UNIT = "under systemd, use the epicd.service that is shipped"
_REMEDIES = {
    r"Unknown option": f"bubblewrap is too old; {_INSTALL}",
    r"namespace|uid map|RTM_NEWADDR": (
        "user namespaces are off for the daemon: set the sysctls user.max_user_namespaces above 0 and (Debian) "
        f"kernel.unprivileged_userns_clone to 1, allow bwrap in AppArmor (Ubuntu), and {_UNIT}"
    ),
    r"mount proc|NETLINK|pivot_root|make / slave": f"{_UNIT}; in a container, leave /proc unmasked",
}


def program() -> str:
    if found := shutil.which("bwrap"):
        return found
    raise UnavailableError(f"the sandbox needs bubblewrap, and there is no bwrap on PATH; {_INSTALL}")


def start_error(stderr: str) -> UnavailableError:
    """Turn bubblewrap's error output into an error that names the fix."""
    remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, stderr)), None)
    reason = stderr.strip().partition("\n")[0][:200] or "bwrap gave no reason"
    return UnavailableError("the sandbox cannot start: " + (f"{remedy} ({reason})" if remedy else reason))


def is_used_by(server: Server) -> bool:
    return bool(server.sandbox) or not {"shell", "git"}.isdisjoint(server.builtin)


def probe() -> str | None:
    """Start an empty sandbox. Returns the error, or None if it works."""
    try:
        trial = [program(), *ISOLATION, "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true"]
        done = subprocess.run(trial, capture_output=True, text=True, errors="replace", env={}, timeout=10)
    except (UnavailableError, OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return str(start_error(done.stderr)) if done.returncode else None


def diagnose(servers: Iterable[Server]) -> Iterator[Diagnostic]:
    if not (names := ", ".join(server.name for server in servers if is_used_by(server))):
        return
    if problem := probe():
        yield Diagnostic("sandbox", "fault", f"{names} cannot run anything", problem)
        return
    yield Diagnostic("sandbox", "ok", f"bubblewrap works, for {names}")
    if is_real_root() and not has_pid_max_by_namespace():
        text = "as root on Linux before 6.14, only the daemon's watch limits a sandbox's processes"
        yield Diagnostic("sandbox", "warning", text, "run the daemon as an ordinary user")


def is_real_root() -> bool:
    """True for root on the host, and false for root in a user namespace."""
    return os.geteuid() == 0 and os.stat("/proc/version").st_uid == 0  # noqa: PTH116


def has_pid_max_by_namespace() -> bool:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 14)
