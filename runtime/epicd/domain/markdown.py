"""Writes Markdown in which text from tools, models and people stays text."""

import re
from collections.abc import Iterable, Sequence

from epicd.domain.text import escape_controls

# Persian and Indic spelling needs the joiners, and mixed directions the two marks. None can reverse a word.
_KEPT = "\n\t\u200c\u200d\u200e\u200f"
_MARKUP = re.compile(r"[\\`*\[\]<>|~#$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=.):])")


def escape_invisible(text: str) -> str:
    """Spells out what could hide in a page or reorder it, and what XML cannot hold."""
    text = escape_controls(text.replace("\r\n", "\n"), keep=_KEPT)
    return text.replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def inline(value: object) -> str:
    """For a table's cell, or for after the start of a line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(escape_invisible(str(value)).split()))


def quoted(text: str) -> str:
    lines = (_OPENS_A_BLOCK.sub(r"\1\\\2", inline(line)) for line in escape_invisible(text).strip().split("\n"))
    return "  \n".join(f"> {line}" for line in lines)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join((fence + language, escape_invisible(text).removesuffix("\n"), fence))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([inline(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def facts(pairs: Iterable[tuple[str, object]]) -> str:
    """A table with no head, of the labels that have a value."""
    return table(("", ""), (pair for pair in pairs if pair[1]))
