"""Runs one program within a command's limits on time and output."""

import asyncio
from asyncio.subprocess import DEVNULL
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from epicd.config.documents.commands import Command
from epicd.domain.errors import UnavailableError
from epicd.domain.timed_wait import wait_for_event
from epicd.federation.process_group import process_group

_KEPT_OF_STDERR = 64 << 10
_PIPE_SECONDS = 5  # a process that has left the group may hold the pipes open for ever


@dataclass(frozen=True)
class Finished:
    status: int | None  # negative for a signal, and None if a limit stopped the program
    stdout: str | None  # None if it was over the limit
    stderr: str


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, command: Command) -> None:
        self._command = command
        self.stdout: bytearray | None = bytearray()
        self.stderr = b""
        self.ended = asyncio.Event()
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr += data[: _KEPT_OF_STDERR - len(self.stderr)]
        elif self.stdout is not None and len(self.stdout) + len(data) <= self._command.max_output:
            self.stdout += data
        else:
            self.stdout = None
            if self._command.effect == "read":  # a write goes on, so that its change is not left half made
                self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_program(
    argv: Sequence[str], env: Mapping[str, str], folder: Path, command: Command, timeout: timedelta
) -> Finished:
    """Raises UnavailableError if the program did not start. What it leaves in its process group is killed."""
    collector = _Collector(command)
    with ExitStack() as cleanup:
        try:
            async with process_group() as group:
                transport, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: collector, *argv, stdin=DEVNULL, env=env, cwd=folder, process_group=group
                )
                cleanup.callback(transport.close)  # also kills a program that has left the group
                await wait_for_event(collector.ended, timeout.total_seconds())
                status = transport.get_returncode()
        except OSError as error:
            raise UnavailableError(f"cannot run {command.program}: {error.strerror}") from None
        await wait_for_event(collector.closed, _PIPE_SECONDS)
    stdout = None if collector.stdout is None else collector.stdout.decode(errors="replace")
    return Finished(status, stdout, collector.stderr.decode(errors="replace"))
