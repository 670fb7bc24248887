"""Finds which words of a request a call accounts for, and whether the request plainly orders that call.

Only known uses of a word count: the order's verb, a value, a word that introduces a value, a word for the tool's
subject, a time limit, or a courtesy. Every other word is unused, so an unforeseen phrasing is referred to a person.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from epicd.domain.names import wordset
from epicd.domain.planning import Example
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.knowledge.stemming import light_stem
from epicd.planner.checks.stated_values import StatedValues
from epicd.planner.profile import REVERSING, profile_of
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.bounds import bounds
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import EVERY, QUOTE_MARKS, is_prose
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.periods import periods
from epicd.planner.text.ranks import ranks
from epicd.planner.text.vocabulary import MEASURES
from epicd.planner.text.words import is_plural, name_words, stems
from epicd.planner.values.candidates import mentions
from epicd.planner.values.slots import leaves, slots_of, values_at
from epicd.planner.values.time_limits import TimeLimit, time_limit

_POLITE = re.compile(
    r"(?:(?:please|pls|kindly|let 's|hi|hey|hello|ok|okay|now|and|then|also|just|,|go ahead and"
    r"|(?:can|could|will) you|would you please|don't forget to|(?:remember|make sure|be sure) to"
    r"|(?:i|we)(?: need| want|'d like| would like) you to) )*"
)
_COURTESY = re.compile(
    r"(?<![^ ])(?:please|pls|thanks|thank you|(?:right )?now|right away|at once|immediately|asap|for me) "
)
_FILLERS = wordset("the a an this that our my 's . , : ! ;") | {"\n"}
_PREPOSITIONS = wordset("for to on in at from of with by as into about named called titled saying because = #")
_AFTER_A_NOUN = lexicon.AUXILIARIES | {"of"}
_REFERENCES = wordset("it them its their those these again")
_ASKING = (
    lexicon.QUESTION_WORDS
    | lexicon.READING_VERBS
    | wordset("is are do does has have me us i we you there it all any some up ? current currently details info")
)
MAX_CLAUSES = 24
_ASPECT_MARKS = frozenset("了吗")  # These make a Chinese order a report or a question; glosses hide that.


@dataclass(frozen=True)
class CallUsage:
    """A call, with what is known about how it uses the request's words."""

    tool: Tool
    arguments: Json
    borrows: bool = False  # a value comes, or will come, from outside the clause
    picks: bool = False  # a value is chosen among the rows of a result
    context: frozenset[str] = field(default_factory=frozenset)  # stems that describe the source of borrowed values
    queried: frozenset[str] | None = None  # the words that the row query accounts for, once there is a query


class Coverage:
    """How far one call accounts for the words of one clause."""

    def __init__(self, parsed: ParsedText, use: CallUsage, examples: Sequence[Example] = ()) -> None:
        self._parsed, self._use, self._examples = parsed, use, examples
        self._profile = profile_of(use.tool)
        self._lows = parsed.lows
        order = {slot.path: place for place, slot in enumerate(slots_of(use.tool.described_schema))}
        self._values = sorted(
            leaves(use.tool.described_schema, use.arguments), key=lambda one: order.get(one[0].path, 0)
        )
        # The verb may follow a time limit, as in `For an hour, block it`.
        limited = self.limit.places if self.limit else frozenset()
        line = " ".join("," if at in limited else low for at, low in enumerate(self._lows))
        self._opening = _POLITE.match(line + " ")[0].split()  # type: ignore[index]
        self._given = StatedValues(parsed, self._profile, self._values, len(self._opening))

    @property
    def is_full(self) -> bool:
        return not self.unused and self.is_ordered

    @property
    def stands_alone(self) -> bool:
        """Whether the clause fully belongs to this call. Free text or `cancel that` may retract another order."""
        found = self._given.found
        has_free_text = any(is_prose(slot.label) and one.form == "words" for slot, one in found)
        is_complete = {slot.path for slot, _ in self._values if slot.required} <= {slot.path for slot, _ in found}
        may_borrow = self._use.borrows and not self._profile.actions & REVERSING
        return self.is_full and (is_complete or may_borrow) and (bool(self._verb) or not has_free_text)

    @cached_property
    def is_ordered(self) -> bool:
        if self.follows_an_example or self._verb:
            return True
        said = frozenset(self._parsed.stems)
        return not self._profile.changes and bool(said & self._subject or lexicon.READING_VERBS & set(self._lows))

    @cached_property
    def limit(self) -> TimeLimit | None:
        """Its words count as used, so whoever accepts the call must also see that it ends."""
        return time_limit(self._parsed, self._use.tool, self._use.arguments)

    @property
    def undo_limit(self) -> TimeLimit | None:
        return None if self.limit is None or self.limit.is_an_argument else self.limit

    @property
    def states_a_value(self) -> bool:
        return any(slot.required for slot, _ in self._given.found)

    @property
    def has_a_pronoun(self) -> bool:
        return bool(self._parsed.find(_REFERENCES))

    @property
    def is_full_but_for_pronouns(self) -> bool:
        return self.is_ordered and all(self._lows[at] in _REFERENCES for at in self.unused)

    @cached_property
    def unused(self) -> list[int]:
        if self.follows_an_example:
            return []
        words = self._parsed.words
        meant = self._verb | self._stated | self._selection | {at for at in range(len(words)) if self._is_subject(at)}
        meant |= self._parsed.find(_REFERENCES) if self._use.borrows else set()
        used = meant | self._courtesies | self._parsed.find(_FILLERS) | (self.limit.places if self.limit else set())
        used |= {at for at in self._parsed.find(QUOTE_MARKS) if {at - 1, at + 1} & self._stated}
        if not self._profile.changes:
            used |= self._parsed.find(_ASKING)
        used |= {at for at in self._parsed.find(_PREPOSITIONS) if self._introduces_value(at, meant)}
        if self._profile.changes:  # `Revoke all sessions` is what `revoke_sessions` does.
            plurals = [one for one in self._profile.words if one.endswith("s")]
            used |= {at for at, pair in enumerate(pairwise(self._lows)) if pair[0] == "all" and pair[1] in plurals}
            used -= self._given.wrongly_copied
        return [at for at, word in enumerate(words) if at not in used or word.text in _ASPECT_MARKS]

    @property
    def unused_words(self) -> set[str]:
        return {self._lows[at] for at in self.unused}

    def _introduces_value(self, link: int, meant: set[int]) -> bool:
        following = (at for at in range(link + 1, len(self._lows)) if self._lows[at] not in _FILLERS | QUOTE_MARKS)
        return next(following, -1) in meant and not (self._profile.changes and self._misleads(link))

    def _misleads(self, link: int) -> bool:
        """Whether the preposition makes the verb a noun, or makes a value only the location of the real target."""
        before, low, profile = self._parsed.low(link - 1), self._lows[link], self._profile
        has_one_value = len(self._values) == 1
        if link - 1 == min(self._verb, default=-2):  # `Quarantine for web-01`, `Message from bob`
            takes_it = low in ("about", "saying") or before == "switch"
            return not takes_it and (has_one_value or low in ("of", "from", "by"))
        if low == "from" and "delete" in profile.actions and max(self._stated, default=0) < link:
            return self._lows[min(self._verb, default=0)] == "remove"  # `remove from X` does not delete X.
        is_several = is_plural(before) and before not in profile.words[1:]
        if low == "of":  # `the duplicates of INC-3`
            return is_several
        # `the files in /srv`, `the server on web-01`
        own = synonyms.things(one for slot, _ in self._values for one in slot.name_stems)
        is_another = is_several or (not self._use.borrows and bool(synonyms.things(stems(before)) & own))
        return has_one_value and low in ("on", "in", "at", "from") and is_another and link - 1 not in self._stated

    @cached_property
    def _stated(self) -> set[int]:
        return self._given.places(self._subject)

    @cached_property
    def _courtesies(self) -> set[int]:
        line, places = " ".join(self._lows) + " ", set(range(len(self._opening)))
        for found in _COURTESY.finditer(line):
            first = line.count(" ", 0, found.start())
            places.update(range(first, first + found[0].count(" ")))
        if self._lows[-1:] in (["and"], ["then"]) or (self._lows[-1:] == ["?"] and self._opening[-1:] == ["you"]):
            places.add(len(self._lows) - 1)
        return places

    @cached_property
    def _verb(self) -> set[int]:
        """The indexes of the opening imperative and its particle, if that verb is the tool's own action."""
        words, start = self._parsed.words, len(self._opening)
        if self._lows[start + 1 : start + 2] == [":"] and start in self._stated:  # `/srv/app: switch to main`
            start += 2
        is_a_manner = any(one.first == start and one.form in ("choice", "flag") for _, one in self._given.found)
        methods = {one.first for slot, one in self._given.found if one.form == "choice" and slot.required}
        chinese = [at for at, word in enumerate(words) if not word.text.isascii() and word.low in lexicon.VERBS]
        for at in [start, *[start + 1] * is_a_manner, *chinese[:1]]:  # as in `force kill`
            is_a_heading = self._parsed.low(at + 1) == ":" and at + 3 not in self._parsed.quoted
            if at >= len(words) or self._parsed.word(at - 1).text == "的" or (is_a_heading and self._profile.changes):
                continue
            is_an_imperative = at in methods and self._lows[at] in lexicon.VERBS
            is_an_imperative = is_an_imperative or self._profile.is_ordered_by(self._lows, at)
            is_a_noun = self._profile.changes and not _AFTER_A_NOUN.isdisjoint(self._lows[at + 1 : -1][:1])
            if at not in self._parsed.quoted and is_an_imperative and not is_a_noun:  # `Restart of web-01 failed`
                return {at, *synonyms.particle(self._lows, at)}
        return set()

    @cached_property
    def _subject(self) -> frozenset[str]:
        named = frozenset[str]().union(*(stems(" ".join(map(str, slot.path))) for slot, _ in self._values))
        # A word that could fill an omitted parameter is not counted as the tool's subject.
        unfilled = [
            slot for slot in slots_of(self._use.tool.described_schema) if not values_at(self._use.arguments, slot.path)
        ]
        optional = [slot for slot in unfilled if not slot.needed]
        claims = (str(one) for slot in optional for one in (*slot.options, *slot.item.options, slot.name))
        claimed = stems(" ".join(claims)[:4000])
        return (self._profile.subject - (claimed - self._profile.name_stems)) | named | self._use.context

    def _is_subject(self, at: int) -> bool:
        word = self._parsed.words[at]
        own = stems(word.low) or {word.low}
        if word.kind != "word" or not word.is_content:
            return False
        # `Delete user alice` does not order `delete_group`, though its description may speak of users.
        earlier = (place for place in range(at if at < 50 else 0) if self._lows[place] not in lexicon.ARTICLES)
        before = max(earlier, default=-1)
        is_owned = self._parsed.low(before) == "'s"
        is_the_object = is_owned or (before in self._verb and before - min(self._verb) < 2)
        if self._profile.changes and is_the_object and (things := synonyms.things(own)):
            slots = (
                ()
                if is_owned and synonyms.things(self._profile.name_stems)
                else slots_of(self._use.tool.described_schema)
            )
            named = self._profile.name_stems.union(*(one.name_stems | one.gist_stems | one.expects for one in slots))
            return bool(things & synonyms.things(named | self._use.context))
        kin = synonyms.things(self._subject)
        return all(one in self._subject or synonyms.things([one]) & kin for one in own)

    @cached_property
    def _selection(self) -> set[int]:
        """The words that choose rows. Until there is a query, only an explicit bound or rank counts."""
        if self._use.queried is not None:
            return self._parsed.find(self._use.queried)
        if not self._use.picks:
            return set()
        places = {at for at, low in enumerate(self._lows) if low in EVERY or light_stem(low) in MEASURES}
        stated = [one for one in bounds(self._parsed) if one.operator]
        return places.union(*(one.places for one in stated), *(one.places for one in ranks(self._parsed)))

    @cached_property
    def follows_an_example(self) -> bool:
        """Whether the clause has the wording of one of the operator's examples for this tool."""
        own = [one for one in self._examples if one.tool == self._use.tool.name]
        variants = ((ParsedText(one.request[:2000], self._parsed.now), one.arguments) for one in own)
        frame = self._frame(self._parsed, self._use.arguments) if own else None
        return any(self._frame(parsed, arguments) == frame for parsed, arguments in variants)

    def _frame(self, parsed: ParsedText, arguments: Json) -> list[str]:
        """The words, with each value replaced by its parameter's name."""
        frame = [word.low for word in parsed.words]
        for slot, value in leaves(self._use.tool.described_schema, arguments):
            for found in mentions(slot, value, parsed):
                if found.first == found.last or found.form != "words":
                    frame[found.first : found.last + 1] = [f"<{slot.name}>", *[""] * (found.last - found.first)]
        return [low for low in frame if low and low not in _FILLERS and low != "please"]


def clauses_of(parsed: ParsedText, tool: Tool) -> list[ParsedText]:
    """The request's clauses. A request with a literal query stays whole, since a query has its own punctuation."""
    found = clauses(parsed, frozenset(name_words(tool.own_name[:200])[:1]))
    spells_a_query = parsed.query and any(
        one.takes_a_query or one.label == "query" for one in slots_of(tool.described_schema)
    )
    if spells_a_query or not 1 < len(found) <= MAX_CLAUSES:
        return [parsed]
    spans = [(one.first, one.last) for one in found]
    spans = _with_periods(parsed, spans) if profile_of(tool).changes else spans
    return [ParsedText(parsed.between(*span), parsed.now) for span in spans]


def _with_periods(parsed: ParsedText, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins a clause that only says how long to its order: `For an hour, block it`, `Block it. Only for an hour.`"""
    timed = {at for one in periods(parsed) for at in one.places}
    joined, start = list[tuple[int, int]](), None
    for first, last in spans:
        rest = [parsed.words[at] for at in range(first, last + 1) if at not in timed]
        if len(rest) > last - first or any(word.is_content for word in rest):
            joined.append((first if start is None else start, last))
            start = None
        elif joined and (parsed.lows[last] != "," or (first, last) == spans[-1]):
            joined[-1] = joined[-1][0], last
        elif start is None:
            start = first
    return joined if start is None else [*joined, (start, spans[-1][1])]
