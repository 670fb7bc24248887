"""An adapter's operations and the HTTP requests that they send."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from epicd.config.documents.fields import Duration, Section, checked_by
from epicd.config.documents.inverses import DeclaredInverse
from epicd.domain.values import Json

MAIN_HOST = "api"
MAX_ITEMS = 10_000
_FRAMING_HEADERS = ("host", "content-length", "transfer-encoding")
_BODIES = ("json_", "form", "xml", "graphql")
_NEEDED_BY_STYLE = {"cursor": {"cursor"}, "link": {"link"}, "window": {"start", "end", "span"}}


def _identifier(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", text):
        raise ValueError(f'"{text}" is not a name that an expression can use; use up to 64 letters, digits and "_"')


def _request_line(text: str) -> None:
    if not re.fullmatch(r"(GET|HEAD|POST|PUT|PATCH|DELETE) /.*", text):
        raise ValueError('write a method and a path, such as "GET /v1/alerts"')


def is_settable_header(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_.-]+", name)) and name.lower() not in _FRAMING_HEADERS


def _header_name(text: str) -> None:
    if not is_settable_header(text):
        raise ValueError(f'"{text}" is not a header that an adapter may set')


Identifier = Annotated[str, checked_by(_identifier)]
RequestLine = Annotated[str, checked_by(_request_line)]
Headers = dict[Annotated[str, checked_by(_header_name)], Any]
ReplyFormat = Literal["json", "xml", "csv", "lines", "text"]
Effect = Literal["read", "write"]
JsonType = Literal["string", "integer", "number", "boolean", "array", "object"]


class ErrorRule(Section):
    when: str
    """A condition on the reply. It is tested whatever the HTTP status."""
    message: Any = None
    """A template for the error message. The default is the start of the reply."""
    means: Literal["failed", "expired", "busy", "unknown", "partial", "done"] = "failed"
    """`expired` triggers a new login, `busy` acts like a 429, and `unknown` means a write may be partly done.
    `partial` keeps the rows and marks the result truncated. `done` is a success: the change was already in place."""


class GraphQL(Section):
    query: str
    """The query or mutation."""
    variables: Json = Field(default={})
    """Templates for the query's variables."""


class HttpTemplate(Section):
    request: RequestLine | None = None
    """A method and a path under the host's URL. Each `{{ }}` in the path is percent-encoded."""
    query: Json = Field(default={})
    """Templates for query parameters. A list repeats its parameter, and a mapping is sent as JSON."""
    headers: Headers = Field(default={})
    """Templates for headers. A `Content-Type` here overrides the body's default type."""
    json_: Any = Field(default=None, alias="json")
    """A template for a JSON body."""
    form: Json | None = None
    """Templates for the fields of a form."""
    xml: str | None = None
    """A template for an XML body. The value of each `{{ }}` is escaped."""
    graphql: GraphQL | None = None
    """A GraphQL body. A reply with `errors` is a failure."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if len(self.model_fields_set.intersection(_BODIES)) > 1:
            raise ValueError("give only one of json, form, xml and graphql")
        return self


class AdapterRequest(HttpTemplate):
    request: RequestLine
    """A method and a path under the host's URL. Each `{{ }}` in the path is percent-encoded."""
    host: str = MAIN_HOST
    """The name in the adapter's `hosts` to send the request to."""
    reply: ReplyFormat | None = None
    """The format of the reply. The default is the adapter's `reply`."""
    accept: tuple[Annotated[int, Field(ge=300, le=499)], ...] = ()
    """HTTP statuses, besides 2xx, that count as success."""
    errors: tuple[ErrorRule, ...] = ()
    """Error rules to try before the adapter's `errors`."""


class Paging(Section):
    style: Literal["offset", "page", "cursor", "link", "window"]
    """The request's templates read `page.offset`, `page.number`, `page.cursor`, or `page.start` and `page.end`."""
    size: int = Field(default=100, ge=1, le=MAX_ITEMS)
    """The maximum page size. `page.size` is the smaller of this and the call's `limit`."""
    first: int = Field(default=0, ge=0, le=1)
    """The first offset or page number."""
    cursor: str | None = None
    """For `cursor`: an expression for the next page's cursor."""
    link: str | None = None
    """For `link`: an expression for the next page's URL, absolute or relative."""
    start: str | None = None
    """For `window`: an expression for the earliest time."""
    end: str | None = None
    """For `window`: an expression for the latest time."""
    span: Duration | None = None
    """For `window`: the longest time that one request may cover."""
    later: HttpTemplate | None = None
    """Keys that override the step's keys from the second page on."""

    @model_validator(mode="after")
    def _fits_its_style(self) -> Self:
        needed = _NEEDED_BY_STYLE.get(self.style, set())
        given = self.model_fields_set & set().union(*_NEEDED_BY_STYLE.values())
        if needed - given:
            raise ValueError(f"the style {self.style} needs {' and '.join(sorted(needed - given))}")
        if given - needed:
            raise ValueError(f"the style {self.style} does not take {' or '.join(sorted(given - needed))}")
        return self


class AdapterStep(AdapterRequest):
    id: Identifier | None = None
    """Later steps read this step's reply as `steps.ID`."""
    effect: Literal["read"] | None = None
    """Marks a step of a write operation as read-only. Steps that poll, page or stream are read-only already."""
    when: str | None = None
    """A condition. The step is skipped unless it is true."""
    for_each: str | None = None
    """An expression for a list. The step runs once for each `item`."""
    batch: int | None = Field(default=None, ge=1, le=MAX_ITEMS)
    """With `for_each`: each `item` is a list of up to this many elements."""
    until: str | None = None
    """A condition on the reply. The request is repeated until the condition is true."""
    every: Duration = timedelta(seconds=2)
    """With `until`: the longest pause between requests."""
    items: str | None = None
    """An expression for the list in the reply."""
    where: str | None = None
    """With `items`: a condition that each `row` must meet."""
    each: Any = None
    """With `items`: a template for what to keep of each `row`."""
    total: str | None = None
    """With `items`: an expression for the number of items on all pages."""
    more: str | None = None
    """With `items`: a condition that is true when more items exist."""
    paging: Paging | None = None
    """With `items`: how to get the next page."""
    stream: bool = False
    """With `items: body`: reads a JSON list of any size row by row. `where` and `each` then cannot read the reply."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        bases = {"batch": "for_each", "every": "until"}
        for key, base in (bases | dict.fromkeys(("where", "each", "total", "more", "paging"), "items")).items():
            if key in self.model_fields_set and getattr(self, base) is None:
                raise ValueError(f"{key} goes with {base}")
        if self.stream and (self.items != "body" or any((self.paging, self.until, self.total, self.more, self.accept))):
            raise ValueError("stream goes with items: body, and not with paging, until, total, more or accept")
        return self

    @property
    def only_reads(self) -> bool:
        return bool(self.effect or self.until or self.paging or self.stream)


class Cleanup(AdapterRequest):
    when: str | None = None
    """A condition. The request is skipped unless it is true. `failed` is true if the operation failed."""


class Parameter(Section):
    type: JsonType = "string"
    """The parameter's JSON type."""
    description: str = Field(min_length=1, max_length=2000)
    """What the parameter means. The planner reads this."""
    required: bool = False
    """Whether a call must give the parameter."""
    default: Any = None
    """The value to use if a call gives none."""
    of: JsonType = "string"
    """For an `array`: the item type. `enum`, `pattern`, `format` and the bounds then apply to each item."""
    enum: tuple[Any, ...] | None = Field(default=None, min_length=1)
    """The allowed values."""
    pattern: str | None = None
    """An RE2 pattern that the value must match. Anchor it with `^` and `$`."""
    format: str | None = None
    """A hint for the planner, such as `date-time`, `ipv4`, `hostname` or `email`. It is not checked."""
    minimum: int | None = None
    """The smallest allowed value."""
    maximum: int | None = None
    """The largest allowed value."""
    schema_: Json = Field(default={}, alias="schema")
    """Any further JSON Schema keywords."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.required and self.default is not None:
            raise ValueError("a required parameter has no use for a default")
        if "of" in self.model_fields_set and self.type != "array":
            raise ValueError("of goes with type: array")
        return self

    @property
    def item_type(self) -> JsonType:
        return self.of if self.type == "array" else self.type

    @property
    def is_free_text(self) -> bool:
        return self.item_type == "string" and not self.enum and not re.fullmatch(r"\^.*\$", self.pattern or "")

    @property
    def as_schema(self) -> Json:
        bounds = self.model_dump(
            mode="json", include={"enum", "pattern", "format", "minimum", "maximum"}, exclude_none=True
        )
        if self.type == "array":
            bounds = {"items": {"type": self.of, **bounds}, "minItems": 1, "maxItems": 1000}
        default = {} if self.default is None else {"default": self.default}
        return {"type": self.type, "description": self.description, **bounds, **default, **self.schema_}


def object_schema(parameters: Mapping[str, Parameter], **more: Json) -> Json:
    properties = {name: parameter.as_schema for name, parameter in parameters.items()} | more
    required = [name for name, parameter in parameters.items() if parameter.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


_LIMIT: Json = {"type": "integer", "description": "The most results to return.", "minimum": 1, "maximum": MAX_ITEMS}


class AdapterOperation(Section):
    description: str = Field(min_length=1, max_length=4000)
    """What the operation does, in an analyst's words. The planner uses this to find the tool."""
    effect: Effect
    """Whether the operation changes anything. A write is never sent twice, unless it is `idempotent`."""
    destructive: bool = False
    """Marks a write that cannot be undone. This can raise the call's tier."""
    idempotent: bool = False
    """Marks a write that succeeds, with no further effect, if it is sent again. It is then retried, as a read is."""
    undo: DeclaredInverse | None = None
    """The operation that reverses this write. A Server's own `undo` overrides it."""
    parameters: dict[Identifier, Parameter] = Field(default={}, max_length=200)
    """The arguments, which templates read as `args.NAME`. An operation with `items` also has `limit`."""
    steps: tuple[AdapterStep, ...] = Field(min_length=1, max_length=20)
    """The requests to send, in order."""
    cleanup: tuple[Cleanup, ...] = Field(default=(), max_length=5)
    """Requests to send at the end, after success or failure. Their own failures are ignored."""
    result: Any = None
    """A template for the result. The default is the last step's items, or its body if it has no `items`."""
    limit: int = Field(default=50, ge=1, le=MAX_ITEMS)
    """The default of the argument `limit`."""
    timeout: Duration = timedelta(minutes=5)
    """The time limit for all steps together. The Server's `timeout` limits each request."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.effect == "read" and (self.destructive or self.idempotent):
            raise ValueError("a read cannot be destructive" if self.destructive else "idempotent is for a write")
        if self.effect == "write" and not self.writes:
            raise ValueError("a write needs a step that is sent once: one without until, paging or effect: read")
        if self.lists and "limit" in self.parameters:
            raise ValueError("an operation with items has the parameter limit already; set its default with limit:")
        return self

    @property
    def lists(self) -> bool:
        return any(step.items for step in self.steps)

    @property
    def writes(self) -> int:
        """The number of steps that change something."""
        return sum(not step.only_reads for step in self.steps) if self.effect == "write" else 0

    @property
    def input_schema(self) -> Json:
        if self.lists:
            return object_schema(self.parameters, limit=_LIMIT | {"default": self.limit})
        return object_schema(self.parameters)
