"""Finds the tools whose results a playbook reads as lists.

An MCP result with no stated type looks the same as a list of one item, so only its reader can tell them apart.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from epicd.domain.calls import ListItems
from epicd.domain.values import Json, strings

_MENTION = re.compile(r"""(?:(\bsize\s*\(\s*|\bin\s+)|(?<![\w.]))steps\s*(?:\.\s*(\w+)|\[\s*["'](\w+)["']\s*\])\s*""")
_MACRO = re.compile(r"\.\s*(?:filter|map|all|exists|exists_one|sortBy)\s*\(\s*(\w+)")
_OF_A_LIST = re.compile(r"\[\s*(?:\d|size\b)|\.\s*(?:join|sort|slice|distinct|flatten|sum|min|max|group_by)\s*\(")
_SIZE = re.compile(r"\.\s*size\s*\(")
_METHOD = re.compile(r"\.\s*\w+\s*\(")
_TEXTS = ListItems.WORDS | ListItems.PROSE


def list_uses(playbook: Json) -> dict[str, ListItems]:
    """By tool. It is empty for a tool whose result is read as an object."""
    loops = {step["for_each"] for step, _ in _steps(playbook, playbook) if step.get("for_each")}
    uses: defaultdict[str, set[ListItems | None]] = defaultdict(set)
    for step, scope in _steps(playbook, playbook):
        if step.get("id") and step.get("call") and not step.get("for_each"):
            for found in (one for text in strings(scope) if step["id"] in text for one in _MENTION.finditer(text)):
                if step["id"] in (found[2], found[3]):
                    uses[step["call"]].add(ListItems.ANY if found.string in loops and _is_whole(found) else _use(found))
    return {tool: _combined(found) for tool, found in uses.items() if found != {None}}


def _is_whole(found: re.Match[str]) -> bool:
    """Whether the expression gives this value, or joins it to another. In `filter(r, r != steps.own)` it does not."""
    before, after = found.string[: found.start()].rstrip(), found.string[found.end() :]
    depth = sum(map(before.count, "([{")) - sum(map(before.count, ")]}"))
    return not (found[1] or depth) and before[-1:] in "+?:" and after[:1] in "+:"


def _use(found: re.Match[str]) -> ListItems | None:
    """None if the value is passed on, compared or given to a function that says nothing of lists."""
    before, after = found[1] or "", found.string[found.end() :]
    if macro := _MACRO.match(after):  # a macro also runs over a map's keys, but those have no fields
        as_a_row = rf"\bin\s+{macro[1]}\b|(?<![\w.]){macro[1]}\s*(?:\[|\.\s*\w++(?!\s*\()|[!=]=\s*null)"
        return ListItems.ANY if re.search(as_a_row, after) else _TEXTS
    if _OF_A_LIST.match(after):
        return ListItems.ANY
    if _SIZE.match(after) or (before.startswith("size") and after.startswith(")")):
        return ListItems.OBJECTS | ListItems.WORDS
    if after.startswith((".", "[")):
        return None if _METHOD.match(after) else ListItems.NONE
    return _TEXTS if before.startswith("in") else None


def _combined(uses: set[ListItems | None]) -> ListItems:
    items = ListItems.NONE
    for use in () if ListItems.NONE in uses else filter(None, uses):
        items |= use
    # A word that is measured and also passed on, such as a token, is text.
    return items & ~ListItems.WORDS if None in uses and ListItems.PROSE not in items else items


def _steps(value: Any, scope: Json) -> Iterator[tuple[Json, Json]]:
    """Each step, with its innermost loop. After that loop, `steps.ID` is the list of the loop's results."""
    if isinstance(value, dict):
        yield value, scope
        scope, value = value if value.get("for_each") else scope, [one for key, one in value.items() if key != "with"]
    for item in value if isinstance(value, list | tuple) else ():
        yield from _steps(item, scope)
