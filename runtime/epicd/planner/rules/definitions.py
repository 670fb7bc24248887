"""Finds sentences that define a value, such as `the jump host is 10.0.0.1` and `queue: SECOPS`.

A value that is only mentioned, as in `the jump host was attacked from 192.0.2.1`, defines nothing.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, takewhile

from epicd.domain.names import wordset
from epicd.knowledge.stemming import light_stem
from epicd.planner.text import lexicon
from epicd.planner.text.words import IDENTIFIERS, Word, refang, split, stems

_LONGEST = 400  # characters of a sentence
_BREAK = re.compile(r"[\r\n]|[.;!。；]\s|[。；]|,? (?:and|but) (?=(?:the|our|my) )")
_DECORATION = re.compile(r"^[\s#>|*+-]+|^\s*\d+[.)] |\*\*|[\s.|]+$")
_LEAD_IN = re.compile(r"^(?:please )?(?:remember|note|keep in mind|fyi|for the record)\b(?: that\b|[:,])?", re.I)
_COPULAS = wordset("is are : = | means")
# Words that may stand between a thing's name and its value.
_LINKS = _COPULAS | wordset("at on now currently called named has the a an ( - — , 's")
_MOVES = wordset("moved changed renamed resolves set")
_UNSURE = lexicon.NEGATIONS | wordset("""
    isn't aren't was were if whether unless maybe might example e.g suppose sample formerly previously longer ?""")
_QUOTES = dict(zip("\"'`“‘", "\"'`”’", strict=True))
# These say how a thing is written, and not which thing it is.
_FORMS = stems("ip ipv4 address email url name hostname username id number hash range lives runs listens uses use")
_CURRENT = stems("new current")
_STATES = wordset("""
    down offline online slow busy full empty old new fine ok okay broken dead gone away sick safe clean bad good
    malicious suspicious critical important fragile unknown ready open idle active inactive late""")


@dataclass(frozen=True)
class ValueDefinition:
    head: frozenset[str]  # the stems of the thing defined: `jump host`
    qualifiers: frozenset[str]  # the stems that narrow it: `for the Berlin office`
    forms: frozenset[str]  # the stems that say how it is written: `address`
    values: tuple[str, ...]
    kind: str
    text: str

    @property
    def subject(self) -> frozenset[str]:
        return self.head | self.qualifiers


@lru_cache(maxsize=64)
def find_definitions(text: str) -> list[ValueDefinition]:
    found: list[ValueDefinition] = []
    for piece in _BREAK.split(text):
        if len(piece) <= _LONGEST and (sentence := _LEAD_IN.sub("", _DECORATION.sub("", piece)).strip()):
            found += _in_sentence(sentence)
    return found


def phrases(words: Sequence[Word]) -> list[list[Word]]:
    """The runs of content words, with possessives kept together."""
    runs = groupby(words, lambda word: word.is_content or word.low == "'s")
    return [phrase for content, run in runs if content and (phrase := [word for word in run if word.is_content])]


def naming_stems(words: Sequence[Word]) -> frozenset[str]:
    """The stems that tell which thing is meant."""
    return frozenset(each for word in words if word.is_content for each in stems(word.low)) - _FORMS - _CURRENT


def _in_sentence(sentence: str) -> Iterator[ValueDefinition]:
    words = split(sentence)
    if not words or words[0].low in lexicon.QUESTION_WORDS | lexicon.AUXILIARIES:
        return
    copula = next((place for place, word in enumerate(words) if word.low in _COPULAS), None)
    marked = next((place for place, word in enumerate(words) if _is_marked(word)), None)
    if copula is not None and marked == 0 == copula - 1:  # 10.0.0.1 is the jump host
        if not _is_unsure(words) and words[2:] and words[2].low not in ("a", "an") and not _is_marked(words[2]):
            name = list(takewhile(lambda word: word.low not in (",", "("), words[2:]))
            yield from _definition(name, words[:1], sentence)
    elif marked and (about := _unlinked(words[:marked])) and not _is_unsure(words, marked):
        yield from _definition(about, _listed(words[marked:]), sentence)
    elif copula and not _is_unsure(words) and (value := _plain_value(words[copula + 1 :], sentence)):
        yield from _definition(words[:copula], [value], sentence)


def _definition(about: Sequence[Word], values: Sequence[Word], sentence: str) -> Iterator[ValueDefinition]:
    if len(about) > 1 and about[0].low in lexicon.VERBS and about[1].low in lexicon.ARTICLES:
        about = about[1:]  # Block the scanner at 192.0.2.1
    if any(word.low in _COPULAS for word in about):
        return
    head, *others = [named for phrase in phrases(about) if (named := naming_stems(phrase))] or [frozenset[str]()]
    forms = stems(" ".join(word.low for word in about)) & _FORMS
    texts = tuple(refang(word.text) for word in values)
    yield ValueDefinition(head, frozenset[str]().union(*others), forms, texts, values[0].kind, sentence)


def _is_marked(word: Word) -> bool:
    return word.kind in IDENTIFIERS or word.kind == "number"


def _is_unsure(words: Sequence[Word], value: int | None = None) -> bool:
    """Whether the sentence hedges. A negation after the value, as in `is 10.0.0.2, not 10.0.0.1`, does not."""
    lows = {word.low for word in words}
    return bool(lows & {"?", "example"} or _UNSURE.intersection(word.low for word in words[:value]))


def _unlinked(before: Sequence[Word]) -> Sequence[Word]:
    """The words before a value, without the linking words. Empty if anything else stands before the value."""
    end = len(before)
    while end:
        low = before[end - 1].low
        if low == "to" and end > 1 and before[end - 2].low in _MOVES:
            end -= 2
        elif low in _LINKS or low in _QUOTES or (light_stem(low) in _FORMS and _is_after_the_link(before[: end - 1])):
            end -= 1
        else:
            break
    return before[:end] if end and before[end - 1].is_content else []


def _is_after_the_link(before: Sequence[Word]) -> bool:
    return any(word.low in _COPULAS or word.low == "has" for word in before)


def _listed(words: Sequence[Word]) -> list[Word]:
    run = takewhile(lambda word: word.kind == words[0].kind or word.low in (",", "and", "or", *_QUOTES), words)
    return [word for word in run if word.kind == words[0].kind]


def _plain_value(after: Sequence[Word], sentence: str) -> Word | None:
    """The name that ends the sentence: one word, several capitalised words, or a quotation."""
    while after and after[0].low in ("now", "currently", "called", "named"):
        after = after[1:]
    if len(after) > 2 and _QUOTES.get(after[0].text) == after[-1].text:
        after = after[1:-1]
    elif not (after and all(word.is_content and (len(after) == 1 or word.text[0].isupper()) for word in after)):
        return None
    elif after[0].low in _STATES or after[0].is_inflected("ed", "ing", "able"):
        return None  # The jump host is down
    text = sentence[after[0].start : after[-1].end]
    return Word(text, after[0].start, after[-1].end, text.lower(), "word")
