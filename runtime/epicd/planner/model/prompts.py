"""What the embedded model is shown. Each token takes time, so a prompt's fixed part comes first, and is cached."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from epicd.domain.errors import InvalidError
from epicd.domain.models import CallFormat, Language, Prompt
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.schema import alternatives, simplified
from epicd.planner.values.slots import Path

NO_TOOL = "none"
TOOL_STEM, INTENT_STEM = "The best tool is `", "It is"
_SENTENCE_END = re.compile(r"(?<=[a-z)][.!])(?<!e\.g\.)(?<!i\.e\.)\s|\n")
_MAX_METHODS = 8


def for_tool(request: str, tools: Sequence[Tool]) -> Prompt:
    def asked(text: str) -> str:
        return f'An operator typed: "{text}"\nWhich tool does that?'

    def menu(lines: Sequence[str]) -> str:
        return "".join(f"- {line}\n" for line in ("Tools:", *lines, f"{NO_TOOL}: No tool does that"))[2:] + "\n"

    printing = menu(
        [
            "list_queues: List the print queues",
            "describe_queue: Show the settings of one queue",
            "cancel_job: Cancel a print job",
            "run_report: Run a query on the job database",
        ]
    )
    shown = [
        (printing + asked("avg pages per owner in jobs"), "run_report"),
        (asked("order more toner"), NO_TOOL),
        (asked("paper size on lobby-2?"), "describe_queue"),
    ]
    turns = [text for question, answer in shown for text in (question, f"{TOOL_STEM}{answer}`.")]
    lines = [f"{name}: {_summary(tool)}" for name, tool in zip(names(tools), tools, strict=True)]
    return Prompt("Answer briefly.", [*turns, menu(lines) + asked(request)])


def names(tools: Sequence[Tool]) -> list[str]:
    """Own names, which are shorter, unless two are alike."""
    own = [NO_TOOL, *(tool.own_name for tool in tools)]
    return [
        tool.own_name if own.count(tool.own_name) == 1 else f"{tool.server or 'tool'}.{tool.own_name}" for tool in tools
    ]


def _summary(tool: Tool) -> str:
    """With the methods of a tool that has several, since they say more than its description does."""
    methods: list[object] = []
    with suppress(InvalidError):
        schema = alternatives(simplified(tool.schema))[0]
        methods = next((schema["properties"][name].get("enum", []) for name in schema.get("required", ())), [])
    return brief(tool.description, 16) + f" ({', '.join(map(str, methods))})" * (1 < len(methods) <= _MAX_METHODS)


def brief(description: str, words: int, sentences: int = 1) -> str:
    opening = " ".join(filter(None, _SENTENCE_END.split(description[:1000].strip())[:sentences]))
    return " ".join(opening.split()[:words]).rstrip(".")[: 12 * words]


_INTENTS = {
    "an order": ["bounce the spooler on lobby-2", "new queue called plotter pls", "Could you book room 4 for noon?"],
    "a report": ["jo already cleared the queue", "paused lobby-2 about an hour ago, all good"],
    "a question": ["would deleting job 12 lose anything?", "who restarted the spooler"],
    "a prohibition": ["leave lobby-2 alone, dont pause it"],
    "a thought": ["might be worth purging old jobs some day"],
}
INTENTS = [f" {name}" for name in _INTENTS]


def for_intent(request: str) -> Prompt:
    """Is the message an order at all?"""
    shown = [(text, name) for name, texts in _INTENTS.items() for text in texts]
    mixed = shown[1::2] + shown[::2]
    turns = [text for message, name in mixed for text in (message, f"{INTENT_STEM} {name}")]
    return Prompt(f"Say whether each message is {', '.join(_INTENTS)}.", [*turns, request])


_INSTRUCTIONS = (
    "Call the function for the request. Take each value from the request, in the form that its parameter asks for. "
    "Leave out an optional parameter that the request does not mention."
)
# A model whose template knows nothing of tools learns the format from these.
_SHOWN: list[tuple[str, str, list[Json]]] = [
    (
        "list_jobs: List the jobs of a printer\n- site (string): The site that owns it\n- printer (string)\n"
        '- state (optional, one of "held", "done")\n- owner (optional string)\n- limit (optional integer): Page size',
        "held jobs on ghent/lobby-2",
        [{"site": "ghent", "printer": "lobby-2", "state": "held"}],
    ),
    (
        "run_report: Run a report\n- sql (string): The SQL to run",
        "avg pages per owner in print.jobs, only where color is true",
        [{"sql": "SELECT owner, AVG(pages) FROM print.jobs WHERE color = true GROUP BY owner"}],
    ),
    (
        "get_job: Show a job\n- site (string)\n- printer (string)\n- number (integer)\n- verbose (optional boolean)",
        "look at https://print.example.net/oslo/plotter/jobs/412",
        [{"site": "oslo", "printer": "plotter", "number": 412}],
    ),
    (
        "ship_goods: Ship goods\n- goods (string)\n"
        "- port (string): The port and its country, such as 'Ghent, Belgium'\n"
        "- insured (optional boolean)\n- carrier (optional string)",
        "Please ship green tea to Porto, insured, and rice to Genoa.",
        [{"goods": "green tea", "port": "Porto, Portugal", "insured": True}, {"goods": "rice", "port": "Genoa, Italy"}],
    ),
]
_MAX_PARAMETERS, _MAX_CHOICES = 24, 12


def for_arguments(form: CallFormat, tool: Tool, schema: Json, situation: str) -> Prompt:
    """`schema` is already shortened. `situation` ends with the request."""
    name, description = tool.own_name, brief(tool.description, 30, sentences=2)
    if form.native:
        return Prompt(_INSTRUCTIONS, [situation], [{"name": name, "description": description, "parameters": schema}])
    turns = []
    for shown, request, calls in _SHOWN:
        written = form.between.join(f"{shown.partition(':')[0]}{form.after_name}{json.dumps(one)}" for one in calls)
        turns += [f"{shown}\nRequest: {request}", f"{form.opening}{written}{form.closing}"]
    return Prompt(_INSTRUCTIONS, [*turns, "\n".join([f"{name}: {description}", *_parameters(schema, ""), situation])])


def shortened(node: Json, words: Callable[[Path], int], path: Path = ()) -> Json:
    """A simplified schema with only what helps a model, and with each description cut to its number of `words`."""
    short = {key: node[key] for key in ("type", "format", "required") if node.get(key)}
    if "enum" in node:
        short["enum"] = node["enum"][:_MAX_CHOICES]
    if path and (description := brief(str(node.get("description", "")), words(path), sentences=6)):
        short["description"] = description
    if "anyOf" in node:
        short["anyOf"] = [shortened(one, words, path) for one in node["anyOf"]]
    if "items" in node:
        short["items"] = shortened(node["items"], words, path)
    if members := node.get("properties"):
        order = sorted(members, key=lambda name: (name not in node["required"], not words((*path, name))))
        kept = order[: max(_MAX_PARAMETERS, len(node["required"]))]
        short["properties"] = {name: shortened(members[name], words, (*path, name)) for name in kept}
    return short


def _parameters(node: Json, indent: str) -> Iterator[str]:
    for option in alternatives(node):
        for name, member in option.get("properties", {}).items():
            need = "" if name in option.get("required", ()) else "optional, " if "enum" in member else "optional "
            described = alternatives(member)[0].get("description")
            yield f"{indent}- {name} ({need}{_type(member)})" + f": {described}" * bool(described)
            yield from _parameters(member.get("items", member), f"{indent}  ")


def _type(node: Json) -> str:
    if "anyOf" in node:
        return " or ".join(dict.fromkeys(map(_type, node["anyOf"])))
    if "enum" in node:
        return f"one of {json.dumps(node['enum'], ensure_ascii=False)[1:-1]}"
    kind = node.get("format") or node.get("type", "any")
    return (
        f"list of {_type(node['items'])}" if "items" in node else kind if isinstance(kind, str) else " or ".join(kind)
    )


def warm(language: Language) -> None:
    """Evaluates the fixed part of each prompt, so that the first request does not wait for that."""
    with suppress(InvalidError):  # The context is too small, which a request will be told.
        for prompt in (
            for_intent(""),
            for_arguments(language.call_format(), Tool("", "", "", {}), {}, ""),
            for_tool("", []),
        ):
            language.choose(prompt, "", ["0", "1"])
