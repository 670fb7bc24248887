"""Turns an MCP result or error into a call's outcome."""

import json

from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from epicd.domain.calls import CallState, Outcome
from epicd.domain.values import parse_or_text, shorten
from epicd.federation.http import RefusedError
from epicd.federation.outbound import NOT_CONNECTED, NotAllowedError

_NOT_DELIVERED = (RefusedError, NotAllowedError, *NOT_CONNECTED)
_TRANSPORT_CODES = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.REQUEST_TIMEOUT)
_LOST_STREAM = ("SSE stream", "Connection closed", "HTTP request failed", "Failed to", "Request 'tools/call' timed")
_NO_REPLY = ("server answered a request with 202", "Unexpected content type")


def outcome_of(result: types.CallToolResult) -> Outcome:
    texts = [_text(block) for block in result.content]
    if result.is_error:
        return Outcome(CallState.FAILED, "\n".join(texts) or "the tool reported an error, and gave no reason")
    value = result.structured_content
    # SDKs wrap a result that is not an object, and send a list as one block for each item.
    if isinstance(value, dict) and (list(value) == ["result"] or (texts and list(value.values()) == texts[:1])):
        (value,) = value.values()
    elif value is None:
        items = [parse_or_text(text) for text in texts] if len(texts) > 1 else []
        value = items if items and all(isinstance(item, dict) for item in items) else "\n".join(texts)
    return Outcome(CallState.SUCCEEDED, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def outcome_of_error(error: Exception, lost: str | None) -> Outcome:
    """The outcome is `failed` only if the server said so or the call cannot have reached it; otherwise `unknown`."""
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
            return Outcome(CallState.FAILED, error.message)
    return Outcome(CallState.UNKNOWN, f"the server gave no usable answer: {lost or explain(error)}")


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    text = error.message if isinstance(error, MCPError) else str(error)
    return shorten(" ".join(text.split()) or type(error).__name__, 300)


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource):
        resource = block.resource
        return resource.text if isinstance(resource, types.TextResourceContents) else f"[binary: {resource.uri}]"
    if isinstance(block, types.ResourceLink):
        return f"[link: {block.uri}]"
    return f"[{block.type}: {block.mime_type}, {len(block.data) * 3 // 4} bytes]"
