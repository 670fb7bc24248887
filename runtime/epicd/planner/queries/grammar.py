"""The SQL that a model may write for one request and table: a grammar to decode under, and a parser of the reply."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from epicd.planner.queries.parts import Condition, QueryParts
from epicd.planner.queries.sql import Predicate, SqlTerm, TableQuery, UnclearQueryError, column_term, join_predicates
from epicd.tables.table import CONVERSIONS

_MAX_LENGTH = 2000  # characters of a reply
_TEXT = r"'(?:[^']|'')*'"
_KEYWORDS = "select|from|where|and|or|not|in|is|null|like|between|group|by|having|order|desc|limit|offset"
_TOKEN = re.compile(
    rf"""(?P<text>{_TEXT})|(?P<name>"(?:[^"]|"")+"|[a-z]\w*(?:\.\w+)+)|\b(?P<keyword>{_KEYWORDS})\b"""
    r"|(?P<dropped>(?<=select) distinct\b| asc\b)|<>|\s+",
    re.IGNORECASE,
)
# A model writes plain SQL. The parser puts back the functions that make cells comparable.
_FUNCTIONS = {
    rf"\b(?:{'|'.join(CONVERSIONS)})\((\w+)\)": r"\1",
    r"NOT has_word\((\w+), '(.*?)'\)": r"\1 NOT LIKE '%\2%'",
    r"has_word\((\w+), '(.*?)'\)": r"\1 LIKE '%\2%'",
}


@dataclass(frozen=True)
class WrittenQuery:
    query: TableQuery
    conditions: Sequence[Condition]


class QueryGrammar:
    def __init__(self, parts: QueryParts) -> None:
        self._parts = parts
        self._conditions = {_plain(one.text): one for one in parts.conditions}
        self._outputs = {_plain(", ".join(term.sql for term in one)): one for one in parts.outputs}
        self._orders = {_plain(one.sql) + " DESC" * descends: (one, descends) for one, descends in parts.orders}
        self._groups = {_plain(column_term(one).sql): (column_term(one),) for one in parts.groups}

    @property
    def lark(self) -> str:
        """The conditions come in the request's order, once each: a small model adds them for as long as it may."""
        opening, closing = (r"\(?", r"\)?") if self._parts.has_alternatives else ("", "")
        where, rest, is_optional = "", "", True
        for conditions, may_skip in reversed(self._parts.slots):
            slot = f"{opening}(?:{self._any_condition(conditions)}){closing}"
            where = slot + rest + f"|{where}" * (may_skip and bool(where))
            rest = f"(?: (?:AND{'|OR' * self._parts.has_alternatives}) {slot}){'?' * may_skip}{rest}"
            is_optional &= may_skip
        pattern = self._pattern(f"(?: WHERE (?:{where})){'?' * is_optional}" * bool(where))
        return "start: /" + re.sub(r"(?<!\\)\(\?P<\w+>", "(?:", pattern).replace("/", r"\/") + "/"

    @property
    def stated_parts(self) -> dict[str, Predicate | SqlTerm]:
        """The parts that come from the request, which a model that decodes freely could not guess."""
        parts: dict[str, Predicate | SqlTerm] = {text: one.test for text, one in self._conditions.items() if one.places}
        parts |= {f"SELECT {text}": one[0] for text, one in self._outputs.items() if len(self._outputs) == 1}
        return parts | {f"ORDER BY {text}{self._parts.limit}": one for text, (one, _) in self._orders.items()}

    def parse(self, text: str) -> WrittenQuery:
        """Accepts the grammar's conditions in any order."""
        any_row = rf"\(*(?:{self._any_condition(self._conditions.values())})\)*"
        pattern = self._pattern(f"(?: WHERE (?P<where>{any_row}(?: (?:AND|OR) {any_row})*))?")
        if len(text) > _MAX_LENGTH or not (found := re.fullmatch(pattern, _plain(text).strip(" ;") + ";")):
            raise UnclearQueryError("the model gave no query that fits the columns and the request's values")
        conditions: list[Condition] = []

        def expand(written: re.Match[str]) -> str:
            own = [written[0]]
            if written[0] not in self._conditions:
                name, negation, values = re.findall(r"^(\w+) (NOT )?IN (.*)", written[0])[0]
                own = [f"{name} {'!=' if negation else '='} {one}" for one in re.findall(_TEXT, values)]
            conditions.extend(tests := [self._conditions[one] for one in own])
            return join_predicates([one.test for one in tests], "AND" if tests[0].is_negated else "OR").sql

        tests = []
        for is_aggregate, clause in ((False, found["where"]), (True, found["having"])):
            if clause:
                sql = re.sub(
                    f"(?:{self._any_condition(self._conditions.values(), is_aggregate)})(?![^ )])", expand, clause
                )
                columns = tuple(column for one in conditions for column in one.test.columns)
                tests.append(Predicate(f"({sql})", "", columns, is_aggregate))
        order: tuple[SqlTerm | None, bool] = self._orders.get(found["order"], (None, False))
        query = TableQuery(self._outputs[found["select"]], tuple(tests), self._groups.get(found["group"], ()), *order)
        return WrittenQuery(query, conditions)

    def _pattern(self, where: str) -> str:
        total, limit = self._any_condition(self._conditions.values(), is_aggregate=True), self._parts.limit
        having = f"(?: HAVING (?P<having>(?:{total})(?: (?:AND|OR) (?:{total}))?))?"
        group = f"(?: GROUP BY (?P<group>{_any_of(self._groups)}){having})?"
        order = f"(?: ORDER BY (?P<order>{_any_of(self._orders)}){limit}){'?' * (not limit)}"
        return f"SELECT (?P<select>{_any_of(self._outputs)}) FROM result{where}{group}{order};"

    def _any_condition(self, conditions: Iterable[Condition], is_aggregate: bool = False) -> str:
        """Two or more values that the request states for a column may also be listed."""
        texts = {_plain(one.text): one for one in conditions if one.test.is_aggregate == is_aggregate}
        values: dict[str, list[str]] = {}
        for text in (text for text, one in texts.items() if one.places and re.fullmatch(rf"\w+ !?= {_TEXT}", text)):
            name, operator, value = text.split(" ", 2)
            values.setdefault(f"{name} {'NOT ' * (operator != '=')}IN", []).append(value)
        lists = (
            rf"{lead} \((?:{_any_of(own)})(?:, (?:{_any_of(own)})){{1,{len(own) - 1}}}\)"
            for lead, own in values.items()
            if own[1:]
        )
        return "|".join([_any_of(texts), *lists])


def plain_name(name: str) -> str:
    """A column's name for a model. A small model does not think of quoting a name such as `labels.job`."""
    return re.sub(r"\W+", "_", name).strip("_") + "_" * bool(re.fullmatch(rf"(?i){_KEYWORDS}|[\W_]*", name))


def _plain(sql: str) -> str:
    """One spelling for SQL that differs only in white space, case, quoted names and conversions."""

    def respell(found: re.Match[str]) -> str:
        if found["name"]:
            return plain_name(found["name"].strip('"'))
        return (
            found["text"]
            or (found["keyword"] or "").upper()
            or ("" if found["dropped"] else "!=" if found[0] == "<>" else " ")
        )

    sql = _TOKEN.sub(respell, sql)
    for pattern, replacement in _FUNCTIONS.items():
        sql = re.sub(pattern, replacement, sql)
    return sql


def _any_of(texts: Iterable[str]) -> str:
    """With no texts, a pattern that matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or r"[^\s\S]"
