"""Marks a result's tables as partial when the note that came with the result warns of that."""

import re
from copy import copy

from epicd.tables.table import Table

_SEARCHED = 2000  # characters
_WARNS = re.compile(
    r"(?i)\b(?:partial\w*|incomplete|truncat\w+|omitted|skipped|missing|capped|limit(?:ed)?|degraded|stale|warn\w*"
    r"|un(?:available|reachable|responsive)|offline|down|timed? ?out|(?:did|could|was|were|is|are) ?n[o']t|unable"
    r"|failed(?! \w*(?:log|sign|attempt|auth))|only|first \d+|more|next page|\d+ (?:out )?of \d+)\b"
)


def with_note(tables: tuple[Table, ...], note: str | None) -> tuple[Table, ...]:
    """Most notes only sum up their rows. Beside no rows at all, any note may be the reason that there are none."""
    is_empty = not any(one.size for one in tables if one.is_a_list) and any(one.is_a_list for one in tables)
    if not note or not (is_empty or _WARNS.search(note[:_SEARCHED])):
        return tables
    marked = tuple(map(copy, tables))  # the originals are cached
    for table in marked:
        table.gap = table.gap or "the server's note may mean that there is more"
    return marked
