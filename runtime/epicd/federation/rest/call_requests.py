"""Sends the requests of one call: retries reads, and tracks what the writes may have changed."""

import asyncio
from collections.abc import Mapping

import httpx2

from epicd.config.adapters.expressions import Variables
from epicd.config.documents.adapter_steps import AdapterRequest
from epicd.domain.backoff import backoff
from epicd.domain.values import Json
from epicd.federation.rest.auth import Authenticator, LoginSession
from epicd.federation.rest.drafts import RequestDraft
from epicd.federation.rest.failures import OperationError
from epicd.federation.rest.replies import redirect_hint
from epicd.federation.rest.streaming import RowSelection
from epicd.federation.rest.transport import ApiTransport

MAX_REQUESTS = 2000
MAX_REDIRECTS = 3
_RETRIES = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


class CallRequests:
    def __init__(self, transport: ApiTransport, authenticators: Mapping[str, Authenticator]) -> None:
        self._transport = transport
        self._authenticators = authenticators
        self._sessions: dict[Authenticator, LoginSession] = {}
        self._sent = 0
        self._has_progress = False
        self.received = 0  # bytes
        self.written = 0  # writes that the API accepted
        self.in_doubt = False  # a write was sent, and is not known to be refused or accepted

    async def write(self, request: AdapterRequest, draft: RequestDraft, variables: Variables) -> Json:
        """A write is never retried."""
        try:
            reply = await self._send(request, draft, variables, writes=True)
        except OperationError as error:
            self.in_doubt = self.in_doubt and error.kind == "unknown"
            if error.signed_out and await self._forget_session(request.host):
                raise OperationError(f"{error}. The next call signs in again", error.kind) from None
            raise
        self.in_doubt = False
        self.written += 1
        return reply

    async def read(
        self, request: AdapterRequest, draft: RequestDraft, variables: Variables, selection: RowSelection | None = None
    ) -> Json:
        """The gate retries a call whose first request failed. Later requests are retried here, to keep the progress."""
        renewed, retries = False, 0
        while True:
            try:
                return await self._send(request, draft, variables, selection, writes=False)
            except OperationError as error:
                if error.signed_out and await self._forget_session(request.host) and not renewed:
                    renewed = True
                    continue
                retryable = error.transient and error.retry_after <= _LONGEST_PAUSE
                if not (retryable and self._has_progress and retries < _RETRIES):
                    raise
                await asyncio.sleep(error.retry_after or backoff(retries, _FIRST_PAUSE, _LONGEST_PAUSE))
                retries += 1

    async def end(self) -> None:
        while self._sessions:
            authenticator, session = self._sessions.popitem()
            await authenticator.release(session)

    async def _send(
        self,
        request: AdapterRequest,
        draft: RequestDraft,
        variables: Variables,
        selection: RowSelection | None = None,
        *,
        writes: bool,
    ) -> Json:
        authenticator = self._authenticators[request.host]
        if authenticator not in self._sessions:
            self._sessions[authenticator] = await authenticator.acquire()
        session = self._sessions[authenticator]
        for _ in range(MAX_REDIRECTS + 1):
            self._sent += 1
            if self._sent > MAX_REQUESTS:
                raise OperationError(f"it takes more than {MAX_REQUESTS:,} requests")
            signed = await authenticator.sign(draft, session)
            self.in_doubt = self.in_doubt or writes
            response = await self._transport.send(signed, session.cookies, selection)
            self.received += len(response.content)
            if writes or not response.has_redirect_location or response.status_code in request.accept:
                reply = await self._transport.read(request, response, variables)
                self._has_progress = True
                return reply
            draft = _follow_redirect(request, draft, response)
        raise OperationError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _forget_session(self, host: str) -> bool:
        authenticator = self._authenticators[host]
        if not authenticator.logins or authenticator not in self._sessions:
            return False
        await authenticator.release(self._sessions.pop(authenticator), rejected=True)
        return True


def _follow_redirect(request: AdapterRequest, draft: RequestDraft, response: httpx2.Response) -> RequestDraft:
    try:
        return draft.redirected(response.headers["location"], keep_body=response.status_code in (307, 308))
    except OperationError as error:
        reason = f"it answered with a redirect, and {error}{redirect_hint(request, response)}"
        raise OperationError(reason, signed_out=True) from None
