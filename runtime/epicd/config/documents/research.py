"""An Agent's `research`, and `kind: SearchEngine`."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, Section, ToolName, checked_by, short_for
from epicd.domain.research import Depth

MIN_CONFIDENCE = 0.7

Operator = Literal["and", "or", "not", "phrase", "site", "after", "before"]
_DEFAULT_SYNTAX = {"and": "AND", "or": "OR", "not": "NOT", "phrase": '"'} | {
    name: f"{name}:{{}}" for name in ("site", "after", "before")
}
_BUILT_IN: dict[str, dict[str, Any]] = {
    "plain": {"operators": []},
    "web": {"operators": _DEFAULT_SYNTAX | {"and": "", "not": "-"}, "escape": "none", "max_depth": 1},
    "lucene": {"operators": ["and", "or", "not", "phrase"], "max_depth": 8},
    "fts5": {"operators": ["and", "or", "not", "phrase"], "escape": "double", "max_depth": 8},
}
ENGINES = tuple(_BUILT_IN)


def _has_placeholder(text: str) -> None:
    if text.count("{}") != 1:
        raise ValueError('put {} once, where the value goes, as in "site:{}"')


def _normalize_operators(value: Any) -> Any:
    if isinstance(value, list):
        return {(name := str(one).lower()): _DEFAULT_SYNTAX.get(name, "") for one in value}
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else value


Filter = Annotated[str, checked_by(_has_placeholder)]
Place = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
Tier = Annotated[Depth, AnyCase]


class Operators(Section):
    and_: str = Field(default="", alias="and", max_length=20)
    """The operator between words that must all match. The default is a space."""
    or_: str | None = Field(default=None, alias="or", pattern=r"\S", max_length=20)
    """The operator between alternatives."""
    not_: str | None = Field(default=None, alias="not", pattern=r"\S", max_length=20)
    """The operator before an excluded term: a word such as `NOT` or `AND NOT`, or a sign such as `-`."""
    phrase: Literal['"', "'"] | None = None
    """The quotation mark around a phrase."""
    site: Filter | None = None
    """The filter for one site, such as `site:{}`."""
    after: Filter | None = None
    """The filter for results newer than a date, such as `published:[{} TO *]`."""
    before: Filter | None = None
    """The filter for results older than a date."""

    @property
    def spellings(self) -> dict[str, str]:
        return self.model_dump(by_alias=True, exclude_none=True)


class SearchEngine(Section):
    """The query syntax of a research source. Overrides a built-in engine of the same name."""

    kind: Literal["SearchEngine"]
    name: Name
    """The name that a source gives in `engine`."""
    operators: Annotated[Operators, BeforeValidator(_normalize_operators, json_schema_input_type=Operators | list[str])]
    """The syntax of each supported operator, or a list of operator names to use their usual syntax."""
    escape: Annotated[Literal["backslash", "double", "none"], AnyCase] = "backslash"
    """How to escape a quotation mark inside a phrase. With `none`, the mark becomes a space."""
    max_depth: int = Field(default=2, ge=0, le=8)
    """How deep groups may nest: `a AND (b OR c)` is 1 deep, and `a OR (b AND c)` is 2."""
    max_length: int = Field(default=1000, ge=10, le=100_000)
    """The maximum length of a query, in characters."""
    tiers: dict[Tier, Many[Annotated[Operator, AnyCase]]] = Field(default={})
    """The operators that a tier may use. A tier that is not listed may use all."""


@cache
def built_in_engine(name: str) -> SearchEngine:
    return SearchEngine.model_validate({"kind": "SearchEngine", "name": name, **_BUILT_IN[name]})


class ResultFields(Section):
    """Each value is a field name, or a path of names joined by dots."""

    items: Place | None = None
    """The field with the list of results, such as `data.reports`."""
    text: Place | None = None
    """The field with a result's text."""
    title: Place | None = None
    """The field with a result's title."""
    url: Place | None = None
    """The field with a result's URL."""
    date: Place | None = None
    """The field with a result's date."""


class ResearchSource(Section):
    tool: ToolName
    """The search tool. It must be among the agent's `tools`."""
    class_: Annotated[Literal["cheap", "premium"], AnyCase] = Field(default="cheap", alias="class")
    """Premium sources are queried after cheap ones, and skip queries that keep returning nothing."""
    engine: Name = "plain"
    """The query syntax: `plain`, `web`, `lucene`, `fts5`, or the name of your own SearchEngine."""
    argument: str | None = Field(default=None, min_length=1)
    """The argument that takes the query. By default it is inferred from the tool's schema."""
    with_: dict[str, Any] = Field(default={}, alias="with")
    """The call's other arguments."""
    authority: float | None = Field(default=None, gt=0, le=1)
    """The weight of one fresh result. The default is 0.6 for a cheap source and 0.85 for a premium source."""
    cost: float = Field(default=0, ge=0, allow_inf_nan=False)
    """US dollars per call."""
    results: ResultFields = ResultFields()
    """Where to find the results in the tool's reply, if it does not use the usual field names."""

    @model_validator(mode="after")
    def _leaves_the_query_alone(self) -> Self:
        if self.argument in self.with_:
            raise ValueError(f'"{self.argument}" takes the query; take it out of with')
        return self

    @property
    def premium(self) -> bool:
        return self.class_ == "premium"

    @property
    def effective_authority(self) -> float:
        return self.authority or (0.85 if self.premium else 0.6)


class EmptyResults(Section):
    skip_after: int = Field(default=3, ge=1, le=100)
    """Skip a premium query after this many empty results in a row."""
    half_life: Duration = timedelta(days=7)
    """The age at which an empty result counts for half."""


class ResearchConfig(Section):
    sources: tuple[Annotated[ResearchSource, short_for(ResearchSource, "tool")], ...] = Field(default=(), max_length=20)
    """The sources to query, in this order but cheap ones first. A bare tool name is a cheap source."""
    tier: Tier = "high"
    """The tier for a question that does not set one."""
    confidence: float = Field(default=0.75, ge=MIN_CONFIDENCE, le=0.99)
    """Stop at this confidence. The Runtime's `strictness` adjusts it, but never below 0.7."""
    max_cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The maximum cost of one question, in US dollars."""
    knowledge_authority: float = Field(default=0.9, gt=0, le=1)
    """The weight of one fresh passage from the agent's `knowledge`."""
    half_life: Duration = timedelta(days=365)
    """The age at which a result's freshness has dropped from 1 to 0.75. It never drops below 0.5."""
    empty_results: EmptyResults = EmptyResults()
    """When to skip a premium query that keeps returning nothing."""
