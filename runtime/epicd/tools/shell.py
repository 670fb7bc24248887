"""The `shell` group: runs commands and scripts in the sandbox."""

import sys
from datetime import timedelta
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

_GIVEN = "/run/script"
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
            [
                Builtin("execute_command", "Run a shell command.", ExecuteCommand, self._execute, _check),
                Builtin("read_terminal", "Read the output of a background command.", ReadTerminal, self._read),
                Builtin("stop_terminal", "Stop a background command.", StopTerminal, self._stop),
                Builtin(
                    "run_script", "Run a Python script. Keeps its files and charts.", RunScript, self._script, _check
                ),
            ],
            self._terminals.close,
        )

    async def _execute(self, use: ToolContext, given: ExecuteCommand) -> Json:
        # A terminal has a single stream, so that output stays in order.
        merged = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh"] if given.background else []
        job = SandboxSpec([*merged, "/bin/bash", "-c", "--", given.command], *await _setting_as_asked(use))
        if given.background:
            return await self._terminals.open(use, job)
        return _result(await self._commands.run(use, job))

    async def _read(self, use: ToolContext, given: ReadTerminal) -> Json:
        terminal = self._terminals.find(use, given.terminal)
        await terminal.wait(timedelta(seconds=min(given.wait, use.server.timeout.total_seconds())))
        return terminal.view(given.offset)

    async def _stop(self, use: ToolContext, given: StopTerminal) -> Json:
        terminal = self._terminals.find(use, given.terminal)
        await terminal.stop("stop_terminal was called")
        return terminal.view()

    async def _script(self, use: ToolContext, given: RunScript) -> Json:
        view, limits = await _setting_as_asked(use)
        program, name = _LANGUAGES[given.language]
        files = {f"{_GIVEN}/{name}": given.code, f"{_GIVEN}/epicd_charts.py": shell_outputs.chart_backend()}
        env = {"MPLBACKEND": "module://epicd_charts", "PYTHONPATH": f"{_GIVEN}:{view.root}"}
        before = await shell_outputs.snapshot(view)
        job = SandboxSpec([program, f"{_GIVEN}/{name}"], view, limits, env=env, files=files)
        async with self._commands.start(use, job) as command:
            await command.finish(use.server.timeout, "the Server's timeout")
            command.check()
            return _result(command) | await shell_outputs.save_outputs(use, view, before, command.box.gauge.tmp)


async def _check(use: ToolContext, _given: Arguments) -> Preview | None:
    view, _ = await view_and_limits(use)
    return Preview("", digest(str(view.root))) if use.call.tier is Tier.APPROVE else None


async def _setting_as_asked(use: ToolContext) -> tuple[SandboxView, SandboxConfig]:
    """A command approved for one folder must not run in another."""
    view, limits = await view_and_limits(use)
    if use.call.preview and use.call.preview.base != digest(str(view.root)):
        raise ConflictError(f'the root of "{use.server.name}" changed while it waited, so it was not run; ask again')
    return view, limits


def _result(command: SandboxCommand) -> Json:
    return {"exit_code": command.status, "stdout": decode(command.stdout), "stderr": decode(command.stderr)}
