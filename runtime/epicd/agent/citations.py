"""Quotes and cites a run's passages and memories in its answer. No model writes a citation."""

import json
from collections.abc import Sequence

from epicd.domain.text import escape_controls
from epicd.domain.threads import MEMORY, PASSAGE
from epicd.domain.values import Json
from epicd.policy import screening
from epicd.runs.context import RunContext

_MEMORIES_QUOTED = 3


def passages_of(context: RunContext) -> list[Json]:
    return _context_items(context, PASSAGE)


def quote_memories(context: RunContext) -> list[str]:
    """Includes each memory's date, since a newer memory may correct an older one."""
    memories = _context_items(context, MEMORY)[:_MEMORIES_QUOTED]
    return [line for one in memories for line in _quote(f"its memory of {one['saved_at'][:10]}", one["text"])]


def quote_passages(passages: Sequence[Json], *, brief: bool) -> list[str]:
    """With `brief`, quotes only the best passage and lists the rest."""
    shown, lines = passages[:1] if brief else passages, []
    for passage in shown:
        text = passage["text"].removeprefix(f"{passage['section']}\n")
        lines += _quote(_cited(passage), text)
    return [*lines, *list_sources(passages[len(shown) :], "See also")]


def list_sources(passages: Sequence[Json], title: str = "Sources") -> list[str]:
    return [f"{title}: {'; '.join(dict.fromkeys(map(_cited, passages)))}"] if passages else []


def _context_items(context: RunContext, media_type: str) -> list[Json]:
    """Best first. Removes suspected prompt injections, since the answer may be passed to a model."""
    found = [(json.loads(one.content), one.signals) for one in context.attachments if one.media_type == media_type]
    return [
        value | {"text": screening.without_injections(value["text"])} if signals else value for value, signals in found
    ]


def _quote(source: str, text: str) -> list[str]:
    """Prefixes each line, so that quoted text cannot pass for a line of the answer."""
    return [f"From {source}:", *(f"  > {line}".rstrip() for line in text.splitlines())]


def _cited(passage: Json) -> str:
    return escape_controls(f"{passage['source']} ({passage['section']})" if passage["section"] else passage["source"])
