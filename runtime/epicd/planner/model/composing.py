"""Has the embedded model compose a query. It writes plain text, since JSON's escapes and a schema both mislead it."""

import re

from epicd.domain.models import LanguageModel, ModelPrompt
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.model import prompts
from epicd.planner.text.words import stems
from epicd.planner.values.slots import Slot, slots_of

_MAX_TOKENS = 200
_PER = re.compile(r"\bper (?!second|minute|hour|\d)(?=[^\n]*$)")  # A small model reads `per` as a condition.
_NAME = re.compile(r"""['"]([a-z][\w -]{2,40})['"]|\b([a-z]+_\w+)""", re.IGNORECASE)  # quoted, or in snake case


def compose(language: LanguageModel, tool: Tool, slot: Slot, situation: str) -> tuple[str, float] | None:
    """The query and its log-probability. None if the model does not end it, or copies a name from the examples."""
    known = _language_of(tool, slot)
    system = f"Write each request as one {known['language']} query. Add no condition, and answer with the query alone."
    label = "Request: " if known["named"] else ""
    shown = [turn for asked, query in known["queries"].items() for turn in (label + asked, query)]
    # A small model would copy the values in the schema's examples, so it sees them only for an unknown language.
    syntax = "" if known["named"] else f"Syntax: {prompts.abridge(slot.description, 40, sentences=6)}\n"
    prompt = ModelPrompt(system, [*shown, syntax + _PER.sub("grouped by ", situation)])
    query, has_ended = language.complete(prompt, _MAX_TOKENS)
    names = ("".join(found).lower() for found in _NAME.findall(query))
    examples = " ".join(known["queries"]).lower()
    if not has_ended or any(name in examples and name not in prompt.turns[-1].lower() for name in names):
        return None
    return query.strip(), language.likelihood(prompt, query, _MAX_TOKENS)


def subjects(tool: Tool) -> frozenset[str]:
    """The stems of requests that the tool's query language serves."""
    slots = (slot for slot in slots_of(tool.described_schema) if slot.takes_a_query)
    return stems(" ".join(_language_of(tool, slot)["about"] for slot in slots))


def _language_of(tool: Tool, slot: Slot) -> Json:
    text = f"{slot.label} {slot.description} {tool.own_name} {tool.description[:200]}".lower()
    languages: list[Json] = prompts.read("query_languages.yaml")
    return next(one for one in languages if re.search(one["named"], text))
