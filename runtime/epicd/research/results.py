"""Parses a search tool's result into hits."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import accumulate
from typing import Any

from epicd.config.documents.research import ResultFields
from epicd.domain.values import Json, shorten

MAX_HITS = 50  # of one result
MAX_CHARACTERS = 10_000  # of one page
_MAX_TOTAL = 100_000  # characters of all its pages
_MAX_NESTING = 4

# Names are compared in lower case, without `_` and `-`.
_LISTS = "results organicresults organic web webpages hits items matches documents articles entries data result value"
_INNER = ("source", "attributes", "fields")
_NAMES = {
    "text": "text content snippet description summary abstract excerpt body answer shortdescription message",
    "title": "title name headline subject",
    "url": "url link href uri htmlurl permalink",
    "date": "updated updatedat modified lastmodified published publishedat publisheddate datepublished date pageage "
    "dateadded created createdat timestamp",
}
_EMPTY = re.compile(r"\W*(?:(?:found )?(?:no|0|zero) (?:\w+ ){0,2}(?:results?|match\w*|hits)|nothing found)\b", re.I)
_ERROR = re.compile(r"\W*(?:error|exception|failed|rate.limit|quota|unauthori[sz]ed|forbidden)\b", re.I)
_LABELLED = re.compile(r"^[ \t]*(\w+): +(\S.*)$", re.MULTILINE)
_URL = re.compile(r"https?://[^\s<>\"')\]]*[^\s<>\"')\].,;]")
_TAG = re.compile(r"</?(?:b|i|em|strong|mark|span|p|br|a)\b[^<>]{0,200}>", re.I)


@dataclass(frozen=True)
class SearchHit:
    text: str
    title: str = ""
    location: str = ""
    date: datetime | None = None


def parse_hits(value: Any, layout: ResultFields) -> list[SearchHit] | None:
    """Empty only if the source reports no results. None if the result is unreadable or reports an error."""
    items = _at(value, layout.items) if layout.items else _items(value, 0)
    if not isinstance(items, list):
        return None
    if not items:
        return None if _is_error(value) else []
    hits = [hit for item in items[:MAX_HITS] if (hit := _parse_hit(item, layout))]
    sizes = accumulate(len(hit.text) for hit in hits)
    return [hit for hit, size in zip(hits, sizes, strict=True) if size <= _MAX_TOTAL] or None


def parse_date(value: object) -> datetime | None:
    """Accept ISO 8601, an RFC 2822 date, or Unix time in seconds or milliseconds."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float) and value > 10**8:
            return datetime.fromtimestamp(value / 1000 if value > 10**11 else value, UTC)
        if isinstance(value, str):
            value = value.strip()
            found = datetime.fromisoformat(value) if value[:4].isdigit() else parsedate_to_datetime(value)
            return found.replace(tzinfo=found.tzinfo or UTC)
    return None


def _items(value: Any, nesting: int) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if isinstance(value, str):
        return _blocks(value)
    if not isinstance(value, dict) or nesting > _MAX_NESTING:
        return None
    fields = _normalize_keys(value)
    named = [_items(fields[name], nesting + 1) for name in _LISTS.split() if isinstance(fields.get(name), list | dict)]
    if found := [item for item in named if item is not None]:
        return next(filter(None, found), [])
    if _is_error(value):
        return None
    if any(isinstance(fields.get(name), str) for name in _NAMES["text"].split() if name != "message"):
        return [value]
    lists = [item for item in value.values() if isinstance(item, list)]
    if len(lists) == 1:
        return lists[0]
    return [] if any(fields.get(name) == 0 for name in ("total", "totalresults", "count")) else None


def _blocks(text: str) -> list[Any] | None:
    """Split text into paragraphs, which may consist of lines such as `Title: ...` and `URL: ...`."""
    if not text.strip() or (len(text) < 300 and _EMPTY.match(text)):
        return []
    if len(text) < 300 and _ERROR.match(text):
        return None
    blocks = re.split(r"\n\s*\n", text[:_MAX_TOTAL].strip(), maxsplit=MAX_HITS)
    labelled = {block: _normalize_keys(dict(_LABELLED.findall(block))) for block in blocks}
    return [labelled[block] if labelled[block].keys() & _NAMES["text"].split() else block for block in blocks]


def _parse_hit(item: Any, layout: ResultFields) -> SearchHit | None:
    if isinstance(item, str):
        link = _URL.search(text := item[:MAX_CHARACTERS])
        return SearchHit(_plain(_URL.sub("", text)), location=shorten(link[0], 500) if link else "")
    if not isinstance(item, dict):
        return None
    fields = _normalize_keys(item)
    for name in _INNER:
        fields |= _normalize_keys(fields[name]) if isinstance(fields.get(name), dict) else {}

    def part(name: str, *kinds: type) -> Any:
        path = getattr(layout, name)
        found = [_at(item, path)] if path else map(fields.get, _NAMES[name].split())
        return next((value for value in found if value and isinstance(value, (str, *kinds))), "")

    title = shorten(" ".join(_plain(part("title")).split()), 200)
    text = _plain(part("text")) or ("" if layout.text else title)
    url, date = shorten(part("url").strip(), 500), parse_date(part("date", int, float))
    return SearchHit(text, title, url, date) if text else None


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        if isinstance(value, list) and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def _is_error(value: Any) -> bool:
    fields = _normalize_keys(value) if isinstance(value, dict) else {}
    refused = fields.get("ok") is False or fields.get("success") is False or fields.get("status") == "error"
    return refused or any(map(fields.get, ("error", "errors", "timedout")))


def _normalize_keys(fields: Json) -> Json:
    return {name.lower().replace("_", "").replace("-", ""): value for name, value in fields.items()}


def _plain(text: str) -> str:
    return html.unescape(_TAG.sub("", text[:MAX_CHARACTERS])).strip()
