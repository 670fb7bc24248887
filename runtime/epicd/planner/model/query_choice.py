"""The embedded model's part in a query: what a phrase means in a table, and which query serves the request."""

from epicd.domain.models import LanguageModel
from epicd.domain.planning import QueryChoice
from epicd.planner.model import prompts


def score_options(language: LanguageModel, choice: QueryChoice) -> list[float]:
    """The model writes under a grammar that has just these options."""
    if choice.meaning:
        return language.choose(prompts.few_shot("confirming", choice.question), "", choice.options)
    columns = "; ".join(f"{name} ({', '.join(values)})" for name, values in choice.columns)
    asked = f"Columns: {columns}\nRequest: {choice.request}"
    if choice.phrase:
        prompt, stem = prompts.few_shot("meaning", asked), f'"{choice.phrase}" means'
        return language.choose(prompt, stem, [f" {one}." for one in choice.options])
    return language.choose(prompts.few_shot("querying", asked), "", [f"{one};" for one in choice.options])
