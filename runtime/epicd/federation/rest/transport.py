"""Sends one request to an adapter's API, without retries. Every failure is an OperationError."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2

from epicd.config.adapters.binding import AdapterServer
from epicd.config.adapters.expressions import Variables
from epicd.config.documents.adapter_steps import AdapterRequest
from epicd.config.expressions import evaluating
from epicd.domain.times import format_duration
from epicd.domain.values import Json
from epicd.federation.outbound import NOT_CONNECTED, LimitedStream, NotAllowedError, Outbound
from epicd.federation.rest.failures import OperationError
from epicd.federation.rest.replies import parse_reply
from epicd.federation.rest.streaming import RowSelection, reduce_list
from epicd.federation.secrets import Secrets

_MIN_SECRET_COOKIE = 16  # a shorter cookie, such as a language, would hide ordinary words


class ApiTransport:
    def __init__(self, server: AdapterServer, outbound: Outbound) -> None:
        self._server = server
        self.cookie_values = Secrets(())  # separate, or a changing cookie would evict the tokens
        # The connect time-out is shorter, so that a request that was never sent is not taken for a lost one.
        self._client = outbound.client(seconds=server.timeout.total_seconds() / 2, certificates=server.certificates)

    async def send(
        self, request: httpx2.Request, cookies: httpx2.Cookies, selection: RowSelection | None = None
    ) -> httpx2.Response:
        """With `selection`, a JSON list is streamed, and the response holds only the selected rows."""
        cookies.set_cookie_header(request)
        try:
            async with asyncio.timeout(self._server.timeout.total_seconds()):
                response = await self._client.send(request, follow_redirects=False, stream=selection is not None)
            if selection:
                response = await self._reduced(response, selection)
        except TimeoutError:
            limit = format_duration(self._server.timeout)
            raise OperationError(f"it timed out: the API did not answer within {limit}", "unknown") from None
        except NotAllowedError as error:
            raise OperationError(str(error)) from None
        except NOT_CONNECTED as error:
            reason = f"cannot connect to {request.url.netloc.decode()}: {str(error) or type(error).__name__}"
            if "certificate" in reason.lower():
                raise OperationError(f"{reason}; name a private CA with ca") from None
            raise OperationError(reason, "unreachable") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise OperationError(f"it gave no usable answer: {str(error) or type(error).__name__}", "unknown") from None
        cookies.extract_cookies(response)
        for cookie in response.cookies.jar:
            if len(cookie.value or "") >= _MIN_SECRET_COOKIE:
                self.cookie_values.learn(cookie.value or "")
        self._client.cookies.clear()  # each session has a jar of its own
        return response

    async def read(self, request: AdapterRequest, response: httpx2.Response, variables: Variables) -> Json:
        return await evaluating(parse_reply, self._server.definition, request, response, variables)

    async def close(self) -> None:
        await self._client.aclose()

    async def _reduced(self, response: httpx2.Response, selection: RowSelection) -> httpx2.Response:
        """The size limit applies to each row, and the Server's time-out to each pause."""

        async def pieces() -> AsyncIterator[bytes]:
            source = response.aiter_bytes()
            while piece := await asyncio.wait_for(anext(source, b""), self._server.timeout.total_seconds()):
                yield piece

        def restart_limit() -> None:
            if isinstance(response.stream, LimitedStream):
                response.stream.received = 0

        async with aclosing(response):
            if response.is_success:
                content = await reduce_list(pieces(), selection, restart_limit)
            else:
                content = b"".join([piece async for piece in pieces()])
        reduced = httpx2.Response(
            response.status_code, headers=response.headers, content=content, request=response.request
        )
        reduced.encoding = "utf-8"
        return reduced
