"""Starts and stops a stdio server's process, and relays its stderr to the log."""

import asyncio
import logging
import os
import signal
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from epicd.config.documents.server import Server
from epicd.config.paths import find_program, program_path
from epicd.domain.errors import UnavailableError
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.process_group import process_group

log = logging.getLogger(__name__)

_GRACE_SECONDS = 1.0
_LOG_LINES_PER_MINUTE = 200


class RunningProgram(Protocol):
    """A server's program, in a sandbox or not."""

    @property
    def process(self) -> Process: ...

    @property
    def reason(self) -> str | None:
        """Why the sandbox stopped the program, if it did."""

    def terminate(self) -> None: ...


class FileHider(Protocol):
    """Keeps the daemon's own files from a program that has no sandbox. Each method may raise UnavailableError."""

    def wrap(self, command: Sequence[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]: ...

    async def renew(self, pid: int) -> None: ...


class NotHiddenError(Exception):
    """A daemon file could not be hidden from a running server, so no call may go to that server."""


class ServerProcess:
    def __init__(self, name: str, running: RunningProgram, hider: FileHider | None) -> None:
        self._running = running
        self._hider = hider
        self._process = process = running.process
        assert process.stdin and process.stdout and process.stderr
        self.stdin, self.stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._name = name
        self.last_error_line = ""

    async def prepare_call(self) -> None:
        """Hides the daemon's new files, or raises NotHiddenError. Then waits, so calls do not pile up unread."""
        if self._hider and self._process.returncode is None:
            try:
                await self._hider.renew(self._process.pid)
            except (UnavailableError, OSError) as error:
                raise NotHiddenError(str(error)) from None
        await self.drain()

    async def drain(self) -> None:
        with suppress(ConnectionError):  # the transport's reader reports why the server went away
            await self.stdin.drain()

    async def exited(self, within: float | None = None, every: float = 0.02) -> bool:
        """`Process.wait` also waits for the pipes, which a grandchild may hold open."""
        with suppress(TimeoutError):
            async with asyncio.timeout(within):
                while self._process.returncode is None:
                    await asyncio.sleep(every)
        return self._process.returncode is not None

    async def exit_reason(self) -> str:
        if not await self.exited(within=0.5):
            return "it closed its output"
        if self._running.reason:
            return f"it was stopped: {self._running.reason}"
        await asyncio.sleep(0.05)  # for the rest of its stderr
        status = self._process.returncode or 0
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"it {how}: {self.last_error_line}" if self.last_error_line else f"it {how}"

    async def relay_stderr(self) -> None:
        minute, lines = 0, 0
        while True:
            try:
                line = await self._stderr.readline()
            except ValueError:  # the line was over the limit, and is dropped
                continue
            if not line:
                return
            now = int(time.monotonic() // 60)
            minute, lines = now, lines + 1 if now == minute else 1
            if text := line[:2000].decode(errors="replace").strip():
                self.last_error_line = text
                if lines <= _LOG_LINES_PER_MINUTE:
                    log.info("%s: %s", self._name, text)
            await asyncio.sleep(0 if lines <= _LOG_LINES_PER_MINUTE else 0.0001)


StartServer = Callable[[], AbstractAsyncContextManager[ServerProcess]]
StartSandboxed = Callable[[Server, Path], AbstractAsyncContextManager[RunningProgram]]
MakeFileHider = Callable[[Server], FileHider]


@asynccontextmanager
async def start_server(
    server: Server, folder: Path, confine: StartSandboxed, hide: MakeFileHider
) -> AsyncIterator[ServerProcess]:
    program, *arguments = server.command or ("",)
    env = {"PATH": program_path(), **server.env}
    found = find_program(program, folder, env)
    if found is None:
        hint = "; write each argument as an item of its own" if " " in program else ""
        raise UnavailableError(f'there is no program "{program}" that can be run{hint}')
    command = [found, *arguments]
    if hider := hide(server) if server.hide_daemon_files and not server.sandbox else None:
        command, env = await asyncio.to_thread(hider.wrap, command, env)
    async with confine(server, Path(found)) if server.sandbox else _start_unconfined(command, env, folder) as running:
        server_process = ServerProcess(server.name, running, hider)
        relay = asyncio.create_task(server_process.relay_stderr())
        try:
            yield server_process
        finally:
            try:
                await _stop(server_process, running)
            finally:
                relay.cancel()


@dataclass(frozen=True)
class _Unconfined:
    process: Process
    group: int
    reason: None = None

    def terminate(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.group, signal.SIGTERM)


@asynccontextmanager
async def _start_unconfined(command: list[str], env: dict[str, str], folder: Path) -> AsyncIterator[RunningProgram]:
    async with process_group() as group:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=env,
            cwd=folder,
            process_group=group,
            limit=MAX_REPLY_BYTES,
        )
        try:
            yield _Unconfined(process, group)
        finally:
            process._transport.close()  # type: ignore[attr-defined]  # nothing public closes the pipes


async def _stop(server_process: ServerProcess, running: RunningProgram) -> None:
    """Closes stdin and then sends SIGTERM, as the MCP specification asks. The watchdog or sandbox kills the rest."""
    server_process.stdin.close()
    if not await server_process.exited(within=_GRACE_SECONDS):
        running.terminate()
        await server_process.exited(within=_GRACE_SECONDS)
