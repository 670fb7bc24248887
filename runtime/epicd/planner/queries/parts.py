"""The conditions, orders and outputs that a model's query may have: real columns, with real cells or stated amounts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

from epicd.planner.queries import amounts, candidates, sql
from epicd.planner.queries.column_filters import can_lack
from epicd.planner.queries.columns import facts
from epicd.planner.queries.forms import AGGREGATING
from epicd.planner.queries.measures import is_reversed, orderings
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.sql import COUNT, Predicate, SqlTerm, TableQuery, UnclearQueryError, column_term, comparable
from epicd.planner.text.bounds import Bound
from epicd.tables.table import Column

T = TypeVar("T")
_MAX_COLUMNS, _MAX_PHRASES = 20, 3


@dataclass(frozen=True)
class Condition:
    text: str
    positive: Predicate
    is_negated: bool
    places: frozenset[int]  # the words that state its value; none if the value is only in the table

    @property
    def test(self) -> Predicate:
        return self.positive.negated() if self.is_negated else self.positive


class QueryParts:
    """The whole table is on offer only for words that the rules cannot place: a small model uses what it is offered."""

    def __init__(self, asked: QueryIntent) -> None:
        self._asked, words, rank = asked, asked.words, asked.rank
        self._keys = candidates.keys(asked)
        self.outputs = self._proposed(partial(candidates.outputs, asked))
        self.orders = self._proposed(partial(orderings, words, rank)) if rank else []
        bounded = {one: self._proposed(partial(self._bounded, one)) for one in asked.bounds}
        parts: list[SqlTerm | Predicate] = [*chain(*self.outputs), *chain(*bounded.values()), *dict(self.orders)]
        parts += (test for one in asked.mentions for test in one.options)
        used = {column for one in parts for column in one.columns}
        self._phrases = asked.unused_phrases(used)
        used.update(*words.names.values())
        able = [one for one in words.columns if one.cells]
        kept = sorted(able, key=lambda one: (one not in used, len(one.counts) == 1))[:_MAX_COLUMNS]
        self.columns = [one for one in able if one in kept]
        self.has_alternatives = bool(words.parsed.find(("or", "and", ",")) - {words.start - 1})
        slots = sorted(self._slots(bounded), key=lambda one: one[0])
        self.slots = [(conditions, may_skip) for _, conditions, may_skip in slots]  # in the request's order
        self.conditions = sorted(chain(*(one for one, _ in self.slots)), key=lambda one: bool(one.places))
        if rank and rank.by == "amount" and self._phrases:
            terms = self._terms([one for one in self.columns if one.kind not in ("text", "flag")], counts=True)
            self.orders += [(one, rank.descending != is_reversed(words, rank.places, one)) for one in terms]
        if asked.form.kind not in ("targets", "whether", "share") and (not asked.named or not self.outputs):
            self.outputs += self._any_output()
        parts = [*(one.test for one in self.conditions), *dict(self.orders), *chain(*(one[1:] for one in self.outputs))]
        self.groups = [one for one in self.columns if facts(one).repeats and any(each.is_aggregate for each in parts)]
        self.limit = asked.ranked(TableQuery((COUNT,), order=COUNT)).limit_clause

    @property
    def are_enough(self) -> bool:
        """False if no query could pass the check, so that no model need be asked."""
        has_an_order = bool(self.orders) or not self._asked.rank
        return (
            bool(self.outputs)
            and has_an_order
            and all(one for one, _ in self.slots)
            and len(self._phrases) <= _MAX_PHRASES
        )

    def _slots(self, bounded: dict[Bound, list[Predicate]]) -> Iterator[tuple[int, list[Condition], bool]]:
        """For each part of the request: where it begins, its conditions, and whether WHERE may do without them."""
        asked, words = self._asked, self._asked.words
        stated = [[each for test in one.options for each in self._spelled(test, one.places)] for one in asked.mentions]
        for mention, own in zip(asked.mentions, stated, strict=True):
            alike = [one for one in stated if {each.test.columns for each in one} & {each.test.columns for each in own}]
            yield (
                min(mention.places),
                [*chain(*alike)],
                own is not min(alike, key=lambda one: min(one[0].places), default=own),
            )
        for bound, tests in bounded.items():
            terms = self._terms(amounts.comparable_columns(words, bound), counts=not bound.amount.unit)
            if terms and self._phrases:
                tests = [*tests, *amounts.bound_on(words, bound, terms).options]
            places = amounts.places_of(words, bound)
            own = [each for test in tests for each in self._spelled(test, places, is_a_bound=True)]
            yield min(places), own, any(one.is_aggregate for one in tests)
        for phrase in (one for one in self._phrases if not asked.is_only_grammar(one)):
            if own := [one for test in self._states() for one in self._spelled(test, frozenset())]:
                yield phrase[0], own, True

    def _states(self) -> Iterator[Predicate]:
        words = self._asked.words
        for column in self.columns:
            own = facts(column)
            if own.is_a_category and (own.repeats or words.table.size < 5):
                yield from (sql.one_of(column, [value]) for value in column.counts)
            if can_lack(words, column):
                yield sql.compare(comparable(column), "=", True) if column.kind == "flag" else sql.is_present(column)

    def _spelled(self, test: Predicate, places: frozenset[int], *, is_a_bound: bool = False) -> Iterator[Condition]:
        """The test and its opposite, as a model would write them."""
        if len(test.values) > 1:
            yield from chain(*(self._spelled(sql.one_of(test.columns[0], [one]), places) for one in test.values))
            return
        texts, name = (test.sql, test.opposite), "".join(column_term(one).sql for one in test.columns[:1])
        if test.values:
            texts = f"{name} = {sql.literal(test.values[0])}", f"{name} != {sql.literal(test.values[0])}"
        elif test.sql.endswith((" = true", " = false")):
            texts = test.sql, f"{name} = {sql.literal(test.sql.endswith('false'))}"
        elif not is_a_bound and test == sql.is_present(test.columns[0]):
            texts = (
                (f"{name} > 0", f"{name} = 0")
                if test.sql.endswith("> 0")
                else (f"{name} IS NOT NULL", f"{name} IS NULL")
            )
        for is_negated in (False, True)[: 1 + bool(self._asked.logic or not places)] if texts[0].isprintable() else ():
            yield Condition(texts[is_negated], test, is_negated, places)

    def _any_output(self) -> list[tuple[SqlTerm, ...]]:
        asked, kind = self._asked, self._asked.form.kind
        found = [*map(column_term, self.columns)]
        if asked.group or asked.may_group or (kind in AGGREGATING and not asked.rank):
            measures = [comparable(one) for one in self.columns if facts(one).is_a_measure and one.kind != "level"]
            found = [one.aggregate("AVG" if kind == "average" else "SUM") for one in measures]
            found += [COUNT, *(sql.count_distinct(one) for one in self.columns if one.kind == "text")] * (
                kind != "average"
            )
        groups = (
            [asked.group] if asked.group else [one for one in self.columns if asked.may_group and facts(one).repeats]
        )
        return [(column_term(group), one) for group in groups for one in found] + [
            (one,) for one in found if not asked.group
        ]

    def _bounded(self, bound: Bound, key: Column | None) -> Sequence[Predicate]:
        return amounts.bound_filter(self._asked.words, bound, key).options

    def _proposed(self, propose: Callable[[Column | None], Sequence[T]]) -> list[T]:
        """What the rules propose, for any key."""
        found: list[T] = []
        for key in self._keys:
            with suppress(UnclearQueryError):
                found += propose(key)
        return found

    def _terms(self, measures: Sequence[Column], *, counts: bool) -> list[SqlTerm]:
        """The columns, and their aggregates if a target may have several rows."""
        terms, targets = [*map(comparable, measures)], self._asked.targets
        if targets and not facts(targets[0]).repeats:
            return terms
        function = "SUM" if {"average", "avg", "mean"}.isdisjoint(self._asked.words.lows) else "AVG"
        terms += [comparable(one).aggregate(function) for one in measures if facts(one).is_a_measure]
        return terms + [COUNT, *(sql.count_distinct(one) for one in self.columns if one.kind == "text")] * counts
