"""Refuses an expression whose optional value could reach Python.

cel-expr-python 0.1.4 cannot convert one, and crashes the process if it is inside a map, as in `{"a": event.?a}`.
The type checker does not show them all, since a map of mixed values is `dyn`.
"""

import re

_OPAQUE = re.compile(r"""(//[^\n]*)|`[^`]*`|('{3}|"{3}|'|")(?:\\.|[^\\])*?\2""", re.DOTALL)
_INNERMOST = re.compile(r"(\.or)?[(\[{]([^()\[\]{}]*)[)\]}]")
_INDEX = re.compile(r"(?<=[\w#)\]}])\[\?")
# `#` stands for a pair of brackets and what they hold.
_SOURCE = r"\.\?\w++|\.(?:first|last)#|\boptional\.(?:of|none|ofNonZeroValue)#"
_NOT_UNWRAPPED = re.compile(rf"(?:{_SOURCE})(?!(?:\.\??\w++|#)*?\.(?:orValue|hasValue|value)#)")


def check_unwrapped(text: str, *, whole_is_unwrapped: bool = False) -> None:
    """The text must be valid CEL. Raises ValueError."""
    code = _OPAQUE.sub(lambda found: " " if found[1] else "_", text)
    code = re.sub(r" ?([.?(\[]) ?", r"\1", " ".join(code.split()))
    code = _INDEX.sub(".?_[", code)
    levels: list[str] = []

    def collapse(brackets: re.Match[str]) -> str:
        if brackets[1]:  # `a.or(b)` takes an optional and gives one
            return ".?_"
        # `{?key: a}` and `[?a]` unwrap the value, or leave the entry out.
        levels.extend(entry for entry in brackets[2].split(",") if not entry.startswith("?"))
        return "#"

    while (outer := _INNERMOST.sub(collapse, code)) != code:
        code = outer
    if any(map(_NOT_UNWRAPPED.search, levels if whole_is_unwrapped else [code, *levels])):
        raise ValueError("follow an optional value, such as a.?b or a.first(), with .orValue(DEFAULT) or .hasValue()")
