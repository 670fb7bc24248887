"""Matches a request's words to a table's columns, and tracks which words are not yet accounted for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from epicd.domain.names import wordset
from epicd.knowledge.stemming import light_stem, stem
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.text import synonyms, vocabulary
from epicd.planner.text.lexicon import FUNCTION_WORDS, PREPOSITIONS, QUESTION_WORDS
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import UNITS
from epicd.planner.text.words import is_plural, name_words, stems
from epicd.tables.table import Column, Table

EXACT, _ABBREVIATED, _AKIN, _HINTED = 1.0, 0.8, 0.6, 0.2  # how well a word names a column
SPELLED = 0.65  # Above this score, the word is in the column's name, and not only a synonym.
ASKING = ("who", "whom", "whose", "when", "where")  # Each asks for a column.
_ENDS = frozenset((".", "?", "with", "that", "by", "in", "on", "from", "for", "per", "have", "has"))
_JOINS = wordset("and or but , . ; ? except unless if select")
_BREAKS = _JOINS | wordset("that that's which who whose where with without")  # Each begins another condition.
_IMPLIED = stems("last count enabled")  # `Seen` is `last_seen`, and not `first_seen`.
_BESIDE_A_VALUE = stems("level message mail")
_THAT = wordset("it them there")
DETERMINERS = wordset("the all every any each select")
_DIRECTIONS = {"from": "source", "to": "destination"}
Places = Collection[int]  # indexes of words in the request
MARGIN = 0.15  # the lead in score at which the other columns are dropped


@dataclass(frozen=True)
class ResultInfo:
    """What is known of a result apart from its rows."""

    name: str = ""  # the server and the tool, or the file
    description: str = ""  # of the result's tool, and of the tool that will act on it
    given: frozenset[str] = frozenset()  # the words of the call's arguments, which the server has applied


class TableWords:
    def __init__(self, parsed: ParsedText, table: Table, subject: ResultInfo, *, acts: bool) -> None:
        self.acts = acts  # whether the words pick the targets of a call
        self.parsed, self.table, self.lows = parsed, table, parsed.lows
        self.columns, self.low = table.columns, parsed.low
        self.given = {at for at, word in enumerate(parsed.words) if word.is_content and word.low in subject.given}
        openings = (at for at, low in enumerate(self.lows) if parsed.low(at - 1) in ("", ".", "?", "and", ","))
        verbs = {at for at in openings if self.lows[at] in vocabulary.LOOKING and parsed.low(at + 1) not in ("", "?")}
        self.free = set(range(len(parsed.words))) - verbs - self.given
        self.doubted: set[int] = set()  # accounted for only by a guess
        self.remarks: set[int] = set()  # the doubted words that are outside the request proper
        self.start = self.lows.index("select") if acts and "select" in self.lows else 0  # where the order begins
        # Where each condition begins, and how far that parts the words around it. `22 or 80` is one condition.
        numbers = {at for at, word in enumerate(parsed.words) if word.kind == "number"}
        breaks = (at for at in parsed.find(_BREAKS) if not {at - 1, at + 1} <= numbers)
        self._breaks = {at: 3 if self.lows[at] in _JOINS else 1 for at in breaks}
        self.noun = subject.name.rpartition(" ")[2]  # what the rows are
        self._named = stems(f"{subject.name} {table.name}")
        self._context = self._named | stems(subject.description)
        self._things = synonyms.things(self._context)
        self._beginnings = {one[:7] for one in self._context}  # `vulnerable` and `vulnerability`
        self.described = name_words(subject.description.lower())
        self._pairs = set(pairwise(map(light_stem, name_words(subject.description))))
        self.names = defaultdict[int, dict[Column, float]](dict, {at: self._columns_named(at) for at in self.free})

    def take(self, places: Iterable[int]) -> None:
        self.free -= set(places)

    def is_open(self, at: int) -> bool:
        """Whether the word at this index is a content word that is not yet accounted for."""
        return at in self.free and (self.parsed.words[at].is_content or self.names_a_measure(at))

    def is_context(self, at: int) -> bool:
        own = stems(self.lows[at][:100])
        return self.names_result(at) or (
            bool(own) and all(one[:7] in self._beginnings or vocabulary.things([one]) & self._things for one in own)
        )

    def names_result(self, at: int) -> bool:
        """Whether the word names the result, as `alerts` does for `list_alerts`."""
        own = self.parsed.stems[at] if at < len(self.lows) else ""
        is_short = len(own) > 2 and is_plural(self.low(at))  # `apps`
        return own in self._named or (is_short and any(one.startswith(own) for one in self._named))

    def _is_noun_of_rows(self, at: int) -> bool:
        return self.names_result(at) and is_plural(self.lows[at]) and not self.names_a_measure(at)

    def names_a_measure(self, at: int) -> bool:
        return any(score > SPELLED and facts(one).is_a_measure for one, score in self.names[at].items())

    def names_a_role(self, at: int) -> bool:
        is_passive = self.lows[at].endswith("ed") and self.low(at + 1) in ("by", "to")
        return is_passive and any(one.kind == "text" for one in self.names[at])

    def is_topic(self, at: int) -> bool:
        """Whether the word is the result's topic: `prometheus` in `prometheus targets`, even if a job has that name."""
        pair = tuple(self.parsed.stems[at : at + 2])
        is_its_name = len(pair) == 2 and pair[0] in self._named and self.is_context(at + 1)
        return (is_its_name or pair in self._pairs) and not vocabulary.states(self.lows[at])

    def is_plain(self, at: int) -> bool:
        """Whether the word sets no condition. `Used` sets none in `used by ana`, but does in `the used keys`."""
        low, own = self.lows[at], self.parsed.stems[at]
        is_an_adjective, named = low.endswith(("ed", "ing", "ive")), self.names[at]
        if is_plural(low) and self.parsed.word(at - 1).kind == "number" and self.acts:  # `10 files` are not 10 rows.
            return self.is_context(at) or own in vocabulary.EVENTS | vocabulary.ROWS
        if is_an_adjective and named and all(one.kind == "utc" and len(one.cells) == self.table.size for one in named):
            return self.low(at - 1) not in DETERMINERS  # Every row was `placed`, if each has a `placed_at`.
        if self.acts and own in _BESIDE_A_VALUE and not self.is_context(at):  # `error level`, but not `with a level`
            return any(self.is_anchor(one) for one in (at - 1, at + 1) if 0 <= one < len(self.lows))
        is_a_noun = own in vocabulary.EVENTS or low.removesuffix("s") in vocabulary.LOOKING - {"select"}
        if self.is_context(at) or own in vocabulary.PLAIN_NOUNS or (is_a_noun and not is_an_adjective):
            return True
        is_a_link = own in vocabulary.LINKS | vocabulary.EVENTS
        is_a_link &= not (is_an_adjective and self.low(at - 1) in DETERMINERS)
        others = [one for one in self.condition([at]) if one > at or low not in vocabulary.TIES]
        leads_on = any(
            self.is_anchor(one) or (one > at and (self.is_open(one) or self.lows[one] in _THAT)) for one in others
        )
        return is_a_link and (leads_on or at < self.start or not (self.acts or low in vocabulary.TIES))

    def is_anchor(self, at: int) -> bool:
        """Whether the word is part of a filter, a bound or a rank, or is a number or name that will be."""
        is_taken = at not in self.free and at > self.start and self.parsed.stems[at] not in vocabulary.PLAIN_NOUNS
        is_taken &= self.lows[at] not in vocabulary.NEGATIONS | QUESTION_WORDS
        return is_taken or self.parsed.words[at].kind not in ("word", "mark")

    def looks_like_a_value(self, at: int) -> bool:
        word = self.parsed.words[at]
        is_capitalised = word.text[0].isupper() and not self.parsed.starts_sentence(at) and not word.text.isupper()
        is_spelled = word.kind == "word" and word.text.replace("'", "").isalpha()
        return not is_spelled or is_capitalised or at in self.parsed.quoted

    def spells(self, places: Places, column: Column) -> bool:
        """Whether a word of the condition at these indexes is in the column's name."""
        return any(self.names[at].get(column, 0) > SPELLED for at in self.condition(places))

    def condition(self, places: Places) -> range:
        """The indexes of the condition that has these words, up to the nearest `and`, `with` or `that`."""
        start = max((at for at in self._breaks if at < min(places)), default=-1) + 1
        return range(start, min((at for at in self._breaks if at > max(places)), default=len(self.lows)))

    def near(self, places: Places, columns: Iterable[Column]) -> dict[Column, float]:
        """How well the words at and around these indexes name each column. The condition's own words decide."""
        scores = dict.fromkeys(columns, 0.0)
        first, last = min(places), max(places)
        own = self.condition(places)
        # In `closed over a week ago`, `closed` is a status, and also names `closed_at`.
        timed = (at for at in own if any(one.kind == "utc" for one in self.names[at]))
        around = (at for at in {*self.free, *timed} if first - 8 < at < last + 8 and self.lows[at] not in ASKING)
        is_said = any(self.names[at].keys() & scores for at in own if at in self.free and not self.names_result(at))
        # In `overdue invoices over 500`, `overdue` describes the invoices, and not the number.
        nouns = (at for at in range(max(own.start, self.start) + 1, first) if self._is_noun_of_rows(at))
        start = max(nouns, default=0)
        for at in {*(at for at in around if at >= start and (at in own or not is_said)), *places}:
            between = range(last + 1, at) if at > last else range(at + 1, first)
            distance = sum(self.parsed.words[one].is_content or self._breaks.get(one, 0) for one in between)
            weight = (_HINTED if self.lows[at] in UNITS else 0.8) if at in places else 1 / (1 + distance)
            for column in scores.keys() & self.names[at].keys():
                scores[column] += weight * self.names[at][column]
        for low in {self.low(first - 1), self.low(last + 1), self.low(last + 2)} & PREPOSITIONS:
            direction = _DIRECTIONS.get(low) if low == self.low(first - 1) else None
            for column in scores:  # `From` hints at a sender, and `out` at `bytes_out`.
                scores[column] += _HINTED * (low in facts(column).words or direction in facts(column).senses)
        return scores

    def phrase_from(self, start: int) -> list[int]:
        """The unused words of the next noun phrase."""
        places = range(start, len(self.lows))
        first = next((at for at in places if self.is_open(at) or self.lows[at] in _ENDS), len(self.lows))
        rest = range(first, len(self.lows))
        end = next((at for at in rest if not self.parsed.words[at].is_content), len(self.lows))
        return [at for at in range(first, end) if at in self.free]

    def quote(self, places: Sequence[int]) -> str:
        return f'"{self.parsed.between(min(places), max(places))}"'

    def _columns_named(self, at: int) -> dict[Column, float]:
        low, word = self.lows[at][:100], self.parsed.words[at]
        is_a_value = word.kind not in ("word", "code", "domain") and not vocabulary.column_senses(low)
        if low in PREPOSITIONS - {"using"}:  # a column such as `behind`
            return {one: EXACT for one in self.columns if facts(one).words == [low] and facts(one).is_a_measure}
        if low in ("last", "past") and any(0 <= one.first - at < 2 and one.unit for one in self.parsed.quantities):
            return {}  # `In the last 2 days` does not name `last_login`.
        if is_a_value or (low in FUNCTION_WORDS and low not in {*ASKING, "using"}):
            return {}
        scores = {one: score for one in self.columns if (score := self._naming(low, one))}
        if self.names_result(at):  # In a list of runs, `runs` is not short for `run_attempt`.
            amounts = [one for one in scores if facts(one).is_a_measure and not facts(one).is_a_tally]
            for one in (one for one in amounts if not facts(one).leaf <= self.parsed.all_stems):
                del scores[one]
        best = max(scores.values(), default=0)
        return {one: score for one, score in scores.items() if score > best - 0.45}

    def _naming(self, low: str, column: Column) -> float:
        own, said, word = facts(column), stems(low) or {low}, light_stem(low)
        senses = vocabulary.column_senses(low)
        is_another = bool(senses and own.senses and not senses & own.senses)  # `count`, for `country`
        if fold_value(low) in map(fold_value, (column.name, column.name.rpartition(".")[2])) or said <= own.stems:
            score = EXACT
        elif any(_abbreviates(word, one) and not is_another for one in own.stems) or stem(low) in map(stem, own.words):
            score = _ABBREVIATED
        else:
            shared = senses & own.senses - (set() if own.is_a_measure else {"count"})
            is_akin = shared or (
                len(word) > 4 and not is_another and any(one.startswith(word[:-1]) for one in own.stems)
            )  # `invoked`
            is_of_its_kind = column.kind == "size" and "size" in senses
            score = _AKIN * bool(is_akin) + 0.35 * ("percent" in shared) or 0.35 * is_of_its_kind
        known = self.parsed.all_stems | _IMPLIED
        unsaid = len(own.leaf - known - said) + len(own.stems - own.leaf - known) / 2
        score *= 0.7 if own.is_constant and own.leaf - said else 1  # as `actor.type` may be
        return score * max(1 - 0.16 * unsaid, 0.5) if column.cells or score == EXACT else 0


def _abbreviates(word: str, name: str) -> bool:
    is_short_for_it = len(name) > 2 and word.startswith(name) and name not in ("use", "not")
    return is_short_for_it or (len(word) > 3 and (name.startswith(word) or name.endswith(word)))


def best_columns(scores: dict[Column, float], most: int = 3) -> list[Column]:
    best = max(scores.values(), default=0)
    least = best - MARGIN * (min(best, 1) if best > 0.4 else 1)
    return sorted((one for one in scores if scores[one] > least), key=lambda one: -scores[one])[:most]
