"""Has the embedded model compose a query. It writes plain text, since JSON's escapes and a schema both mislead it."""

import re
from collections.abc import Callable

from epicd.domain.models import CacheableText, Embedder, LanguageModel, ModelPrompt
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.model import prompts
from epicd.planner.text.words import name_words, stems
from epicd.planner.values.slots import Slot, slots_of

_SHOWN = 5  # examples
_MAX_WORDS = 500
_ANY_LINE = r"start: /[^\s`][^\n]*/"
_ONE_SPACE = '%llguidance {"ignore_once": true}\n%ignore " "'
_PER = re.compile(r"\bper (?!second|minute|hour|\d)")  # A small model reads `per` as a condition.
_NAME = re.compile(r"""['"]([a-z][\w -]{2,40})['"]|\b([a-z]+[_/]\w+)""", re.IGNORECASE)  # quoted, or joined
_MATCHER = re.compile(r', ?\w+ ?=~? ?"([\w -]*)"(?= ?})')  # A small model adds a label that the request lacks.
_WORD = re.compile(r"\b[a-zA-Z_]\w{0,200}(?::\w{1,100}){0,4}", re.ASCII)
_IDENTIFIER = re.compile(r"\b[a-z][\w.-]*[_.-](\w+)", re.IGNORECASE)


def compose(
    language: LanguageModel, embedder: Embedder, tool: Tool, slot: Slot, request: str, situate: Callable[[str], str]
) -> tuple[str, float] | None:
    """The query and its log-probability. None if the model does not end it, or copies a name from the examples."""
    known, request = _language_of(tool, slot), _PER.sub("grouped by ", request)
    system = f"Write each request as one {known['language']} query. Add no condition, and answer with the query alone."
    label, examples = "Request: " if known["named"] else "", _nearest(embedder, request, [*known["queries"]])
    shown = [turn for asked in examples for turn in (label + asked, known["queries"][asked])]
    # A small model would copy the values in the schema's examples, so it sees them only for an unknown language.
    syntax = "" if known["named"] else f"Syntax: {prompts.abridge(slot.description, 40, sentences=6)}\n"
    prompt = ModelPrompt(system, [*shown, syntax + situate(request)])
    if not (written := language.generate(prompt, grammar_of(known, prompt.turns[-1]))):
        return None
    said = tuple(stems(prompt.turns[-1]))
    query = _MATCHER.sub(lambda found: found[0] * _is_said(found[1], said), written[0].strip())
    names = ("".join(found).lower() for found in _NAME.findall(query))
    is_copied = any(name in " ".join(examples).lower() and name not in prompt.turns[-1].lower() for name in names)
    return None if is_copied else (query, written[1])


def subjects(tool: Tool) -> frozenset[str]:
    """The stems of requests that the tool's query language serves."""
    slots = (slot for slot in slots_of(tool.described_schema) if slot.takes_a_query)
    return stems(" ".join(_language_of(tool, slot)["about"] for slot in slots))


def _is_said(value: str, said: tuple[str, ...]) -> bool:
    return all(any(one == own or (len(own) > 2 and one.startswith(own)) for own in said) for one in stems(value))


def _nearest(embedder: Embedder, request: str, examples: list[str]) -> list[str]:
    """The examples most like the request, whatever they name. The nearest is last, where a model heeds it most."""
    asked, *shown = (_IDENTIFIER.sub(r"\1", text[:1000]) for text in (request, *examples))
    vectors = embedder.embed([asked, *map(CacheableText, shown)])
    shared = [len({*name_words(asked)} & {*name_words(one)}) / len(name_words(one)) for one in shown]
    return [examples[at] for at in (vectors[1:] @ vectors[0] + shared).argsort()[-_SHOWN:]]


def grammar_of(known: Json, situation: str) -> str:
    if "grammar" not in known:
        return _ANY_LINE
    words = sorted({*_WORD.findall(situation)[-_MAX_WORDS:], "up"})  # No terminal may be empty.
    joined = [one for one in words if re.search("[_:]|^up$", one)]
    return f"{known['grammar']}WORD: /{'|'.join(words)}/\nSNAKE_CASE: /{'|'.join(joined)}/\n{_ONE_SPACE}"


def _language_of(tool: Tool, slot: Slot) -> Json:
    text = f"{slot.label} {slot.description} {tool.own_name} {tool.description[:200]}".lower()
    languages: list[Json] = prompts.read("query_languages.yaml")
    return next(one for one in languages if re.search(one["named"], text))
