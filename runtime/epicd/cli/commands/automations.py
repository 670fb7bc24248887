from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.commands.triggers import TriggerId, print_triggers
from epicd.cli.output import AsJson, local_time, show
from epicd.cli.run_progress import Scopes

app = typer.Typer(name="automations")


@app.callback(invoke_without_command=True)
def automations(context: typer.Context, as_json: AsJson = False) -> None:
    """List, create and delete schedules without editing the configuration."""
    if not context.invoked_subcommand:
        print_triggers(context.obj.get("/v1/automations"), "There are no automations.", as_json=as_json)


app.command("list", help="List automations with their next and last fires.")(automations)


@app.command()
def create(
    context: typer.Context,
    agent: str,
    request: Annotated[list[str] | None, typer.Argument(help="In plain words. A playbook may need none.")] = None,
    cron: Annotated[str | None, typer.Option(help='A crontab schedule, such as "0 9 * * 1-5".')] = None,
    every: Annotated[str | None, typer.Option(help="An interval, such as 15m.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For --cron, such as Europe/Berlin.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call it.")] = None,
    missed: Annotated[str | None, typer.Option(help="skip or once.")] = None,
    overlap: Annotated[str | None, typer.Option(help="skip, queue or allow.")] = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
) -> None:
    """Run an agent on a schedule, in your name and with no more authority than you have at each fire."""
    schedule = {"cron": cron, "every": every, "timezone": timezone, "missed": missed, "overlap": overlap}
    made = context.obj.post(
        "/v1/automations", agent=agent, name=name, input=" ".join(request or ()), scopes=scopes or None, **schedule
    )
    show(made, f"Created {made['id']}. It first fires at {local_time(made['next'])}.", as_json=as_json)


@app.command()
def delete(context: typer.Context, automation: TriggerId, as_json: AsJson = False) -> None:
    """Delete an automation. Runs that it has started go on."""
    show(context.obj.delete(route("automations", *automation.split("/"))), f"Deleted {automation}.", as_json=as_json)
