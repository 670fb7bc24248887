"""Plans the searches for a question, and sets the confidence at which research stops."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from epicd.config.documents.agent import Agent
from epicd.config.documents.research import MIN_CONFIDENCE, ResearchConfig, ResearchSource
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import InvalidError, NotFoundError
from epicd.domain.research import Depth, SearchPlace, Side
from epicd.domain.tools import Tool
from epicd.domain.values import digest
from epicd.research import counter_queries, empty_query_cache
from epicd.research.dialects import EngineQuery, QueryDialect, engine_named
from epicd.research.query import WITHHELD, QueryNode, parse

_QUERY_ARGUMENTS = ("query", "q", "search", "search_query", "question", "keywords", "text", "term")


@dataclass(frozen=True)
class PlannedSearch:
    index: int  # position in the agent's list of sources
    source: ResearchSource
    side: Side
    query: EngineQuery | None = None
    problem: str = ""  # why there is no query
    entry: str = ""  # key in the empty query cache

    @property
    def place(self) -> SearchPlace:
        return SearchPlace(self.index, self.side)

    @property
    def text(self) -> str | None:
        return self.query.text if self.query else None


class ResearchQuestion:
    """A parsed question. Raises InvalidError if no query can be built from the text."""

    def __init__(self, text: str, tier: Depth) -> None:
        self.text = text
        self.tier = tier
        self.node = parse(text)
        self.warnings = counter_queries.bias_warnings(text, self.node)
        self.wants_other_side = tier == "deep" or (tier == "high" and bool(self.warnings))
        if WITHHELD.search(text):
            self.warnings.append("A secret in the question is left out of the queries.")
        self._stable = self.node  # fallback for a question that is only a date or a token
        with suppress(InvalidError):
            self._stable = parse(empty_query_cache.strip_volatile(text))

    def searches(self, config: Snapshot, asker: str, settings: ResearchConfig) -> Iterator[PlannedSearch]:
        """Every possible search, free sources first. Each `asker` has its own entries in the empty query cache."""
        for index, source in sorted(enumerate(settings.sources), key=lambda pair: pair[1].premium):
            if source.premium and self.tier == "fast":
                continue
            try:
                dialect = QueryDialect(engine_named(config, source.engine), self.tier)
            except NotFoundError as error:  # the engine was removed after the run began
                yield PlannedSearch(index, source, "as asked", problem=str(error))
                continue
            stable = self._nodes(dialect, self._stable)
            for side, query in self.queries(dialect).items():
                if isinstance(query, str):
                    yield PlannedSearch(index, source, side, problem=query)
                    continue
                keyed = query.node
                with suppress(InvalidError, KeyError):
                    keyed = dialect.write(stable[side]).node
                scope = [asker, source.tool, source.engine, source.argument, repr(source.with_)]
                entry = f"empty-{digest([scope, empty_query_cache.signature(keyed)])[:16]}"
                yield PlannedSearch(index, source, side, query, entry=entry)

    def queries(self, dialect: QueryDialect) -> dict[Side, EngineQuery | str]:
        """The query for each side, or the reason why the engine cannot accept it."""
        written: dict[Side, EngineQuery | str] = {}
        for side, node in self._nodes(dialect, self.node).items():
            try:
                written[side] = dialect.write(node)
            except InvalidError as error:
                written[side] = str(error)
        return written

    def _nodes(self, dialect: QueryDialect, node: QueryNode) -> dict[Side, QueryNode]:
        grouping = dialect.groups_alternatives
        nodes: dict[Side, QueryNode | None] = {
            "as asked": node,
            "wider": counter_queries.wider_query(node, alternatives=grouping) if self.tier == "deep" else None,
            "other side": counter_queries.counter_query(node, alternatives=grouping) if self.wants_other_side else None,
        }
        return {side: query for side, query in nodes.items() if query}


def can_research(agent: Agent) -> bool:
    return bool(agent.knowledge or (agent.research and agent.research.sources))


def settings_of(agent: Agent) -> ResearchConfig:
    if not can_research(agent):
        raise InvalidError(f'the agent "{agent.name}" has nothing to ask; give it knowledge, or sources under research')
    return agent.research or ResearchConfig()


def target_confidence(settings: ResearchConfig, tier: Depth, strictness: float) -> float:
    wanted = max(MIN_CONFIDENCE, settings.confidence + 0.2 * (strictness - 0.75))
    return round(min(0.99, wanted + 0.1 * (tier == "deep")), 2)


def query_argument(source: ResearchSource, tool: Tool | None) -> str:
    """The query's parameter: one with a usual name, else the first required string, else the first string."""
    schema = tool.schema if tool else {}
    properties, required = schema.get("properties"), schema.get("required")
    free = {
        name: field
        for name, field in (properties.items() if isinstance(properties, dict) else ())
        if name not in source.with_ and isinstance(field, dict) and field.get("type", "string") == "string"
    }
    needed = [name for name in free if isinstance(required, list) and name in required]
    usual = [name for name in _QUERY_ARGUMENTS if name in free]
    return source.argument or [*usual, *needed, *free, "query"][0]
