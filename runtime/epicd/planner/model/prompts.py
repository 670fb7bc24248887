"""The embedded model's prompts. Each token takes time, so the fixed part comes first and is cached."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from epicd.domain.errors import InvalidError
from epicd.domain.models import CallFormat, LanguageModel, ModelPrompt
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.schema import alternatives
from epicd.planner.values.slots import Path, method_of, slots_of

NO_TOOL = "none"
TOOL_STEM = "The best tool is `"
INTENTS = (" command", " statement", " question", " prohibition", " musing")
_SENTENCE_END = re.compile(r"(?<=[a-z)][.!])(?<!e\.g\.)(?<!i\.e\.)\s|\n")
_MAX_METHODS, _MAX_PARAMETERS, _MAX_CHOICES = 8, 24, 12
_INFORMATIVE_KEYS = ("description", "enum", "properties", "anyOf")


@cache
def read(name: str) -> Any:
    return yaml.safe_load((files(__package__) / name).read_bytes())


def few_shot(kind: str, question: str) -> ModelPrompt:
    system, *shown = read("examples.yaml")[kind]
    return ModelPrompt(system, [*(turn for turns in shown for turn in turns), question])


def for_intent(message: str) -> tuple[ModelPrompt, str]:
    """The prompt, and the start of a reply that one of `INTENTS` continues."""
    system, labelled = read("examples.yaml")["intent"]
    return ModelPrompt(system, [labelled]), f'"{" ".join(message.split())}" is a'


def for_request(tool: Tool) -> ModelPrompt:
    needed = ", ".join(slot.name[:60] for slot in slots_of(tool.described_schema) if slot.needed)
    return few_shot("requesting", f"{tool.own_name}({needed}): {_summary(tool)}")


def for_tool(request: str, tools: Sequence[Tool]) -> ModelPrompt:
    menu = "".join(f"- {name}: {_summary(tool)}\n" for name, tool in zip(names(tools), tools, strict=True))
    asked = f'An operator typed: "{request}"\nWhich tool does that?'
    return few_shot("naming", f"Tools:\n{menu}- {NO_TOOL}: No tool does that\n\n{asked}")


def names(tools: Sequence[Tool]) -> list[str]:
    """The tools' short names. A name that two tools share gets its server as a prefix."""
    own = [NO_TOOL, *(tool.own_name for tool in tools)]
    return [one.own_name if own.count(one.own_name) == 1 else f"{one.server or 'tool'}.{one.own_name}" for one in tools]


def _summary(tool: Tool) -> str:
    """The start of the description, and the methods of a tool that has several, since they say more."""
    methods = slot.options if (slot := method_of(tool)) else []
    return abridge(tool.description, 16) + f" ({', '.join(map(str, methods))})" * (1 < len(methods) <= _MAX_METHODS)


def abridge(description: str, words: int, sentences: int = 1) -> str:
    opening = " ".join(filter(None, _SENTENCE_END.split(description[:1000].strip())[:sentences]))
    return " ".join(opening.split()[:words]).rstrip(".")[: 12 * words]


def for_arguments(form: CallFormat, tool: Tool, schema: Json, situation: str) -> ModelPrompt:
    """`schema` is already shortened. `situation` ends with the request."""
    name, description = tool.own_name, abridge(tool.description, 30, sentences=2)
    system, *shown = read("examples.yaml")["calling"]
    if form.native:
        return ModelPrompt(system, [situation], [{"name": name, "description": description, "parameters": schema}])
    turns = []
    for asked, calls in shown:
        written = form.between.join(f"{asked.partition(':')[0]}{form.after_name}{json.dumps(one)}" for one in calls)
        turns += [asked, f"{form.opening}{written}{form.closing}"]
    return ModelPrompt(system, [*turns, "\n".join([f"{name}: {description}", *_parameters(schema, ""), situation])])


def shorten_schema(node: Json, words: Callable[[Path], int], path: Path = ()) -> Json:
    """Reduce a simplified schema to what helps a model, and cut each description to its number of `words`."""
    short = {key: node[key] for key in ("type", "format", "required") if node.get(key)}
    if "enum" in node:
        short["enum"] = node["enum"][:_MAX_CHOICES]
    if path and (description := abridge(str(node.get("description", "")), words(path), sentences=6)):
        short["description"] = description
    if "anyOf" in node:
        short["anyOf"] = [shorten_schema(one, words, path) for one in node["anyOf"]]
    if "items" in node:
        short["items"] = shorten_schema(node["items"], words, path)
    if members := node.get("properties"):
        order = sorted(members, key=lambda name: (name not in node["required"], not words((*path, name))))
        kept = order[: max(_MAX_PARAMETERS, len(node["required"]))]
        short["properties"] = {name: shorten_schema(members[name], words, (*path, name)) for name in kept}
    return short


def _parameters(node: Json, indent: str) -> Iterator[str]:
    for option in alternatives(node):
        members, required = option.get("properties", {}), option.get("required", ())
        optional = members.keys() - set(required) if len(members) > 6 else ()
        bare = [name for name, one in members.items() if name in optional and not one.keys() & _INFORMATIVE_KEYS]
        for name, member in ((name, one) for name, one in members.items() if name not in bare):
            need = "" if name in required else "optional, " if "enum" in member else "optional "
            described = alternatives(member)[0].get("description")
            yield f"{indent}- {name} ({need}{_type(member)})" + f": {described}" * bool(described)
            yield from _parameters(member.get("items", member), f"{indent}  ")
        if bare:
            yield f"{indent}- also optional: {', '.join(bare)}"


def _type(node: Json) -> str:
    if "anyOf" in node:
        return " or ".join(dict.fromkeys(map(_type, node["anyOf"])))
    if "enum" in node:
        return f"one of {json.dumps(node['enum'], ensure_ascii=False)[1:-1]}"
    if "items" in node:
        return f"list of {_type(node['items'])}"
    kind = node.get("format") or node.get("type", "any")
    return kind if isinstance(kind, str) else " or ".join(kind)


def warm(language: LanguageModel) -> None:
    """Evaluate the fixed part of each prompt, so that the first request does not wait for it."""
    with suppress(InvalidError):  # The context is too small; the first request reports that.
        blank = Tool("", "", "", {})
        writing = for_arguments(language.call_format(), blank, {}, "")
        for prompt in (for_request(blank), writing, for_tool("", []), few_shot("restating", "")):
            language.choose(prompt, "", ["0", "1"])
