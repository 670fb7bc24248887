"""Refuses an expression whose optional value could reach Python.

cel-expr-python 0.1.4 cannot convert one, and crashes the process if it is inside a map, as in `{"a": event.?a}`.
The type checker does not show them all, since a map of mixed values is `dyn`.
"""

import re

_OPAQUE = re.compile(r"""(//[^\n]*)|`[^`]*`|('{3}|"{3}|'|")(?:\\.|[^\\])*?\2""", re.DOTALL)
_INNERMOST = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
# `#` stands for a pair of brackets and what they hold.
_SOURCE = r"\.\?\w++|\.(?:first|last)#|\boptional\.(?:of|none|ofNonZeroValue)#"
_NOT_UNWRAPPED = re.compile(rf"(?:{_SOURCE})(?!(?:\.\??\w++|#)*?\.(?:orValue|hasValue|value)#)")


def check_unwrapped(text: str) -> None:
    """The text must be valid CEL. Raises ValueError."""
    code = _OPAQUE.sub(lambda found: " " if found[1] else "_", text)
    code = re.sub(r" ?([.?(\[]) ?", r"\1", " ".join(code.split()))
    levels: list[str] = []

    def collapse(brackets: re.Match[str]) -> str:
        levels.append(brackets[1])
        return ".?_" if brackets[0].startswith("[?") else "#"

    while (outer := _INNERMOST.sub(collapse, code)) != code:
        code = outer
    if any(map(_NOT_UNWRAPPED.search, [code, *levels])):
        raise ValueError("follow an optional value, such as a.?b or a.first(), with .orValue(DEFAULT) or .hasValue()")
