"""Checks a model's query against the request. Each condition must be tied to words, and each word to the query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from epicd.domain.planning import Task
from epicd.planner.queries import amounts, candidates, logic, sql
from epicd.planner.queries.columns import facts, name_column
from epicd.planner.queries.grammar import WrittenQuery
from epicd.planner.queries.matching import ASKING, EXACT, Places
from epicd.planner.queries.measures import is_a_time, orderings
from epicd.planner.queries.model_prompts import confirm_meaning
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.sql import Predicate, SqlTerm, TableQuery, UnclearQueryError
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.words import name_words, stems
from epicd.tables.table import Column

# The least probability at which a model confirms that a phrase means a column, means a cell's value, or means something
# that it resembles, as `denials` does `denied`. A small model gives an unrelated column up to 0.87.
_COLUMN, _VALUE, _RESEMBLING = 0.9, 0.78, 0.6
# A less likely query may use only the values that its words resemble, and may not choose a change's column.
_UNSURE = 0.6
_COMPARING = frozenset(("more", "less", "fewer", "same", "instead", "rather", "twice", "half", "median", "minus"))
# Such a verb does not link a row to a value, as `uses` does, but says the opposite.
_AVOIDING = stems("avoid bypass stop leave left skip lose lost quit drop miss evade escape refuse reject omit abandon")


class QueryCheck:
    """Raises UnclearQueryError."""

    def __init__(self, asked: QueryIntent, written: WrittenQuery, chance: float, task: Task) -> None:
        """`chance` is the query's probability, or 0 if the model reports none."""
        self._asked, self._words, self._task = asked, asked.words, task
        self._query, self._conditions = written.query, dict.fromkeys(written.conditions)
        first = (written.query.group or written.query.select)[0]
        self._key = asked.targets[0] if asked.targets else None if first.is_aggregate else first.columns[0]
        self._chosen: list[tuple[RowFilter, Predicate]] = []
        self._is_open = not asked.targets and bool(asked.head) and asked.words.lows[asked.head[0]] in ASKING
        self._is_unsure = 0 < chance < _UNSURE
        self.chance = chance  # each confirmed meaning lowers it

    def queries(self) -> tuple[TableQuery, TableQuery]:
        """The query as written, and with its conditions joined as the request joins them. Their results must agree."""
        asked, query = self._asked, self._query
        self._chosen += self._stated()
        self._tie_unstated()
        self._chosen.sort(key=lambda one: min(one[0].places))
        asked.group = query.select[0].columns[0] if query.select[1:] and not asked.targets else None
        for phrase in self._phrases():
            self._explain(phrase)
        self._check_columns()
        asked.mentions = [one for one, _ in self._chosen]
        tests = tuple(logic.combine(self._words, asked.logic, self._chosen, self._key, acts=self._words.acts))
        written, stated = (replace(query, tests=one, group=()) for one in (query.tests, tests))
        return candidates.shaped(asked, written, self._key), candidates.shaped(asked, stated, self._key)

    def _stated(self) -> Iterator[tuple[RowFilter, Predicate]]:
        """The request's values and amounts, each with the model's condition for it."""
        words, tested = self._words, {one.test.columns for one in self._conditions if one.places}
        for mention in self._asked.mentions:
            if not (options := [one for one in mention.options if one.columns in tested]):
                raise self._lacks(mention.places)
            yield mention, options[0]
        for bound in self._asked.bounds:
            places = amounts.places_of(words, bound)
            if len(own := [one.positive for one in self._conditions if one.places == places]) != 1:
                raise self._lacks(places)
            absorbs = amounts.is_since(words, bound) and any(map(is_a_time, own[0].columns))
            yield RowFilter(places, own, True, absorbs), own[0]

    def _tie_unstated(self) -> None:
        """A condition whose value the request does not state must be what one of its phrases means."""
        unstated = (one for one in self._conditions if not one.places)
        for (column, is_negated), own in groupby(unstated, lambda one: (one.test.columns[0], one.is_negated)):
            tests = [one.positive for one in own]
            test = sql.one_of(column, [value for one in tests for value in one.values]) if tests[0].values else tests[0]
            for phrase in self._phrases():
                start = max((at for one, _ in self._chosen for at in one.places if at < phrase[0]), default=-1)
                is_opposite = is_negated != (sum(start < at < phrase[0] for at in self._asked.logic) % 2 == 1)
                if all(self._means(phrase, column, _in_words(one, is_opposite)) for one in tests):
                    meant = test.negated() if is_opposite else test
                    self._words.take(phrase)
                    self._chosen.append((RowFilter(frozenset(phrase), [meant]), meant))
                    break
            else:
                raise UnclearQueryError(f"the model's query tests {column.name}, and no words ask for that")

    def _phrases(self) -> list[list[int]]:
        """The runs of words that the query does not account for."""
        unstated = {one.test.columns[0] for one in self._conditions if not one.places}
        used = {column for _, test in self._chosen for column in test.columns} | ({*self._query.columns} - unstated)
        phrases = self._asked.unused_phrases(used)
        for phrase in phrases:
            if not _COMPARING.isdisjoint(self._words.lows[at] for at in phrase):
                raise self._lacks(phrase)
        return phrases

    def _explain(self, phrase: list[int]) -> None:
        """A phrase that sets no condition must name a column of the query, or else be only grammar."""
        asked, words = self._asked, self._words
        column, is_needed = self._column_beside(phrase)
        is_the_noun = words.acts and phrase[-1] in asked.head and phrase[0] > words.start
        is_needed |= any(stems(words.lows[at]) & _AVOIDING for at in phrase)
        if not is_needed and asked.is_only_grammar(phrase, is_lenient=asked.form.kind not in ("targets", "which")):
            if is_the_noun and not self._means(phrase, asked.targets[0], noun=words.noun):
                raise self._lacks(phrase)  # `The laptops` may be only some of the devices.
            words.take(phrase)
        elif column and self._means(phrase, column):
            words.names.update({at: {column: EXACT} for at in phrase})
        else:
            raise self._lacks(phrase)
        words.doubted.update(phrase)

    def _column_beside(self, phrase: list[int]) -> tuple[Column | None, bool]:
        """The column that the phrase would name, and whether the query is right only if it does."""
        asked, words, query = self._asked, self._words, self._query
        if asked.group and words.low(phrase[0] - 1) in ("per", "by", "each"):
            return asked.group, True
        if not words.acts and phrase[-1] in asked.head and not self._is_output_named():
            output = next(iter(query.select[-1].columns), None)
            return output, output is not None and not (asked.narrows and output is name_column(words.table))
        for output in query.select[-1].columns if self._is_open else ():
            if not any(output in words.names[at] for at in words.free if words.lows[at] not in ASKING):
                return output, True  # `When does it expire` is not about the column `created`.
        uses = [(asked.rank.places, query.order.columns, True)] if asked.rank and query.order else []
        uses += ((one.places, test.columns, one.is_a_bound or len(one.options) > 1) for one, test in self._chosen)
        for places, columns, is_open in sorted(uses, key=lambda one: not one[2]):
            if columns and min(places) in words.condition(phrase) and not words.spells(places, columns[0]):
                # `Approved by ana` is not about the column `author`, even if only that column has ana.
                return columns[0], (is_open and words.acts) or words.low(phrase[-1] + 1) == "by"
        return None, False

    def _check_columns(self) -> None:
        """Words must name the column of each value, amount, rank and answer, unless no other column would fit."""
        asked, words, query = self._asked, self._words, self._query
        bounds = {amounts.places_of(words, one): one for one in asked.bounds}
        for own, test in self._chosen:
            fitting = amounts.bound_filter(words, bounds[own.places], self._key) if own.places in bounds else own
            self._check_choice(own.places, test, fitting.options)
        if asked.rank and query.order:
            self._check_choice(asked.rank.places, query.order, [*dict(orderings(words, asked.rank, self._key))])
        is_of_one_row = any(len(one.values) == 1 and not facts(one.columns[0]).repeats for _, one in self._chosen)
        if is_of_one_row and asked.form.kind == "count" and query.select == (sql.COUNT,):
            raise UnclearQueryError("the model's query counts the one row that the request names")
        for column in () if words.acts or self._is_open or self._is_output_named() else query.select[-1].columns:
            if not (column is name_column(words.table) or facts(column).is_a_tally):
                raise UnclearQueryError(f"the model's query gives {column.name}, and no words ask for that")

    def _check_choice(self, places: Places, part: SqlTerm | Predicate, fitting: Sequence[SqlTerm | Predicate]) -> None:
        words = self._words
        is_named = any(one in words.names[at] for one in part.columns for at in words.condition(places))
        if part not in fitting or (words.acts and fitting[1:] and (self._is_unsure or not is_named)):
            raise UnclearQueryError(f"it is not clear which column {words.quote([*places])} is about")

    def _is_output_named(self) -> bool:
        named = {*self._asked.named}.union(*(self._words.names[at] for at in self._words.free))
        return not named.isdisjoint(self._query.select[-1].columns)

    def _means(self, phrase: Sequence[int], column: Column, value: str = "", noun: str = "") -> bool:
        """Whether the model confirms that the phrase means the column, this value in it, or else this noun."""
        parsed = self._words.parsed
        text, meaning = parsed.between(phrase[0], phrase[-1]), noun or f"{column.name} {value}".rstrip()
        chance = confirm_meaning(self._task, parsed.text, text, meaning, column)
        own = name_words(value if value and column.kind in ("text", "list", "level") else noun or column.name)
        is_alike = any(len(one) > 2 and low.startswith(one[:4]) for one in own for low in name_words(text))
        least = _RESEMBLING if is_alike else 1 if self._is_unsure else _VALUE if value else _COLUMN
        if is_confirmed := chance >= least:
            self.chance *= chance
            self._words.doubted.update(phrase)
        return is_confirmed

    def _lacks(self, places: Places) -> UnclearQueryError:
        return UnclearQueryError(f"the model's query has no condition that fits {self._words.quote([*places])}")


def _in_words(test: Predicate, is_negated: bool) -> str:
    if test.values:
        return f"{'not ' * is_negated}{test.values[0]}"
    kind = test.columns[0].kind
    amount = ("above 0", "0") if kind in ("number", "size") else ("not null", "null")
    return (("true", "false") if kind == "flag" else amount)[is_negated]
