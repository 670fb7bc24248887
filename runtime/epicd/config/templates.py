"""Playbook text with CEL between `{{` and `}}`."""

import re
from dataclasses import dataclass

from epicd.domain.values import strings

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_BRACES = re.compile(rf"{_QUOTED}|[{{}}]")
_NAMES = re.compile(
    rf"""{_QUOTED}|(?<![\w.])(?:steps\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*["'](\w+)["']\s*\])|(steps|item|input|event)\b)"""
)


def split(text: str) -> list[str]:
    """Plain text and expressions in turn, beginning and ending with plain text. Raises ValueError."""
    parts, position = [], 0
    while (opening := text.find("{{", position)) >= 0:
        closing = _closing(text, opening + 2)
        parts += [text[position:opening], text[opening + 2 : closing].strip()]
        position = closing + 2
    return [*parts, text[position:]]


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _BRACES.finditer(text, start):
        if depth == 0 and text.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    raise ValueError('"{{" is never closed; write {{ "{{" }} for plain braces')


def expressions(value: object) -> list[str]:
    return [expression for text in strings(value) for expression in split(text)[1::2]]


@dataclass(frozen=True)
class Dependencies:
    steps: frozenset[str]  # the ids that it names
    whole: frozenset[str]  # which of `steps`, `item`, `input` and `event` it uses in any other way


def dependencies(*texts: str) -> Dependencies:
    """What the expressions depend on. It may name too much and never too little, since sources rest on it."""
    found = [match.groups() for text in texts for match in _NAMES.finditer(text)]
    return Dependencies(
        frozenset(dotted or indexed for dotted, indexed, _ in found if dotted or indexed),
        frozenset(whole for _, _, whole in found if whole),
    )
