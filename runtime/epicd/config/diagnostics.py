"""The results of `epicctl doctor`, and its checks of the state folder."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_MIN_FREE_BYTES = 500 << 20


@dataclass(frozen=True)
class Diagnostic:
    topic: str
    level: Literal["ok", "warning", "fault"]
    text: str
    fix: str | None = None


def check_state_folder(state: Path) -> Iterator[Diagnostic]:
    nearest = next(one for one in (state, *state.absolute().parents) if os.path.exists(one))  # noqa: PTH110
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Diagnostic(
            "state", "fault", f"{nearest} is not a folder that you can write to", "run as the daemon's user"
        )
        return
    if nearest == state and state.stat().st_mode & 0o077:
        yield Diagnostic("state", "warning", f"other users can look into {state}", f"chmod 700 {state}")
    for key in state.glob("*.key"):
        if key.stat().st_mode & 0o077:
            yield Diagnostic("state", "fault", f"{key} is open to other users", f"chmod 600 {key}")
    if (free := shutil.disk_usage(nearest).free) < _MIN_FREE_BYTES:
        fix = "no call is made once it is full; free some, and set retention and audit.max_size"
        yield Diagnostic("state", "fault", f"the disk of {state} has {free >> 20} MiB free", fix)
    else:
        yield Diagnostic("state", "ok", f"the disk of {state} has {free >> 20:,} MiB free")
