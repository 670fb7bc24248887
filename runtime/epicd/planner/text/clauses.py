"""Splits a request into clauses, and classifies each as an order, a prohibition, a condition or a remark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from epicd.domain.names import wordset
from epicd.knowledge.stemming import light_stem
from epicd.planner.text import lexicon
from epicd.planner.text.parsed_text import ParsedText

Mood = Literal["order", "ban", "condition", "remark"]

_LEAD_INS = wordset("""
    and then also please kindly just now next finally first afterwards but so instead only ok okay hi hey hello
    , . ; " """)
_ASKING = re.compile(
    r"(?:(?:can|could|would|will) you|(?:can|could|may) (?:i|we)|"
    r"i(?: need| want|'d like| would like)(?: you)? to|let 's|don't forget to|(?:remember|make sure|be sure) to"
    r"|(?:is it|would it be) possible to|do you think you could) "
)
_BAN = re.compile(
    r"(?:(?:you|we) )?(?:do not|don't|dont|never|must not|mustn't|should not|shouldn't|(?:there 's |there is )?no need"
    r"|nobody|no one|hold off|refrain from|avoid|let 's not|under no circumstances"
    r"|not|except|excluding|other than|leave \S+ alone"
    r"|(?:i|we)(?:'d| would) (?:rather|prefer)(?: that)?(?: you| we)? (?:not|didn't|did not|don't)"
    r"|(?:i|we) (?:do not|don't) (?:want|need) (?:you to|to)|(?:make sure|be sure|be careful)(?: you)? (?:not|don't))"
    r" (?!forget|hesitate|worry|care|mind|know|sure)"
)
_REPORTED_BAN = re.compile(
    r"\b(?:not to|not asking you to|(?:should|must|need)(?: not|n't| never) be|not to be"
    r"|don't think (?:we|you) should) (\w+)"
)
_STOPS = wordset(". ? ! ; — –") | {"\n"}
_OPENERS = lexicon.VERBS | lexicon.QUESTION_WORDS
_HAN = re.compile("[\u3400-\u9fff]")


@dataclass(frozen=True)
class Clause:
    first: int
    last: int
    mood: Mood
    verb: str
    is_question: bool = False
    demands: bool = False  # whether it opens with a verb that does more than read, or like `could you`


def clauses(parsed: ParsedText, verbs: frozenset[str] = frozenset()) -> list[Clause]:
    """`verbs` are the first words of tool names, which also count as verbs."""
    starts = [0, *_starts(parsed, _OPENERS | verbs)]
    ends = [start - 1 for start in starts[1:]] + [len(parsed.words) - 1]
    return [_clause(parsed, first, last, verbs) for first, last in zip(starts, ends, strict=True) if first <= last]


def orders_in(parsed: ParsedText) -> list[Clause]:
    return [clause for clause in clauses(parsed) if clause.mood == "order"]


def _opening(parsed: ParsedText, first: int, last: int) -> str:
    """The clause's first words, past conjunctions and courtesies."""
    lows = parsed.lows[first : min(last + 1, first + 14)]
    while lows and lows[0] in _LEAD_INS:
        del lows[0]
    return " ".join(lows) + " "


def _starts(parsed: ParsedText, openers: frozenset[str]) -> Iterator[int]:
    said: list[str] = []  # the words since the last start, without its lead-ins
    for index, word in enumerate(parsed.words):
        before = parsed.low(index - 1)
        if said and index not in parsed.quoted and word.kind != "mark":
            opening = _opening(parsed, index, index + 14)
            head = opening.partition(" ")[0]
            joined = before in (",", "-") or word.low in ("and", "but", "then")
            initial = before == "." and len(parsed.word(index - 2).text) == 1 and parsed.word(index - 2).text.isupper()
            # In "the diff and log of the branch", log is a noun. So is build in "stop build 7 and build 9".
            verb = head in openers and opening.split()[1:2] not in (["of"], ["is"], ["="], [":"])
            numbers = [*said[2:3], *opening.split()[1:2]]
            verb &= not (said[1:2] == [head] and len(numbers) == 2 and all(map(str.isdecimal, numbers)))
            verb |= bool(_HAN.match(word.text)) and bool(set(opening.split()[:4]) & lexicon.VERBS)
            if (
                (before in _STOPS and not initial)
                or word.low in ("then", "except", "excluding", "if", "unless")
                or (before in (",", "-") and word.low in lexicon.THIRD_PERSONS)
                or (joined and (verb or head == "if" or _BAN.match(opening) or _ASKING.match(opening)))
            ) and not (word.low == "if" and before in ("check", "see", "me", "out", "determine", "verify", "know")):
                yield index
                said = []
        if word.low not in _LEAD_INS and word.kind != "mark":
            said.append(word.low)


def _clause(parsed: ParsedText, first: int, last: int, verbs: frozenset[str]) -> Clause:
    opening = _opening(parsed, first, last)
    asking = _ASKING.match(opening)
    rest = opening[asking.end() if asking else 0 :].removeprefix("please ")
    head = rest.partition(" ")[0]
    known = lexicon.VERBS | verbs
    verb = next((low for low in rest.split() if {low, low.removesuffix("ing")} & known), "")
    if _BAN.match(rest):
        return Clause(first, last, "ban", verb)
    whole = " ".join(word.low for word in parsed.words[first : last + 1][:60])
    if head not in known and (reported := _REPORTED_BAN.search(whole)):
        named = [each for each in sorted(known) if light_stem(each) == light_stem(reported[1])]
        if named:
            return Clause(first, last, "ban", named[0])
    if head in ("if", "unless"):
        return Clause(first, last, "condition", "")
    question = head in lexicon.QUESTION_WORDS | lexicon.AUXILIARIES or (head == "any" and parsed.words[last].low == "?")
    following = next(iter(rest.split()[1:]), "")
    is_a_noun = following in ("is", "of", "was") or (head in lexicon.ALSO_NOUNS and following not in lexicon.ARTICLES)
    is_imperative = head in lexicon.VERBS and not is_a_noun
    demands = (bool(asking) or is_imperative) and head not in lexicon.READING_VERBS | {"know", "explain", "understand"}
    chinese = bool(verb and _HAN.search(parsed.between(first, last)))
    mood: Mood = "order" if asking or question or chinese or head in known else "remark"
    return Clause(first, last, mood, verb, question, demands)
