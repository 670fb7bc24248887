"""Has the embedded model write a query over a result, or confirm what a phrase means in the table."""

from collections.abc import Sequence

from epicd.domain.models import LanguageModel
from epicd.domain.planning import QueryPrompt, abridged_cell
from epicd.domain.values import shorten
from epicd.planner.model import prompts
from epicd.planner.queries.grammar import plain_name

_REQUEST, _DIGITS = 500, 7  # characters


def reply_to(language: LanguageModel, prompt: QueryPrompt) -> tuple[str, float] | None:
    """The reply and its log-probability."""
    if prompt.question:
        return "Yes", language.choose(prompts.few_shot("confirming", prompt.question), "", ("Yes", "No"))[0]
    columns = "".join(f"{plain_name(name)}: {_listed(values)}\n" for name, values in prompt.columns)
    asked = f"Columns:\n{columns}Request: {shorten(prompt.request, _REQUEST)}"
    return language.generate(prompts.few_shot("querying", asked), prompt.grammar)


def _listed(values: Sequence[str]) -> str:
    """Each digit is a token, and a long identifier or time says little, so it is cut short."""
    cells = [*map(abridged_cell, values)]
    return "|".join(cells)[: _DIGITS if sum(map(str.isdigit, cells[0])) > 5 else None]
