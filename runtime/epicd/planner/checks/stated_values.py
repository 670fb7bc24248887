"""Finds the words of a clause that state a call's values. Strict, since a model may put any words into a value."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from epicd.domain.names import wordset
from epicd.planner.profile import DRASTIC, ToolProfile
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.lexicon import QUOTE_MARKS, is_prose
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import IDENTIFIERS, refang, stems
from epicd.planner.values.candidates import SlotCandidate, candidates_for, listed_with, mentions
from epicd.planner.values.slots import Slot

_GLUE = lexicon.ARTICLES | wordset("of is are it to in on from for with and 's")  # allowed in unquoted text
_NO_NAME = lexicon.VERBS | lexicon.SELECTORS | wordset("later maybe soon nobody nothing none everybody")
_STATES = wordset("complete done ok successful unsuccessful underway overdue necessary unnecessary")
# Matches a remark after a query: a comment, text after the final `;`, or a word that SQL never puts after a value.
_REMARK = re.compile(r"(?i)--|;\s*\S|(?:\s\d+|\S')\s+(?!(?:and|or|where|order|group|limit|returning)\b)[a-z][a-z ]*+$")


class StatedValues:
    def __init__(self, parsed: ParsedText, profile: ToolProfile, values: Sequence[tuple[Slot, Any]], verb: int) -> None:
        """`verb` is the index at which the clause's verb would be."""
        self._parsed, self._profile, self._values, self._verb = parsed, profile, values, verb
        found = [(slot, one) for slot, value in values for one in mentions(slot, value, parsed)]
        self.found = [(slot, one) for slot, one in found if self._is_a_value(slot, one) and self._fits_cue(slot, one)]

    @property
    def wrongly_copied(self) -> set[int]:
        """The words that a required value copies although they name nothing, and those that two parameters share."""
        given, lows = {slot.path for slot, _ in self.found}, self._parsed.lows
        copied = {str(value).lower() for slot, value in self._values if slot.required and slot.path not in given}
        texts = {(slot.path, value.lower()) for slot, value in self._values if isinstance(value, str)}
        takers = Counter(value for _, value in texts)
        shared = {value for value, count in takers.items() if count > max(1, lows.count(value))}
        return self._parsed.find(copied | shared)

    def places(self, subject: frozenset[str]) -> set[int]:
        """The indexes of the values, of other targets listed with them, and of cues such as `until`."""
        places = {at for at, word in enumerate(self._parsed.words[:400]) if self._is_taken_apart(word.text, subject)}
        for slot, found in self.found:
            run = self._list_of(slot, found)
            items = [value for other, value in self._values if other.path == slot.path]
            listed = [one.value for one in run]
            is_mixed = len(run) > 1 and any(value in listed for other, value in self._values if other.path != slot.path)
            if not self._profile.changes or (all(item in listed for item in items) and not is_mixed):
                places |= {
                    *range(run[0].first, run[-1].last + 1),
                    *self._range_cue(slot, found),
                    *self._count_words(run),
                }
        return places

    def _is_a_value(self, slot: Slot, found: SlotCandidate) -> bool:
        parsed, cue, words = self._parsed, self._cue(found), self._parsed.words[found.first : found.last + 1]
        is_named = bool(slot.name_stems & set(parsed.stems[max(found.first - 3, 0) : found.last + 3]))
        is_introduced = is_named or cue in lexicon.TEXT_CUES or not (is_prose(slot.label) and self._profile.changes)
        if found.form in ("query", "quote", "choice", "flag", "zone"):
            return not self._may_hide_words(slot, found) and (slot.required or is_introduced)
        if any(one.first == found.first and one.is_a_duration for one in parsed.quantities):
            is_timely = (cue == "in") == slot.mentions("delay") or not self._profile.changes  # `in an hour` says when
            return is_timely and (found.form in ("amount", "moment") or "duration" in slot.expects)
        if found.form == "moment":  # `tomorrow` says when to act, and not until when
            return is_named or (slot.role == -1) == (cue in lexicon.CLOSING_CUES)
        if len(words) == 1 and words[0].kind in IDENTIFIERS:
            is_widened = self._profile.changes and str(found.value).lower() not in (words[0].low, refang(words[0].low))
            return not is_widened and is_introduced and (slot.required or is_named or not is_prose(slot.label))
        if parsed.dated.intersection(found.places):
            return False
        if is_prose(slot.label):
            # Free text could hide a condition, so a drastic change takes only a quotation.
            others = [word.low for word in words if not word.is_content]
            is_a_phrase = len(others) < len(words) and _GLUE.issuperset(others)
            return is_a_phrase and (is_named or cue in lexicon.TEXT_CUES) and not self._profile.actions & DRASTIC
        if found.form == "number":
            is_a_count = slot.is_a_limit and cue not in lexicon.PREPOSITIONS
            following = parsed.word(found.last + 1)
            counts_another = following.is_content and not stems(following.low) & slot.name_stems and not is_a_count
            is_unclear = counts_another or (cue in ("by", "at", "from") and cue not in slot.label)
            is_unclear |= words[-1].low[-1].isalpha() and words[-1].kind != "word"
            return (slot.required or is_named or is_a_count) and not (is_unclear and self._profile.changes)
        is_titled = all(word.text.istitle() for word in words)
        is_a_name = self._is_a_name(found.first, is_named) if len(words) == 1 else is_titled
        return is_a_name and (slot.required or is_named)

    def _may_hide_words(self, slot: Slot, found: SlotCandidate) -> bool:
        """Whether a query may end in a remark, or a quoted sentence went to a parameter that takes no text."""
        if found.form == "query":
            return self._profile.changes and bool(_REMARK.search(found.value))
        has_a_text = any(is_prose(one.label) for one, _ in self._values)
        return found.form == "quote" and " " in found.value and has_a_text and not is_prose(slot.label)

    def _is_a_name(self, at: int, is_labelled: bool = False) -> bool:
        """Whether the single plain word at this index can be a name."""
        word = self._parsed.words[at]
        needs_a_label = word.is_inflected("ed", "ing", "ly") or word.low in _STATES or synonyms.actions(word.low)
        is_ordinary = word.low in _NO_NAME or synonyms.things(stems(word.low)) or (needs_a_label and not is_labelled)
        is_called_so = self._parsed.low(at - 1) in ("named", "called")
        return is_called_so or (word.is_content and not is_ordinary and at not in self._parsed.dated)

    def _fits_cue(self, slot: Slot, found: SlotCandidate) -> bool:
        """Whether the words before the value allow it for this slot, rather than point to another slot."""
        cue, others = self._cue(found), [one for one, _ in self._values if one.path != slot.path]
        if slot.agreement(cue) < 0:
            return False
        # In `remove_user_from_group`, the name says which value follows `from`.
        named = dict(pairwise(self._profile.words)).get(cue, "") if cue in lexicon.PREPOSITIONS else cue
        label = stems(named) if found.first != self._verb + 1 or found.form == "words" else frozenset()
        if found.form != "choice" and not label & slot.name_stems and any(label & one.name_stems for one in others):
            return False
        is_the_object = found.first == self._verb + 1 and found.form == "identifier"
        has_a_target = any(one.required and not is_prose(one.label) and one.kind == "text" for one in others)
        return not (is_the_object and has_a_target and (is_prose(slot.label) or not slot.required or slot.role < 0))

    def _cue(self, found: SlotCandidate) -> str:
        before = (self._parsed.low(at) for at in range(found.first - 1, found.first - 4, -1))
        return next((low for low in before if low not in lexicon.ARTICLES | QUOTE_MARKS), "")

    def _range_cue(self, slot: Slot, found: SlotCandidate) -> set[int]:
        """The cue that fits the value, if any: `until` before an end, `since` before a start, `last` before a span."""
        before = self._parsed.low(found.first - 1)
        is_a_span = found.form in ("amount", "moment", "number") and not self._profile.changes
        agrees = {"until": -1, "till": -1, "since": 1}.get(before) == slot.role or before in slot.label.split()
        return {found.first - 1} if agrees or (is_a_span and before in ("last", "past", "top", "first")) else set()

    def _list_of(self, slot: Slot, found: SlotCandidate) -> list[SlotCandidate]:
        if is_prose(slot.label) or not (slot.required or sum(one.path == slot.path for one, _ in self._values) > 1):
            return [found]
        words = enumerate(self._parsed.words[:400])
        names = [SlotCandidate(word.text, at, at, "words") for at, word in words if self._is_a_name(at)]
        return listed_with(found, names if found.form == "words" else candidates_for(slot, self._parsed), self._parsed)

    def _count_words(self, run: Sequence[SlotCandidate]) -> set[int]:
        """The words that count a list, such as `these three` in `these three hashes: a, b and c`."""
        counts = {one.first for one in self._parsed.quantities if one.value == len(run) and one.last < run[0].first}
        pointers = {at for at, low in enumerate(self._parsed.lows[: run[0].first]) if low in ("these", "both")}
        return counts | pointers if len(run) > 1 else set()

    def _is_taken_apart(self, word: str, subject: frozenset[str]) -> bool:
        """Whether the call uses every part of a word such as `org/repo#88`, in order. A URL's host may be unused."""
        whole = rest = refang(word)
        parts = [str(value) for _, value in self._values if str(value) and str(value) in whole and str(value) != whole]
        for part in sorted(parts, key=len, reverse=True):
            rest = re.sub(rf"(?<![\w-]){re.escape(part)}(?![\w-])", " ", rest)
        is_divided = len(parts) > 1 or ("://" in whole and not self._profile.changes) or whole[1:] in parts
        texts = [part for part in parts if not part.isdecimal()]
        is_divided &= texts == sorted(texts, key=whole.index) or not self._profile.changes
        return is_divided and rest != whole and stems(re.sub(r"^\w+://[^/ ]+", "", rest)) <= subject
