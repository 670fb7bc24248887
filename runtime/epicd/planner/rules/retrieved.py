"""Finds the facts in a run's retrieved context: its memories, notes and passages.

A call's result was asked for, so any value in it may be the one meant. Retrieved context is only related, so it gives a
value only where it defines the request's own words, or says what a parameter should be.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.calls import Call, Source
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.rules.definitions import ValueDefinition, find_definitions, naming_stems, phrases
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import STRUCTURED, stems
from epicd.planner.values.candidates import fits, is_strict
from epicd.planner.values.slots import Slot

_MEMORY, _NOTES, PASSAGE = "attached.memory", "attached.notes", "attached.passage"
_DENIAL = r"\b(?:not|isn't|no longer) (?:at )?"
_ROLES = stems("attacker offender intruder culprit suspect source sender victim target")  # differ by case
_MAX_WORDS = 400  # of a request whose descriptions are resolved
_SORTS = stems("account user login")  # `The contractor's account` is the contractor.
_DEFAULT = stems("default")
_TARGETS = STRUCTURED | {"host", "user"}


def is_retrieved(call: Call) -> bool:
    return call.tool in (_MEMORY, _NOTES, PASSAGE)


def was_looked_up(call: Call) -> bool:
    """False for notes, which are given with every request."""
    return call.tool in (_MEMORY, PASSAGE)


def text_of(doc: Call) -> str:
    return _member(doc, "text") or doc.result or ""


def best_recalled(call: Call) -> str:
    """The call's result. For `recall_memory`, only the first memory, which may correct the later ones."""
    best = call.value[0] if call.own_name == "recall_memory" and isinstance(call.value, list) and call.value else None
    return json.dumps(best) if isinstance(best, dict) and "saved_at" in best else call.result or ""


@dataclass(frozen=True, eq=False)
class RetrievedFact:
    doc: Call
    definition: ValueDefinition

    @property
    def source(self) -> Source:
        return Source("result", self.doc.id, self.doc.tool, shorten(self.definition.text, 200))

    @property
    def is_authoritative(self) -> bool:
        """Whether the agent is meant to follow this fact. A passage may be an example, and a run is only history."""
        return self.doc.tool != PASSAGE and _member(self.doc, "kind") != "run"

    @property
    def precedence(self) -> tuple[int, str]:
        return _precedence(self.doc)

    def suits(self, slot: Slot) -> bool:
        item, kind = slot.scalar, self.definition.kind
        if item.kind not in ("text", "number", "choice") or is_prose(slot.label):
            return False
        if (is_strict(item) or (item.expects & _TARGETS and kind != "word")) and not fits(item, kind):
            return False
        return all(item.accepts(item.converted(value)) for value in self.definition.values)


def facts_in(calls: Sequence[Call]) -> list[RetrievedFact]:
    found = []
    for doc in filter(is_retrieved, calls):
        # From the memory of a run, use only the request: the results of its calls may be out of date.
        text = text_of(doc).partition("\n")[0] if _member(doc, "kind") == "run" else text_of(doc)
        found += [RetrievedFact(doc, definition) for definition in find_definitions(text)]
    return [fact for fact in found if not any(_retracts(call, fact) for call in calls if call.tool == _MEMORY)]


def _precedence(doc: Call) -> tuple[int, str]:
    """The more trusted text prevails, and then the newer. Otherwise planted text could correct what a person saved."""
    return -doc.trust.distrust, _member(doc, "saved_at")


def _retracts(memory: Call, fact: RetrievedFact) -> bool:
    """Whether a prevailing memory denies the fact, as `the jump host is no longer 10.0.0.1` does."""
    if _member(memory, "kind") == "run" or _precedence(memory) <= fact.precedence:
        return False
    text = text_of(memory)
    denied = {value for value in fact.definition.values if re.search(rf"{_DENIAL}{re.escape(value)}(?![.-]?\w)", text)}
    return bool(denied) and fact.definition.head <= stems(text)


def prevailing_fact(facts: Sequence[RetrievedFact]) -> RetrievedFact | None:
    """A fact corrects one about the same thing that has less precedence. Any other disagreement gives None."""
    facts = [fact for fact in facts if fact.is_authoritative] or facts
    best = max(facts, key=lambda fact: fact.precedence, default=None)
    for fact in facts:
        corrected = best and fact.definition.subject == best.definition.subject and fact.precedence < best.precedence
        if best and fact.definition.values != best.definition.values and not corrected:
            return None
    return best


def described_in(parsed: ParsedText, slot: Slot, facts: Sequence[RetrievedFact]) -> RetrievedFact | None:
    """The fact that defines a description in the request, such as `the jump host`."""
    said = naming_stems(parsed.words)
    descriptions = _descriptions(parsed) if facts and len(parsed.words) < _MAX_WORDS else []

    def is_described(fact: RetrievedFact) -> bool:
        subject = fact.definition.subject
        is_specific = bool(subject) and not (len(subject) == 1 and synonyms.things(subject))
        is_an_example = not fact.is_authoritative and bool(subject & _ROLES)
        is_its_kind = fits(slot.scalar, fact.definition.kind)
        is_wanted = is_its_kind or (slot.needed and fact.definition.kind == "word") or bool(subject & slot.name_stems)
        is_meant = any(fact.definition.head - _SORTS <= one <= subject and one for one in descriptions)
        return is_specific and is_meant and is_wanted and not is_an_example and fact.suits(slot)

    described = [*filter(is_described, facts)] if lexicon.DESCRIBING.intersection(parsed.lows) else []
    return prevailing_fact([one for one in described if one.definition.subject <= said] or described)


def _descriptions(parsed: ParsedText) -> list[frozenset[str]]:
    """Each phrase with its qualifier, since `the jump host in Paris` need not be `the jump host`."""
    found: list[frozenset[str]] = []
    for phrase in phrases(parsed.words):
        first = parsed.words.index(phrase[0])
        named = naming_stems(phrase[1:] if phrase[0].low in lexicon.VERBS else phrase) - _SORTS
        if found and parsed.low(first - 1) in ("in", "of", "at", "for") and phrase[0].text[0].isupper():
            found[-1] |= named
        else:
            found.append(named)
    return found


def default_for(slot: Slot, tool: Tool, facts: Sequence[RetrievedFact]) -> RetrievedFact | None:
    """A fact such as `queue: SECOPS` fills a required slot. An optional slot needs `default`; a target has none."""
    if slot.expects & _TARGETS - {"path"}:
        return None
    context = stems(f"{tool.server} {tool.own_name}") | _DEFAULT
    is_a_setting = slot.needed and not slot.expects & _TARGETS and not slot.name_stems & stems("id name target")

    def serves(fact: RetrievedFact) -> bool:
        said = fact.definition.subject | fact.definition.forms
        names_it = bool(said & slot.name_stems) and slot.name_stems - context <= said <= slot.name_stems | context
        return names_it and (is_a_setting or bool(said & _DEFAULT)) and fact.is_authoritative and fact.suits(slot)

    return prevailing_fact([*filter(serves, facts)])


def _member(doc: Call, name: str) -> str:
    return str(doc.value.get(name, "")) if isinstance(doc.value, dict) else ""
