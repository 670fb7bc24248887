"""Rewords an evaluation error to name the expression, the type of the value and the likely fix.

CEL gives no position for such an error, so the expression's paths are followed through the variables to find it.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from epicd.config.cel.functions import type_name
from epicd.config.templates import QUOTED
from epicd.domain.names import did_you_mean
from epicd.domain.values import shorten

_MAX_ITEMS = 200  # of a list, that are searched for the one at fault
_STEP = r"""\.\??([A-Za-z_]\w*+)(?!\()|\[\??(?:(\d{1,9})|"([^"\\]*)"|'([^'\\]*)')\]"""
_LOOP = r"\.(?:filter|map|all|exists|exists_one|sortBy)\(\s*(?P<variable>\w+)\s*,"
_PATH = re.compile(rf"{QUOTED}|(?<![\w.])(?P<root>[A-Za-z_]\w*+)(?P<steps>(?:{_STEP})*)(?:{_LOOP})?")
_NO_FIELDS = re.compile(r"Applying SELECT|Invalid container type|Index error: expected|.*_\[\?_\]|.*<iter_range>")
_NO_KEY = re.compile(r'Key not found in map : "?(.*?)"?$|Index error: index=(\d+)')
_NO_OVERLOAD = "No matching overloads found : "
_LOGIC = re.compile(r"_&&_|_\|\|_|!_|<ternary_condition>|<loop_condition>")
_FIXES = {
    "Iteration budget": "it loops over more than 10,000 items; have the tool return fewer",
    "sort(): list elements must have the same type": (
        "the values to sort differ in type; for a mix of ints and doubles, write sortBy(x, double(x))"
    ),
    "Non-CEL value type": "group_by() cannot give back a timestamp or a duration; convert it with string()",
    "String to Timestamp": "timestamp() needs a string such as 2027-01-31T09:00:00Z, with its offset",
}
_NULL_FIX = "test it with != null first"
_CONTAINER_FIXES = {
    "null": _NULL_FIX,
    "a string": "if it holds JSON, read it with parse_json()",
    "a list": "take one item with [0], or each with map()",
}


def quote(text: str) -> str:
    return f"`{shorten(' '.join(text.split()), 120)}`"


def explain(text: str, problem: str, variables: Mapping[str, Any]) -> str:
    problem = re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]$", "", problem)
    return f"{quote(text)}: {shorten(_cause(problem, list(_reads(text, variables))), 300)}"


_Read = tuple[str, Any, str | int | None]  # a path, its value, and the key that it lacks, if any


def _cause(problem: str, reads: list[_Read]) -> str:
    if fix := next((fix for start, fix in _FIXES.items() if problem.startswith(start)), None):
        return fix
    if missing := _NO_KEY.match(problem):
        wanted = missing[1] or missing[2]
        faults = (_lacks(*read) for read in reads if str(read[2]) == wanted and isinstance(read[1], dict | list))
        return next(faults, f'a map or list has no "{wanted}"; test it with has() or size() first')
    if _NO_FIELDS.match(problem):
        faults = (
            f"{path} is {type_name(value)}, which has no {'items' if isinstance(key, int) else f'field {key!r}'}; "
            + _CONTAINER_FIXES.get(type_name(value), "use the value itself")
            for path, value, key in reads
            if key is not None and not isinstance(value, list if isinstance(key, int) else dict)
        )
        return next(faults, f"it looks inside a value that is null or of another type{_types(reads)}; {_NULL_FIX}")
    if problem.startswith(_NO_OVERLOAD):
        return _wrong_types(problem.removeprefix(_NO_OVERLOAD), reads)
    return problem


def _lacks(path: str, value: Any, key: str | int | None) -> str:
    if isinstance(value, list):
        return f"{path} is a list of {len(value)}, so it has no [{key}]; test size({path}) first"
    fix = did_you_mean(str(key), map(str, value))
    if not fix and str(key).isidentifier():
        fix = f"; test has({path}.{key}) first, or write {path}.?{key}.orValue(DEFAULT)"
    return f'{path} is a map with no key "{key}"{fix or "; test for it with `in` first"}'


def _wrong_types(call: str, reads: list[_Read]) -> str:
    if _LOGIC.match(call):
        return f'a condition must be true or false{_types(reads)}; write a comparison, such as x != ""'
    call = re.sub(r"^_(\W+)_\((.*), (.*)\)$", r"\2 \1 \3", call.replace("int64", "int").replace("null_type", "null"))
    fix = _NULL_FIX if "null" in call else "convert a value with int(), double() or string(), or pick a field of it"
    return f"CEL has no {call.replace('@in', '`in` for these types')}{_types(reads)}; {fix}"


def _types(reads: list[_Read]) -> str:
    kinds = list(dict.fromkeys(f"{path} is {type_name(value)}" for path, value, key in reads if key is None))
    return f" ({', '.join(kinds[:4])})" if kinds else ""


def _reads(text: str, variables: Mapping[str, Any]) -> Iterator[_Read]:
    """Follows each path as far as it leads. A loop's variable stands for each item of its list."""
    scope = {name: [value] for name, value in variables.items()}
    for path in _PATH.finditer(text):
        steps = [
            (one[0], int(one[2]) if one[2] else one[1] or one[3] or one[4])
            for one in re.finditer(_STEP, path["steps"] or "")
        ]
        reads = [_follow(path["root"], value, steps) for value in scope.get(path["root"], ())]
        if path["variable"]:
            lists = (value for _, value, key in reads if key is None and isinstance(value, list))
            scope[path["variable"]] = [item for items in lists for item in items[:_MAX_ITEMS]][:_MAX_ITEMS]
            yield from (
                (name, value, 0) for name, value, key in reads if not isinstance(value, list | dict) and key is None
            )
        yield from reads


def _follow(path: str, value: Any, steps: list[tuple[str, Any]]) -> _Read:
    for written, key in steps:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if not (in_list or (isinstance(value, dict) and key in value)):
            return path, value, key
        path, value = path + written, value[key]
    return path, value, None
