"""systemd's notification protocol (sd_notify), and the variables that the unit hands over at a reload."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

RELOAD_ENVIRONMENT = "epicd.environment"  # in the state folder, where no stdio server can reach this prefix


def notify(*assignments: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    message = "\n".join(assignment.replace("\n", " ")[:1000] for assignment in assignments).encode(errors="replace")
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        sender.sendto(message, "\0" + address[1:] if address.startswith("@") else address)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


async def feed_watchdog() -> None:
    """From the event loop, so that a loop that is stuck gets the daemon restarted."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    while microseconds.isdigit():
        notify("WATCHDOG=1")
        await asyncio.sleep(int(microseconds) / 3e6)


def take_environment(state: Path) -> dict[str, str] | None:
    """Reads and deletes the copy of its own environment that the unit's `ExecReload=` leaves, if there is one.

    systemd reads `EnvironmentFile=` again for each command that it starts, but never for a running process.
    """
    file = state / RELOAD_ENVIRONMENT
    try:
        entries = [os.fsdecode(one).partition("=") for one in file.read_bytes().split(b"\0") if one]
        file.unlink()
    except OSError:
        return None
    # systemd may give a reload command no credentials.
    kept = {name: os.environ[name] for name in ("CREDENTIALS_DIRECTORY",) if name in os.environ}
    return {name: value for name, _, value in entries} | kept if entries else None
