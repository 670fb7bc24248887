"""What a tool's name and description say that it does, and to what."""

import re
from collections.abc import Sequence
from functools import cached_property

from epicd.domain.tools import Tool
from epicd.planner.text import lexicon, senses
from epicd.planner.text.quantities import UNITS
from epicd.planner.text.words import name_words, stem, stems

VAGUE = stems("get set api tool function data info information given specific specified provided based using return")
READING = frozenset(("get", "search", "calculate", "scan"))
DRASTIC = frozenset(("block", "unblock", "isolate", "disable", "revoke", "kill", "reset", "delete", "restart"))
_REVERSING = frozenset(("release", "unblock", "enable", "delete", "kill", "revert", "close"))
_READING_VERBS = stems(" ".join(lexicon.READING_VERBS) + " return provide explain convert")
_FIRST_CLAUSE = re.compile(r"[.;(\n]|\b(?:until|if|unless|when|without|but|or|so|after|before)\b")


class Profile:
    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self.words = name_words(tool.own_name[:200]) or ["tool"]
        self.name = " ".join(self.words)
        self.purpose = tool.description[:400]
        self.name_stems = stems(self.name) - VAGUE
        self.purpose_stems = stems(self.purpose) - self.name_stems - VAGUE

    @cached_property
    def _opening(self) -> list[str]:
        return name_words(self.purpose[:80])

    @cached_property
    def actions(self) -> frozenset[str]:
        """From the name's first verb. A name such as `file_report` has none, so the description's must agree."""
        opening = self._opening
        described = senses.action_at(opening, 0) if opening else frozenset()
        for index, low in enumerate(self.words):
            if found := senses.action_at(self.words, index):
                if opening and stem(opening[0]) == stem(low):
                    return described or found
                if found & described or not (low in lexicon.ALSO_NOUNS or low.endswith(("ed", "ing", "s"))):
                    return found
        return described

    @cached_property
    def changes(self) -> bool:
        """True unless something says that the tool only reads. A drastic name outweighs the server's own word."""
        if self._tool.destructive or self.actions & DRASTIC or self._tool.read_only is False:
            return True
        if self._tool.read_only:
            return False
        if {"and", "or"} & set(self.words):
            return True
        if self.actions:
            return not self.actions <= READING - {"scan"}
        return not {stem(low) for low in (self.words[0], *self._opening[:1])} & _READING_VERBS

    @cached_property
    def subject(self) -> frozenset[str]:
        """The stems that a request may use for what the tool works on. For a change, its action is not among them."""
        named = stems(f"{self._tool.server} {self.name}")
        if not self.changes:
            return named | stems(self.purpose)
        described = name_words(_FIRST_CLAUSE.split(self.purpose, 1)[0])[1:]
        nouns = [low for low in described if low not in UNITS and low not in lexicon.VERBS - lexicon.ALSO_NOUNS]
        own = {stem(low) for low in (*self.words, *nouns) if senses.action_at([low], 0) & self.actions & DRASTIC}
        return (named | stems(" ".join(nouns))) - own - {stem(self._verb)}

    @cached_property
    def _verb(self) -> str:
        opening = stem(self._opening[0]) if self._opening else ""
        verbs = [low for low in self.words if stem(low) == opening] or [*filter(lexicon.VERBS.__contains__, self.words)]
        return verbs[0] if verbs else self.words[0]

    def is_ordered_by(self, lows: Sequence[str], at: int) -> bool:
        """Whether the word at this place is the tool's verb, or can mean nothing else, in the imperative."""
        verb, asked = lows[at], senses.action_at(lows, at)
        if verb != self._verb and verb.endswith(("ed", "ing", "ion", "ions", "es")):
            return False
        # `Quarantine` does not order `quarantine_release`, nor does `lift the block` order `lift`.
        reversals = {sense for low in self.words for sense in senses.action_at([low], 0) if stem(low) != stem(verb)}
        if self.changes and reversals & _REVERSING and not reversals & asked and not self.actions <= asked:
            return False
        if verb == self._verb:
            return not (reversals & _REVERSING) or bool(reversals & asked) or not asked & DRASTIC
        is_described = bool(self._opening) and stem(verb) == stem(self._opening[0]) and not asked - self.actions
        return is_described or bool(asked and asked <= self.actions | READING and asked & self.actions)
