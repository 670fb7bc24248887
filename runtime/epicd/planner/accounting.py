"""Which words of a request a call accounts for, and whether the request plainly orders that call.

Only known uses of a word count: the order's verb, a value, a word that introduces a value, a word for the tool's
subject, or a courtesy. Every other word is left over, so a phrasing that nobody foresaw errs towards a person.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from epicd.domain.planning import Example
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.profile import Profile
from epicd.planner.steps.evidence import COMPARISON, MEASURES, SELECTORS
from epicd.planner.text import lexicon, senses
from epicd.planner.text.lexicon import is_prose, wordset
from epicd.planner.text.reading import Reading
from epicd.planner.text.words import IDENTIFIERS, refang, stem, stems
from epicd.planner.values.candidate import Candidate
from epicd.planner.values.lists import companions
from epicd.planner.values.offers import mentions, offered
from epicd.planner.values.slots import Slot, leaves

_POLITE = re.compile(
    r"(?:(?:please|kindly|hi|hey|hello|ok|okay|now|and|then|also|just|,|go ahead and|(?:can|could|would|will) you"
    r"|(?:i|we)(?: need| want|'d like| would like) you to) )*"
)
_COURTESY = re.compile(
    r"(?<![^ ])(?:please|thanks|thank you|(?:right )?now|right away|at once|immediately|asap|for me) "
)
_FILLERS = wordset("the a an this that our my 's . , : ! ;") | {"\n"}
_QUOTES = frozenset("\"'`“”‘’「」")
_LINKS = wordset("for to on in at from of with by as into about named called titled saying because = #")
_REFERENCES = wordset("it them its their those these again")
_ASKING = (
    lexicon.QUESTION_WORDS
    | lexicon.READING_VERBS
    | wordset("is are do does has have me us i we you there it all any some up ? current currently details info")
)
# Text that is not quoted must not swallow a word that could qualify the order.
_QUALIFIERS = lexicon.NEGATIONS | wordset("if unless but instead until after before when once only later maybe ?")
_ENDS = lexicon.CLOSING_NAMES | wordset("expiry expires expire expiration deadline")
_ASPECT_MARKS = frozenset("了吗")  # They make a Chinese order a report or a question, which their glosses hide.


@dataclass(frozen=True)
class Use:
    """A call, with what else is known about the request's words."""

    tool: Tool
    arguments: Json
    borrows: bool = False  # a value comes, or will come, from outside the clause
    picks: bool = False  # a value is chosen among the rows of a result
    context: frozenset[str] = field(default_factory=frozenset)  # stems that say where borrowed values come from


class Account:
    """One clause, read as one call."""

    def __init__(self, reading: Reading, use: Use, examples: Sequence[Example] = ()) -> None:
        self._reading, self._use, self._examples = reading, use, examples
        self._profile = Profile(use.tool)
        self._lows = [word.low for word in reading.words]
        self._values = leaves(use.tool.schema, use.arguments)
        self._opening = _POLITE.match(" ".join(self._lows) + " ")[0].split()  # type: ignore[index]

    @property
    def is_whole(self) -> bool:
        return not self.unused and self.is_ordered

    @cached_property
    def is_ordered(self) -> bool:
        if self._follows_an_example or self._verb:
            return True
        said = frozenset(self._reading.stems)
        return not self._profile.changes and bool(said & self._subject or lexicon.READING_VERBS & set(self._lows))

    @cached_property
    def unused(self) -> list[int]:
        if self._follows_an_example:
            return []
        words = self._reading.words
        meant = self._verb | self._stated | self._selection | {at for at in range(len(words)) if self._is_subject(at)}
        meant |= {at for at, low in enumerate(self._lows) if low in _REFERENCES and self._use.borrows}
        used = meant | self._courtesies | {at for at, low in enumerate(self._lows) if low in _FILLERS}
        used |= {at for at, low in enumerate(self._lows) if low in _QUOTES and {at - 1, at + 1} & self._stated}
        if not self._profile.changes:
            used |= {at for at, low in enumerate(self._lows) if low in _ASKING}
        used |= {at for at, low in enumerate(self._lows) if low in _LINKS and self._introduced(at) in meant}
        return [at for at, word in enumerate(words) if at not in used or word.text in _ASPECT_MARKS]

    def _introduced(self, link: int) -> int:
        following = range(link + 1, len(self._lows))
        return next((at for at in following if self._lows[at] not in _FILLERS | _QUOTES), -1)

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
        """The imperative that opens the clause, with its particle, if it is the tool's own action."""
        words, start = self._reading.words, len(self._opening)
        if self._lows[start + 1 : start + 2] == [":"] and start in self._stated:  # `/srv/app: switch to main`
            start += 2
        chinese = [at for at, word in enumerate(words) if not word.text.isascii() and word.low in lexicon.VERBS]
        for at in [start, *chinese[:1]] if start < len(words) else ():
            if at not in self._reading.quoted and self._profile.is_ordered_by(self._lows, at):
                return {at, *senses.particle(self._lows, at)}
        return set()

    @cached_property
    def _subject(self) -> frozenset[str]:
        named = frozenset[str]().union(*(stems(" ".join(map(str, slot.path))) for slot, _ in self._values))
        return self._profile.subject | named | self._use.context

    def _is_subject(self, at: int) -> bool:
        word = self._reading.words[at]
        if word.kind != "word" or not word.is_content or word.low in _QUALIFIERS:
            return False
        kin = senses.things(self._subject)
        return all(one in self._subject or senses.things([one]) & kin for one in stems(word.low) or [word.low])

    @cached_property
    def _selection(self) -> set[int]:
        """The words that choose rows, as far as the runtime knows them."""
        if not self._use.picks:
            return set()
        places = {at for at, low in enumerate(self._lows) if low in SELECTORS or stem(low) in MEASURES}
        places |= {at + 1 for at in places if self._lows[at] == "top" and self._reading.word(at + 1).text.isdecimal()}
        line = " ".join(self._lows)
        if found := COMPARISON.search(line):
            places.update(range(line.count(" ", 0, found.start()), line.count(" ", 0, found.end()) + 1))
        return places

    @cached_property
    def _stated(self) -> set[int]:
        """The words that give the call's values, or those of the other targets that are listed with one."""
        places: set[int] = set()
        for slot, value in self._values:
            for found in mentions(slot, value, self._reading):
                if self._is_a_value(slot, found):
                    places.update(range(found.first, found.last + 1))
                    places |= self._listed_with(slot, found) | self._bound(slot, found)
        return places | {at for at in self._reading.identifiers if self._is_taken_apart(at)}

    def _is_a_value(self, slot: Slot, found: Candidate) -> bool:
        reading, cue = self._reading, self._cue(found)
        words, label = reading.words[found.first : found.last + 1], set(slot.label.split())
        is_named = bool(slot.name_stems & set(reading.stems[max(found.first - 3, 0) : found.last + 3]))
        if (cue == "from" and label & _ENDS) or (cue == "to" and label & lexicon.OPENING_NAMES - {"new"}):
            return False
        if "quote" in found.features or slot.kind in ("choice", "flag"):
            return True
        if any(one.first == found.first and one.unit and one.unit.dimension == "time" for one in reading.quantities):
            lasts = bool(slot.unit or slot.expects & {"duration", "date", "datetime"})
            return lasts and (cue == "in") == slot.mentions("delay") if self._profile.changes else lasts
        if "moment" in found.features:  # `tomorrow` says when to act, and not until when
            return is_named or bool(label & _ENDS) == (cue in lexicon.CLOSING_CUES)
        if len(words) == 1 and words[0].kind in IDENTIFIERS:
            return slot.required or is_named or not is_prose(slot.label)
        timed = any(found.first <= one.first <= found.last for one in reading.moments)
        if timed or any(word.low in _QUALIFIERS for word in words):
            return False
        if is_prose(slot.label):
            is_sole = slot.required and len(self._use.arguments) == 1
            return is_sole or is_named or cue in lexicon.QUOTING_WORDS | {":", "because"}
        is_a_name = len(words) == 1 or "phrase" not in found.features or all(word.text.istitle() for word in words)
        return is_a_name and words[0].is_content and words[0].low not in SELECTORS and (slot.required or is_named)

    def _cue(self, found: Candidate) -> str:
        before = (self._reading.word(at).low for at in range(found.first - 1, found.first - 4, -1))
        return next((low for low in before if low not in lexicon.ARTICLES | _QUOTES), "")

    def _bound(self, slot: Slot, found: Candidate) -> set[int]:
        """`until` counts only before a value for the end of something, and `since` before one for its start."""
        label, before = set(slot.label.split()), self._reading.word(found.first - 1).low
        ends, starts = label & _ENDS, label & lexicon.OPENING_NAMES
        agrees = (ends and before in ("until", "till")) or (starts and before == "since") or before in label
        return {found.first - 1} if agrees else set()

    def _listed_with(self, slot: Slot, found: Candidate) -> set[int]:
        if is_prose(slot.label) or not (slot.required or sum(one is slot for one, _ in self._values) > 1):
            return set()
        run = companions(found, [found, *offered(slot, self._reading)], self._reading)
        between = range(run[0].first, run[-1].last + 1)
        items = {at for one in run if self._is_like(one, found) for at in range(one.first, one.last + 1)}
        if len(run) < 2 or not all(at in items or self._lows[at] in {",", "and"} | _QUOTES for at in between):
            return set()
        return set(between)

    def _is_like(self, other: Candidate, found: Candidate) -> bool:
        """A plain word after a comma may be a remark, as in `disable bob, maybe`, unless it too is a value."""
        is_plain = self._reading.word(other.first).kind == "word" and "quote" not in other.features
        if not is_plain or other is found or any(value == other.value for _, value in self._values):
            return True
        return "and" in self._lows[min(other.first, found.first) :] and self._lows[other.first] not in _QUALIFIERS

    def _is_taken_apart(self, at: int) -> bool:
        """Whether the call uses every part of a word such as `org/repo#88`, apart from the frame of a URL."""
        whole = rest = refang(self._reading.words[at].text)
        for value in sorted((str(value) for _, value in self._values), key=len, reverse=True):
            rest = re.sub(rf"(?<![\w-]){re.escape(value)}(?![\w-])", " ", rest) if value else rest
        return rest != whole and stems(re.sub(r"^\w+://[^/ ]*", "", rest)) <= self._subject

    @cached_property
    def _follows_an_example(self) -> bool:
        """The operator has said what these very words mean."""
        own = [one for one in self._examples if one.tool == self._use.tool.name]
        readings = ((Reading(one.request[:2000], self._reading.now), one.arguments) for one in own)
        frame = self._frame(self._reading, self._use.arguments) if own else None
        return any(self._frame(reading, arguments) == frame for reading, arguments in readings)

    def _frame(self, reading: Reading, arguments: Json) -> list[str]:
        """The words, with each value replaced by its parameter's name."""
        frame = [word.low for word in reading.words]
        for slot, value in leaves(self._use.tool.schema, arguments):
            for found in mentions(slot, value, reading):
                if found.first == found.last or "phrase" not in found.features or "quote" in found.features:
                    frame[found.first : found.last + 1] = [f"<{slot.name}>", *[""] * (found.last - found.first)]
        return [low for low in frame if low and low not in _FILLERS and low != "please"]
