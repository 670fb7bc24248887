"""Has the embedded model write a tool's arguments key by key, each value under a grammar made from its schema.

The values that the rules found are a prior. A confident model outweighs the prior, so a better model needs no new
weights, and an unsure model falls back on the rules.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from epicd.domain.calls import DraftCall
from epicd.domain.models import LanguageModel
from epicd.domain.values import Json, shorten
from epicd.planner.model import prompts
from epicd.planner.model.composing import compose
from epicd.planner.model.priors import BORROWED, FIRM, GIVEN, ArgumentPriors
from epicd.planner.profile import profile_of
from epicd.planner.schema import alternatives, for_grammar, simplify_schema
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.words import alphanumeric
from epicd.planner.values.hints import MOMENTS
from epicd.planner.values.slots import Path, Slot

_FLOOR = 0.15  # the weight of a value that the rules did not suggest
_UNSTATED = 2.0  # the log-probability that a value loses if nothing in the task contains it
_UNSURE = math.log(0.05)  # An optional value that is less likely than this is dropped.
_UNSURE_QUERY = math.log(0.1)  # A less likely query is not sent to a tool that can change things.
_MANY_WAYS = 0.25  # scales the log-probability of a query or an object, which can be written in many ways
_MAX_DROPPED = 2  # unsupported options, after which the model is not asked for more


class MissingArgumentError(Exception):
    """The task gives no value for a required parameter."""

    def __init__(self, slot: Slot, why: str = "") -> None:
        self.slot, self.why = slot, why


@dataclass
class _Reply:
    text: str
    chance: float = 0.0  # the log-probability of the choices that were made in the current call


class CallWriter:
    """Writes one model reply, which has one or more calls to one tool."""

    def __init__(self, language: LanguageModel, priors: ArgumentPriors, situation: Callable[[str], str]) -> None:
        """`situation` puts a request in its context."""
        self._language, self._priors, self._review, self._tool = language, priors, priors.review, priors.filling.tool
        self._form, self._schema = language.call_format(), simplify_schema(self._tool.described_schema)
        shown = prompts.shorten_schema(self._schema, priors.words_to_show)
        self._prompt = prompts.for_arguments(self._form, self._tool, shown, situation(self._review.parsed.text))
        self._situation = situation
        self._separator = self._form.between or f"\n{self._form.opening}"
        self._reply = _Reply("")
        self._arguments: Json = {}

    def write(self) -> DraftCall:
        """Write the reply's next call. Raises MissingArgumentError."""
        lead = self._reply.text + self._separator if self._reply.text else self._form.opening
        if self._reply.text:
            self._priors = replace(self._priors, earlier=self._arguments)
        self._reply, self._arguments = _Reply(lead + self._tool.own_name + self._form.after_name), {}
        self._object(self._priors.alternative(self._schema), (), self._arguments)
        return DraftCall(self._tool.name, self._arguments, math.exp(self._reply.chance))

    def odds_of_another(self) -> float:
        options = [self._separator + self._tool.own_name, self._form.closing]
        more, done = self._language.choose(self._prompt, self._reply.text, options)
        return more - done

    def _object(self, node: Json, path: Path, members: Json) -> None:
        described = node.get("properties", {})
        required = [name for name in described if name in node["required"] or self._priors.is_sole_query((*path, name))]
        required.sort(key=lambda name: Slot((*path, name), described[name], required=True).takes_a_query)
        optional, dropped = [name for name in described if name not in required], 0
        self._reply.text += "{"
        for name in required:
            self._member(described[name], (*path, name), members, required=True, is_last=name == required[-1])
        while optional and dropped < _MAX_DROPPED:
            before = replace(self._reply)
            if not (name := self._next_key(optional, path, members)):
                break
            optional.remove(name)
            chosen = self._reply.chance
            try:
                self._member(described[name], (*path, name), members, required=False, is_last=True)
                is_supported = self._review.is_wanted((*path, name), members[name], self._arguments)
                is_supported &= self._reply.chance - chosen > _UNSURE
                slot = Slot((*path, name), described[name], required=False)
                is_supported &= not self._priors.is_shared(slot, members[name], {})
            except MissingArgumentError:
                is_supported = False
            if not is_supported:
                members.pop(name, None)
                self._reply, dropped = before, dropped + 1
        self._reply.text += "}"

    def _next_key(self, optional: Sequence[str], path: Path, members: Json) -> str | None:
        odds = {name: self._priors.odds_of((*path, name), self._arguments) for name in optional}
        if not (priors := {name: prior for name, prior in odds.items() if prior is not None}):
            return None
        # A small model goes through the keys in their listed order, so those that the rules filled are offered first.
        priors = {name: prior for name, prior in priors.items() if prior == GIVEN} or priors
        options = [f"{', ' * bool(members)}{_as_json(name)}:" for name in priors]
        *chances, end = self._language.choose(self._prompt, self._reply.text, [*options, "}"])
        return [*priors, None][self._pick([*map(sum, zip(chances, priors.values(), strict=True)), end])]

    def _member(self, node: Json, path: Path, members: Json, *, required: bool, is_last: bool) -> None:
        self._reply.text += f"{', ' * bool(members)}{_as_json(path[-1])}:"
        if "properties" in node:
            self._reply.text += " "
            self._object(node, path, members.setdefault(path[-1], {}))
            return
        slot = Slot(path, alternatives(node)[0], required)
        members[path[-1]] = value = self._value(slot, node, "}" if is_last else ",")
        self._reply.text += f" {_as_json(value)}"

    def _value(self, slot: Slot, node: Json, ending: str) -> Any:
        if query := self._priors.literal_query(slot):
            return query
        if slot.takes_a_query:
            return self._query(slot)
        priors = {_as_json(value): weight for value, weight in reversed(self._priors.values(slot, self._arguments))}
        guess = max(priors, key=priors.__getitem__, default="")
        written = self._language.write(self._prompt, self._reply.text, for_grammar(node), guess and guess + ending)
        if written is None:
            raise MissingArgumentError(slot)
        value, chance = self._review.normalize(slot, json.loads(written[0])), written[1]
        if slot.kind == "literal":
            self._reply.chance += chance * _MANY_WAYS
            return value
        if rivals := [one for one in priors if one != _as_json(value)]:
            options = [f" {one}{ending}" for one in (_as_json(value), *rivals)]
            chances = self._language.choose(self._prompt, self._reply.text, options)
            weights = [self._own_weight(slot, value, priors), *(math.log(_FLOOR + priors[one]) for one in rivals)]
            if best := self._pick([*map(sum, zip(chances, weights, strict=True))]):
                return json.loads(rivals[best - 1])
        else:
            self._reply.chance += chance
        if self._is_made_up(slot, value):
            raise MissingArgumentError(slot)
        return value

    def _query(self, slot: Slot) -> str:
        asked = self._priors.left_for_a_query(self._arguments)
        written = compose(self._language, self._review.embedder, self._tool, slot, asked, self._situation)
        if written is None or not (slot.accepts(written[0]) and self._review.is_relevant_query(written[0])):
            raise MissingArgumentError(slot)
        if omitted := self._review.omitted_from(written[0], asked):
            raise MissingArgumentError(slot, f"The query {shorten(written[0], 300)} leaves out {omitted}.")
        if written[1] < _UNSURE_QUERY and profile_of(self._tool).changes:
            raise MissingArgumentError(slot, f"The query {shorten(written[0], 300)} is only a guess.")
        self._reply.chance += written[1] * _MANY_WAYS
        return written[0]

    def _is_made_up(self, slot: Slot, value: Any) -> bool:
        is_open = slot.required and slot.kind not in ("choice", "flag")
        return is_open and self._review.is_made_up(slot, value, self._arguments)

    def _own_weight(self, slot: Slot, value: Any, priors: dict[str, float]) -> float:
        strongest = max(weight for one, weight in priors.items() if one != _as_json(value))
        only_describes = strongest == BORROWED and " " in str(value) and not is_prose(slot.label)
        is_unfit = only_describes or (strongest >= FIRM and self._is_made_up(slot, value))
        if is_unfit or self._priors.is_shared(slot, value, self._arguments):
            return -math.inf
        is_converted = bool(slot.unit or slot.expects & MOMENTS)  # The rules' arithmetic beats a small model's.
        # The schema's examples may show a fuller form than the request's words, which the model then supplies.
        may_be_fuller = slot.examples and not is_converted
        shorter = [priors[one] for one in priors if may_be_fuller and alphanumeric(one) in alphanumeric(value)]
        is_stated = all(self._review.is_stated(*leaf) for leaf in self._review.leaves(slot.path, value))
        weight = max([priors.get(_as_json(value), 0), *shorter])
        is_cut = any(one.startswith(_as_json(value)[:-1] + mark) for one in priors for mark in ":-_")
        if is_converted and strongest >= FIRM and not is_stated:
            return -math.inf
        # In `take jo out of sales, and put her in support`, the second part has its own group.
        is_another_parts = str(value) in self._review.task.request and str(value) not in self._review.parsed.text
        is_another_parts &= not weight
        is_excused = (is_stated and not (is_cut or is_another_parts)) or shorter or is_prose(slot.label)
        return math.log(_FLOOR + weight) - (0 if is_excused else _UNSTATED * (1 + is_converted))

    def _pick(self, scores: Sequence[float]) -> int:
        best = max(range(len(scores)), key=scores.__getitem__)
        self._reply.chance -= math.log(sum(math.exp(score - scores[best]) for score in scores))
        return best


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
