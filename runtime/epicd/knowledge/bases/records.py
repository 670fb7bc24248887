"""Splits JSON by its structure: each record is a chunk, named by its id or its path."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from epicd.domain.passages import Chunk
from epicd.domain.values import as_text, shorten
from epicd.knowledge.bases import prose
from epicd.knowledge.bases.terms import without_links
from epicd.knowledge.words import split_name

RECORD = 2500  # characters; a larger value is split
_NAMING = re.compile(r"(?:^| )(?:id|name|title|key)$")
_WORD = re.compile(r"[a-z]{2}|[^\x00-\x7f]|^[A-Z ]+$")
_SHORT = 30  # characters
_COMMON_COUNT = 10
_Hide = Callable[[Any], Any]  # hides personal fields


def records(value: Any, hide: _Hide) -> Iterator[Chunk]:
    # Values that many records repeat would make their vectors alike, and a model learns little from dates and codes.
    # Such values are left out of the embedded text, and match only as words.
    counts = Counter(text for _, text in _fields(value, ""))
    most = max(_COMMON_COUNT, max(counts.values(), default=0) // 2)
    common = {text for text, count in counts.items() if count >= (_COMMON_COUNT if len(text) > _SHORT else most)}
    for section, part in _parts(value, "", hide, named=False):
        fields = list(_fields(hide(part), ""))
        textual = [(key, text) for key, text in fields if text not in common and _WORD.search(without_links(text))]
        lines = [f"{split_name(key)}: {text}" if key and len(text) <= _SHORT else text for key, text in textual]
        plain = "\n".join(f"{key}: {text}" for key, text in fields)
        shown = shorten(as_text(part), 4 * RECORD)
        yield Chunk(hide(shorten(section, 200)), shown, plain, "\n".join(lines) or plain, "record")


def _parts(value: Any, place: str, hide: _Hide, *, named: bool) -> Iterator[tuple[str, Any]]:
    members = value.values() if isinstance(value, dict) else ()
    name, wraps = _name(value, hide), any(map(_holds_records, members))
    # An object with a name is a record, unless it is the whole file: then the name is a catalog's title.
    is_collection = _holds_records(value) or (wraps and not (name and place))
    if name and not is_collection:
        place, named = f"{place} > {name}" if named else name, True
    if not is_collection and _fits(value):
        yield place, value
    elif isinstance(value, dict | list):
        yield from _members(value, place, hide, named=named)
    else:
        yield from ((place, part) for part in prose.cut(str(value)))


def _members(value: dict[str, Any] | list[Any], place: str, hide: _Hide, *, named: bool) -> Iterator[tuple[str, Any]]:
    """Each record is its own chunk. The small fields around the records are grouped, with their keys."""
    small: dict[Any, Any] = {}
    size = 0
    for whole, item in value.items() if isinstance(value, dict) else enumerate(value):
        key = whole if isinstance(whole, int) else shorten(whole, prose.MAX_HEADING)  # each part repeats it
        inner = f"{place}[{key}]" if isinstance(key, int) else f"{place}.{key}".lstrip(".")
        if isinstance(item, str) and len(item) > prose.CHUNK:
            yield from ((place, part if isinstance(key, int) else {key: part}) for part in prose.cut(item))
        elif (isinstance(item, dict) and item) or _holds_records(item) or not _fits(item):
            # Keep the key, so that a field which is redacted by its name stays redacted.
            for section, part in _parts(item, place if named and isinstance(key, int) else inner, hide, named=named):
                is_alone = isinstance(key, int) or (isinstance(item, list) and _name(part, hide))
                yield section, part if is_alone else {key: part}
        else:
            length = len(as_text(item)) + len(str(whole))
            if small and size + length > prose.CHUNK:
                yield place, small if isinstance(value, dict) else list(small.values())
                small, size = {}, 0
            small[whole], size = item, size + length
    if small:
        yield place, small if isinstance(value, dict) else list(small.values())


def _holds_records(value: Any) -> bool:
    members = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    return len(members) > 1 and all(isinstance(member, dict) for member in members)


def _name(value: Any, hide: _Hide) -> str:
    """A personal field such as `tax_id` is no name."""
    for key, item in value.items() if isinstance(value, dict) else ():
        is_naming = type(item) in (str, int) and len(key) < 50 and _NAMING.search(split_name(key).lower())
        if is_naming and hide({key: item}) == {key: item}:
            return shorten(" ".join(str(item).split()), prose.MAX_HEADING)
    return ""


def _fits(value: Any) -> bool:
    return not (isinstance(value, list | dict) and len(value) > RECORD // 3) and len(as_text(value)) <= RECORD


def _fields(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            if isinstance(item, dict):
                yield "", name
            yield from _fields(item, name[: prose.MAX_HEADING])
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, key)
    elif value not in (None, ""):
        yield key, value if isinstance(value, str) else json.dumps(value)
