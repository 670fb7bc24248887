"""Asks a model about a query. The model sees the request, the columns and a few values, however large the result."""

import math
from collections.abc import Sequence

from epicd.domain.planning import QueryPrompt, Task
from epicd.planner.queries.columns import facts
from epicd.planner.queries.grammar import QueryGrammar
from epicd.planner.queries.sql import Predicate
from epicd.planner.text.words import IDENTIFIERS
from epicd.tables.table import Column

_VALUES = 6
_LONGEST = 4000  # characters. A sample is whole or absent, since redaction would not recognise half of a secret.


class ModelNeededError(Exception):
    """Planning needs a model's reply. The caller asks the model, adds the reply to `Task.replies`, and plans again."""

    def __init__(self, prompt: QueryPrompt) -> None:
        self.prompt = prompt


def write_query(task: Task, request: str, columns: Sequence[Column], grammar: QueryGrammar) -> tuple[str, float] | None:
    """The model's SQL and its probability. None if no model could be asked."""
    personal = {one for one in columns if task.is_personal(one.name, one.cells[0])}
    parts = {text: part for text, part in grammar.stated_parts.items() if personal.isdisjoint(part.columns)}
    tests = (one for one in parts.values() if isinstance(one, Predicate))
    cells = tuple((one.columns[0].name, str(value)) for one in tests for value in one.values)
    return _ask(task, QueryPrompt(request, tuple(map(_sample, columns)), grammar.lark, tuple(parts), cells))


def confirm_meaning(task: Task, request: str, phrase: str, meaning: str, column: Column) -> float:
    """The probability that the phrase has this meaning. A small model writes a condition even if no column fits."""
    reply = _ask(
        task, QueryPrompt(request, (_sample(column),), question=f'Is "{phrase}" another way to say "{meaning}"?')
    )
    return reply[1] if reply and reply[0] == "Yes" else 0


def _ask(task: Task, prompt: QueryPrompt) -> tuple[str, float] | None:
    if prompt not in task.replies:
        raise ModelNeededError(prompt)
    return (reply[0], math.exp(reply[1])) if (reply := task.replies[prompt]) else None


def _sample(column: Column) -> tuple[str, tuple[str, ...]]:
    own = facts(column)
    count = (
        _VALUES
        if own.is_a_category and own.repeats and own.holds not in IDENTIFIERS
        else 2
        if column.kind == "flag"
        else 1
    )
    values = (str(one) for one, _ in column.counts.most_common(count))
    return column.name, tuple(one if len(one) <= _LONGEST else "…" for one in values)
