"""Formats the result of a query for the person, for a generator, and for the thread's next turn."""

import json
import re
from collections.abc import Sequence
from typing import Any

from epicd.domain.names import new_id
from epicd.domain.planning import QueryAnswer
from epicd.domain.text import escape_controls, pluralize
from epicd.domain.threads import COMPUTED, Attachment
from epicd.domain.values import Json, as_text, shorten
from epicd.policy.allowlist import LARGE_NUMBER
from epicd.policy.redaction import Redactor

_MAX_VALUES, _MAX_ROWS = 50, 20  # values in the first line, and rows in the table
_VALUE_WIDTH, _CELL_WIDTH = 300, 60  # characters
_MAX_SAVED = 1 << 20  # characters of rows, for the next turn


def lines(computed: QueryAnswer, redactor: Redactor) -> list[str]:
    """The answer, the query that computed it, and the rows behind it."""
    source = computed.title
    notes = [" (a tie)" * computed.is_tied, f" (from part of the result: {computed.gap})" * bool(computed.gap)]
    headline = _headline(computed.values, redactor) + "".join(notes)
    if not computed.total:
        return [headline, f"The result of {source} has no rows."]
    how = (
        f"From {computed.matched:,} of {pluralize(computed.total, 'row')} of {source}: {escape_controls(computed.sql)}"
    )
    return [headline, how, *_table(computed, redactor)]


def as_evidence(computed: QueryAnswer, run: str) -> Attachment:
    """Evidence for a generator. Omits the SQL, whose values are apart from the column names that redaction needs."""
    figures = {
        "answer computed over the whole result": [
            _labelled(one, computed.sql) for one in computed.values[:_MAX_VALUES]
        ],
        "values in the answer": len(computed.values),
    }
    figures |= {"rows that fit": computed.matched, "rows in all": computed.total}
    return _attachment(computed, run, figures | ({"incomplete": computed.gap} if computed.gap else {}))


def for_next_turn(computed: QueryAnswer, run: str) -> Attachment:
    """The rows that a follow-up such as "the second one" refers to. Where many rows gave one value, that value."""
    names = [name for one in computed.values[:1] for name in one]
    has_names = any(name in row for name in names[:1] for row in computed.rows[:1])
    rows = computed.values if has_names and len(computed.values) != computed.matched else computed.rows
    is_cut = bool(computed.gap) or (rows is computed.rows and len(rows) < computed.matched)
    whole = {"of": computed.origin, "answer": " ".join(names), "truncated": is_cut, "rows": rows}
    whole |= {"by model": True} if computed.is_by_model else {}
    if len((attachment := _attachment(computed, run, whole)).content) <= _MAX_SAVED:
        return attachment
    return _attachment(computed, run, whole | {"answer": "", "truncated": True, "rows": []})


def _labelled(row: Json, sql: str) -> Json:
    """Labels a large aggregate, which the pseudonymizer would otherwise mistake for an account number."""
    function = re.search(r"\b(SUM|AVG|MIN|MAX)\(", sql.partition(" FROM ")[0])
    name, value = next(reversed(row.items()), ("", None))
    if function and isinstance(value, int | float) and abs(value) >= LARGE_NUMBER:
        is_a_cell = function[1] in ("MIN", "MAX") and abs(value) >= 1000 * LARGE_NUMBER  # as long as a telephone number
        return row if is_a_cell else row | {name: {function[1].lower(): value}}
    return row


def _attachment(computed: QueryAnswer, run: str, value: Json) -> Attachment:
    source, content = computed.source, json.dumps(value, ensure_ascii=False)
    return Attachment(
        id=new_id("rows"),
        run=run,
        name="answer",
        media_type=COMPUTED,
        content=content,
        signals=source.signals,
        trust=source.trust,
    )


def _headline(values: Sequence[Json], redactor: Redactor) -> str:
    if values and isinstance(truth := values[0].get("answer"), bool):
        return "Yes." if truth else "No."
    named = [": ".join(_text(*cell, redactor, _VALUE_WIDTH) for cell in one.items()) for one in values[:_MAX_VALUES]]
    return ", ".join(named) + f" and {len(values) - _MAX_VALUES:,} more" * (len(values) > _MAX_VALUES) or "None."


def _table(computed: QueryAnswer, redactor: Redactor) -> list[str]:
    names = [name for name in computed.shown if any(name in row for row in computed.rows[:_MAX_ROWS])]
    rows = [
        names,
        *([_text(name, row.get(name), redactor, _CELL_WIDTH) for name in names] for row in computed.rows[:_MAX_ROWS]),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    drawn = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if names else []
    return drawn + [f"  and {computed.matched - _MAX_ROWS:,} more"] * (computed.matched > _MAX_ROWS)


def _text(name: str, value: Any, redactor: Redactor, room: int) -> str:
    """A personal value keeps its field's name, which redaction needs in order to hide it."""
    if value is None:
        return "-"
    text = shorten(
        escape_controls(", ".join(map(as_text, value)) if isinstance(value, tuple) else as_text(value)), room
    )
    is_personal = redactor.is_personal(name, value)
    return json.dumps({name: text}, ensure_ascii=False)[1:-1] if is_personal else text
