from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.commands.triggers import TriggerId, print_triggers
from epicd.cli.groups import list_command
from epicd.cli.options import OptionalWords, Scopes
from epicd.cli.output import AsJson, local_time, show

app = typer.Typer(name="automations", help="List, create and delete schedules without editing the configuration.")


@list_command(app)
def automations(context: typer.Context, as_json: AsJson = False) -> None:
    """List automations and when each fires next and fired last."""
    print_triggers(context.obj.get("/v1/automations"), "There are no automations.", as_json=as_json)


@app.command()
def create(
    context: typer.Context,
    agent: str,
    request: OptionalWords = None,
    cron: Annotated[str | None, typer.Option(help='A crontab schedule, such as "0 9 * * 1-5".')] = None,
    every: Annotated[str | None, typer.Option(help="An interval, such as 15m.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For --cron, such as Europe/Berlin.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for the automation.")] = None,
    missed: Annotated[str | None, typer.Option(help="For missed fires: skip or once.")] = None,
    overlap: Annotated[str | None, typer.Option(help="If a run is still active: skip, queue or allow.")] = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
) -> None:
    """Run an agent on a schedule, as you. Each run has at most the authority that you have when it starts."""
    schedule = {"cron": cron, "every": every, "timezone": timezone, "missed": missed, "overlap": overlap}
    made = context.obj.post(
        "/v1/automations", agent=agent, name=name, input=" ".join(request or ()), scopes=scopes or None, **schedule
    )
    show(made, f"Created {made['id']}. It first fires at {local_time(made['next'])}.", as_json=as_json)


@app.command()
def delete(context: typer.Context, automation: TriggerId, as_json: AsJson = False) -> None:
    """Delete an automation. Runs that it has started continue."""
    show(context.obj.delete(route("automations", *automation.split("/"))), f"Deleted {automation}.", as_json=as_json)
