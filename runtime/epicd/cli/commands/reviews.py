from typing import Annotated

import typer

from epicd.cli.calls import format_call, show_diff
from epicd.cli.client import ControlClient, route
from epicd.cli.output import AsJson, Reason, local_time, print_json, say, table

app = typer.Typer(name="reviews")
ReviewId = Annotated[str, typer.Argument(metavar="ID")]


@app.callback(invoke_without_command=True)
def reviews(
    context: typer.Context,
    every: Annotated[bool, typer.Option("--all", help="List the last 100, closed ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the calls that ran under `escalate`, and close their reviews."""
    if context.invoked_subcommand:
        return
    found = context.obj.get("/v1/reviews", all=every, limit=100 if every else None)
    if as_json:
        print_json(found)
        return
    rows = (
        (one["id"], local_time(one["created_at"]), one["state"], one["run"], one["outcome"], format_call(one))
        for one in found
    )
    table(("id", "ran", "review", "run", "outcome", "call"), rows, empty="Nothing waits for review.")
    for one in () if every else found:
        if one.get("diff"):
            say(f"\n{one['id']}:")
            show_diff(one)


app.command("list", help="List the calls that wait for review.")(reviews)


@app.command()
def accept(context: typer.Context, review_id: ReviewId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that the call was right."""
    _close(context.obj, review_id, "accept", reason, as_json)


@app.command()
def flag(context: typer.Context, review_id: ReviewId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that the call should not have run. It is not undone."""
    _close(context.obj, review_id, "flag", reason, as_json)


def _close(client: ControlClient, review_id: str, verb: str, reason: str | None, as_json: bool) -> None:
    review = client.post(route("reviews", review_id, verb), reason=reason)
    if as_json:
        print_json(review)
    else:
        say(f"{review['state'].title()} {format_call(review)}")
