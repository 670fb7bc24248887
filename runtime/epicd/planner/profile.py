"""Infers from a tool's name and description what it does, and to what."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from epicd.domain.names import wordset
from epicd.domain.tools import Tool
from epicd.knowledge.stemming import light_stem
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.quantities import UNITS
from epicd.planner.text.words import name_words, stems

VAGUE = stems("get set api tool function data info information given specific specified provided based using return")
READING = frozenset(("get", "search", "calculate", "scan"))
DRASTIC = frozenset(("block", "unblock", "isolate", "disable", "revoke", "kill", "reset", "delete", "restart"))
REVERSING = frozenset(("release", "unblock", "enable", "delete", "kill", "revert", "close"))
_READING_VERBS = stems(" ".join(lexicon.READING_VERBS) + " return provide explain convert translate predict")
_EITHER = wordset("resolve report give return")  # Only the `-s` form of these surely means a read.
_CHANGING_VERBS = lexicon.VERBS - lexicon.READING_VERBS - wordset("convert translate cat tail")
_PLAIN_READS = wordset("get list show describe read")
_LOOKING = _PLAIN_READS | wordset("search find lookup count view inspect status diff calculate tail cat")
_FINAL = wordset("delete remove erase purge destroy"), wordset("kill terminate")
_UNDONE = {"release": "isolation quarantine containment", "unblock": "block ban blocklist"}
_PARAMETERS = re.compile(r"\n\s*(?:Args|Arguments|Parameters):")
_FIRST_CLAUSE = re.compile(r"[.;(\n]|\b(?:until|if|unless|when|without|but|or|so|after|before)\b")


class ToolProfile:
    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self.words = name_words(tool.own_name[:200]) or ["tool"]
        self.name = " ".join(self.words)
        self.purpose = _PARAMETERS.split(tool.description[:400])[0]  # without the list of parameters
        self.name_stems = stems(self.name) - VAGUE
        self._is_declared_to_change = tool.destructive or tool.read_only is False
        self.is_deprecated = "deprecated" in self.purpose.lower()

    @cached_property
    def _opening(self) -> list[str]:
        return name_words(self.purpose[:80])

    @cached_property
    def actions(self) -> frozenset[str]:
        """The actions of the name's first verb. For a word that may be a noun, the description must agree."""
        opening = self._opening
        described = synonyms.action_at(opening, 0) if opening else frozenset()
        for index, low in enumerate(self.words):
            if found := synonyms.action_at(self.words, index):
                if opening and light_stem(opening[0]) == light_stem(low) and not synonyms.particle(self.words, index):
                    return described or found
                if found & described or not (low in lexicon.ALSO_NOUNS or low.endswith(("ed", "ing", "s"))):
                    return found
        return described

    @cached_property
    def changes(self) -> bool:
        """True unless something says that the tool only reads. A drastic name overrides the server's annotation."""
        if self._is_declared_to_change:
            return True
        verbs, opening = [low for low in self.words if low in _CHANGING_VERBS], "".join(self._opening[:1])
        is_said_to_read = light_stem(opening) in _READING_VERBS and opening not in _EITHER
        does_two_things = not {"and", "or"}.isdisjoint(self.words)
        if self.words[0] in _PLAIN_READS and not does_two_things:
            return not (is_said_to_read or self._tool.read_only) and self.words[1:2] in (["add"], ["remove"], ["set"])
        if any(synonyms.actions(low) & DRASTIC for low in verbs):
            return True
        if self._tool.read_only or is_said_to_read:
            ends = {self.words[0], self.words[-1]}.intersection(verbs) - lexicon.ALSO_NOUNS
            return not self._tool.read_only and (does_two_things or bool(ends))
        is_named_to_read = self.words[0] in _LOOKING or (len(self.words) == 2 and self.words[1] in _LOOKING - {"list"})
        return bool(verbs) or opening in _CHANGING_VERBS or not is_named_to_read

    @property
    def is_known_to_change(self) -> bool:
        return self._is_declared_to_change or (not self.may_only_read and not self._has_only_reading_verbs)

    @property
    def may_only_read(self) -> bool:
        """True for `export_users`: its call is doubted as a change, but its result may still be rows to query."""
        return not (self._is_declared_to_change or (self.changes and self.actions))

    @property
    def seems_to_read(self) -> bool:
        """False for `archive_project` too, whose verb is a change although it has no known action."""
        is_a_change = self.changes and self.words[0] in _CHANGING_VERBS and not self.actions
        return not (self.is_known_to_change or is_a_change)

    @cached_property
    def _has_only_reading_verbs(self) -> bool:
        """True for `team.get_schedule`, "Retrieve…", which `changes` only because a noun of it could be a verb."""
        joined = [low for before, low in pairwise(self.words) if before in ("and", "or")]
        does_more = _CHANGING_VERBS.intersection(joined) or synonyms.actions(*self.words) & DRASTIC
        opening = "".join(self._opening[:1])
        is_said_to_read = light_stem(opening) in _READING_VERBS or bool(synonyms.actions(opening) & READING - {"scan"})
        return is_said_to_read and self.actions <= READING and not does_more

    @cached_property
    def subject(self) -> frozenset[str]:
        """The stems that a request may use for what the tool works on. A change's action is not among them."""
        named = stems(f"{self._tool.server} {self.name}")
        if not self.changes:
            return named | stems(self.purpose)
        described = name_words(_FIRST_CLAUSE.split(self.purpose, 1)[0])[1:]
        nouns = [low for low in described if low not in UNITS and low not in lexicon.VERBS - lexicon.ALSO_NOUNS]
        own = {light_stem(low) for low in (*self.words, *nouns) if synonyms.actions(low) & self.actions & DRASTIC}
        undone = stems(" ".join(_UNDONE.get(action, "") for action in self.actions))
        return (named | stems(" ".join(nouns)) | undone) - own - {light_stem(self._verb)}

    @cached_property
    def _verb(self) -> str:
        opening = light_stem(self._opening[0]) if self._opening else ""
        verbs = [low for low in self.words if light_stem(low) == opening]
        verbs += [low for low in self.words if low in lexicon.VERBS]
        return verbs[0] if verbs else self.words[0]

    @cached_property
    def _object(self) -> str | None:
        """The object of the description's verb, if it is in the name: `rule` for `revoke_rule`, "Remove a rule"."""
        words = name_words(_FIRST_CLAUSE.split(self.purpose, 1)[0])[1:]
        is_all = all(low in ("a", "an", "the") or low not in lexicon.FUNCTION_WORDS for low in words)
        return light_stem(words[-1]) if words and is_all and light_stem(words[-1]) in self.name_stems else None

    def is_a_verb(self, own: str) -> bool:
        is_first = own == light_stem(self.words[0]) == light_stem(self._verb)
        return own in _READING_VERBS or (is_first and bool(self.actions))

    def is_ordered_by(self, lows: Sequence[str], at: int) -> bool:
        """Whether the word at this index is the imperative of the tool's verb, or of an unambiguous synonym."""
        verb, asked = lows[at], synonyms.action_at(lows, at)
        if verb != self._verb and verb.endswith(("ed", "ing", "ion", "ions", "es")):
            return False
        # `Quarantine` does not order `quarantine_release`, nor does `lift the block` order `lift`.
        reversals = synonyms.actions(*(low for low in self.words if light_stem(low) != light_stem(verb)))
        if self.changes and reversals & REVERSING and not reversals & asked and not self.actions <= asked:
            return False
        if verb == self._verb:
            return not (reversals & REVERSING) or bool(reversals & asked) or not asked & DRASTIC
        is_described = bool(self._opening) and light_stem(verb) == light_stem(self._opening[0])
        is_described &= not asked - self.actions or self._object in [*map(light_stem, lows[at + 1 : at + 7])]
        is_its_noun = self.words[0] in ("add", "create", "post") and verb == self.words[-1]
        if is_described or (is_its_noun and not asked & DRASTIC):
            return True  # as `tag` orders `add_tag`
        if any(self._verb in words and verb not in words for words in _FINAL):
            return False  # `stop` is not `terminate`, and `clear` is not `delete`.
        return bool(asked and asked <= self.actions | READING and asked & self.actions)


def profile_of(tool: Tool) -> ToolProfile:
    return _profile(tool.server, tool.own_name, tool.description[:400], tool.destructive, tool.read_only)


@lru_cache(maxsize=1024)
def _profile(server: str, name: str, description: str, destructive: bool, read_only: bool | None) -> ToolProfile:
    return ToolProfile(Tool(server, name, description, {}, destructive, read_only))
