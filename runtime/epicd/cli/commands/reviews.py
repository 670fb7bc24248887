from typing import Annotated

import typer

from epicd.cli.calls import format_call, show_diff
from epicd.cli.client import ControlClient, route
from epicd.cli.groups import list_command
from epicd.cli.options import Id, Reason
from epicd.cli.output import AsJson, Column, say, show, show_table, time_column

app = typer.Typer(name="reviews", help="List the calls that ran under `escalate`, and close their reviews.")


@list_command(app)
def reviews(
    context: typer.Context,
    every: Annotated[bool, typer.Option("--all", help="List the last 100, including closed ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the calls that wait for review."""
    found = context.obj.get("/v1/reviews", all=every, limit=100 if every else None)
    columns: list[Column] = ["id", time_column("ran"), ("review", "state"), "run", "outcome", ("call", format_call)]
    show_table(found, columns, "Nothing waits for review.", as_json=as_json)
    for one in () if every or as_json else found:
        if one.get("diff"):
            say(f"\n{one['id']}:")
            show_diff(one)


@app.command()
def accept(context: typer.Context, review_id: Id, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that the call was right."""
    _close(context.obj, review_id, "accept", reason, as_json)


@app.command()
def flag(context: typer.Context, review_id: Id, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that the call should not have run. It is not undone."""
    _close(context.obj, review_id, "flag", reason, as_json)


def _close(client: ControlClient, review_id: str, verb: str, reason: str | None, as_json: bool) -> None:
    review = client.post(route("reviews", review_id, verb), reason=reason)
    show(review, f"{review['state'].title()} {format_call(review)}", as_json=as_json)
