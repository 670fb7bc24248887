"""The messages between the daemon and the helper, and the daemon's side of the exchange.

Each message is a line of JSON. The helper first sends a Reply that admits or refuses the peer. The daemon then sends
one Request, and gets one Reply.
"""

import asyncio
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from epicd.config.commands.requirements import START_THE_HELPER, helper_socket_fault
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.values import Json
from epicd.federation.commands.process import Finished

MAX_REQUEST_BYTES = 4 << 20
_MAX_REPLY_BYTES = 100 << 20  # the largest `max_output`, if JSON has to escape every byte
_SECONDS = 30  # for the helper to start, and for its own work around a command


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class Invocation(Message):
    arguments: Json
    argv: list[str]  # as the approver saw it; the helper only compares this with its own


class Request(Message):
    server: str
    command: str
    invocation: Invocation | None = None  # without one, the helper only checks that it could run the command


class Reply(Message):
    refusal: str | None = None
    finished: Finished | None = None


class NoReplyError(EpicdError):
    """The helper got the request, so the command may have run."""


async def ask_helper(socket: Path, request: Request, seconds: float = 0) -> Reply:
    """Raises UnavailableError if the request was not sent."""
    try:
        reader, writer = await asyncio.open_unix_connection(socket, limit=_MAX_REPLY_BYTES)
    except OSError as error:
        cause = f"cannot reach the helper at {socket}: {error.strerror or error}; {START_THE_HELPER}"
        raise UnavailableError(helper_socket_fault(socket) or cause) from None
    with closing(writer):
        greeting = await _read(reader, _SECONDS)
        if greeting is None or greeting.refusal:
            silence = "the helper does not answer; see `journalctl --unit=epicd-helper`"
            raise UnavailableError(greeting.refusal if greeting else silence)
        writer.write(request.encode())
        if (reply := await _read(reader, seconds + _SECONDS)) is None:
            raise NoReplyError("the helper gave no outcome; see `journalctl --unit=epicd-helper`")
        return reply


async def _read(reader: asyncio.StreamReader, seconds: float) -> Reply | None:
    try:
        return Reply.model_validate_json(await asyncio.wait_for(reader.readline(), seconds))
    except (OSError, ValueError):
        return None
