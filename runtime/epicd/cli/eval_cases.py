"""Reads the cases for `epicctl eval`, and compares planned calls with them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from epicd.config import yaml12
from epicd.config.faults import ConfigError, Fault
from epicd.domain.decoding import json_cause
from epicd.domain.names import did_you_mean
from epicd.domain.values import Json, value_fault

MAX_FILE_BYTES = 64 << 20
_KEYS = ("id", "request", "agent", "tools", "expect")


@dataclass(frozen=True)
class EvalCase:
    line: int
    request: str
    expect: Json | None
    agent: str | None
    tools: list[Json] | None


def read_cases(file: Path, agent: str | None) -> list[EvalCase]:
    """Raises ConfigError listing every invalid case."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError([Fault(str(file), 1, f"a file of cases may hold {MAX_FILE_BYTES >> 20} MiB")])
    cases, faults = [], []
    for line, raw in json_lines(file) if file.suffix.lower() == ".jsonl" else _yaml(file):
        if problem := _fault(raw, agent):
            faults.append(Fault(str(file), line, problem))
        else:
            named = None if raw.get("tools") is not None else raw.get("agent", agent)
            cases.append(EvalCase(line, raw["request"], raw["expect"], named, raw.get("tools")))
    if faults or not cases:
        raise ConfigError(faults or [Fault(str(file), 1, "there are no cases")])
    return cases


def matches_expected(expect: Json | None, planned: Json, *, loose: bool) -> bool:
    """An expected list holds the acceptable values, where "" means that the argument may be omitted."""

    def normalize(text: str) -> str:
        return (re.sub(r"[\W_]", "", text) if loose else text).strip().casefold()

    def same(given: Any, wanted: Any) -> bool:
        if isinstance(given, dict) and isinstance(wanted, dict):
            return all(acceptable(given.get(name, ""), wanted.get(name, "")) for name in given.keys() | wanted.keys())
        if isinstance(given, list) and isinstance(wanted, list):
            return len(given) == len(wanted) and all(map(same, given, wanted))
        if isinstance(given, str) and isinstance(wanted, str):
            return normalize(given) == normalize(wanted)
        return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)

    def acceptable(given: Any, wanted: Any) -> bool:
        return same(given, wanted) or (isinstance(wanted, list) and any(same(given, option) for option in wanted))

    if expect is None:
        return planned["tool"] is None
    return bool(planned["tool"] == expect["tool"]) and same(planned["arguments"], expect.get("arguments", {}))


def _yaml(file: Path) -> Iterator[tuple[int, Any]]:
    for document in yaml12.parse(str(file), file.read_bytes()):
        for node in document.value if isinstance(document.value, list) else [document]:
            yield node.line, node.plain()


def json_lines(file: Path) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(yaml12.file_text(str(file), file.read_bytes()).split("\n"), 1):
        try:
            if text.strip():
                yield line, json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = json_cause(error) if isinstance(error, json.JSONDecodeError) else error
            raise ConfigError([Fault(str(file), line, f"not valid JSON, one item a line: {cause}")]) from None


def _fault(raw: Any, agent: str | None) -> str | None:
    if problem := value_fault(raw):
        return f"this case {problem}"
    if not isinstance(raw, dict):
        return "a case is a mapping with request and expect"
    if unknown := next((key for key in raw if key not in _KEYS), None):
        return f'unknown key "{unknown}"{did_you_mean(unknown, _KEYS)}'
    if not isinstance(raw.get("request"), str) or "expect" not in raw:
        return "a case needs request, as text, and expect; write expect: null if no tool should be called"
    expect = raw["expect"]
    if expect is not None and not (
        isinstance(expect, dict)
        and isinstance(expect.get("tool"), str)
        and isinstance(expect.get("arguments", {}), dict)
        and expect.keys() <= {"tool", "arguments"}
    ):
        return "expect is null, or a mapping with tool and arguments"
    if raw.get("tools") is None and not raw.get("agent", agent):
        return "this case has neither tools nor agent; add one, or pass --agent"
    return None
