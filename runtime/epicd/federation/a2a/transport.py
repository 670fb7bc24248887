"""HTTP to one remote agent: confined to its own URLs, with limits on silence and size, and classified errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from a2a.utils import errors
from google.protobuf import json_format  # type: ignore[import-untyped, unused-ignore]

from epicd.config.documents.delegation import RemoteAgent
from epicd.domain import endpoints, times
from epicd.domain.delegation import BeforeRequest, RemoteAgentError
from epicd.domain.values import shorten
from epicd.federation.outbound import NOT_CONNECTED, LimitedStream, NotAllowedError, Outbound, describe_status

MAX_BYTES = 8 << 20  # of one event, and of an answer

_NOT_DELIVERED = (NotAllowedError, *NOT_CONNECTED)
_NOT_OFFERED = (errors.UnsupportedOperationError, errors.MethodNotFoundError)
_NOT_OFFERED_STATUSES = (404, 405, 406, 415, 501)
_REFUSALS = (
    errors.ContentTypeNotSupportedError,
    errors.ExtensionSupportRequiredError,
    errors.InvalidParamsError,
    errors.InvalidRequestError,
    errors.JSONParseError,
    errors.TaskNotCancelableError,
    errors.VersionNotSupportedError,
)
_MALFORMED = (json_format.Error, ValueError, TypeError, KeyError, AttributeError, RecursionError, httpx2.InvalidURL)


class NotOfferedError(RemoteAgentError):
    """The agent has no such operation, so it did nothing."""


class AgentTransport:
    def __init__(
        self, remote: RemoteAgent, outbound: Outbound, run_endpoints: tuple[str, ...] | None, certificates: str | None
    ) -> None:
        self.remote = remote
        self._outbound = outbound
        self._run_endpoints = run_endpoints
        self._certificates = certificates
        self._before_send: BeforeRequest | None = None
        self._maybe_accepted = False  # the agent may have acted on a request
        self._event_seen = False
        self._status = 0
        self._body: LimitedStream | None = None
        self.streams = False  # the latest reply is an event stream

    def event_received(self) -> None:
        self._event_seen = True
        if self._body:
            self._body.received = 0

    @asynccontextmanager
    async def opened(self, before_send: BeforeRequest | None = None) -> AsyncIterator[httpx2.AsyncClient]:
        """Yields a client for one request and its redirects. Raises RemoteAgentError."""
        remote = self.remote
        self._before_send, self._maybe_accepted, self._event_seen, self._status = before_send, False, False, 0
        try:
            client = self._outbound.client(certificates=self._certificates)
            # The time-out applies to each read, so any byte restarts it, even that of an SSE comment.
            client.timeout = httpx2.Timeout(remote.timeout.total_seconds())
            client.event_hooks["request"] = [self._check_endpoint, *client.event_hooks["request"], self._on_request]
            client.event_hooks["response"].insert(0, self._on_response)
            async with client:
                yield client
        except (errors.A2AError, httpx2.HTTPError, OSError, *_MALFORMED) as error:
            raise self._classify(error) from None

    async def _check_endpoint(self, request: httpx2.Request) -> None:
        """The allowlist alone would let a card send the task, and the credentials, to any other server on it."""
        url, place = str(request.url), request.url.copy_with(query=None, userinfo=b"")
        if not endpoints.allowed(url, self.remote.urls):
            fix = "if it is the agent's own, list it under the RemoteAgent's endpoints"
            raise NotAllowedError(f"it points to {shorten(str(place), 200)}; {fix}", request=request)
        if self._run_endpoints is not None and not endpoints.allowed(url, self._run_endpoints):
            raise NotAllowedError(f"{shorten(str(place), 200)} is outside the endpoints of this run", request=request)
        request.headers.update(self.remote.auth.headers if self.remote.auth else {})

    async def _on_request(self, request: httpx2.Request) -> None:
        if self._before_send and request.method == "POST":
            await self._before_send(str(request.url), await request.aread())

    async def _on_response(self, response: httpx2.Response) -> None:
        self._status = response.status_code
        self.streams = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        self._maybe_accepted |= response.request.method == "POST" and response.status_code in (301, 302, 303)
        if isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = self._body = LimitedStream(response.stream, MAX_BYTES, "an event or a reply")

    def _classify(self, error: Exception) -> RemoteAgentError:
        cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
        status, no_effect = self._status, not (self._maybe_accepted or self._event_seen)
        if isinstance(cause, httpx2.HTTPStatusError) and type(error) not in errors.A2A_ERROR_MAPPING:
            reason = describe_status(status) + "; check its auth" * (status in (401, 403))
        elif isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
            return RemoteAgentError(f"it was silent for {times.format_duration(self.remote.timeout)}", "silent")
        elif isinstance(cause, NotAllowedError):
            reason = str(cause)
        elif isinstance(cause, httpx2.RequestError):
            reason = f"{type(cause).__name__}: {cause}".strip(": ")
        else:
            prefix = "" if isinstance(error, errors.A2AError) else "its reply is malformed: "
            reason = shorten(f"{prefix}{error}", 500)
        if isinstance(error, errors.TaskNotFoundError):
            return RemoteAgentError("it no longer knows the task", "forgotten" if not self._before_send else "broken")
        if no_effect and (isinstance(error, _NOT_OFFERED) or status in _NOT_OFFERED_STATUSES):
            return NotOfferedError(reason, "refused")
        refused = isinstance(cause, _NOT_DELIVERED) or isinstance(error, _REFUSALS) or 400 <= status < 500
        return RemoteAgentError(reason, "refused" if no_effect and refused else "broken")
