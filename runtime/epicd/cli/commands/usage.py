from typing import Annotated, Literal

import typer

from epicd.cli.options import ByAgent, Since
from epicd.cli.output import AsJson, print_json, say, table
from epicd.domain.values import Json

Grouping = Literal["model", "provider", "agent", "run", "day"]


def usage(
    context: typer.Context,
    by: Annotated[Grouping, typer.Option(case_sensitive=False, help="What to group the rows by.")] = "model",
    since: Since = None,
    agent: ByAgent = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many rows, most recent first.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Show token usage and cost, and the cloud tokens saved by planning locally."""
    reply = context.obj.get("/v1/usage", by=by, since=since, agent=agent, limit=limit)
    if as_json:
        print_json(reply)
        return
    counts = ("input", "cached", "output", "kept_local")
    rows = ((row[by], *(f"{row[name]:,}" for name in counts), _cost(row)) for row in reply["rows"])
    table((by, "input", "of it cached", "output", "kept local", "cost"), rows, empty="No model has been used.")
    if reply["rows"]:
        say(f"The built-in prices are those of {reply['prices_as_of']}.", aside=True)


def _cost(row: Json) -> str:
    known = f"{'at most ' * bool(row['estimated'])}${row['known_cost']:.4f}"
    return known if not row["unpriced"] else f"unknown, and {known}" if row["known_cost"] else "unknown"
