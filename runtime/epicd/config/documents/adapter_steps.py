"""The requests of an adapter, and the operations that are made of them."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from epicd.config.documents.fields import Duration, Section, checked_by
from epicd.domain.values import Json

MAIN_HOST = "api"
MAX_ITEMS = 10_000
_BODIES = ("json_", "form", "xml", "graphql")
_NEEDED_BY_STYLE = {"cursor": {"cursor"}, "link": {"link"}, "window": {"start", "end", "span"}}


def _identifier(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", text):
        raise ValueError(f'"{text}" is not a name that an expression can use; use up to 64 letters, digits and "_"')


def _request_line(text: str) -> None:
    if not re.fullmatch(r"(GET|HEAD|POST|PUT|PATCH|DELETE) /.*", text):
        raise ValueError('write a method and a path, such as "GET /v1/alerts"')


def _header_name(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", text) or text.lower() in ("host", "content-length", "transfer-encoding"):
        raise ValueError(f'"{text}" is not a header that an adapter may set')


Identifier = Annotated[str, checked_by(_identifier)]
RequestLine = Annotated[str, checked_by(_request_line)]
Headers = dict[Annotated[str, checked_by(_header_name)], Any]
ReplyFormat = Literal["json", "xml", "csv", "lines", "text"]
Effect = Literal["read", "write"]
JsonType = Literal["string", "integer", "number", "boolean", "array", "object"]


class ErrorRule(Section):
    when: str
    """A condition on the reply, whatever its status."""
    message: Any = None
    """A template for the reason. If left out, the start of the reply."""
    means: Literal["failed", "expired", "busy", "unknown"] = "failed"
    """`expired` asks for a new sign-in, `busy` is like a 429, and `unknown` says that a write may be partly done."""


class GraphQL(Section):
    query: str
    """The query or mutation."""
    variables: Json = Field(default={})
    """Templates for its variables."""


class HttpTemplate(Section):
    request: RequestLine | None = None
    """A method and a path under the host's URL. Each `{{ }}` in the path is percent-encoded."""
    query: Json = Field(default={})
    """Templates for query parameters. A list repeats its parameter, and a mapping is sent as JSON."""
    headers: Headers = Field(default={})
    """Templates for headers. `Content-Type` replaces that of the body."""
    json_: Any = Field(default=None, alias="json")
    """A template for a JSON body."""
    form: Json | None = None
    """Templates for the fields of a form."""
    xml: str | None = None
    """A template for an XML body. Each `{{ }}` in it is escaped."""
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
    """Which of the adapter's `hosts` it goes to."""
    reply: ReplyFormat | None = None
    """How the reply is read, if not as the adapter's `reply` says."""
    accept: tuple[Annotated[int, Field(ge=300, le=499)], ...] = ()
    """Statuses beside 2xx that are no failure."""
    errors: tuple[ErrorRule, ...] = ()
    """Tried before the adapter's own `errors`."""


class Paging(Section):
    style: Literal["offset", "page", "cursor", "link", "window"]
    """The request's templates read `page.offset`, `page.number`, `page.cursor`, or `page.start` and `page.end`."""
    size: int = Field(default=100, ge=1, le=MAX_ITEMS)
    """The most that a page may hold. `page.size` is this, or the call's `limit` if that is less."""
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
    """Keys that replace the step's own from the second page on."""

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
    """Later steps read this one's reply as `steps.ID`."""
    effect: Literal["read"] | None = None
    """Marks a step of a write that changes nothing. One that polls or pages is taken to be so."""
    when: str | None = None
    """A condition without which the step is passed over."""
    for_each: str | None = None
    """An expression for a list. The step runs once for each `item`."""
    batch: int | None = Field(default=None, ge=1, le=MAX_ITEMS)
    """With `for_each`: `item` is a list of up to this many."""
    until: str | None = None
    """A condition on the reply. The request is repeated until it holds."""
    every: Duration = timedelta(seconds=2)
    """With `until`: the longest pause between requests."""
    items: str | None = None
    """An expression for the list in the reply."""
    where: str | None = None
    """With `items`: a condition that each `row` must meet."""
    each: Any = None
    """With `items`: a template for what is kept of each `row`."""
    total: str | None = None
    """With `items`: an expression for how many there are on all pages."""
    more: str | None = None
    """With `items`: a condition that says that there are more."""
    paging: Paging | None = None
    """With `items`: how to get the next page."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        bases = {"batch": "for_each", "every": "until"}
        for key, base in (bases | dict.fromkeys(("where", "each", "total", "more", "paging"), "items")).items():
            if key in self.model_fields_set and getattr(self, base) is None:
                raise ValueError(f"{key} goes with {base}")
        return self

    @property
    def only_reads(self) -> bool:
        return bool(self.effect or self.until or self.paging)


class Cleanup(AdapterRequest):
    when: str | None = None
    """A condition without which it is passed over. `failed` says whether the operation did."""


class Parameter(Section):
    type: JsonType = "string"
    """Its JSON type."""
    description: str = Field(min_length=1, max_length=2000)
    """What it means. The planner reads this."""
    required: bool = False
    """Whether a call must give it."""
    default: Any = None
    """Its value if a call gives none."""
    of: JsonType = "string"
    """For an `array`: the type of its items, to which `enum`, `pattern`, `format` and the bounds then apply."""
    enum: tuple[Any, ...] | None = Field(default=None, min_length=1)
    """The values that it may have."""
    pattern: str | None = None
    """An RE2 pattern that it must match. Anchor it with `^` and `$`."""
    format: str | None = None
    """A hint for the planner, such as `date-time`, `ipv4`, `hostname` or `email`. It is not checked."""
    minimum: int | None = None
    """The least that it may be."""
    maximum: int | None = None
    """The most that it may be."""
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
    def as_schema(self) -> Json:
        bounds = self.model_dump(
            mode="json", include={"enum", "pattern", "format", "minimum", "maximum"}, exclude_none=True
        )
        if self.type == "array":
            bounds = {"items": {"type": self.of, **bounds}, "minItems": 1, "maxItems": 1000}
        default = {} if self.default is None else {"default": self.default}
        return {"type": self.type, "description": self.description, **bounds, **default, **self.schema_}


_LIMIT = {"type": "integer", "description": "The most results to return.", "minimum": 1, "maximum": MAX_ITEMS}


class AdapterOperation(Section):
    description: str = Field(min_length=1, max_length=4000)
    """What it does, in an analyst's words. The planner finds it by this."""
    effect: Effect
    """Whether it changes anything. A write is never sent twice."""
    destructive: bool = False
    """For a write that cannot be undone. It can raise the call's tier."""
    parameters: dict[Identifier, Parameter] = Field(default={}, max_length=200)
    """Its arguments, which templates read as `args.NAME`. An operation with `items` also has `limit`."""
    steps: tuple[AdapterStep, ...] = Field(min_length=1, max_length=20)
    """Its requests, in order."""
    cleanup: tuple[Cleanup, ...] = Field(default=(), max_length=5)
    """Requests that are sent at the end, however it went. Their failures are ignored."""
    result: Any = None
    """A template for the result. If left out, the last step's items, or else its body."""
    limit: int = Field(default=50, ge=1, le=MAX_ITEMS)
    """The default of the argument `limit`."""
    timeout: Duration = timedelta(minutes=5)
    """The limit on all its steps together. The Server's `timeout` limits each request."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.destructive and self.effect == "read":
            raise ValueError("a read cannot be destructive")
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
        """How many of its steps change something."""
        return sum(not step.only_reads for step in self.steps) if self.effect == "write" else 0

    @property
    def input_schema(self) -> Json:
        properties = {name: parameter.as_schema for name, parameter in self.parameters.items()}
        if self.lists:
            properties["limit"] = _LIMIT | {"default": self.limit}
        required = [name for name, parameter in self.parameters.items() if parameter.required]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
