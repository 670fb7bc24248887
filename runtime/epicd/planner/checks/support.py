"""Checks a model's arguments against the request: drops unsupported options, and keeps a literal query whole."""

from typing import Any

from epicd.domain.models import WordEmbedder
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.checks.sources import SourceTracer
from epicd.planner.profile import profile_of
from epicd.planner.schema import alternatives, simplify_schema
from epicd.planner.text.parsed_text import MAX_MENTIONS, ParsedText
from epicd.planner.text.words import alphanumeric, parts_of, stems
from epicd.planner.values import hints
from epicd.planner.values.candidates import mentions
from epicd.planner.values.slots import Path, Slot, assemble, leaves

_ALIKE = 0.4  # the cosine at which an unused word of the request may stand for a value
_GENERIC = stems("id name type value include use")


class SupportCheck:
    """Lenient, since a value may fairly paraphrase the request. The checks of sources and doubts are strict."""

    def __init__(self, parsed: ParsedText, embedder: WordEmbedder, tool: Tool, task: Task) -> None:
        self.parsed, self.embedder, self.tool, self.task = parsed, embedder, tool, task
        self.tracer = SourceTracer(tool, task)

    def drop_unsupported(self, arguments: Json) -> Json:
        return self._members(simplify_schema(self.tool.described_schema), (), arguments, arguments)

    def is_supported(self, path: Path, value: Any, arguments: Json) -> bool:
        """Whether anything in the task supports this value. `arguments` are the call's, with or without the value."""
        spare = self.unused_words(arguments, without=path)
        ends = {slot.role for slot, _ in leaves(self.tool.described_schema, arguments) if slot.expects & hints.MOMENTS}
        held = [self.is_stated(*leaf) or self._is_implied(*leaf, spare, ends) for leaf in self.leaves(path, value)]
        return any(held) and (not isinstance(value, list) or 2 * sum(held) >= len(held))

    def is_stated(self, slot: Slot, value: Any) -> bool:
        return self.tracer.source(slot, value).kind in ("request", "result", "config")

    def leaves(self, path: Path, value: Any) -> list[tuple[Slot, Any]]:
        return leaves(self.tool.described_schema, assemble([(path, value)]))

    def unused_words(self, arguments: Json, without: Path | None = None) -> list[int]:
        """The request's content words that are not these values, their labels or the tool's name."""
        parsed, named = self.parsed, profile_of(self.tool).name_stems
        values = leaves(self.tool.described_schema, arguments)
        values = [one for one in values if not without or one[0].path[: len(without)] != without]
        used = {at for slot, value in values for one in mentions(slot, value, parsed) for at in one.places}
        texts = {str(value) for _, value in values}
        urls = (at for at in parsed.identifiers if parsed.words[at].kind == "url")
        used |= {at for at in urls if not texts.isdisjoint(parts_of(parsed.words[at].text))}
        for slot, value in values:
            named |= stems(str(value)[:4000]) if slot.takes_a_query else slot.name_stems
        content = (at for at, word in enumerate(parsed.words) if word.is_content)
        return [at for at in content if at not in used and parsed.stems[at] not in named]

    def similarity(self, text: str, spare: list[int]) -> float:
        """The cosine between the text and the most similar of these words."""
        words = [self.parsed.lows[at] for at in spare[:MAX_MENTIONS] if self.parsed.words[at].kind == "word"]
        vectors = self.embedder.embed([text.replace("_", " ")[:80] or "nothing", *words])
        return float((vectors[1:] @ vectors[0]).max(initial=0))

    def _members(self, node: Json, path: Path, members: Json, arguments: Json) -> Json:
        """Parameters that the schema does not name are left for the gate to judge."""
        options = [one for one in alternatives(node) if members.keys() & one.get("properties", {}).keys()]
        kept: Json = {}
        for name, value in members.items():
            described = [one["properties"][name] for one in options if name in one["properties"]]
            required = not described or any(name in one["required"] for one in options)
            if described and isinstance(value, dict):
                value = self._members(described[0], (*path, name), value, arguments)
            elif described and isinstance(value, str):
                value = self._whole_query(Slot((*path, name), alternatives(described[0])[0], required), value)
            if required or self.is_supported((*path, name), value, arguments):
                kept[name] = value
        return kept

    def _whole_query(self, slot: Slot, value: str) -> str:
        whole = self.parsed.query.text.rstrip("; ") if self.parsed.query and slot.takes_a_query else ""
        return whole if whole and value.strip() in whole else value

    def _is_implied(self, slot: Slot, value: Any, spare: list[int], ends: set[int]) -> bool:
        """`ends` has the roles of the call's times. One time in the request may give both ends of a range."""
        parsed, text = self.parsed, str(value)
        said = frozenset[str]().union(*(stems(parsed.lows[at][:80]) for at in spare))
        if slot.name_stems & said - _GENERIC:
            return True
        if slot.expects & hints.MOMENTS:
            is_free = slot.required or (slot.role and -slot.role in ends)
            has_a_time = any(
                is_free or not {*range(one.first, one.last + 1)}.isdisjoint(spare) for one in parsed.moments
            )
            return has_a_time or any(parsed.words[at].kind == "number" for at in spare)
        if slot.kind == "flag":
            words = {parsed.stems[at] for at in spare}
            return len(slot.gist_stems & words) > 1 or self.similarity(slot.label, spare) >= _ALIKE
        if isinstance(value, int | float):
            is_explained = f"{value} " in slot.description and bool(stems(slot.description) & said)
            return is_explained or any(one.first in spare for one in parsed.quantities)
        is_abbreviated = any(len(low := parsed.lows[at]) > 2 and alphanumeric(text).startswith(low) for at in spare)
        meanings = [text, slot.label] if slot.kind == "choice" else [text]
        is_alike = (self.similarity(one, spare) >= _ALIKE for one in meanings)
        return is_abbreviated or bool(stems(text) & said) or any(is_alike)
