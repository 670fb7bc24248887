"""Says which group this process lacks for a file, and how to grant it."""

import grp
import os
from collections.abc import Sequence
from pathlib import Path


def is_in_any_group(names: Sequence[str]) -> bool:
    """Root counts as a member of every group."""
    return os.geteuid() == 0 or any(_group_name(gid) in names for gid in (os.getegid(), *os.getgroups()))


def how_to_join(group: str) -> str:
    return f"add SupplementaryGroups={group} with `systemctl edit epicd`, or add the daemon's user to that group"


def access_fault(path: Path, mode: int) -> str | None:
    """Why this process is denied `os.R_OK`, `os.W_OK` or `os.X_OK` on the path. None if the path does not exist."""
    for step, needed in (*((folder, os.X_OK) for folder in reversed(path.parents)), (path, mode)):
        try:
            about = step.stat()
        except OSError:
            return None
        if os.access(step, needed):
            continue
        group = _group_name(about.st_gid)
        if about.st_gid and about.st_mode >> 3 & needed and not is_in_any_group([group]):
            return f"no permission for {step} without the group {group}; {how_to_join(group)}"
        verb = {os.R_OK: "read", os.W_OK: "write to"}.get(needed, "enter" if step.is_dir() else "run")
        return f"no permission to {verb} {step}, which has mode {about.st_mode & 0o7777:04o} and the group {group}"
    return None


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
