"""Tells the daemon's own process from every other. Its children share its user, so only the PID can."""

import os
import socket
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from epicd.config.commands.privileged import require_only_root_can_change
from epicd.domain.errors import UnavailableError


def peer_pid(connection: socket.socket) -> int:
    """0 for a process outside our PID namespace."""
    pid: int = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    return pid


@dataclass(frozen=True)
class Unit:
    """A daemon that systemd runs. Only a unit's main process can tell systemd that another has taken its place."""

    name: str

    def __str__(self) -> str:
        return f"the main process of {self.name}"

    def pid(self) -> int:
        question = ["systemctl", "show", "--property=MainPID", "--value", "--", self.name]
        try:
            done = subprocess.run(question, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=True)
            return int(done.stdout)
        except (OSError, ValueError, subprocess.SubprocessError):
            raise UnavailableError(f"systemd does not name {self}; without systemd, use --pid-file") from None


@dataclass(frozen=True)
class PidFile:
    """A daemon that another supervisor runs."""

    path: Path

    def __str__(self) -> str:
        return f"the process that {self.path} names"

    def pid(self) -> int:
        try:
            require_only_root_can_change(self.path)
            with self.path.open("rb") as file:
                pid, written = int(file.read(32)), os.fstat(file.fileno()).st_mtime
            is_stale = _start_time(pid) > written + 1  # the daemon has gone, and another process has its number
        except (OSError, ValueError):
            is_stale = True
        if is_stale:
            raise UnavailableError(f"{self.path} does not name a running daemon; write the daemon's PID to it")
        return pid


def _start_time(pid: int) -> float:
    ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
