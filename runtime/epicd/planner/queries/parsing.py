"""Parses a request into the parts of a query: its form, filters, rank and grouping.

Each step consumes the words that it accounts for, so the order of the steps is their precedence.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from epicd.planner.queries import amounts, column_filters, logic, pattern_filters, subjects, value_filters, word_filters
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.queries.forms import AGGREGATING, QuestionForm, form_of
from epicd.planner.queries.matching import DETERMINERS, EXACT, SPELLED, TableWords
from epicd.planner.queries.remarks import take_remarks
from epicd.planner.queries.sql import TableQuery, UnclearQueryError
from epicd.planner.text.bounds import Bound, bounds
from epicd.planner.text.lexicon import PREPOSITIONS
from epicd.planner.text.ranks import Rank, ranks
from epicd.planner.text.vocabulary import ATTACKERS, NEGATIONS, PLAIN_NOUNS, column_senses
from epicd.planner.text.words import is_plural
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
        self.mentions = [*pattern_filters.version_filters(words)]
        self.bounds = self._take_bounds([one for one in bounds(words.parsed) if one.operator or one.amount.unit])
        self.mentions += [
            *amounts.date_filters(words),
            *pattern_filters.pattern_filters(words),
            *value_filters.named_values(words),
        ]
        self.rank = self._take_rank()
        self.bounds += self._take_bounds([one for one in bounds(words.parsed) if one.places <= words.free])
        self.group = self._take_group()
        self.logic = logic.logic_words(words)
        words.take(self.logic)
        self.is_denied = self._take_denial()
        self.spares_the_rank = self._take_exception_of_rank()
        self.mentions += word_filters.other_values(words)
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

    @property
    def named(self) -> list[Column]:
        """The columns that the request may be asking for."""
        return [*self.targets[:1]] or subjects.columns_for(self.words, self.form, self.head, self.tested)

    @property
    def tested(self) -> set[Column]:
        return {column for one in self.mentions for test in one.options if test.values for column in test.columns}

    @property
    def may_group(self) -> bool:
        return not self.rank and any(self.words.lows[at] in ("per", "by", "each") for at in self.words.free)

    def unused_phrases(self, used: Collection[Column]) -> list[list[int]]:
        """The runs of words that a query on these columns does not account for."""
        runs = groupby(range(len(self.words.lows)), lambda at: self._is_used(at, {*used}))
        return [list(run) for is_used, run in runs if not is_used]

    def is_only_grammar(self, phrase: Sequence[int], *, is_lenient: bool = False) -> bool:
        """Whether the phrase need not narrow the rows: it is their noun, or a link as in `pointing at 10.0.0.1`."""
        words, first, last, own = self.words, phrase[0], phrase[-1], self.words.condition(phrase)
        if (len(phrase) > 1 and words.acts) or words.names_a_role(last) or any(map(words.looks_like_a_value, phrase)):
            return False
        if last in self.head[-1:] and (is_plural(words.lows[last]) or not words.parsed.word(last + 1).is_content):
            return not words.acts or not any(words.names_result(at) for at in own if at > words.start)
        has_a_subject = words.low(first - 1) in ("i", "we", "you")
        if has_a_subject and words.lows[last].endswith("ing") and not words.acts:  # `how many watts are we drawing`
            return True
        is_an_adjective = words.low(first - 1) in DETERMINERS | {"a", "an"} or words.names_result(last + 1)
        is_a_verb = words.lows[last].endswith(("ed", "ing", "s")) or words.low(last + 1) in PREPOSITIONS
        may_be_a_state = words.low(last + 1) in ("in", "on") and not is_lenient  # `pods crashing in prod`
        may_be_a_state &= self.form.kind not in AGGREGATING or not any(facts(one).is_a_measure for one in self.named)
        is_a_place = words.low(first - 1) in ("in", "on", "at", "from", "with")  # `everyone in QA`
        if is_an_adjective or is_a_place or (words.acts and not is_a_verb):
            return False
        # In a question, the value may be the verb's subject, as in `did ana ship`, but not in `prod hosts are vacant`.
        return not may_be_a_state and any(
            words.is_anchor(at) for at in own if at > last or (at + 1 == first and not words.acts)
        )

    def check_narrowed(self) -> None:
        """All rows are meant only if no word may narrow them."""
        words = self.words
        guessed = words.doubted - words.remarks - words.free - {*self.head}
        vague = [*words.doubted, *self._vague()] if self.targets else [*guessed]
        if vague and not self.narrows and self.form.kind in ("targets", "which"):
            raise UnclearQueryError(f"no column or value fits {words.quote([min(vague)])}")

    def ranked(self, query: TableQuery) -> TableQuery:
        if not (rank := self.rank) or self.group or not query.order:
            return query
        if self.spares_the_rank:
            return replace(query, offset=rank.offset + (rank.count or 1))
        return replace(query, offset=rank.offset, limit=rank.count or 1)

    def _is_used(self, at: int, used: set[Column]) -> bool:
        """Whether these columns account for the word. In `the old pods`, `old` names a column that may be unused."""
        words = self.words
        if not words.is_open(at) or used & words.names[at].keys():
            return True
        if words.names_a_role(at):
            return False  # `Assigned to ana` is about the assignee, even if ana is only among the reporters.
        if words.is_plain(
            at
        ):  # `Lag` is a condition if a column has that name, even if the tool's description has it too.
            is_a_column = any(
                score > SPELLED and one.kind not in ("text", "utc") for one, score in words.names[at].items()
            )
            return not (self.targets and is_a_column) or words.names_result(at) or at < words.start
        if not words.names[at]:
            return False
        if words.parsed.word(at - 1).kind == "number" and used & words.names[at + 1].keys():
            return True  # the unit in `100 commits behind`
        if not self.targets and words.low(at - 1) in ("and", ",", "their", "its"):
            return True  # The answer's table shows it.
        if max(words.names[at].values(), default=0) < SPELLED:
            is_of_a_used_name = used & words.names[at - 1].keys()  # `free space`
            if is_of_a_used_name or (at in self.head and self.form.kind == "sum"):
                return True
        return at in self.head[-1:] and self.narrows and words.lows[at].endswith("s")  # It may name the rows.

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
        return [found] if (found := word_filters.outcome_filter(words, self.rank.at)) else []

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
