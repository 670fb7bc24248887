"""Writes a query in a search engine's syntax, so that no word of the question becomes an operator."""

import re
from dataclasses import dataclass

from epicd.config.documents.research import ENGINES, SearchEngine, built_in_engine
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import InvalidError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.research import Depth
from epicd.research.query import WORD, AllOf, AnyOf, QueryNode, QueryTerm, all_of, any_of

_RESERVED = frozenset(("and", "or", "not", "near", "to", "around"))
_UNQUOTABLE = re.compile(r"[\"“”„‟″＂«»*\\]")  # web engines end a phrase at any of these quotes, and * is a wildcard
_CONSEQUENCES = {
    "or": "so the alternatives stand side by side",
    "not": "so nothing is excluded",
    "phrase": "so the words of a phrase stand alone",
}


@dataclass(frozen=True)
class EngineQuery:
    text: str
    node: QueryNode  # the part of the question that the engine can express
    warnings: tuple[str, ...]


def engine_named(config: Snapshot, name: str) -> SearchEngine:
    if name in config.engines:
        return config.engines[name]
    if name in ENGINES:
        return built_in_engine(name)
    known = sorted({*ENGINES, *config.engines})
    raise NotFoundError(f'there is no engine "{name}"{did_you_mean(name, known) or "; there are " + ", ".join(known)}')


class QueryDialect:
    def __init__(self, engine: SearchEngine, tier: Depth) -> None:
        self._engine = engine
        self._tier = tier
        self._syntax = syntax = engine.operators.spellings
        self._reserved = _RESERVED.union(*(re.findall(r"\w+", syntax.get(name, "").lower()) for name in _CONSEQUENCES))
        self._reserved |= {syntax["and"].lower()}

    def has(self, operator: str) -> bool:
        return operator in self._syntax and operator in self._engine.tiers.get(self._tier, [operator])

    @property
    def groups_alternatives(self) -> bool:
        return self.has("or") and self._engine.max_depth > 0

    def write(self, node: QueryNode) -> EngineQuery:
        """Drop unsupported operators with a warning. Raise InvalidError if the query is too deep or too long."""
        engine, missing = self._engine, list[str]()
        if (fitted := self._fit(node, missing)) is None:
            raise InvalidError(f'no word of the question can be written for the engine "{engine.name}"')
        if (depth := _depth(fitted)) > engine.max_depth:
            raise InvalidError(f'the query is {depth} deep, and the engine "{engine.name}" takes {engine.max_depth}')
        if (size := len(text := self._render(fitted))) > (limit := engine.max_length):
            raise InvalidError(f'the query has {size} characters, and the engine "{engine.name}" takes {limit}')
        return EngineQuery(text, fitted, tuple(map(self._warning, dict.fromkeys(missing))))

    def _warning(self, operator: str) -> str:
        where = f" in the {self._tier} tier" if operator in self._syntax else ""
        loss = _CONSEQUENCES.get(operator, "so that limit is left out")
        return f'The engine "{self._engine.name}" has no "{operator}"{where}, {loss}.'

    def _fit(self, node: QueryNode, missing: list[str]) -> QueryNode | None:
        def has(operator: str) -> bool:
            missing.extend([] if self.has(operator) else [operator])
            return self.has(operator)

        if isinstance(node, QueryTerm):
            if node.field:
                return node if has(node.field) else None
            if " " not in node.text or has("phrase"):
                return self._sanitize(node.text)
            return all_of(self._sanitize(word) for word in node.text.split() if any(map(str.isalnum, word)))
        items = [self._fit(item, missing) for item in node.items]
        if isinstance(node, AnyOf):
            return any_of(items) if has("or") else all_of(items)
        return all_of(items, [self._fit(item, missing) for item in node.without if has("not")])

    def _sanitize(self, text: str) -> QueryNode | None:
        if "phrase" in self._syntax:
            if self._engine.escape == "none":
                text = " ".join(_UNQUOTABLE.sub(" ", text).replace(self._syntax["phrase"], " ").split())
            return QueryTerm(text)
        if self._syntax == {"and": ""}:  # the engine has no syntax to escape
            return QueryTerm(text)
        return all_of(QueryTerm(word) for word in re.findall(WORD, text) if word.lower() not in self._reserved)

    def _render(self, node: QueryNode) -> str:
        if isinstance(node, QueryTerm):
            return self._syntax[node.field].replace("{}", node.text) if node.field else self._quoted(node.text)
        between = self._syntax["or" if isinstance(node, AnyOf) else "and"].strip()
        text = (f" {between} " if between else " ").join(map(self._grouped, node.items))
        for item in node.without if isinstance(node, AllOf) else ():
            sign = self._syntax["not"].strip()
            text += f" {sign}{' ' * sign[-1].isalnum()}{self._grouped(item)}"
        return text

    def _grouped(self, node: QueryNode) -> str:
        return self._render(node) if isinstance(node, QueryTerm) else f"({self._render(node)})"

    def _quoted(self, text: str) -> str:
        mark = self._syntax.get("phrase")
        if mark is None or (re.fullmatch(WORD, text) and text.lower() not in self._reserved):
            return text
        if self._engine.escape == "double":
            return mark + text.replace(mark, mark * 2) + mark
        return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def _depth(node: QueryNode) -> int:
    """Nesting depth below the implicit top-level AND. An excluded group counts one level deeper."""

    def levels(inner: QueryNode) -> int:
        if isinstance(inner, QueryTerm):
            return 0
        excluded = inner.without if isinstance(inner, AllOf) else ()
        return 1 + max([*map(levels, inner.items), *(levels(item) and levels(item) + 1 for item in excluded)])

    return levels(node) - isinstance(node, AllOf)
