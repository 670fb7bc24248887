"""The client's methods, written once for a socket, a URL and an embedded runtime."""

import json
import re
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Protocol

from epicd.domain import errors
from epicd.domain.plugins import Event, event_from
from epicd.python.results import Approval, Run, Status, approval_from, run_from, status_from

_RECONNECT_SECONDS = 0.25
_ERRORS = {
    400: errors.InvalidError,
    401: errors.UnauthorizedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    405: errors.InvalidError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    429: errors.BusyError,
    **dict.fromkeys((502, 503, 504), errors.UnavailableError),
}


@dataclass(frozen=True)
class ClientRequest:
    method: str
    target: str
    content: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    read_timeout: float = 600  # seconds


class ClientTransport(Protocol):
    reconnect_seconds: float  # how long a stream tries to reconnect

    def exchange(self, request: ClientRequest) -> AsyncGenerator[bytes, None]:
        """Yields b"" once the request is accepted, and then the reply's chunks. Raises an EpicdError."""

    async def pause(self, seconds: float) -> None: ...


def error_from(status: int, content: bytes) -> errors.EpicdError:
    kind = _ERRORS.get(status, errors.EpicdError)
    try:
        body = json.loads(content)["error"]
        error = kind(body["message"])
        error.code = body["code"]
    except (ValueError, LookupError, TypeError):  # a proxy, or another server
        return kind(f"the reply was HTTP {status}, and not from epicd; check the address")
    return error


class Operations:
    """The methods of `AsyncClient`, `Runtime` and `Runtime.acting_as`. Use it in annotations; do not instantiate it."""

    def __init__(self, transport: ClientTransport) -> None:
        self._transport = transport

    async def run(
        self,
        agent: str,
        input: str = "",
        *,
        event: Any = None,
        dry_run: bool = False,
        thread: str | None = None,
        workspace: str | None = None,
        wait: float = 600,
    ) -> Run:
        """Returns when the run ends or waits for a person, or as it is after `wait` seconds.

        A dry run sends only reads, and each change ends `simulated`.
        """
        body = {"agent": agent, "input": input, "thread": thread, "workspace": workspace, "wait": wait}
        body |= {"event": event, "dry_run": dry_run}
        return run_from(await self._json("POST", "/v1/runs", body, wait))

    async def call(
        self,
        agent: str,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        workspace: str | None = None,
        wait: float = 600,
    ) -> Run:
        """One call through the gate, with no model. A refusal does not raise: the run's call is `denied`."""
        body = {"agent": agent, "tool": tool, "arguments": {**(arguments or {})}, "workspace": workspace, "wait": wait}
        return run_from(await self._json("POST", "/v1/calls", body, wait))

    async def get(self, run: str, *, wait: float = 0) -> Run:
        """The run with that id, once it ends or waits for a person, or after `wait` seconds."""
        return run_from(await self._json("GET", f"/v1/runs/{_id(run)}?wait={wait:f}", None, wait))

    async def cancel(self, run: str, *, wait: float = 0) -> Run:
        """A call in flight is left to finish, so the run may end only later."""
        return run_from(await self._json("POST", f"/v1/runs/{_id(run)}/cancel", {"wait": wait}, wait))

    async def undo(self, run: str, *, wait: float = 600) -> Run:
        """Makes the run's outstanding undos now, newest first. The reply's `undos` say how each went."""
        return run_from(await self._json("POST", f"/v1/runs/{_id(run)}/undo", {"wait": wait}, wait))

    async def approvals(self) -> list[Approval]:
        """The pending approvals, oldest first."""
        return [approval_from(one) for one in await self.request("GET", "/v1/approvals")]

    async def approve(self, approval: str, *, reason: str | None = None) -> Approval:
        """The approval stays `pending` while a quorum needs more people."""
        return approval_from(await self.request("POST", f"/v1/approvals/{_id(approval)}/approve", {"reason": reason}))

    async def deny(self, approval: str, *, reason: str | None = None) -> Approval:
        return approval_from(await self.request("POST", f"/v1/approvals/{_id(approval)}/deny", {"reason": reason}))

    async def status(self) -> Status:
        return status_from(await self.request("GET", "/v1/status"))

    async def request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Any route of the control API that replies with JSON. `path` may hold a query."""
        if not re.fullmatch(r"/(?!/)[!-~]*", path):
            raise errors.InvalidError(f"{path!r} is not a percent-encoded path, such as /v1/status")
        return await self._json(method.upper(), path, body, 0)

    async def stream(self, run: str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """The run's events after that id, until it ends. A lost connection is resumed, and no record is missed."""
        target, ended, drafting = f"/v1/runs/{_id(run)}/events", False, False
        give_up_at: float | None = 0  # an address that has never answered is not waited for
        while True:
            try:
                request, rest = (
                    ClientRequest("GET", target, headers={"last-event-id": str(after)}, read_timeout=60),
                    bytearray(),
                )
                async with aclosing(self._transport.exchange(request)) as pieces:
                    async for piece in pieces:
                        give_up_at = None
                        rest += piece
                        *lines, rest = rest.split(b"\n") if b"\n" in piece else [rest]
                        for event in (event_from(_parse_json(line[5:])) for line in lines if line.startswith(b"data:")):
                            after, ended = event.id or after, ended or (event.run == run and "state" in event.raw)
                            drafting = event.type == "answer.delta" or (drafting and event.type != "answer.reset")
                            yield event
                if ended:
                    return
                # Either the daemon is stopping or `after` was the last. One more pass fetches any later events.
                if ended := (await self.get(run)).ended:
                    continue
            except errors.UnavailableError:
                give_up_at = time.monotonic() + self._transport.reconnect_seconds if give_up_at is None else give_up_at
                if time.monotonic() >= give_up_at:
                    raise
            if drafting:  # a new connection gets the answer from its start
                drafting = False
                yield event_from({"type": "answer.reset", "data": {}})
            await self._transport.pause(_RECONNECT_SECONDS)

    async def _json(self, method: str, target: str, body: Mapping[str, Any] | None, wait: float) -> Any:
        """Never retries: if the reply is lost, the request may still have taken effect."""
        try:
            content = b"" if body is None else json.dumps({**body}, allow_nan=False).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise errors.InvalidError(f"this cannot be sent as JSON: {error}") from None
        if not 0 <= wait <= 86400:
            raise errors.InvalidError("wait must be from 0 to 86400 seconds")
        request = ClientRequest(
            method, target, content, {"content-type": "application/json"}, ClientRequest.read_timeout + wait
        )
        return _parse_json(b"".join([piece async for piece in self._transport.exchange(request)]))


def _parse_json(content: bytes | bytearray) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        raise errors.EpicdError("the reply is not JSON; check the address and the route") from None


def _id(given: str) -> str:
    if not (isinstance(given, str) and re.fullmatch(r"[\w-]{1,200}", given, re.ASCII)):
        raise errors.InvalidError(f"{given!r:.80} is not an id; give that of a run or an approval, such as run.id")
    return given
