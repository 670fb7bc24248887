"""Parses text with CEL expressions between `{{` and `}}`."""

import re
from dataclasses import dataclass

from epicd.domain.values import strings

QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_MEMBER = re.compile(r"(?<![\w.])(\w+)\.\??(\w+)\b(?!\()")
_BRACES = re.compile(rf"{QUOTED}|[{{}}]")
_NAMES = re.compile(
    rf"""{QUOTED}|(?<![\w.])(?:steps\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*["'](\w+)["']\s*\])|(steps|item|input|event|error|notes)\b)"""
)


def split(text: str) -> list[str]:
    """Split into alternating text and expressions, beginning and ending with text. Raises ValueError."""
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
    steps: frozenset[str]  # the step ids that are read by name
    whole: frozenset[str]  # which of `steps`, `item`, `input`, `event`, `error` and `notes` are used in any other way


def dependencies(*texts: str) -> Dependencies:
    """May report too much but never too little, since the sources of arguments are derived from this."""
    found = [match.groups() for text in texts for match in _NAMES.finditer(text)]
    return Dependencies(
        frozenset(dotted or indexed for dotted, indexed, _ in found if dotted or indexed),
        frozenset(whole for _, _, whole in found if whole),
    )


def members_read(expression: str) -> list[tuple[str, str]]:
    """Each `variable.key` that the expression reads."""
    return _MEMBER.findall(re.sub(QUOTED, '""', expression))
