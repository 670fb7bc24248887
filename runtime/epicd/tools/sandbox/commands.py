"""Runs the sandboxed commands of built-in tools, and captures their output."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from epicd.config import bubblewrap
from epicd.config.documents.sandbox import SandboxConfig
from epicd.domain.errors import EpicdError
from epicd.domain.times import format_duration
from epicd.tools.base import ToolContext
from epicd.tools.cancellations import CANCELLED
from epicd.tools.sandbox import instance
from epicd.tools.sandbox.options import SandboxSpec
from epicd.tools.sandbox.view import SandboxView, view_of

_TAIL_LENGTH = 700  # characters of each stream; the gate keeps 2,000 of a failure
_FILE_TOO_LARGE = 128 + 25  # SIGXFSZ


class StoppedError(EpicdError):
    """A command was stopped before it finished."""


class SandboxCommand:
    def __init__(self, sandbox: instance.RunningSandbox, limits: SandboxConfig) -> None:
        self.box = sandbox
        self.stdout, self.stderr = bytearray(), bytearray()
        self.status: int | None = None
        self._limits = limits

    async def finish(self, within: timedelta, setting: str) -> None:
        """`setting` names the source of the time limit, for the error message."""
        process = self.box.process
        assert process.stdout and process.stderr
        late = f"it timed out after {format_duration(within)} ({setting})"
        deadline = asyncio.get_running_loop().call_later(within.total_seconds(), self.box.stop, late)
        try:
            await asyncio.gather(self._capture(process.stdout, self.stdout), self._capture(process.stderr, self.stderr))
            status = await process.wait()
            self.status = status if status >= 0 else 128 - status  # as a shell reports a signal
        finally:
            deadline.cancel()
        if self.status == _FILE_TOO_LARGE:
            self.box.stop(f"it wrote a file larger than {self._limits.disk.human_readable()} (sandbox.disk)")

    def check(self) -> None:
        if self.box.reason:
            ends = [decode(stream[-_TAIL_LENGTH:]).strip() for stream in (self.stdout, self.stderr)]
            printed = "\n".join(filter(None, ends))
            raise StoppedError(f"it was stopped: {self.box.reason}" + (printed and f". It last printed:\n{printed}"))

    async def _capture(self, stream: asyncio.StreamReader, buffer: bytearray) -> None:
        while chunk := await stream.read(1 << 16):
            room = self._limits.output - len(self.stdout) - len(self.stderr)
            buffer += chunk[:room]
            if len(chunk) > room:
                self.box.stop(f"it printed more than {self._limits.output.human_readable()} of output (sandbox.output)")


class CommandRunner:
    """Tracks running commands, so that removing a workspace stops the commands in it."""

    def __init__(self) -> None:
        self._running: dict[SandboxCommand, ToolContext] = {}

    def evict(self, workspace: str) -> None:
        for command, ctx in self._running.items():
            if ctx.run.workspace == workspace and not ctx.server.root:
                command.box.stop("its workspace was removed")

    @asynccontextmanager
    async def start(self, ctx: ToolContext, spec: SandboxSpec) -> AsyncIterator[SandboxCommand]:
        async with instance.start(spec) as sandbox:
            command = SandboxCommand(sandbox, spec.limits)
            self._running[command] = ctx
            try:
                with ctx.host.cancellations.on_cancel(ctx.run.id, lambda: sandbox.stop(CANCELLED)):
                    yield command
            finally:
                del self._running[command]

    async def run(self, ctx: ToolContext, spec: SandboxSpec) -> SandboxCommand:
        async with self.start(ctx, spec) as command:
            await command.finish(ctx.server.timeout, "the Server's timeout")
        command.check()
        return command


async def view_and_limits(ctx: ToolContext) -> tuple[SandboxView, SandboxConfig]:
    """Raise an EpicdError if this call cannot have a sandbox."""
    limits = ctx.server.sandbox or SandboxConfig()
    bubblewrap.program()
    return await asyncio.to_thread(lambda: view_of(ctx.host.places, ctx.root, limits)), limits


def decode(printed: bytes | bytearray) -> str:
    return printed.decode(errors="replace")
