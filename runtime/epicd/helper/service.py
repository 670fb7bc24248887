"""Serves the helper's socket. A request only names a command: the argv comes from root's own file."""

import asyncio
import logging
import signal
import socket
from contextlib import closing, suppress
from pathlib import Path

from epicd.config.commands import privileged
from epicd.config.commands.argv import build_argv
from epicd.config.expressions import evaluating
from epicd.domain.errors import EpicdError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.text import escape_controls
from epicd.domain.values import shorten
from epicd.federation.commands.process import run_program
from epicd.federation.commands.protocol import MAX_REQUEST_BYTES, Reply, Request
from epicd.helper.peers import PidFile, Unit, peer_pid

log = logging.getLogger(__name__)

_PEER_SECONDS = 30  # for the peer to send its request, or to read a reply


class Helper:
    def __init__(self, config: Path, daemon: Unit | PidFile) -> None:
        self._config = config
        self._daemon = daemon
        self._connections: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Until SIGTERM, and then until the running commands have ended."""
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        # Not start_unix_server, which from Python 3.13 removes the socket's file. That file is systemd's.
        with closing(await asyncio.start_server(self._accept, sock=listener, limit=MAX_REQUEST_BYTES, backlog=1024)):
            await stopping.wait()
        await asyncio.gather(*self._connections)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(task := asyncio.create_task(self._converse(reader, writer)))
        task.add_done_callback(self._connections.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            writer.transport.set_write_buffer_limits(0)  # so that `drain` waits for the whole reply
            pid = peer_pid(writer.get_extra_info("socket"))
            try:
                if not pid or pid != await asyncio.to_thread(self._daemon.pid):
                    raise ForbiddenError(f"the helper answers only {self._daemon}")
                writer.write(Reply().encode())
                reply = await self._answer(await _read_request(reader))
            except EpicdError as error:
                log.warning("refused process %d: %s", pid, escape_controls(shorten(str(error), 500)))
                reply = Reply(refusal=str(error))
            writer.write(reply.encode())
            await asyncio.wait_for(writer.drain(), _PEER_SECONDS)

    async def _answer(self, request: Request) -> Reply:
        """A command runs to its end even if the daemon goes away, so that no change is left half made."""
        server = privileged.find_server(self._config, request.server)
        name, file = f"{server.name}.{request.command}", self._config / privileged.FOLDER
        if (command := server.commands.get(request.command)) is None:
            raise NotFoundError(f"{file} has no command {name}")
        program = privileged.trusted_program(server, command)
        if request.invocation is None:
            return Reply()
        argv = await evaluating(build_argv, command, request.invocation.arguments)
        if argv != request.invocation.argv:
            raise ForbiddenError(f"{file} gives {name} another argv than the daemon's configuration does")
        env, timeout = privileged.environment_of(server), server.timeout_of(command)
        finished = await run_program([program, *argv[1:]], env, Path("/"), command, timeout)
        log.info("ran %s: %s", name, "stopped at a limit" if finished.status is None else f"status {finished.status}")
        return Reply(finished=finished)


async def _read_request(reader: asyncio.StreamReader) -> Request:
    try:
        return Request.model_validate_json(await asyncio.wait_for(reader.readline(), _PEER_SECONDS))
    except ValueError:
        raise InvalidError(f"the request is malformed, or larger than {MAX_REQUEST_BYTES >> 20} MiB") from None
