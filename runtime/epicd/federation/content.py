"""Reads an MCP result's content blocks and structured content as one result, and a note for whatever else it says."""

import base64
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from mcp import types

from epicd.domain.calls import ListItems
from epicd.domain.values import as_text, parse_or_text

_TEXT_TYPE = re.compile(r"text/|[^;]*[/+](?:(?:x-nd)?json|xml|(?:x-)?yaml)\s*(?:;|$)", re.IGNORECASE)
_OPENING = re.compile(r"[\[{]")
_EMPTY_FENCE = re.compile(r"```\w*+\s*+```")
_SEARCHED_OPENINGS = 8
_MAX_SEARCHED_BLOCKS = 100


def result_and_note(result: types.CallToolResult, items: ListItems | None) -> tuple[str, str]:
    """`items` says which blocks are the items of a list, if anything says so. Structured content has its own type."""
    texts = [_text(block) for block in result.content]
    if (whole := result.structured_content) is not None:
        value = whole
        # SDKs wrap a result that is not an object.
        if isinstance(whole, dict) and (list(whole) == ["result"] or (texts and list(whole.values()) == texts[:1])):
            (value,) = whole.values()
        return as_text(value), "\n".join(filter(None, _without_repeats(texts, whole)))
    if not result.is_error and (found := _untyped_value(result.content, texts, items)):
        return as_text(found[0]), "\n".join(found[1])
    return "\n".join(texts), ""


def _untyped_value(
    blocks: Sequence[types.ContentBlock], texts: list[str], items: ListItems | None
) -> tuple[Any, list[str]] | None:
    """Returns the value that the blocks make up and the other texts, or None if the result is just its text.

    SDKs send a list as one block for each item, so a list of one looks just like its item.
    """
    if len(texts) == 1 and not items and not isinstance(blocks[0], types.ResourceLink):
        return None
    values = {at: _item(text) for at, text in enumerate(texts) if text.strip()}
    rows = {at: value for at, value in values.items() if isinstance(value, dict | list)}
    links = {at for at in rows if isinstance(blocks[at], types.ResourceLink)}
    rows = {at: row for at, row in rows.items() if at not in links} or rows  # beside data, a link only points to more
    found, others = [*rows.values()], [texts[at] for at in values if at not in rows]
    if items is None:
        is_a_list = len(rows) == len(texts) and all(isinstance(one, dict) for one in found)
        return (found, others) if is_a_list or (links and links == rows.keys()) else None
    if len(found) == 1 and (isinstance(found[0], list) or ListItems.OBJECTS not in items):
        return found[0], others
    if found:
        return (found, others) if items else None
    is_prose = len(others) == 1 and len(others[0].split(maxsplit=1)) > 1
    is_wanted = (ListItems.PROSE if is_prose else ListItems.WORDS) in items
    return ([*values.values()], []) if is_wanted or (items and not values) else None


def _item(text: str) -> Any:
    """Text such as `1.10` stays text, since it would not survive as a number."""
    value = parse_or_text(text)
    return value if isinstance(value, dict | list) or json.dumps(value) == text else text


def _without_repeats(texts: list[str], whole: Any) -> Iterator[str]:
    """A block may repeat the whole value, one of its members, or the next item of a list in it."""
    copies = [whole, *(islice(whole.values(), _MAX_SEARCHED_BLOCKS) if isinstance(whole, dict) else ())]
    lists = [deque(_flattened(one)) for one in copies if isinstance(one, list)]
    for number, text in enumerate(texts):
        value = parse_or_text(text)
        if pending := next((one for one in lists if one and (one[0] == text or _is_part(value, one[0]))), None):
            pending.popleft()
        elif not any(one == text or _is_part(value, one) for one in copies):
            yield _without_copy(text, copies) if number < _MAX_SEARCHED_BLOCKS and isinstance(value, str) else text


def _without_copy(text: str, copies: list[Any]) -> str:
    """Some servers put their words and the JSON in one block."""
    for opening in islice(_OPENING.finditer(text), _SEARCHED_OPENINGS):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, opening.start())
            if value in copies:
                return _EMPTY_FENCE.sub("", text[: opening.start()] + text[end:]).strip()
    return text


def _is_part(part: Any, whole: Any) -> bool:
    """The SDK adds a model's defaults to the structured value only, so a copy may lack some fields."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part(one, whole[key]) for key, one in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(_is_part, part, whole))
    return bool(part == whole)


def _flattened(items: list[Any]) -> Iterator[Any]:
    """As the SDK does when it turns a list into blocks."""
    for item in items:
        yield from _flattened(item) if isinstance(item, list) else [] if item is None else [item]


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return as_text(block.model_dump(include={"uri", "name", "description"}, exclude_none=True))
    if not isinstance(block, types.EmbeddedResource):
        return f"[{block.type}: {block.mime_type}, {len(block.data) * 3 // 4} bytes]"
    if isinstance(resource := block.resource, types.TextResourceContents):
        return resource.text
    if _TEXT_TYPE.match(resource.mime_type or ""):
        with suppress(ValueError):
            return base64.b64decode(resource.blob).decode("utf-8-sig")
    return f"[binary: {resource.uri}]"
