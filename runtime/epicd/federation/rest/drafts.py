"""Renders a request's templates into a draft, to which credentials are added later."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

import httpx2

from epicd.config.adapters import escaping
from epicd.config.adapters.binding import AdapterServer
from epicd.config.adapters.expressions import Variables
from epicd.config.adapters.rendering import render, render_escaped
from epicd.config.documents.adapter_steps import AdapterRequest
from epicd.domain.endpoints import Endpoint, allowed
from epicd.domain.values import Json
from epicd.federation.rest.failures import OperationError

Pairs = tuple[tuple[str, str], ...]

MAX_HEADER_BYTES = 32 << 10
_ACCEPTED = {"json": "application/json", "xml": "application/xml"}


@dataclass(frozen=True)
class RequestDraft:
    method: str
    base: str  # the host's configured URL; no URL outside it gets the credentials
    url: httpx2.URL
    headers: dict[str, str]  # by lower-case name
    query: Pairs = ()  # in addition to any that the URL has
    form: Pairs | None = None
    content: bytes = b""

    def redirected(self, link: str, *, keep_body: bool) -> "RequestDraft":
        """The same request, to a URL that a reply gave."""
        try:
            url = self.url.join(link).copy_with(fragment=None)
        except (httpx2.InvalidURL, ValueError):
            raise OperationError("it points to something that is not a URL") from None
        if not allowed(str(url), [self.base]):
            place = url.copy_with(query=None, userinfo=b"")
            raise OperationError(f"it points to {place}, which is outside {self.base} and so gets no credentials")
        if keep_body:
            return replace(self, url=url, query=())
        kept = {name: value for name, value in self.headers.items() if name != "content-type"}
        return RequestDraft("GET", self.base, url, kept)

    def build(self) -> httpx2.Request:
        added = urlencode([pair for pair in self.query if pair[0] not in self.url.params], quote_via=quote)
        query = b"&".join(filter(None, [self.url.query, added.encode()]))
        return httpx2.Request(
            self.method,
            self.url.copy_with(query=query or None),
            headers={name.encode(): value.encode() for name, value in self.headers.items()},
            content=self.content if self.form is None else urlencode(self.form).encode(),
        )


def build_draft(
    server: AdapterServer, request: AdapterRequest, variables: Variables, *, signing_in: bool = False
) -> RequestDraft:
    """Raises ExpressionError or ValueError."""
    adapter, base = server.definition, server.base(request.host)
    method, path = request.request.split(" ", 1)
    url = base.rstrip("/") + render_escaped(path, variables, _segment)
    Endpoint.parse(url)  # httpx would resolve a ".." that two values make together
    content_type, content = _body(request, variables)
    usual = {
        "user-agent": "epicd",
        "accept": _ACCEPTED.get(request.reply or adapter.reply, "*/*"),
        "accept-encoding": "identity",
        **({"content-type": content_type} if content_type else {}),
    }
    return RequestDraft(
        method,
        base,
        httpx2.URL(url),
        usual | headers(adapter.headers, variables) | headers(request.headers, variables),
        pairs(request.query if signing_in else adapter.query | request.query, variables),
        None if request.form is None else pairs(request.form, variables),
        content.encode(),
    )


def pairs(templates: Json, variables: Variables) -> Pairs:
    return tuple(
        (name, escaping.stringify(one))
        for name, value in _fields(templates, variables).items()
        for one in (value if isinstance(value, list) else [value])
    )


def headers(templates: Json, variables: Variables) -> dict[str, str]:
    found = {
        name.lower(): escaping.stringify(value).strip(" ") for name, value in _fields(templates, variables).items()
    }
    for name, value in found.items():
        if not value.isprintable() or len(value.encode()) > MAX_HEADER_BYTES:
            raise ValueError(
                f"the header {name} cannot carry a control character, or over {MAX_HEADER_BYTES >> 10} KiB"
            )
    return found


def _fields(templates: Json, variables: Variables) -> Json:
    filled = render(templates, variables, sending=True) or {}
    if not isinstance(filled, dict):
        raise ValueError("query, form and headers must each give a mapping")
    return {name: value for name, value in filled.items() if value is not None}


def _segment(text: str) -> str:
    if not text.strip("."):
        raise ValueError("a part of a path cannot be empty or only dots")
    return escaping.url(text)


def _body(request: AdapterRequest, variables: Variables) -> tuple[str | None, str]:
    if request.form is not None:
        return "application/x-www-form-urlencoded", ""
    if request.xml is not None:
        return "application/xml", render_escaped(request.xml, variables, escaping.xml)
    template: Any = request.graphql.model_dump(exclude_defaults=True) if request.graphql else request.json_
    if template is None:
        return None, ""
    value = render(template, variables, sending=True)
    empty: Any = [] if isinstance(template, list) else {}
    return "application/json", escaping.as_json(empty if value is None else value)
