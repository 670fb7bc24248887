"""The `shell` group: runs commands and scripts in the sandbox."""

import asyncio
import sys
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from epicd.config.documents.sandbox import SandboxConfig
from epicd.domain.calls import Preview, Tier
from epicd.domain.errors import ConflictError
from epicd.domain.values import Json, digest
from epicd.tools import shell_outputs
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.sandbox.commands import CommandRunner, SandboxCommand, decode, view_and_limits
from epicd.tools.sandbox.options import SandboxSpec
from epicd.tools.sandbox.view import SandboxView
from epicd.tools.shell_terminals import Terminals

_SCRIPT_DIR = "/run/script"
_LANGUAGES = {
    "python": (sys.executable, "script.py"),
    "bash": ("/bin/bash", "script.sh"),
    "sh": ("/bin/sh", "script.sh"),
    "javascript": ("node", "script.js"),
}


def _not_blank(source: str) -> str:
    """Also convert CRLF, since Bash would treat each CR as part of a word."""
    if not (source := source.removeprefix("\ufeff").replace("\r\n", "\n")).strip():
        raise ValueError("it is blank")
    return source


class ExecuteCommand(Arguments):
    command: Annotated[str, Field(max_length=30_000), AfterValidator(_not_blank)]
    """The shell command."""
    background: bool = False
    """Leave it running in the background."""


class StopTerminal(Arguments):
    terminal: str | None = None
    """The terminal id."""


class ReadTerminal(StopTerminal):
    offset: int = Field(default=0, ge=0)
    """Skip this many bytes."""
    wait: float = Field(default=0, ge=0)
    """Seconds to wait for it to end."""


class RunScript(Arguments):
    code: Annotated[str, Field(max_length=1_000_000), AfterValidator(_not_blank)]
    """The source code of the script."""
    language: Literal["python", "bash", "sh", "javascript"] = "python"
    """The language of the script."""


class ShellTools:
    def __init__(self, commands: CommandRunner) -> None:
        self._commands = commands
        self._terminals = Terminals(commands)

    def group(self) -> ToolGroup:
        return ToolGroup(
            Builtin("execute_command", "Run a shell command.", ExecuteCommand, self._execute, _check),
            Builtin("read_terminal", "Read the output of a background command.", ReadTerminal, self._read),
            Builtin("stop_terminal", "Stop a background command.", StopTerminal, self._stop),
            Builtin("run_script", "Run a Python script. Keeps its files and charts.", RunScript, self._script, _check),
            close=self._terminals.close,
        )

    async def _execute(self, ctx: ToolContext, args: ExecuteCommand) -> Json:
        # A terminal has a single stream, so that output stays in order.
        merged = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh"] if args.background else []
        spec = SandboxSpec([*merged, "/bin/bash", "-c", "--", args.command], *await _approved_view(ctx))
        if args.background:
            return await self._terminals.open(ctx, spec)
        return _result(await self._commands.run(ctx, spec))

    async def _read(self, ctx: ToolContext, args: ReadTerminal) -> Json:
        terminal = self._terminals.find(ctx, args.terminal)
        await asyncio.wait([terminal.task], timeout=min(args.wait, ctx.server.timeout.total_seconds()))
        return terminal.view(args.offset)

    async def _stop(self, ctx: ToolContext, args: StopTerminal) -> Json:
        terminal = self._terminals.find(ctx, args.terminal)
        await terminal.stop("stop_terminal was called")
        return terminal.view()

    async def _script(self, ctx: ToolContext, args: RunScript) -> Json:
        view, limits = await _approved_view(ctx)
        program, name = _LANGUAGES[args.language]
        files = {f"{_SCRIPT_DIR}/{name}": args.code, f"{_SCRIPT_DIR}/epicd_charts.py": shell_outputs.chart_backend()}
        env = {"MPLBACKEND": "module://epicd_charts", "PYTHONPATH": f"{_SCRIPT_DIR}:{view.root}"}
        before = await shell_outputs.snapshot(view)
        spec = SandboxSpec([program, f"{_SCRIPT_DIR}/{name}"], view, limits, env=env, files=files)
        async with self._commands.start(ctx, spec) as command:
            await command.finish(ctx.server.timeout, "the Server's timeout")
            command.check()
            return _result(command) | await shell_outputs.save_outputs(ctx, view, before, command.box.monitor.tmp)


async def _check(ctx: ToolContext, _args: Arguments) -> Preview | None:
    view, _ = await view_and_limits(ctx)
    return Preview("", digest(str(view.root))) if ctx.call.tier is Tier.APPROVE else None


async def _approved_view(ctx: ToolContext) -> tuple[SandboxView, SandboxConfig]:
    """A command approved for one folder must not run in another."""
    view, limits = await view_and_limits(ctx)
    if ctx.call.preview and ctx.call.preview.base != digest(str(view.root)):
        raise ConflictError(f'the root of "{ctx.server.name}" changed while it waited, so it was not run; ask again')
    return view, limits


def _result(command: SandboxCommand) -> Json:
    return {"exit_code": command.status, "stdout": decode(command.stdout), "stderr": decode(command.stderr)}
