"""Writes Markdown, escaping text from tools, models and people so that it cannot become markup."""

import re
from collections.abc import Iterable, Sequence

from epicd.domain.text import escape_controls

# Persian and Indic spelling needs the joiners, and mixed-direction text the two marks. None can reverse a word.
_UNESCAPED = "\n\t\u200c\u200d\u200e\u200f"
_MARKUP = re.compile(r"[\\`*\[\]<>|~#$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=.):])")


def escape_invisible(text: str) -> str:
    """Escapes characters that could hide or reorder text, and those that XML cannot hold."""
    text = escape_controls(text.replace("\r\n", "\n"), keep=_UNESCAPED)
    return text.replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def inline(value: object) -> str:
    """Escapes text for a table cell, or for any position except the start of a line."""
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
    """A table with no headings. Pairs with an empty value are left out."""
    return table(("", ""), (pair for pair in pairs if pair[1]))
