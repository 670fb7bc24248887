"""Splits a file into chunks, according to its format."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from epicd.domain.decoding import json_cause
from epicd.domain.errors import InvalidError
from epicd.domain.passages import Chunk
from epicd.domain.tabular import with_records
from epicd.domain.values import storable, value_fault
from epicd.knowledge.bases import front_matter, html_text, prose, section_kinds
from epicd.knowledge.bases.records import records
from epicd.knowledge.extraction import PDF, pdf_pages, text_of
from epicd.knowledge.words import split_name


@dataclass(frozen=True)
class Redaction:
    """Each function takes a text or a JSON value."""

    without_secrets: Callable[[Any], Any]
    without_personal: Callable[[Any], Any]
    version: str = ""  # changes with the names of personal fields


_PROSE: dict[str, Callable[[str], Iterable[prose.ProseHeading | str]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), prose.markdown),
    **dict.fromkeys((".txt", ".text", ".rst", ".log", ".csv"), prose.plain_text),
    **dict.fromkeys((".html", ".htm"), html_text.parse_html),
}
SUFFIXES = frozenset((*_PROSE, ".json", ".jsonl", ".ndjson", ".pdf"))


def chunks_of(source: str, data: bytes, redaction: Redaction) -> Iterator[Chunk]:
    """Raises EpicdError for an unreadable file. Secrets are removed first, since a split could cut one in half.

    Only a chunk's `text` keeps personal fields. If they were searchable, a search could confirm a guess.
    """
    path, clean, searchable = PurePath(source), redaction.without_secrets, redaction.without_personal
    suffix, title = path.suffix.lower(), split_name(path.stem)
    if data.startswith(PDF) or (suffix == ".pdf" and data):
        for number, page in enumerate(pdf_pages("it", data), 1):
            for part in prose.cut(clean(page)):
                yield Chunk(f"page {number}", part, plain := searchable(part), f"{title}\n{plain}")
    elif suffix in _PROSE:
        text = text_of("it", data)
        metadata, text = front_matter.split(text) if _PROSE[suffix] is prose.markdown else ("", text)
        parts = _PROSE[suffix](text)
        if metadata := metadata and clean(storable(metadata)):
            if own_title := front_matter.title(metadata):  # a search compares its words with the title in `text`
                metadata = metadata.replace(own_title, searchable(own_title))
            for part in prose.cut(metadata):
                yield Chunk("", part, plain := searchable(part), f"{title}\n{plain}", "metadata")
            # A page with only front matter needs a heading, so that a search has something to show.
            parts = _with_title(list(parts), front_matter.title(metadata) or ("" if text.strip() else path.name))
        for trail, body in prose.sections(parts):
            section = searchable(headings := clean(storable(trail)))
            for part in [*prose.cut(clean(storable(body)))] or [""]:
                if text := f"{headings}\n{part}".strip():
                    yield Chunk(section, text, plain := searchable(part), f"{section or title}\n{plain}")
    elif (text := text_of("it", data)).strip():
        value = with_records(clean(_json(text, lines=suffix != ".json")))
        yield from (chunk for chunk in records(value, searchable) if chunk.plain)


def _with_title(parts: list[prose.ProseHeading | str], title: str) -> list[prose.ProseHeading | str]:
    """Add the front matter's title as the top heading, unless the page has its own title."""
    first = next((part for part in parts if isinstance(part, prose.ProseHeading)), None)
    has_one = first and first.level == 1 and not section_kinds.heading_kinds(first.text)
    return parts if has_one or not title else [prose.ProseHeading(0, title), *parts]


def _json(text: str, *, lines: bool) -> Any:
    values, number = [], 0
    try:
        for document in text.split("\n") if lines else [text]:
            values += [json.loads(document, parse_constant=str)] if document.strip() else []
            number += 1
    except json.JSONDecodeError as error:
        raise InvalidError(f"it is not JSON: {json_cause(error)} at line {number + error.lineno}") from None
    except (ValueError, RecursionError):
        raise InvalidError("its JSON is nested too deeply, or holds a number of thousands of digits") from None
    if problem := value_fault(values):
        raise InvalidError(f"its JSON {problem}")
    return values if lines else values[0]
