"""Parses an API's reply, and classifies it as a success or a kind of failure."""

import re
import time
from contextlib import suppress
from typing import Any

import httpx2

from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import stringify
from epicd.config.adapters.expressions import Variables
from epicd.config.adapters.rendering import render
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.adapter_steps import MAIN_HOST, AdapterRequest, ErrorRule
from epicd.domain.values import Json, storable
from epicd.federation.outbound import describe_status, retry_after
from epicd.federation.rest import formats
from epicd.federation.rest.failures import FailureKind, JobFailedError, OperationError

_WEB_PAGE = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_GRAPHQL = ErrorRule(when="body.errors", message="{{ body.errors.map(one, one.message).join('; ') }}")
_BY_STATUS: dict[int, FailureKind] = {401: "expired", 408: "busy", 429: "busy"}
_HINTS = {401: "; check the credentials", 403: "; check the credentials and what they are allowed"}
# What APIs send in place of Retry-After. Each holds seconds to wait, or a Unix time in seconds or milliseconds.
_RESET_HEADERS = ("x-ratelimit-retryafter", "x-ratelimit-towait-sec", "ratelimit-reset", "x-ratelimit-reset")


def parse_reply(adapter: Adapter, request: AdapterRequest, response: httpx2.Response, variables: Variables) -> Json:
    """Returns the variables that templates read from a reply. Raises OperationError.

    `partial` is added if a rule finds that the reply lacks some of what was asked for, and says why.
    """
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
    reply: Json = {"status": status, "headers": dict(response.headers), "body": body, "text": text}
    accepted = response.is_success or status in request.accept
    answered = describe_status(status)
    by_status = _BY_STATUS.get(status, "unknown" if status >= 500 or response.is_redirect else "failed")

    def failure(reason: str, kind: FailureKind, error_type: type[OperationError] = OperationError) -> OperationError:
        hint = _HINTS.get(status) or redirect_hint(request, response)
        message = f"{answered}{' with an error' * accepted}{hint}{': ' * bool(reason)}{reason}"
        wait = retry_after(response) or (_seconds_to_reset(response) if kind == "busy" else 0)
        return error_type(message, kind, retry_after=wait, signed_out=response.is_redirect)

    scope = {**variables, **reply}
    general = () if status in request.accept else (*adapter.errors, *[_GRAPHQL] * bool(request.graphql))
    for rule in (*request.errors, *general):
        if (accepted or rule.means != "partial") and expressions.holds(rule.when, scope):
            reason = stringify(render(rule.message, scope) or text)
            if rule.means == "done":
                return reply
            if rule.means == "partial":
                reply["partial"] = reason
                break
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


def redirect_hint(request: AdapterRequest, response: httpx2.Response) -> str:
    """An API with regions redirects a request that went to the wrong one."""
    with suppress(httpx2.InvalidURL, ValueError):
        target = response.request.url.join(response.headers.get("location", ""))
        origin, own = (f"{url.scheme}://{url.netloc.decode()}" for url in (target, response.request.url))
        if response.status_code in (301, 307, 308) and origin != own:
            key = "url" if request.host == MAIN_HOST else f"urls.{request.host}"
            return f"; if {origin} is the API of your region, use it in the Server's {key}"
    return ""


def _seconds_to_reset(response: httpx2.Response) -> float:
    for name in _RESET_HEADERS:
        if re.fullmatch(r"[0-9]{1,13}(\.[0-9]+)?", text := response.headers.get(name, "").strip()):
            seconds = float(text) / 1000 if float(text) >= 1e12 else float(text)
            return max(0.0, seconds - time.time()) if seconds >= 1e9 else seconds
    return 0


def _was_partly_done(request: AdapterRequest, body: Any) -> bool:
    """GraphQL gives errors beside data when a mutation ran and a field of its answer could not be read."""
    mutates = request.graphql is not None and request.graphql.query.lstrip().startswith("mutation")
    data = body.get("data") if mutates and isinstance(body, dict) and body.get("errors") else None
    return isinstance(data, dict) and any(value is not None for value in data.values())
