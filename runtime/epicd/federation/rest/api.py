"""An adapter as a source of tools: runs one call, and returns its outcome with secrets hidden."""

import asyncio
import json
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

import httpx2

from epicd.config.adapters.binding import AdapterServer
from epicd.config.adapters.escaping import stringify
from epicd.config.documents.adapter_auth import AuthScheme
from epicd.config.documents.adapter_steps import AdapterOperation
from epicd.config.expressions import ExpressionError
from epicd.domain.calls import CallState, Outcome
from epicd.domain.schemas import argument_fault
from epicd.domain.times import format_duration
from epicd.domain.tools import CallContext, Tool
from epicd.domain.values import Json, map_strings, shorten, value_fault
from epicd.federation.outbound import Outbound
from epicd.federation.rest.auth import Authenticator
from epicd.federation.rest.call_requests import CallRequests
from epicd.federation.rest.failures import OperationError
from epicd.federation.rest.operations import OperationRunner
from epicd.federation.rest.transport import ApiTransport
from epicd.federation.secrets import Secrets

log = logging.getLogger(__name__)

_LONGEST_REASON = 600


class AdapterApi:
    def __init__(self, server: AdapterServer, outbound: Outbound) -> None:
        self._server = server
        self._transport = ApiTransport(server, outbound)
        self._secrets = Secrets(server.secrets, self._transport.cookie_values.numbers)
        self._write_lock = asyncio.Lock()
        authenticator = partial(Authenticator, server, transport=self._transport, secrets=self._secrets)
        by_scheme = [authenticator(scheme) for scheme in server.definition.auth]
        self._authenticators = {
            host: by_scheme[server.schemes[host]] if host in server.schemes else authenticator(AuthScheme())
            for host in server.definition.host_names
        }

    def tools(self) -> Sequence[Tool]:
        return self._server.definition.tools(self._server.name)

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> None:
        return None

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        return await self.call_operation(tool.own_name, arguments)

    async def call_operation(self, name: str, arguments: Json) -> Outcome:
        operation = self._server.definition.operations.get(name)
        if operation is None:
            return Outcome(CallState.FAILED, f'it was not sent: there is no operation "{shorten(name, 80)}"')
        if problem := value_fault(arguments) or argument_fault(operation.input_schema, arguments):
            return Outcome(CallState.FAILED, f"it was not sent: the arguments do not fit: {problem}")
        requests = CallRequests(self._transport, self._authenticators)
        runner = OperationRunner(self._server, operation, arguments, requests)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(requests.end)
            if operation.writes > 1:  # one call's commit must not include half of another call's change
                await stack.enter_async_context(self._write_lock)
            outcome = await self._run(operation, runner, requests)
            await runner.clean_up(failed=outcome.state is not CallState.SUCCEEDED)
        return outcome

    async def close(self) -> None:
        await asyncio.gather(*(authenticator.close() for authenticator in set(self._authenticators.values())))
        await self._transport.close()

    async def _run(self, operation: AdapterOperation, runner: OperationRunner, requests: CallRequests) -> Outcome:
        try:
            async with asyncio.timeout(operation.timeout.total_seconds()):
                value = await runner.result()
            return Outcome(CallState.SUCCEEDED, await asyncio.to_thread(self._text, value))
        except OperationError as error:
            failure = error
        except TimeoutError:
            failure = OperationError(f"it timed out: it was not finished within {format_duration(operation.timeout)}")
        except (ExpressionError, ValueError, httpx2.InvalidURL) as error:
            failure = OperationError(f"cannot work out {error}" if isinstance(error, ExpressionError) else str(error))
        except Exception as error:  # the message may hold a token, so only the type is logged
            log.error("server %s: an operation raised an unexpected %s", self._server.name, type(error).__name__)
            failure = OperationError(f"an internal error: {type(error).__name__}: {error}")
        reason = shorten(" ".join(self._hide(str(failure))[: 10 * _LONGEST_REASON].split()), _LONGEST_REASON)
        if requests.written and not (runner.job_failed and requests.written == 1):
            return Outcome(CallState.UNKNOWN, f"the API accepted {requests.written} of its changes, and then {reason}")
        if requests.in_doubt:
            return Outcome(CallState.UNKNOWN, reason)
        return Outcome(CallState.FAILED, reason, failure.transient, failure.retry_after, failure.kind == "unreachable")

    def _hide(self, text: str) -> str:
        return self._transport.cookie_values.hide(self._secrets.hide(text))

    def _text(self, value: object) -> str:
        value = map_strings(value, lambda text: self._hide(text) if isinstance(text, str) else text)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=stringify)
