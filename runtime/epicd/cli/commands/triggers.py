from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.input_files import read_value
from epicd.cli.options import Follow
from epicd.cli.output import AsJson, Column, local_time, show_table, time_column
from epicd.cli.run_progress import report_outcome
from epicd.domain.values import Json

app = typer.Typer(name="triggers", help="List or fire triggers.")


def _two_parts(text: str) -> str:
    agent, _, name = text.partition("/")
    if not agent or not name or "/" in name:
        raise typer.BadParameter("write AGENT/NAME, as `epicctl triggers` lists it")
    return text


TriggerId = Annotated[str, typer.Argument(metavar="AGENT/NAME", callback=_two_parts)]


@list_command(app)
def triggers(context: typer.Context, as_json: AsJson = False) -> None:
    """List triggers and when each fires next and fired last."""
    print_triggers(context.obj.get("/v1/triggers"), "No agent has a trigger.", as_json=as_json)


@app.command()
def fire(
    context: typer.Context,
    trigger: TriggerId,
    event: Annotated[Path | None, typer.Option(metavar="FILE", help="The event, unless it is a schedule.")] = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Fire a trigger now, with your own authority. Its schedule does not change."""
    run = context.obj.post(route("triggers", *trigger.split("/"), "fire"), event=event and read_value(event))
    report_outcome(context.obj, run, as_json=as_json, keep_waiting=follow)


def print_triggers(found: list[Json], empty: str, *, as_json: bool) -> None:
    columns: list[Column] = [
        "id",
        ("when", lambda one: " ".join(filter(None, (one["kind"], one.get(one["kind"]), one.get("timezone"))))),
        time_column("next", "next"),
        ("last", lambda one: local_time(one["last"] and one["last"]["at"])),
        ("outcome", _outcome),
    ]
    show_table(found, columns, empty, as_json=as_json)


def _outcome(trigger: Json) -> object:
    last = trigger["last"]
    outcome = trigger["error"] or (last and f"{last['state']}: {last['reason'] or last['run']}")
    return "; ".join(filter(None, [outcome, trigger["warning"] and f"warning: {trigger['warning']}"])) or None
