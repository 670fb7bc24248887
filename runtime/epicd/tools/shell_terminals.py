"""Background commands. They end when the daemon stops or their Server's settings change."""

import asyncio
from codecs import utf_8_decode
from contextlib import AsyncExitStack
from datetime import timedelta

from epicd.domain.errors import BusyError, NotFoundError
from epicd.domain.names import new_id
from epicd.domain.values import Json
from epicd.tools.base import ToolContext
from epicd.tools.sandbox.commands import CommandRunner, SandboxCommand
from epicd.tools.sandbox.options import SandboxSpec

MAX_RUNNING, MAX_KEPT = 8, 32


class Terminal:
    def __init__(self, ctx: ToolContext, command: SandboxCommand, limit: timedelta, closing: AsyncExitStack) -> None:
        self.id = new_id("terminal")
        self.owner = _owner(ctx)
        self._command = command
        self.task = asyncio.create_task(self._follow(limit, closing), name=self.id)

    async def stop(self, reason: str) -> None:
        if self._command.status is None:
            self._command.box.stop(reason)
        await asyncio.wait([self.task])

    def view(self, offset: int = 0) -> Json:
        ended, reason = self.task.done(), self._command.box.reason
        output, taken = utf_8_decode(self._command.stdout[offset:], "replace", ended)  # output may end mid-character
        if not ended:
            state: Json = {"state": "running"}
        elif reason:
            state = {"state": "stopped", "reason": reason}
        else:
            state = {"state": "exited", "exit_code": self._command.status}
        return {"terminal": self.id, **state, "output": output, "next_offset": offset + taken}

    async def _follow(self, limit: timedelta, closing: AsyncExitStack) -> None:
        async with closing:
            await self._command.finish(limit, "sandbox.background")


class Terminals:
    def __init__(self, commands: CommandRunner) -> None:
        self._commands = commands
        self._all: list[Terminal] = []
        self._opening = asyncio.Lock()

    async def open(self, ctx: ToolContext, spec: SandboxSpec) -> Json:
        async with self._opening:
            ended = [other for other in self._all if other.task.done()]
            if len(self._all) - len(ended) >= MAX_RUNNING:
                raise BusyError(f"{MAX_RUNNING} commands are in the background already; wait, or use stop_terminal")
            if len(self._all) >= MAX_KEPT:
                self._all.remove(ended[0])
            closing = AsyncExitStack()
            command = await closing.enter_async_context(self._commands.start(ctx, spec))
            self._all.append(terminal := Terminal(ctx, command, spec.limits.background, closing))
        return {"terminal": terminal.id, "state": "running"}

    def find(self, ctx: ToolContext, name: str | None) -> Terminal:
        """With no name, return the caller's latest terminal."""
        for terminal in reversed(self._all):
            if terminal.owner == _owner(ctx) and name in (None, terminal.id):
                return terminal
        raise NotFoundError(
            f"there is no {f'terminal {name}' if name else 'terminal'}; execute_command with background: true opens "
            "one, and it is lost when the daemon restarts or this Server changes"
        )

    async def close(self) -> None:
        await asyncio.gather(*(terminal.stop("its Server was closed") for terminal in self._all))


def _owner(ctx: ToolContext) -> tuple[str, str, int]:
    return ctx.run.agent, ctx.run.workspace, ctx.run.caller.uid
