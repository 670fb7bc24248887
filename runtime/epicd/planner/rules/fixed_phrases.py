"""Plans requests that begin with `remember that`, `forget` or `research whether`. The rest is text, not an order."""

import re

from epicd.domain.calls import Proposal
from epicd.domain.places import Place
from epicd.domain.planning import Stop, Task
from epicd.domain.schemas import argument_fault
from epicd.domain.values import Json
from epicd.planner.checks.sources import trace_sources
from epicd.planner.text import lexicon

_REMEMBER = re.compile(
    r"\s*(?:please,? |请)?"
    r"(?:(?:remember|memori[sz]e|keep in mind|make a note|(?:save|store|add)(?: this)? (?:to|in) (?:your )?memory)"
    r"(?: this| for later)?(?: that |\s?[:,]\s*"
    r"| (?!(?:to|of|about|when|what|how|who|where|why|if)\b))|记住[：:，,]?)\s*",
    re.IGNORECASE,
)
_FORGET = re.compile(r"\s*(?:please,? )?forget (?:about )?(?=(?:the|our|my) |\d)", re.IGNORECASE)
_RECALL = re.compile(r"\s*(?:what do you (?:remember|recall)|recall what you know) (?:about|of) ", re.IGNORECASE)
_RESEARCH = re.compile(
    r"\s*(?:please,? )?research(?::\s*| (?=(?:whether|if|how|what|why|who|which|when|where)\b))", re.IGNORECASE
)
_MEMORY_ID = re.compile(r'"id": ?"(mem-\w+)"')
_FURTHER_ORDER = re.compile(rf"[.?!;]\s+\S|\bthen\b|(?:,|\band) (?:if|{'|'.join(sorted(lexicon.VERBS))})\b", re.I)


def plan_fixed_phrase(task: Task) -> Proposal | Stop | None:
    """None if the request is not of this form, or the agent has no tool for it."""
    if (text := _after(_REMEMBER, task)) and not text.endswith("?"):
        return _propose(task, "save_memory", {"text": text}, "remembered")
    if (text := _after(_RESEARCH, task)) and not _FURTHER_ORDER.search(text) and text[0] not in "\"'“":
        return _propose(task, "research", {"question": text}, "researched")
    if (text := _after(_RECALL, task)) and not _FURTHER_ORDER.search(text):
        return _propose(task, "recall_memory", {"query": text.rstrip("?.")}, "recalled")
    if (text := _after(_FORGET, task)) and not _FURTHER_ORDER.search(text):
        return _plan_forget(task, text.rstrip("."))
    return None


def _plan_forget(task: Task, subject: str) -> Proposal | Stop | None:
    """A search picks the memory, so the call has a doubt and a person confirms it."""
    if (tool := next((one for one in task.tools if one.own_name == "delete_memory"), None)) is None:
        return None
    if len(task.calls) != 1:
        return _propose(task, "recall_memory", {"query": subject}, "recalled")
    if not (found := _MEMORY_ID.search(task.calls[0].result or "")):
        return Stop("done", "No memory was found to forget.")
    arguments = {"id": found[1]}
    sources = trace_sources(arguments, tool, task)
    return Proposal(tool.name, arguments, sources, place=Place(part=1), doubt="search chose the memory")


def _after(opening: re.Pattern[str], task: Task) -> str:
    return task.request[found.end() :].strip() if (found := opening.match(task.request)) else ""


def _propose(task: Task, name: str, arguments: Json, done: str) -> Proposal | Stop | None:
    tool = next((tool for tool in task.tools if tool.own_name == name), None)
    if tool is None or list(tool.schema.get("required", ())) != [*arguments]:
        return None
    if task.calls:
        return Stop("done")
    if fault := argument_fault(tool.schema, arguments):
        return Stop("declined", f"That cannot be {done}: {fault}")
    return Proposal(tool.name, arguments, trace_sources(arguments, tool, task), place=Place(part=0))
