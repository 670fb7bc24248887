"""Writes a completed run as a playbook. A value that came from a result becomes a reference to that result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from epicd.config.files import MAX_FILE_BYTES
from epicd.domain.errors import ConflictError
from epicd.domain.names import words
from epicd.domain.text import MARKER
from epicd.domain.values import Json, map_strings, parse_or_text, shorten


def playbook_of(run: Json, name: str) -> str:
    calls = [call for call in run["calls"] if call["state"] == "succeeded"]
    if run["state"] != "completed" or not calls:
        raise ConflictError(
            f"only a completed run with a call that succeeded can be promoted; this one is {run['state']}"
        )
    if MARKER.search(json.dumps([call["arguments"] for call in calls])):
        raise ConflictError("this run's arguments hold a secret or a personal field, which a playbook cannot")
    lines = [
        f"# Promoted from {run['id']}. Read it before you use it: policies and groups that name",
        f"# the agent {run['agent']} do not follow it to its new name.",
        "kind: Agent",
        f"name: {_yaml(name)}",
        *([f"description: {_yaml(shorten(run['input'], 200))}"] if run["input"] else []),
        f"tools: {_yaml(list(dict.fromkeys(call['tool'] for call in calls)))}",
        "steps:",
    ]
    results: dict[str, tuple[str, Any]] = {}
    for number, call in enumerate(calls, 1):
        step = "_".join([*filter(str.isascii, words(call["tool"].partition(".")[2])), str(number)])
        step = step if step[0].isalpha() else f"step_{step}"
        lines += [f"  - id: {step}", f"    call: {_yaml(call['tool'])}", *(["    with:"] if call["arguments"] else [])]
        for key, value in call["arguments"].items():
            lines.append(f"      {_yaml(key)}: {_argument(value, call['sources'][key], results)}")
        results[call["id"]] = (f"steps.{step}", parse_or_text(call["result"] or ""))
    return "\n".join(lines)


def yaml_of_test(suite: Json) -> str:
    """One line for each mock and each expectation."""
    lines = [f"{key}: {_yaml(value)}" for key, value in suite.items() if key != "cases"]
    lines.append("cases:")
    for case in suite["cases"]:
        for number, (key, value) in enumerate(case.items()):
            start = f"{'    ' if number else '  - '}{key}:"
            if key == "results":
                lines += [start, *(f"      {_yaml(tool)}: {_flow(result)}" for tool, result in value.items())]
            elif key in ("mocks", "approvals", "asks", "expect"):
                lines += [start, *(f"      - {_flow(entry)}" for entry in value)]
            else:
                lines.append(f"{start} {_flow(value)}")
    if len((text := "\n".join(lines)).encode()) > MAX_FILE_BYTES:
        raise ConflictError(f"the test would be larger than the {MAX_FILE_BYTES >> 20} MiB that a file may hold")
    return text


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        keys = (json.dumps(key, ensure_ascii=False) if "${" in key else _yaml(key) for key in value)
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in zip(keys, value.values(), strict=True)) + "}"
    return "[" + ", ".join(map(_flow, value)) + "]" if isinstance(value, list) else _yaml(value)


def _argument(value: Any, source: Json, results: dict[str, tuple[str, Any]]) -> str:
    if source["kind"] == "result" and source.get("call") in results:
        base, result = results[source["call"]]
        if path := next(_paths(result, value, base), None):
            guessed = "  # a guess at why this item was chosen" * ("[" in path)
            return _yaml(f"{{{{ {path} }}}}") + guessed
        return f"{_yaml(_literal(value))}  # was found in the text of {base}; it is fixed here"
    return _yaml(_literal(value)) + ("  # the model made this up" if source["kind"] == "model" else "")


def _paths(result: Any, value: Any, path: str) -> Iterator[str]:
    if result == value and type(result) is type(value):
        yield path
    elif isinstance(result, dict):
        for key, item in result.items():
            yield from _paths(item, value, path + _field(key))
    elif isinstance(result, list):
        for index, item in enumerate(result):
            if next(_paths(item, value, ""), None) is not None:
                yield from _paths(item, value, path + _element(result, index))


def _element(records: list[Any], index: int) -> str:
    """A record with the highest value of a numeric field was probably chosen for that value, not its index."""
    chosen, others = records[index], records[:index] + records[index + 1 :]
    for key, number in chosen.items() if isinstance(chosen, dict) and others else ():
        rivals: list[Any] = [other.get(key) if isinstance(other, dict) else None for other in others]
        if type(number) in (int, float) and all(type(rival) is type(number) and rival < number for rival in rivals):
            return f".sortBy(r, -r{_field(key)})[0]"
    return f"[{index}]"


def _field(key: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) and key not in ("in", "true", "false", "null")
    return f".{key}" if plain else f"[{json.dumps(key, ensure_ascii=False)}]"


def _literal(value: Any) -> Any:
    return map_strings(value, lambda text: text.replace("{{", "{{ '{{' }}"), keys=False)


def _yaml(value: Any) -> str:
    """JSON is YAML. `$${` keeps text from being read as a reference to the daemon's environment."""
    if isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_.-]*", value) and value not in ("true", "false", "null"):
        return value
    return json.dumps(value, ensure_ascii=False).replace("${", "$${")
