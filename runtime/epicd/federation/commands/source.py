"""A Server's commands as a source of tools."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from epicd.config import paths
from epicd.config.commands.argv import build_argv, quote_argv
from epicd.config.commands.requirements import runnable_program, unmet_by_daemon
from epicd.config.documents.commands import Command
from epicd.config.documents.server import Server
from epicd.config.expressions import evaluating
from epicd.domain.calls import CallState, Outcome, Preview
from epicd.domain.errors import EpicdError, ForbiddenError, InvalidError, NotFoundError, UnavailableError
from epicd.domain.tools import CallContext, Tool
from epicd.domain.values import Json, digest
from epicd.federation.commands.outcomes import outcome_of, permission_fault
from epicd.federation.commands.process import Finished, run_program
from epicd.federation.commands.protocol import Invocation, NoReplyError, Request, ask_helper
from epicd.federation.server_process import MakeFileHider


class CommandSource:
    def __init__(self, server: Server, folder: Path, hide: MakeFileHider) -> None:
        self._server = server
        self._folder = folder
        self._hide = hide
        self._denied: dict[str, str | None] = {}  # by command, the permission that its latest run lacked

    def tools(self) -> Sequence[Tool]:
        return [command.tool(self._server.name, name) for name, command in self._server.commands.items()]

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview:
        command = self._command(tool)
        try:
            argv = await evaluating(build_argv, command, arguments)
        except InvalidError as error:
            # As with a schema: a direct call is refused, and any other run has lost work, so its call fails.
            raise ForbiddenError(str(error)) if context.run.driver == "direct" else error from None
        if not self._server.privileged:
            runnable_program(self._server, command, self._folder)
        return Preview(quote_argv(argv) + ("\n# runs as root" if self._server.privileged else ""), self._base(command))

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        try:
            command, shown = self._command(tool), context.call.preview
            if shown and shown.base != self._base(command):
                raise InvalidError("the command's definition has changed since the call was made; make it again")
            argv = await evaluating(build_argv, command, arguments)
            if self._server.privileged:
                return await self._call_helper(tool, command, Invocation(arguments=arguments, argv=argv))
            argv, env = await asyncio.to_thread(self._prepare, command, argv)
            finished = await run_program(argv, env, self._folder, command, self._server.timeout_of(command))
        except EpicdError as error:
            return Outcome(CallState.FAILED, f"it was not run: {error}")
        return await self._outcome(tool, command, finished)

    async def close(self) -> None:
        """Each call owns its process."""

    async def faults(self) -> AsyncIterator[str]:
        """What keeps a command from working, found without running it."""
        server = self._server
        try:
            for name, command in server.commands.items():
                if server.privileged:
                    problem = (
                        await ask_helper(paths.helper_socket(), Request(server=server.name, command=name))
                    ).refusal
                else:
                    problem = await asyncio.to_thread(unmet_by_daemon, server, command, self._folder)
                if problem := problem or self._denied.get(name):
                    yield f"{server.name}.{name}: {problem}"
            if server.hide_daemon_files and not server.privileged:
                await asyncio.to_thread(self._try_hiding)
        except EpicdError as error:
            yield f"{server.name}: {error}"

    def _command(self, tool: Tool) -> Command:
        if command := self._server.commands.get(tool.own_name):
            return command
        raise NotFoundError(f"the command {tool.name} has been removed")

    def _base(self, command: Command) -> str:
        """With the call's arguments, these fix the argv. A digest of the argv would let a secret in it be guessed."""
        run = [item if isinstance(item, str) else item.model_dump() for item in command.run]
        defaults = {name: one.default for name, one in command.parameters.items() if one.default is not None}
        return digest([run, defaults, self._server.privileged])

    def _prepare(self, command: Command, argv: list[str]) -> tuple[list[str], dict[str, str]]:
        argv = [runnable_program(self._server, command, self._folder), *argv[1:]]
        env = {"PATH": paths.program_path(), **self._server.env}
        if not self._server.hide_daemon_files:
            return argv, env
        # The hider shows a secret file that a server's command names, so it gets no word that a caller chose.
        return self._hide(self._server.model_copy(update={"command": command.fixed_words})).wrap(argv, env)

    def _try_hiding(self) -> None:
        argv, env = self._hide(self._server).wrap(["/bin/sh", "-c", ":"], {})
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode:
            raise UnavailableError(done.stderr.decode(errors="replace").strip())

    async def _call_helper(self, tool: Tool, command: Command, invocation: Invocation) -> Outcome:
        request = Request(server=tool.server, command=tool.own_name, invocation=invocation)
        try:
            reply = await ask_helper(paths.helper_socket(), request, self._server.timeout_of(command).total_seconds())
        except UnavailableError as error:
            return Outcome(CallState.FAILED, f"it was not sent: {error}", unsent=True)
        except NoReplyError as error:
            return Outcome(CallState.UNKNOWN, str(error))
        if reply.finished is None:
            return Outcome(CallState.FAILED, f"the helper refused it: {reply.refusal}")
        return await self._outcome(tool, command, reply.finished)

    async def _outcome(self, tool: Tool, command: Command, finished: Finished) -> Outcome:
        self._denied[tool.own_name] = permission_fault(self._server, command, finished)
        return await asyncio.to_thread(outcome_of, self._server, command, finished)
