"""Matches a request's words to a table's columns, and tracks which words are not yet accounted for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from epicd.knowledge.stemming import light_stem
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.text import synonyms, vocabulary
from epicd.planner.text.lexicon import FUNCTION_WORDS
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import name_words, stems
from epicd.tables.table import Column, Table

EXACT, _ABBREVIATED, _AKIN = 1.0, 0.8, 0.6  # how well a word names a column
SPELLED = 0.65  # Above this score, the word is in the column's name, and not only a synonym.
ASKING = ("who", "whom", "whose", "when", "where")  # Each asks for a column.
_ENDS = frozenset((".", "?", "with", "that", "by", "in", "on", "from", "for", "per", "have", "has"))
_COPULAS = frozenset(("is", "are", "was", "were", "not", "still", "'s", "isn't", "aren't", "currently", "longer"))
Places = Collection[int]  # indexes of words in the request
MARGIN = 0.15  # the lead in score at which the other columns are dropped


@dataclass(frozen=True)
class ResultInfo:
    """What is known of a result apart from its rows."""

    name: str = ""  # the server and the tool, or the file
    description: str = ""  # of the result's tool, and of the tool that will act on it
    given: frozenset[str] = frozenset()  # the words of the call's arguments, which the server has applied


class TableWords:
    def __init__(self, parsed: ParsedText, table: Table, subject: ResultInfo) -> None:
        self.parsed, self.table, self.lows = parsed, table, parsed.lows
        self.columns, self.low = table.columns, parsed.low
        self.given = {at for at, word in enumerate(parsed.words) if word.is_content and word.low in subject.given}
        openings = (at for at, low in enumerate(self.lows) if parsed.low(at - 1) in ("", ".", "?", "and", ","))
        verbs = {at for at in openings if self.lows[at] in vocabulary.LOOKING and parsed.low(at + 1) not in ("", "?")}
        self.free = set(range(len(parsed.words))) - verbs - self.given
        self.doubted: set[int] = set()  # accounted for only by a guess
        self.chance = 1.0  # the probability that those guesses are right
        self._named = stems(f"{subject.name} {table.name}")
        self._context = self._named | stems(subject.description)
        self._things = synonyms.things(self._context)
        self._beginnings = {one[:7] for one in self._context}  # `vulnerable` and `vulnerability`
        self._pairs = set(pairwise(map(light_stem, name_words(subject.description))))
        self.names = defaultdict[int, dict[Column, float]](dict, {at: self._columns_named(at) for at in self.free})

    def take(self, places: Iterable[int]) -> None:
        self.free -= set(places)

    def is_open(self, at: int) -> bool:
        """Whether the word at this index is a content word that is not yet accounted for."""
        return at in self.free and self.parsed.words[at].is_content

    def is_context(self, at: int) -> bool:
        own = stems(self.lows[at][:100])
        return bool(own) and all(one[:7] in self._beginnings or vocabulary.things([one]) & self._things for one in own)

    def names_result(self, at: int) -> bool:
        """Whether the word names the result, as `alerts` does for `list_alerts`."""
        return at < len(self.lows) and self.parsed.stems[at] in self._named

    def is_topic(self, at: int) -> bool:
        """Whether the word is the result's topic: `prometheus` in `prometheus targets`, even if a job has that name."""
        pair = tuple(self.parsed.stems[at : at + 2])
        is_its_name = len(pair) == 2 and pair[0] in self._named and self.is_context(at + 1)
        return (is_its_name or pair in self._pairs) and not vocabulary.states(self.lows[at])

    def is_plain(self, at: int) -> bool:
        """Whether the word sets no condition."""
        low, own = self.lows[at], self.parsed.stems[at]
        if self.is_context(at):
            return True
        following = next((one for one in range(at + 1, len(self.lows)) if self._says_something(one)), None)
        if low in vocabulary.TIES:
            is_labelled = following is not None and self.parsed.word(following + 1).kind == "number"  # `port 80`
            has_a_value = is_labelled or (following is not None and following not in self.free)
            return has_a_value or (following is not None and self.lows[at + 1] in ("by", "as", "to", "in"))
        is_a_state = vocabulary.states(low) and self.parsed.low(at - 1) in _COPULAS
        if is_a_state and following is None:  # `that are running`
            return False
        if vocabulary.states(low) and self.parsed.low(at - 1) in ("the", "all", "every", "any"):
            return False  # `the running guests`
        return own in vocabulary.PLAIN_NOUNS or own in vocabulary.LINKS or own in vocabulary.EVENTS

    def _says_something(self, at: int) -> bool:
        return self.parsed.words[at].is_content or (self.lows[at] in ("up", "on", "off") and at not in self.free)

    def near(self, places: Places, columns: Iterable[Column]) -> dict[Column, float]:
        """How well the words at and around these indexes name each column."""
        scores = dict.fromkeys(columns, 0.0)
        first, last = min(places), max(places)
        around = (at for at in self.free if first - 8 < at < last + 8 and self.lows[at] not in ASKING)
        for at in {*around, *places}:
            between = range(last + 1, at) if at > last else range(at + 1, first)
            distance = sum(self.parsed.words[one].is_content or self.lows[one] in ("and", "or") for one in between)
            weight = 0.8 if at in places else 1 / (1 + distance)
            for column in scores.keys() & self.names[at].keys():
                scores[column] += weight * self.names[at][column]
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
        if fold_value(low) in map(fold_value, (column.name, column.name.rpartition(".")[2])) or said <= own.stems:
            score = EXACT
        elif any(_abbreviates(word, one) for one in own.stems):
            score = _ABBREVIATED
        else:
            shared = vocabulary.column_senses(low) & own.senses
            score = _AKIN * bool(shared) + 0.35 * ("percent" in shared)
        unsaid = len(own.leaf - self.parsed.all_stems - said) + len(own.stems - own.leaf - self.parsed.all_stems) / 2
        return score * max(1 - 0.16 * unsaid, 0.5) if column.cells or score == EXACT else 0


def _abbreviates(word: str, name: str) -> bool:
    is_short_for_it = len(name) > 2 and word.startswith(name) and name not in ("use", "not")
    return is_short_for_it or (len(word) > 3 and word in name)


def best_columns(scores: dict[Column, float], most: int = 3) -> list[Column]:
    best = max(scores.values(), default=0)
    return sorted((one for one in scores if scores[one] > best - MARGIN), key=lambda one: -scores[one])[:most]
