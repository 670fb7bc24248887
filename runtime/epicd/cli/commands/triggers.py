from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.input_files import read_value
from epicd.cli.output import AsJson, local_time, print_json, table
from epicd.cli.run_progress import Follow, report_outcome
from epicd.domain.values import Json

app = typer.Typer(name="triggers")


def _two_parts(text: str) -> str:
    agent, _, name = text.partition("/")
    if not agent or not name or "/" in name:
        raise typer.BadParameter("write AGENT/NAME, as `epicctl triggers` lists it")
    return text


TriggerId = Annotated[str, typer.Argument(metavar="AGENT/NAME", callback=_two_parts)]


@app.callback(invoke_without_command=True)
def triggers(context: typer.Context, as_json: AsJson = False) -> None:
    """List triggers with their next and last fires, or fire one."""
    if not context.invoked_subcommand:
        print_triggers(context.obj.get("/v1/triggers"), "No agent has a trigger.", as_json=as_json)


app.command("list", help="List triggers with their next and last fires.")(triggers)


@app.command()
def fire(
    context: typer.Context,
    trigger: TriggerId,
    event: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The event, for a file or webhook trigger.")
    ] = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Fire a trigger now, with your own authority. Its schedule does not move."""
    run = context.obj.post(route("triggers", *trigger.split("/"), "fire"), event=event and read_value(event))
    report_outcome(context.obj, run, as_json=as_json, keep_waiting=follow)


def print_triggers(found: list[Json], empty: str, *, as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        table(("id", "when", "next", "last", "outcome"), map(_row, found), empty=empty)


def _row(one: Json) -> tuple[object, ...]:
    when = " ".join(filter(None, (one["kind"], one.get(one["kind"]), one.get("timezone"))))
    last = one["last"]
    outcome = last and f"{last['state']}: {last['reason'] or last['run']}"
    return one["id"], when, local_time(one["next"]), local_time(last and last["at"]), one["error"] or outcome
