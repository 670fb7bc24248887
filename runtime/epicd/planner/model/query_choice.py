"""Asks the embedded model what a phrase means in a table, or which query serves the request."""

from epicd.domain.models import LanguageModel
from epicd.domain.planning import QueryChoice
from epicd.planner.model import prompts


def score_options(language: LanguageModel, choice: QueryChoice) -> list[float]:
    """The log-probability of each option, under a grammar that allows only these options."""
    if choice.meaning:
        return language.choose(prompts.few_shot("confirming", choice.question), "", choice.options)
    columns = "; ".join(f"{name} ({', '.join(values)})" for name, values in choice.columns)
    asked = f"Columns: {columns}\nRequest: {choice.request}"
    if choice.phrase:
        prompt, stem = prompts.few_shot("meaning", asked), f'"{choice.phrase}" means'
        return language.choose(prompt, stem, [f" {one}." for one in choice.options])
    return language.choose(prompts.few_shot("querying", asked), "", [f"{one};" for one in choice.options])
