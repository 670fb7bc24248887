"""Parses an API's reply, and classifies it as a success or a kind of failure."""

import re
from typing import Any

import httpx2

from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import stringify
from epicd.config.adapters.expressions import Variables
from epicd.config.adapters.rendering import render
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.adapter_steps import AdapterRequest, ErrorRule
from epicd.domain.values import Json, storable
from epicd.federation.outbound import describe_status, retry_after
from epicd.federation.rest import formats
from epicd.federation.rest.failures import FailureKind, JobFailedError, OperationError

_WEB_PAGE = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_GRAPHQL = ErrorRule(when="body.errors", message="{{ body.errors.map(one, one.message).join('; ') }}")
_BY_STATUS: dict[int, FailureKind] = {401: "expired", 408: "busy", 429: "busy"}
_HINTS = {401: "; check the credentials", 403: "; check the credentials and what they are allowed"}


def parse_reply(adapter: Adapter, request: AdapterRequest, response: httpx2.Response, variables: Variables) -> Json:
    """Returns the variables that templates read from a reply. Raises OperationError."""
    status, form = response.status_code, request.reply or adapter.reply
    try:
        text = storable(response.content.decode(response.encoding or "utf-8", "replace")).removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        reason = f"it answered {status} in {response.encoding}, which is no encoding of text"
        raise OperationError(reason, "unknown") from None
    body, unreadable = None, None
    is_page = form != "text" and bool(_WEB_PAGE.match(text[:1000]))
    try:
        body = None if is_page else formats.read(form, response.content, text, adapter.lists)
    except ValueError as error:
        unreadable = str(error)
        is_page = response.headers.get("content-type", "").startswith("text/html")
    reply = {"status": status, "headers": dict(response.headers), "body": body, "text": text}
    accepted = response.is_success or status in request.accept
    answered = describe_status(status)
    by_status = _BY_STATUS.get(status, "unknown" if status >= 500 or response.is_redirect else "failed")

    def failure(reason: str, kind: FailureKind, error_type: type[OperationError] = OperationError) -> OperationError:
        hint = _HINTS.get(status, "")
        message = f"{answered}{' with an error' * accepted}{hint}{': ' * bool(reason)}{reason}"
        return error_type(message, kind, retry_after=retry_after(response), signed_out=response.is_redirect)

    scope = {**variables, **reply}
    general = () if status in request.accept else (*adapter.errors, *[_GRAPHQL] * bool(request.graphql))
    for rule in (*request.errors, *general):
        if expressions.holds(rule.when, scope):
            reason = stringify(render(rule.message, scope) or text)
            if accepted and _was_partly_done(request, body):
                raise failure(reason, "unknown")
            if accepted and rule.means == "failed" and rule in request.errors:
                raise failure(reason, "failed", JobFailedError)
            rule_decides = accepted or (rule.means != "failed" and by_status != "unknown")
            raise failure(reason, rule.means if rule_decides else by_status)
    if not accepted:
        raise failure("" if is_page else text, by_status)
    if is_page and response.is_success:
        reason = f"{answered} with a web page, perhaps to log in, where {form.upper()} was due"
        raise OperationError(f"{reason}; check the URL and the credentials", "unknown", signed_out=True)
    if unreadable and response.is_success:
        raise OperationError(f"{answered}, but not with usable {form.upper()}: {unreadable}", "unknown")
    return reply


def _was_partly_done(request: AdapterRequest, body: Any) -> bool:
    """GraphQL gives errors beside data when a mutation ran and a field of its answer could not be read."""
    mutates = request.graphql is not None and request.graphql.query.lstrip().startswith("mutation")
    data = body.get("data") if mutates and isinstance(body, dict) and body.get("errors") else None
    return isinstance(data, dict) and any(value is not None for value in data.values())
