"""An Agent's `research`, and `kind: SearchEngine`."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, Section, ToolName, checked_by, short_for
from epicd.domain.research import Depth

MIN_CONFIDENCE = 0.7

Operator = Literal["and", "or", "not", "phrase", "site", "after", "before"]
_USUAL = {"and": "AND", "or": "OR", "not": "NOT", "phrase": '"'} | {
    name: f"{name}:{{}}" for name in ("site", "after", "before")
}
_BUILT_IN: dict[str, dict[str, Any]] = {
    "plain": {"operators": []},
    "web": {"operators": _USUAL | {"and": "", "not": "-"}, "escape": "none", "max_depth": 1},
    "lucene": {"operators": ["and", "or", "not", "phrase"], "max_depth": 8},
    "fts5": {"operators": ["and", "or", "not", "phrase"], "escape": "double", "max_depth": 8},
}
ENGINES = tuple(_BUILT_IN)


def _has_a_place(text: str) -> None:
    if text.count("{}") != 1:
        raise ValueError('put {} once, where the value goes, as in "site:{}"')


def _spelled(value: Any) -> Any:
    if isinstance(value, list):
        return {(name := str(one).lower()): _USUAL.get(name, "") for one in value}
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else value


Filter = Annotated[str, checked_by(_has_a_place)]
Place = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
Tier = Annotated[Depth, AnyCase]


class Operators(Section):
    and_: str = Field(default="", alias="and", max_length=20)
    """Goes between words that must all be found. If left out, a space does."""
    or_: str | None = Field(default=None, alias="or", pattern=r"\S", max_length=20)
    """Goes between alternatives."""
    not_: str | None = Field(default=None, alias="not", pattern=r"\S", max_length=20)
    """Goes before what is excluded: a word such as `NOT` or `AND NOT`, or a sign such as `-`."""
    phrase: Literal['"', "'"] | None = None
    """The quotation mark."""
    site: Filter | None = None
    """Keeps to one site, such as `site:{}`."""
    after: Filter | None = None
    """Keeps to what is newer than a date, such as `published:[{} TO *]`."""
    before: Filter | None = None
    """Keeps to what is older than a date."""

    @property
    def spellings(self) -> dict[str, str]:
        return self.model_dump(by_alias=True, exclude_none=True)


class SearchEngine(Section):
    """The syntax of a source's queries. It takes the place of a built-in engine of the same name."""

    kind: Literal["SearchEngine"]
    name: Name
    """What sources call it."""
    operators: Annotated[Operators, BeforeValidator(_spelled, json_schema_input_type=Operators | list[str])]
    """How it spells each operator that it has; or only a list of their names, for the usual spellings."""
    escape: Annotated[Literal["backslash", "double", "none"], AnyCase] = "backslash"
    """How a quotation mark is written inside a phrase. With `none` it becomes a space."""
    max_depth: int = Field(default=2, ge=0, le=8)
    """How deep groups may nest: `a AND (b OR c)` is 1 deep, and `a OR (b AND c)` is 2."""
    max_length: int = Field(default=1000, ge=10, le=100_000)
    """The most characters in a query."""
    tiers: dict[Tier, Many[Annotated[Operator, AnyCase]]] = Field(default={})
    """The operators that a tier may use. A tier that is not listed may use all."""


@cache
def built_in_engine(name: str) -> SearchEngine:
    return SearchEngine.model_validate({"kind": "SearchEngine", "name": name, **_BUILT_IN[name]})


class ResultFields(Section):
    """Each is a field's name, or several joined by dots."""

    items: Place | None = None
    """Where the list of results is, such as `data.reports`."""
    text: Place | None = None
    """Where a result's text is."""
    title: Place | None = None
    """Where its title is."""
    url: Place | None = None
    """Where its address is."""
    date: Place | None = None
    """Where its date is."""


class ResearchSource(Section):
    tool: ToolName
    """The tool that searches. It must be among the agent's `tools`."""
    class_: Annotated[Literal["cheap", "premium"], AnyCase] = Field(default="cheap", alias="class")
    """Premium sources come after cheap ones, and are not asked what keeps coming back empty."""
    engine: Name = "plain"
    """The syntax of its queries: `plain`, `web`, `lucene`, `fts5`, or a SearchEngine of yours."""
    argument: str | None = Field(default=None, min_length=1)
    """The argument that takes the query. If left out, it is found in the tool's schema."""
    with_: dict[str, Any] = Field(default={}, alias="with")
    """The call's other arguments."""
    authority: float | None = Field(default=None, gt=0, le=1)
    """How far one fresh result is believed. If left out, 0.6 for a cheap source and 0.85 for a premium one."""
    cost: float = Field(default=0, ge=0, allow_inf_nan=False)
    """US dollars for one call."""
    results: ResultFields = ResultFields()
    """How to read what it gives, where the usual field names do not fit."""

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
    """How many empty results in a row stop a premium query from being sent."""
    half_life: Duration = timedelta(days=7)
    """How soon an empty result counts for half."""


class ResearchConfig(Section):
    sources: tuple[
        Annotated[ResearchSource, BeforeValidator(short_for("tool"), json_schema_input_type=ResearchSource | str)], ...
    ] = Field(default=(), max_length=20)
    """Asked in this order, cheap ones first. A tool's name alone is a cheap source."""
    tier: Tier = "high"
    """For a question that names none."""
    confidence: float = Field(default=0.75, ge=MIN_CONFIDENCE, le=0.99)
    """How much is enough to stop. The Runtime's `strictness` shifts it, never below 0.7."""
    max_cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """US dollars for one question."""
    knowledge_authority: float = Field(default=0.9, gt=0, le=1)
    """How far one fresh passage of the agent's `knowledge` is believed."""
    half_life: Duration = timedelta(days=365)
    """The age at which a result has lost half of the weight that age can take from it."""
    empty_results: EmptyResults = EmptyResults()
    """When a premium query that keeps finding nothing is skipped."""
