"""Asks a model about a query. The model sees the request, the columns and a few values, however large the result."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from epicd.domain.planning import QueryChoice, Task
from epicd.domain.values import shorten
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import TableWords
from epicd.tables.table import Column

Choose = Callable[[QueryChoice], Sequence[float]]  # gives each option's log-probability, or nothing without a model
SHOWN_VALUES = 8
_COLUMNS, _CHARACTERS = 12, 32


class OpenChoiceError(Exception):
    """Planning needs a model's choice. The caller asks the model, adds it to `Task.choices`, and plans again."""

    def __init__(self, choice: QueryChoice) -> None:
        self.choice = choice


def chooser(task: Task) -> Choose:
    def choose(choice: QueryChoice) -> Sequence[float]:
        if choice not in task.choices:
            raise OpenChoiceError(choice)
        return task.choices[choice]

    return choose


def ask_model(
    choose: Choose, words: TableWords, priors: dict[str, float], columns: Iterable[Column], phrase: str = ""
) -> tuple[str, float] | None:
    """The option that the model and the priors favour, and its probability. `columns` are those in the options."""
    used = list(dict.fromkeys(columns))
    shown = {*used, *islice((one for one in words.columns if one.cells), max(_COLUMNS - len(used), 0))}
    samples = tuple((one.name, _sample(one, is_used=one in used)) for one in words.columns if one in shown)
    if not (chances := choose(QueryChoice(shorten(words.parsed.text, 500), samples, tuple(priors), phrase))):
        return None
    scores = [chance + prior for chance, prior in zip(chances, priors.values(), strict=True)]
    best = max(scores)
    return list(priors)[scores.index(best)], 1 / sum(math.exp(score - best) for score in scores)


def confirm_meaning(choose: Choose, words: TableWords, phrase: str, meaning: str, column: Column) -> float:
    """The probability that the phrase has this meaning. From a list, a small model picks even if nothing fits."""
    samples = ((column.name, _sample(column, is_used=True)),)
    chances = choose(QueryChoice(shorten(words.parsed.text, 500), samples, ("Yes", "No"), phrase, meaning))
    return math.exp(chances[0]) if chances else 0


def _sample(column: Column, *, is_used: bool) -> tuple[str, ...]:
    count = SHOWN_VALUES if is_used and facts(column).is_a_category else 2 if column.kind == "flag" else 1
    return tuple(shorten(" ".join(str(one).split()), _CHARACTERS) for one, _ in column.counts.most_common(count))
