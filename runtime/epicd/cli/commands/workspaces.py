import sys
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.output import AsJson, Column, show, show_table

app = typer.Typer(name="workspaces", help="List, create and remove the folders where runs keep their files.")


@list_command(app)
def workspaces(context: typer.Context, as_json: AsJson = False) -> None:
    """List workspaces, with the agents that may work in each."""
    found = context.obj.get("/v1/workspaces")
    columns: list[Column] = [
        "name",
        ("files", lambda one: f"{one['files']:,}"),
        ("bytes", lambda one: f"{one['bytes']:,}"),
        ("agents", lambda one: ", ".join(one["agents"])),
    ]
    show_table(found, columns, "There are no workspaces that you may use.", as_json=as_json)


@app.command()
def create(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Create an empty workspace."""
    made = context.obj.post("/v1/workspaces", name=name)
    hint = "" if made["agents"] else "\nNo agent may work in it yet; add it to an agent's other_workspaces."
    show(made, f"Created {name}, at {made['path']}.{hint}", as_json=as_json)


@app.command()
def remove(
    context: typer.Context,
    name: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", "--force", help="Do not ask, even if it has files.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a workspace with its files and memories. Its runs and their audit records stay."""
    if not name:
        raise typer.BadParameter("the name is empty")
    if not yes and sys.stdin.isatty():
        files = context.obj.get(route("workspaces", name))["files"]
        yes = typer.confirm(f"Delete {name}, with its memories and files ({files:,})?", abort=True, err=True)
    removed = context.obj.delete(route("workspaces", name) + "?force=true" * yes)
    emptied = f"Emptied {name}. It stays, since the configuration names it."
    show(removed, emptied if removed["configured"] else f"Removed {name}.", as_json=as_json)
