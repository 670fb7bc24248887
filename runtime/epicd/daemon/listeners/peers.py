"""Identifies the peer of the control socket from kernel credentials, and tracks the daemon's descendants."""

import asyncio
import ctypes
import grp
import os
import pwd
import re
import resource
import signal
import socket
import struct
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from epicd.domain.callers import Caller, Role
from epicd.policy.access import role_of
from epicd.policy.active_config import CurrentConfig

_SO_PEERGROUPS = 59
# Linux ignores this limit, each child inherits it, and only root can lift it. So it marks a process as the daemon's
# even after the daemon that started it has been killed.
_RLIMIT_LOCKS, _MARK = 10, 2**31 - 1
_MARKS_DESCENDANTS = resource.getrlimit(_RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36


def identify(connection: socket.socket) -> Caller:
    """Sets a role only for the daemon's own descendants. Other callers get theirs from the configuration."""
    pid, uid, gid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    gids = {gid}
    with suppress(OSError):  # with more than 256 groups, only the primary group is used
        gids.update(memoryview(connection.getsockopt(socket.SOL_SOCKET, _SO_PEERGROUPS, 1024)).cast("I"))
    user, groups = account_names(uid, tuple(sorted(gids)))
    # Only root can start a process as another user.
    descendant = os.geteuid() in (0, uid) and _is_descendant(pid)
    return Caller(user, uid, groups, Role.AGENT_INTERNAL if descendant else None)


def own_account() -> Caller:
    """The caller that stands for a program that embeds the daemon."""
    user, groups = account_names(os.geteuid(), tuple(sorted({os.getegid(), *os.getgroups()})))
    return Caller(user, os.geteuid(), groups)


@lru_cache(maxsize=1024)
def account_names(uid: int, gids: tuple[int, ...]) -> tuple[str, tuple[str, ...]]:
    user, groups = str(uid), [str(gid) for gid in gids]
    with suppress(KeyError):
        user = pwd.getpwuid(uid).pw_name
    for gid in gids:
        with suppress(KeyError):
            groups.append(grp.getgrgid(gid).gr_name)
    return user, tuple(groups)


def refresh_caller(current: CurrentConfig, caller: Caller) -> Caller:
    """Removes the groups and the role that a stored caller has lost since. Never adds any."""
    try:
        account = pwd.getpwuid(caller.uid)
    except KeyError:  # no such account; a caller who had a user name has been deleted
        if caller.user != str(caller.uid):
            return replace(caller, role=None)
        groups = caller.groups
    else:
        _, groups = account_names(caller.uid, tuple(os.getgrouplist(account.pw_name, account.pw_gid)))
    caller = replace(caller, groups=tuple(group for group in caller.groups if group in groups))
    role = role_of(caller, current().config.runtime.roles, os.geteuid())
    return replace(caller, role=role and caller.role and max(role, caller.role, key=list(Role).index))


def harden_process() -> None:
    """Adopts orphans, so that a double fork hides nothing, and keeps children out of our memory and environment."""
    if _MARKS_DESCENDANTS:
        resource.setrlimit(_RLIMIT_LOCKS, (_MARK, _MARK))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    for option, value in ((_PR_SET_CHILD_SUBREAPER, 1), (_PR_SET_DUMPABLE, 0)):
        if prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
            raise OSError(ctypes.get_errno(), "prctl failed")


async def reap_orphans() -> None:
    """A child's owner reaps it promptly, so a child that is still a zombie 5 seconds later is an orphan."""
    dead: set[int] = set()
    while True:
        await asyncio.sleep(5)
        for pid in dead:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        dead = {pid for pid in _children() if _has_ended(pid)}


def kill_children() -> None:
    """At shutdown, kills the processes that left their server's process group."""
    for pid in _children():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _children() -> list[int]:
    found: list[int] = []
    for listing in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, listing.read_bytes().split())
    return found


def _has_ended(pid: int) -> bool:
    with suppress(ChildProcessError):
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    return False


def _is_descendant(pid: int) -> bool:
    """Checks the rlimit mark and the ancestry. A process that cannot be inspected, as after it exits, counts too."""
    if pid == 0:  # it is outside our PID namespace
        return False
    try:
        limits = Path(f"/proc/{pid}/limits").read_text()
    except OSError:
        return True
    if _MARKS_DESCENDANTS and re.search(r"^Max file locks +\S+ +\d", limits, re.MULTILINE):
        return True
    with suppress(OSError, IndexError):
        while pid not in (os.getpid(), 0, 1):
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return pid == os.getpid()
