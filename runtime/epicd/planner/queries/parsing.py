"""Parses a request into the parts of a query: its form, filters, rank and grouping.

Each step consumes the words that it accounts for, so the order of the steps is their precedence.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from epicd.planner.queries import amounts, column_filters, logic, subjects, value_filters
from epicd.planner.queries.choices import Choose
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.queries.forms import AGGREGATING, QuestionForm, form_of
from epicd.planner.queries.matching import EXACT, Places, TableWords
from epicd.planner.queries.remarks import take_remarks
from epicd.planner.queries.sql import UnclearQueryError
from epicd.planner.queries.unknown_phrases import phrase_filters
from epicd.planner.text.bounds import Bound, bounds
from epicd.planner.text.ranks import Rank, ranks
from epicd.planner.text.vocabulary import ATTACKERS, NEGATIONS, PLAIN_NOUNS, column_senses
from epicd.tables.table import Column

MAX_WORDS = 120
_RATES = {"hour": "hourly", "day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}


class QueryIntent:
    """Raises UnclearQueryError. `targets` are the columns that a call needs; without any, the words are a question."""

    def __init__(self, words: TableWords, targets: Sequence[Column] = ()) -> None:
        if len(words.lows) > MAX_WORDS:
            raise UnclearQueryError(f"it has more than {MAX_WORDS} words")
        self.words, self.targets = words, targets
        self.considered = frozenset(words.free)
        take_remarks(words)
        self.form = self._take_form()
        self._take_rates()
        self.mentions = [*value_filters.version_filters(words)]
        self.bounds = self._take_bounds([one for one in bounds(words.parsed) if one.operator or one.amount.unit])
        self.mentions += [*amounts.date_filters(words), *value_filters.named_values(words)]
        self.rank = self._take_rank()
        self.bounds += self._take_bounds([one for one in bounds(words.parsed) if one.places <= words.free])
        self.group = self._take_group()
        self.logic = logic.logic_words(words)
        words.take(self.logic)
        self.is_denied = self._take_denial()
        self.spares_the_rank = self._take_exception_of_rank()
        self.mentions += value_filters.other_values(words)
        self.mentions += self._implied_by_rank()
        self.head = subjects.head_of(words, self.form)  # the words that name the output
        self.mentions += self._take_bare_columns()

    @property
    def narrows(self) -> bool:
        """Whether the words ask for less than the whole result."""
        return bool(self.mentions or self.bounds or self.rank or self.group or "per" in self.words.lows)

    @property
    def asks_for_a_column(self) -> bool:
        return any(self.words.names[at] for at in self.head)

    @property
    def _measures(self) -> list[frozenset[int]]:
        """The indexes of each bound, and of the rank."""
        return [
            *(amounts.places_of(self.words, one) for one in self.bounds),
            *([self.rank.places] if self.rank else []),
        ]

    def resolve_unknown_words(self, choose: Choose) -> None:
        """Ask a model what the remaining phrases mean."""
        words = self.words
        measuring: list[Places] = [*self._measures, *[self.form.places] * (self.form.kind in AGGREGATING)]
        self.mentions += phrase_filters(words, choose, self.head, measuring)
        guessed = words.doubted - words.remarks
        if guessed and not (self.group or self.targets):  # The model may have named the group's column.
            self.group = subjects.breakdown(words, is_ranked=bool(self.rank))
        vague = [*words.doubted, *self._vague()] if self.targets else [*(guessed - words.free - {*self.head})]
        if vague and not self.narrows and self.form.kind in ("targets", "which"):
            raise UnclearQueryError(f"no column or value fits {words.quote([min(vague)])}")

    def _take_form(self) -> QuestionForm:
        words = self.words
        if self.targets:
            return QuestionForm("targets", range(0))
        form = form_of(words.parsed, is_ranked=bool(self._ranks()))
        percentages = [facts(one).senses for one in words.columns if facts(one).is_percent]
        said = [column_senses(words.lows[at]) for at in words.free - {*form.places} if words.names[at]]
        if form.kind == "share" and any(own & senses for own in percentages for senses in said):
            return QuestionForm("what", range(0))  # `What percent of /var is used` asks for a cell.
        words.take(form.places)
        return form

    def _take_rates(self) -> None:
        """With a column `monthly_cost`, `per month` is the unit, and not a grouping or a duration."""
        words = self.words
        amounts_named = {low for one in words.columns if facts(one).is_a_measure for low in facts(one).words}
        for at, pair in enumerate(pairwise(words.lows)):
            if pair[0] in ("per", "a", "an", "each") and _RATES.get(pair[1]) in amounts_named:
                words.take([at, at + 1])
        # Nor is `in the last 30 days` a filter beside the word for a column `logins_30d`.
        for bound in (one for one in bounds(words.parsed) if one.amount.is_a_duration and not one.operator):
            unit, places = words.lows[bound.amount.last].lstrip("0123456789")[:1], amounts.places_of(words, bound)
            named = (one for at in words.condition(places) if words.names_a_measure(at) for one in words.names[at])
            if any(f"{bound.amount.value}{unit}" in fold_value(one.name) for one in named):
                words.take(places)

    def _take_bounds(self, found: Sequence[Bound]) -> list[Bound]:
        """Skip a duration that the server was given. Apply a comparison again: it may have been passed as a limit."""
        words = self.words
        applied = [one for one in found if one.operator and one.amount.first in words.given]
        kept = [one for one in found if one.amount.first in words.free or one in applied]
        words.take(at for one in found for at in amounts.places_of(words, one))
        return kept

    def _ranks(self) -> list[Rank]:
        """The ranks, except where the word is part of a column's name, as in `last login`."""
        words = self.words
        pairs = (at for at in words.free if words.names[at].keys() & words.names[at + 1].keys())
        named = {at for at in pairs if max(words.names[at].values()) >= 0.8 * EXACT}
        taken = set(range(len(words.lows))) - words.free - words.given
        return ranks(words.parsed, named | taken)

    def _take_rank(self) -> Rank | None:
        found = self._ranks()
        self.words.take(at for one in found for at in one.places)
        # The server has applied `the last 2` if it was given the 2.
        found = [one for one in found if one.by == "amount" or one.places.isdisjoint(self.words.given)]
        if len(found) < 2:
            return next(iter(found), None)
        first, second, *others = found
        if not others and second.by == "position" and not second.descending:  # `top 5`, then `the second`
            return replace(first, offset=first.offset + second.offset, count=second.count)
        if others or (first.by, first.descending) != (second.by, second.descending):
            raise UnclearQueryError(f"it ranks the rows twice, as in {self.words.quote([*second.places])}")
        return replace(second, places=first.places | second.places)

    def _take_group(self) -> Column | None:
        if self.targets and not self.rank:
            return None
        group = subjects.breakdown(self.words, is_ranked=bool(self.rank))
        # With a row for each address, `the average per address` is over all rows.
        return None if group and self.form.kind == "average" and not facts(group).repeats else group

    def _take_denial(self) -> bool:
        """Consume the negation in a question such as `are there no errors`."""
        at = self.form.places.stop
        return self.form.kind == "whether" and self._take_logic(at + (self.words.low(at) == "there"))

    def _take_exception_of_rank(self) -> bool:
        """Consume the exception in `all but the newest`, which wants the remaining rows."""
        lows, start = self.words.lows, min(self.rank.places) if self.rank else 0
        lead = max((at for at in self.logic if at < start), default=None)
        if lead is None or lows[lead] in NEGATIONS:
            return False
        return {*lows[lead + 1 : start]} <= {"the", "for", "than", "from"} and self._take_logic(lead)

    def _take_logic(self, at: int) -> bool:
        is_there = at in self.logic
        self.logic.discard(at)
        return is_there

    def _implied_by_rank(self) -> list[value_filters.RowFilter]:
        """With no column of amounts, the worst is the one with the most failures."""
        words = self.words
        has_amounts = any(facts(one).is_a_measure for one in words.columns)
        if not self.rank or words.lows[self.rank.at] != "worst" or has_amounts:
            return []
        return [found] if (found := value_filters.outcome_filter(words, self.rank.at)) else []

    def _take_bare_columns(self) -> list[value_filters.RowFilter]:
        """Filters that only name a column. Words that name the output or its order set none."""
        reserved = {*(self.head if self.form.kind in ("what", "sum", "average") else self.head[-1:])}
        bounded = [value_filters.RowFilter(one, amounts.columns_near(self.words, one)) for one in self._measures]
        others = [*self.mentions, *bounded]
        return [*column_filters.column_filters(self.words, others, () if self.form.kind == "whether" else reserved)]

    def _vague(self) -> list[int]:
        """The unused words that may narrow the rows. All rows are meant only if there are none."""
        words = self.words

        def is_vague(at: int) -> bool:
            stem, names_a_target = words.parsed.stems[at], not words.names[at].keys().isdisjoint(self.targets)
            return stem in ATTACKERS or not (names_a_target or stem in PLAIN_NOUNS)

        return [at for at in words.free if words.is_open(at) and not words.is_context(at) and is_vague(at)]
