"""Splits prose into sections by its headings, and long sections at paragraphs, lines or sentences."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from epicd.domain.tabular import TextTable, tables
from epicd.domain.values import shorten

CHUNK = 1000  # characters: about what the embedding model reads
MAX_HEADING = 120
_ATX = re.compile(r" {0,3}(#{1,6})(?:[ \t]+|(?=[^\x00-\x7f]))(.*)")
_UNDERLINE = re.compile(r" {0,3}(={2,}|-{2,})[ \t]*")
_FENCE = re.compile(r"[ \t]*(`{3,}+(?!.*`)|~{3,})")
_BREAKS = ("\n\n", "\n", ". ", "。", "; ", "，", ", ", " ")


@dataclass(frozen=True)
class ProseHeading:
    level: int
    text: str


def sections(parts: Iterable[ProseHeading | str]) -> Iterator[tuple[str, str]]:
    """Each section's heading path and text. A heading with only subsections appears only in their paths."""
    trail: list[ProseHeading] = []
    body: list[str] = []
    for part in chain(parts, [ProseHeading(0, "")]):
        if isinstance(part, str):
            body.append(part)
            continue
        text = "".join(body).strip()
        if text or (trail and part.level <= trail[-1].level):
            yield " > ".join(dict.fromkeys(one.text for one in trail if one.text)), text
        named = ProseHeading(part.level, shorten(" ".join(part.text.split()), MAX_HEADING))
        trail, body = [*(one for one in trail if one.level < part.level), named], []


def markdown(text: str) -> Iterator[ProseHeading | str]:
    """The headings and lines of a Markdown page. A `#` in a code block is not a heading."""
    lines, fence, at = text.split("\n"), "", 0
    fresh = True  # whether a paragraph would begin here
    while at < len(lines):
        line, at, marks = lines[at], at + 1, _FENCE.match(lines[at])
        heading = None
        if fence:
            fence = "" if marks and marks[1].startswith(fence) and not line[marks.end() :].strip() else fence
        elif marks:
            fence = marks[1]
        elif found := _ATX.match(line):
            title = found[2].rstrip()
            heading = ProseHeading(len(found[1]), title.rstrip("#") if title.rstrip("#").endswith(" ") else title)
        elif fresh and 0 < len(line.strip()) <= MAX_HEADING and at < len(lines) and _UNDERLINE.fullmatch(lines[at]):
            heading, at = ProseHeading(1 if "=" in lines[at] else 2, line), at + 1
        fresh = bool(heading) or not line.strip()
        yield heading or line + "\n"


def plain_text(text: str) -> Iterator[ProseHeading | str]:
    """The headings and paragraphs of plain text. Only an underlined line is a heading."""
    for paragraph in text.split("\n\n"):
        title, line, rest = [*paragraph.lstrip("\n").split("\n", 2), "", ""][:3]
        is_table = "  " in title.strip() and next(tables(paragraph), None)
        if not is_table and len(title) <= MAX_HEADING and _UNDERLINE.fullmatch(line):
            yield ProseHeading(1 if "=" in line else 2, title)
            paragraph = rest
        yield paragraph + "\n\n"


def cut(text: str, size: int = CHUNK) -> Iterator[str]:
    """Split text into chunks. Each chunk of a table repeats the headings, which redaction needs for personal cells."""
    position = 0
    for table in tables(text) if len(text) > size else ():
        yield from _cut_prose(text[position : table.start], size)
        yield from _cut_table(text, table, size)
        position = table.end
    yield from _cut_prose(text[position:], size)


def _cut_table(text: str, table: TextTable, size: int) -> Iterator[str]:
    headings, part = text[table.start : table.body], ""
    for row in table.rows:
        if part and len(part) + row.end - row.start > max(size - len(headings), size // 2):
            yield headings + part.rstrip("\n")
            part = ""
        if row.end - row.start <= 2 * size:
            part += text[row.start : row.end]
            continue
        for column, start, end in row.cells:  # The row is too long, so each piece of a cell gets its heading.
            name = table.headings[column] if column < len(table.headings) else ""
            yield from (json.dumps({name: one}, ensure_ascii=False) for one in _cut_prose(text[start:end], size))
    if part:
        yield headings + part.rstrip("\n")


def _cut_prose(text: str, size: int) -> Iterator[str]:
    """Each part ends at the strongest break in its last two thirds."""
    start = 0
    while start < len(text):
        end = start + size
        if end < len(text):
            places = ((text.rfind(mark, start + size // 3, end), mark) for mark in _BREAKS)
            end = next((place + len(mark) for place, mark in places if place >= 0), end)
        if part := text[start:end].strip():
            yield part
        start = end
