"""Writes the query for a request, from the table's own columns and the conditions that the request states.

So no query has a condition that the request lacks, and a word that no query accounts for ends in a question. Where
several queries fit and their results differ, a model chooses. With one, no model is needed.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from epicd.domain.planning import Task
from epicd.domain.text import counted
from epicd.domain.values import shorten
from epicd.planner.queries import amounts, conditions, logic, subjects, values
from epicd.planner.queries.choices import chooser, decided
from epicd.planner.queries.columns import facts, identity
from epicd.planner.queries.forms import Form, form_of
from epicd.planner.queries.matching import EXACT, Words
from epicd.planner.queries.query import COUNT, Found, Query, Term, Test, UnsettledError, among, written
from epicd.planner.queries.terms import of_phrases
from epicd.planner.text.bounds import Bound, bounds
from epicd.planner.text.lexicon import AUXILIARIES, wordset
from epicd.planner.text.ranks import Rank, ranks
from epicd.planner.text.vocabulary import ATTACKERS, NEGATIONS, PLAIN_NOUNS, column_senses
from epicd.tables.engine import Engine, opened
from epicd.tables.table import Column

MAX_WORDS = 120
_MAX_QUERIES = 16
_AGGREGATING = ("count", "sum", "average")
_GLUE = wordset("""
    that which who whose where is are was were has have had be been it's they're with and or but of in on at from to by
    for than it its they them their those these one ones all any each every anyone everyone anything everything as if
    , ( ) = % there 's do does did using within under over""")


@dataclass(frozen=True)
class Written:
    form: Form
    query: Query
    told: str  # the query, as people are shown it
    found: Found
    scope: Found | None  # for `whether` and `share`: the rows before the last condition
    chance: float
    accounted: frozenset[str]  # the words that it plainly accounts for
    is_a_guess: bool


class Writer:
    """Raises UnsettledError. `targets` are the columns that a call needs; with none, the words are a question."""

    def __init__(self, words: Words, task: Task, targets: Sequence[Column] = ()) -> None:
        if len(words.lows) > MAX_WORDS:
            raise UnsettledError(f"it has more than {MAX_WORDS} words")
        self._words, self._targets, self._considered = words, targets, set(words.free)
        self._choose, self._is_personal = chooser(task), task.is_personal
        self.form = Form("targets", range(0)) if targets else form_of(words.reading, is_ranked=bool(self._ranks()))
        is_a_cell = any(
            words.names[at]
            and any(
                facts(one).is_percent
                for one in words.table.columns
                if facts(one).senses & column_senses(words.lows[at])
            )
            for at in words.free - {*self.form.places}
        )
        if self.form.kind == "share" and is_a_cell:  # `what percent of /var is used`
            self.form = Form("what", range(0))
        words.take(self.form.places)
        self._bounds = self._taken([one for one in bounds(words.reading) if one.operator or one.amount.unit])
        self._mentions = [*amounts.of_moments(words), *values.named_values(words)]
        self.rank = self._rank()
        self._bounds += self._taken([one for one in bounds(words.reading) if one.places <= words.free])
        self._group = None if targets and not self.rank else subjects.breakdown(words, is_ranked=bool(self.rank))
        if (
            self._group and self.form.kind == "average" and not facts(self._group).repeats
        ):  # `per address`, of addresses
            self._group = None
        self._logic = logic.logic_words(words)
        words.take(self._logic)
        # `Are there no errors` denies that there are any, and `all but the newest` wants the rest.
        self.is_denied = (
            self._took(self.form.places.stop + (words.lows[self.form.places.stop :][:1] == ["there"]))
            if self.form.kind == "whether"
            else False
        )
        lead = max((at for at in self._logic if at < min(self.rank.places)), default=None) if self.rank else None
        self.spares_the_rank = bool(
            self.rank
            and lead is not None
            and words.lows[lead] not in NEGATIONS
            and {*words.lows[lead + 1 : min(self.rank.places)]} <= {"the", "for", "than", "from"}
            and self._took(lead)
        )
        self._mentions += values.other_values(words)
        if (
            self.rank
            and words.lows[self.rank.at] == "worst"
            and not any(facts(one).is_a_measure for one in words.table.columns)
        ):
            self._mentions += filter(None, [values.outcome(words, self.rank.at)])
        self._head = subjects.head_of(words, self.form)
        bounded = [values.Mention(one.places, amounts.columns_near(words, one)) for one in self._bounds]
        reserved = {*(self._head if self.form.kind in ("what", "sum", "average") else self._head[-1:])}
        reserved |= {at + step for at in (self.rank.places if self.rank else ()) for step in (-1, 1, 2)}
        self._mentions += conditions.of_columns(
            words, [*self._mentions, *bounded], () if self.form.kind == "whether" else reserved
        )

    @property
    def narrows(self) -> bool:
        """Whether the words ask for less than the whole result."""
        return bool(self._mentions or self._bounds or self.rank or self._group or "per" in self._words.lows)

    @property
    def asks_for_a_column(self) -> bool:
        return any(self._words.names[at] for at in self._head)

    def write(self) -> Written:
        words = self._words
        measuring = {*(self.rank.places if self.rank else ())}.union(*(one.places for one in self._bounds))
        anchors = measuring.union(*(one.places for one in self._mentions))
        measuring |= {*self.form.places} if self.form.kind in _AGGREGATING else set()
        self._mentions += of_phrases(words, self._choose, self._head, measuring, anchors)
        if words.doubted and not (self._group or self._targets):  # The model may have named its column.
            self._group = subjects.breakdown(words, is_ranked=bool(self.rank))
        vague = [*words.doubted, *self._vague()] if self._targets else [*(words.doubted - words.free - {*self._head})]
        if vague and not self.narrows and self.form.kind in ("targets", "which"):
            raise UnsettledError(f"no column or value fits {words.quote([min(vague)])}")
        queries = list(dict.fromkeys(islice(self._queries(), _MAX_QUERIES)))
        if not queries:
            raise UnsettledError("no column holds what it asks for")
        unused = {one: self._unused(one) for one in queries}
        if all(unused.values()):
            raise UnsettledError(f"it is not clear what {words.quote(unused[queries[0]][:1])} asks of the rows")
        queries = [one for one in queries if not unused[one]]
        with opened(words.table, (column for one in queries for column in one.columns)) as engine:
            query, found, chance = self._chosen(queries, engine)
            is_relative = self.form.kind in ("whether", "share")
            verb = next(
                (at for at, low in enumerate(words.lows) if low in AUXILIARIES and at > self.form.places.stop),
                max(self._head, default=0),
            )
            leading = sum(min(one.places) < verb for one in self._mentions)
            tests = query.tests[:-1][: leading if self.form.kind == "share" else None]  # `of failed jobs`
            scope = Query((COUNT,), tuple(one for one in tests if not one.is_aggregate))
            before = scope.run(engine) if is_relative else None
        _check_kinds(query)
        plain = {at for at in self._considered - words.doubted if at not in words.free or words.is_open(at)}
        accounted = frozenset(words.lows[at] for at in plain) | _GLUE
        told = query.shown(self._is_personal) + _blanks(query, words.table.size)
        return Written(
            self.form, query, told, found, before, (chance or 1) * words.chance, accounted, chance is not None
        )

    def _vague(self) -> list[int]:
        """All rows are meant only if nothing is said of them but what they are."""
        words, own = self._words, set(self._targets)
        said = (at for at in words.free if words.is_open(at) and not words.is_context(at))
        return [
            at
            for at in said
            if words.reading.stems[at] in ATTACKERS
            or not (own & words.names[at].keys() or words.reading.stems[at] in PLAIN_NOUNS)
        ]

    def _took(self, at: int) -> bool:
        """Takes a negation or an exception that is not about a condition, if one stands here."""
        is_there = at in self._logic
        self._logic.discard(at)
        return is_there

    def _ranks(self) -> list[Rank]:
        """In `last login`, the first word may be part of a column's name."""
        words = self._words
        pairs = (at for at in words.free if words.names[at].keys() & words.names[at + 1].keys())
        named = {at for at in pairs if max(words.names[at].values()) >= 0.8 * EXACT}
        return ranks(words.reading, named | set(range(len(words.lows))) - words.free - words.given)

    def _rank(self) -> Rank | None:
        found = self._ranks()
        self._words.take(at for one in found for at in one.places)
        # The server has applied `the last 2` if it was given the 2.
        found = [one for one in found if one.by == "amount" or one.places.isdisjoint(self._words.given)]
        if len(found) == 2 and found[1].by == "position" and not found[1].descending:  # `top 5`, then `the second`
            return replace(found[0], offset=found[0].offset + found[1].offset, count=found[1].count)
        if len(found) > 1 and (
            len(found) > 2 or (found[0].by, found[0].descending) != (found[1].by, found[1].descending)
        ):
            raise UnsettledError(f"it ranks the rows twice, as in {self._words.quote([*found[1].places])}")
        return replace(found[-1], places=found[0].places | found[-1].places) if found else None

    def _taken(self, found: Sequence[Bound]) -> list[Bound]:
        """The server has applied a duration it was given. A bound is applied again: it may have become a limit."""
        words = self._words
        served = [
            one
            for one in found
            if one.amount.first not in words.free and not (one.operator and one.amount.first in words.given)
        ]
        words.take(at for one in found for at in amounts.places_of(words, one))
        return [one for one in found if one not in served]

    def _queries(self) -> Iterator[Query]:
        words, form, head = self._words, self.form, self._head
        tested = {column for one in self._mentions for test in one.options if test.values for column in test.columns}
        named = [*self._targets[:1]] or subjects.columns_for(words, form, head, tested)
        if self.rank and not named and form.kind == "which":
            named = subjects.grouping(words, head, words.run_from(max(self.rank.places) + 1), tested)
        for key in self._keys(named):
            mentions = [*self._mentions, *(amounts.of_bound(words, one, key) for one in self._bounds)]
            mentions.sort(key=lambda one: min(one.places))
            orders: Sequence[tuple[Term | None, bool]] = (
                amounts.of_rank(words, self.rank, key) if self.rank else [(None, False)]
            )
            for chosen in product(*(one.options for one in mentions)):
                tests = logic.combined(
                    words, self._logic, list(zip(mentions, chosen, strict=True)), key, acts=bool(self._targets)
                )
                for order, outputs in product(orders, self._outputs(named, key)):
                    yield self._query(outputs, tests, key, *order)

    def _keys(self, named: Sequence[Column]) -> Sequence[Column | None]:
        """The column whose values are the things that the request speaks of."""
        if self._group or self._targets:
            return [self._group or self._targets[0]]
        words, things = self._words, [one for one in named if not facts(one).is_a_measure and one.kind != "utc"]
        if self.form.kind == "whether":
            things = [one.options[0].columns[0] for one in self._mentions[:1] if one.options[0].values] or things
        if self.rank and not things:  # `how many attempts did the worst address make`
            after = words.run_from(max(self.rank.places) + 1)
            things = [one for at in after[:1] for one in words.names[at] if one.kind == "text"][:1] if named else []
        unique = identity(words.table)
        of_rows = unique if unique and not facts(unique).repeats else None
        return [*things, *[of_rows] * (not things or (self.form.kind == "what" and len(things) < len(named)))]

    def _outputs(self, named: list[Column], key: Column | None) -> list[tuple[Term, ...]]:
        words, kind = self._words, self.form.kind
        if self._targets:
            return [tuple(map(written, self._targets))]
        if kind in ("whether", "share"):
            return [(COUNT,)]
        if (kind in _AGGREGATING and not self.rank) or self._group:
            form = self.form if kind in _AGGREGATING else replace(self.form, kind="count")
            found = subjects.aggregates(words, form, self._head, [one for one in named if one is not self._group])
            return [(*[written(one) for one in [self._group] if one], each) for each in found]
        shown = [key] if key and key in named else named or [*filter(None, [key or identity(words.table)])]
        tested = {test.columns[0] for one in self._mentions for test in one.options[:1] if len(test.values) == 1}
        if not named and {*shown} <= tested and not self.rank:  # The request has said that already.
            if words.doubted & {*self._head}:
                raise UnsettledError(f"no column fits {words.quote(self._head)}")
            shown = [*filter(None, [identity(words.table, tested)])] if facts(shown[0]).repeats else shown
        return [(written(one),) for one in shown]

    def _query(
        self, select: tuple[Term, ...], tests: list[Test], key: Column | None, order: Term | None, descending: bool
    ) -> Query:
        rank, is_grouped = self.rank, any(one.is_aggregate for one in tests)
        if self._group and self._group.kind == "list":
            raise UnsettledError(f"rows cannot be grouped by the list {self._group.name}")
        if rank and self.form.kind == "whether":
            raise UnsettledError(f"a rank such as {self._words.quote([*rank.places])} cannot be part of a yes or a no")
        if rank and (rank.count or 1) > 1 and self._logic and any(key in one.columns for one in tests):
            raise UnsettledError("it is not clear whether the exception comes before or after the rank")
        if self._group:
            return Query(select, tuple(tests), select[:1], select[1], descending=True)
        if key and is_grouped and select[0].is_aggregate:  # `how many addresses have more than 10 rows`
            rows = [one for one in tests if not one.is_aggregate]
            return Query(select, (*rows, among(key, tests)))
        if order and key and not order.is_aggregate and (is_grouped or (self._targets and facts(key).repeats)):
            order = order.within("MAX" if descending and order.sql != "rowid" else "MIN")
        is_grouped |= bool(order and order.is_aggregate)
        if is_grouped and key and select[0].columns != (key,):
            select = (
                (order or COUNT,)
                if self.form.kind in _AGGREGATING or (order and order.columns == select[0].columns)
                else (written(key),)
            )
        group = (select if self._targets else (written(key),)) if is_grouped and key else ()
        if group and any(column.kind == "list" for one in group for column in one.columns):
            raise UnsettledError(f"rows cannot be grouped by the list {group[0].sql}")
        if rank and self.spares_the_rank:
            return Query(select, tuple(tests), group, order, descending, rank.offset + (rank.count or 1))
        limit = (rank.count or 1) if rank else None
        return Query(select, tuple(tests), group, order, descending, rank.offset if rank else 0, limit)

    def _unused(self, query: Query) -> list[int]:
        """The words that name a column which the query does not use, as `old` does in `delete the old pods`."""
        words, used = self._words, set(query.columns)
        is_also_shown = [low in ("and", ",", "their", "its") and not self._targets for low in ("", *words.lows)]
        return [
            at
            for at in sorted(words.free)
            if not (
                max(words.names[at].values(), default=0) < 0.65 and used & words.names[at - 1].keys()
            )  # `free space`
            if words.is_open(at) and not (words.is_plain(at) or used & words.names[at].keys() or is_also_shown[at])
            if not (
                at in self._head
                and not self._targets
                and max(words.names[at].values(), default=0) < 0.65
                and self.form.kind == "sum"
            )
            if not (at in self._head[-1:] and self.narrows and self._words.lows[at].endswith("s"))
        ]

    def _chosen(self, queries: Sequence[Query], engine: Engine) -> tuple[Query, Found, float | None]:
        """With the model's chance for it, if the model was asked."""
        outcomes: dict[object, tuple[Query, Found]] = {}
        for query in queries:
            found = query.run(engine)
            outcomes.setdefault(frozenset(found.values), (query, found))
        by_sql = {one.sql: (one, found) for one, found in outcomes.values()}
        if len(by_sql) == 1:
            return *next(iter(by_sql.values())), None
        priors = {sql: -0.5 * place for place, sql in enumerate(by_sql)}
        choice = decided(self._choose, self._words, priors, (column for one in queries for column in one.columns))
        if choice is None or (self._targets and choice[1] < 0.7):
            raise UnsettledError(f"it could mean {' or '.join(islice(by_sql, 3))}")
        return *by_sql[choice[0]], choice[1]


def _blanks(query: Query, size: int) -> str:
    """A blank is neither more nor less than anything, so its row is left out."""
    compared: list[Term | Test] = [
        one for one in query.tests if not one.values and "NULL" not in one.sql + one.opposite
    ]
    compared += filter(None, [query.order])
    columns = dict.fromkeys(column for one in compared for column in one.columns if column.kind not in ("text", "list"))
    return "".join(
        f" -- {counted(size - len(one.cells), 'row has', 'rows have')} no {one.name}"
        for one in columns
        if len(one.cells) < size
    )


def _check_kinds(query: Query) -> None:
    """A cell that cannot be compared would leave its row out in silence."""
    compared: Collection[Term | Test] = [
        *query.tests,
        *filter(None, [query.order]),
        *(one for one in query.select if one.is_aggregate),
    ]
    for part in compared:
        for column in (one for one in part.columns if f"{one.kind}(" in part.sql and one.strays):
            odd = json.dumps({column.name: shorten(str(column.strays[0]), 40)}, ensure_ascii=False)[1:-1]
            raise UnsettledError(f"a column mixes kinds of value, as in {odd}")
