"""Turns an MCP result or error into a call's outcome."""

from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from epicd.domain.calls import CallState, ListItems, Outcome
from epicd.domain.values import as_text, shorten
from epicd.federation.content import result_and_note
from epicd.federation.http import RefusedError
from epicd.federation.outbound import NOT_CONNECTED, NotAllowedError

ASKS_FOR_INPUT = "the tool asks for input, which an unattended agent cannot give"
_NOT_DELIVERED = (RefusedError, NotAllowedError, *NOT_CONNECTED)
_TRANSPORT_CODES = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.REQUEST_TIMEOUT)
_LOST_STREAM = ("SSE stream", "Connection closed", "HTTP request failed", "Failed to", "Request 'tools/call' timed")
_NO_REPLY = ("server answered a request with 202", "Unexpected content type")


class TaskLostError(Exception):
    """The server accepted the call as a task, whose outcome then could not be had."""


def outcome_of(result: types.CallToolResult, items: ListItems | None) -> Outcome:
    text, note = result_and_note(result, items)
    if result.is_error:
        reason = "\n".join(filter(None, [note, text]))
        return Outcome(CallState.FAILED, reason or "the tool reported an error, and gave no reason")
    return Outcome(CallState.SUCCEEDED, text, note=note)


def outcome_of_error(error: Exception, lost: str | None) -> Outcome:
    """The outcome is `failed` only if the server said so or the call cannot have reached it; otherwise `unknown`."""
    if isinstance(error, TaskLostError):
        return Outcome(CallState.UNKNOWN, str(error))
    # A call whose reply has begun was accepted, even if the request to resume that reply is refused.
    accepted = isinstance(error, ConnectionClosedError) and error.message.startswith("SSE stream")
    if isinstance(error, SessionNotFoundError) or (isinstance(error.__cause__, _NOT_DELIVERED) and not accepted):
        cause, reason = error.__cause__, f"the server did not take the call: {explain(error)}"
        if isinstance(cause, RefusedError):
            return Outcome(CallState.FAILED, reason, cause.transient, cause.retry_after)
        return Outcome(CallState.FAILED, reason, unsent=not isinstance(cause, NotAllowedError))
    if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
        from_sdk = error.code in _TRANSPORT_CODES and error.message.startswith(_LOST_STREAM)
        if not from_sdk and not error.message.startswith(_NO_REPLY):
            return Outcome(CallState.FAILED, describe_error(error.error))
    return Outcome(CallState.UNKNOWN, f"the server gave no usable answer: {lost or explain(error)}")


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    text = error.message if isinstance(error, MCPError) else str(error)
    return shorten(" ".join(text.split()) or type(error).__name__, 300)


def describe_error(error: types.ErrorData) -> str:
    details = error.data.values() if isinstance(error.data, dict) else filter(None, [error.data])
    is_repeated = all(isinstance(one, str) and one in error.message for one in details)
    return error.message if is_repeated else f"{error.message}\n{as_text(error.data)}"
