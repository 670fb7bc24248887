"""`epicctl pause` and `resume`."""

from typing import Annotated

import typer

from epicd.cli.options import Reason
from epicd.cli.output import AsJson, local_time, print_json, table
from epicd.domain.values import Json

Agent = Annotated[str | None, typer.Argument(help="All agents, if left out.")]


def pause(context: typer.Context, agent: Agent = None, reason: Reason = None, as_json: AsJson = False) -> None:
    """Stop all effects at once, until `resume`. Runs wait; a call that is already sent cannot be recalled."""
    _show(context.obj.post("/v1/pause", agent=agent, reason=reason), as_json)


def resume(context: typer.Context, agent: Agent = None, reason: Reason = None, as_json: AsJson = False) -> None:
    """End a pause. The calls that it held are checked against the policy again."""
    _show(context.obj.post("/v1/resume", agent=agent, reason=reason), as_json)


def _show(reply: Json, as_json: bool) -> None:
    if as_json:
        print_json(reply)
        return
    rows = (
        (one["agent"].replace("*", "all agents"), one["actor"], local_time(one["since"]), one["reason"])
        for one in reply["pauses"]
    )
    table(("paused", "by", "since", "reason"), rows, empty="Nothing is paused.")
