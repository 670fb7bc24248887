from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import ByAgent, Id, Limit
from epicd.cli.output import AsJson, Column, print_json, say, show, show_table, time_column

app = typer.Typer(name="threads", help="List, show, fork, truncate and delete conversation threads.")


@list_command(app)
def threads(context: typer.Context, agent: ByAgent = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List threads, newest first."""
    found = context.obj.get("/v1/threads", agent=agent, limit=limit)
    columns: list[Column] = ["id", time_column("started"), "agent", "owner", "turns", "opening"]
    show_table(found, columns, "There are no threads.", as_json=as_json)


@app.command("show")
def show_thread(context: typer.Context, thread_id: Id, as_json: AsJson = False) -> None:
    """Print every turn of a thread."""
    thread = context.obj.get(route("threads", thread_id))
    if as_json:
        print_json(thread)
        return
    for number, turn in enumerate(thread["history"], 1):
        say(f"{number}. {turn['input']}\n{turn['answer'] or turn['state']}\n")


@app.command()
def fork(
    context: typer.Context,
    thread_id: Id,
    keep: Annotated[int | None, typer.Option(min=0, help="Copy only this many of the first turns.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy a thread's history into a new thread of your own, and print the new id."""
    forked = context.obj.post(route("threads", thread_id, "fork"), keep=keep)
    show(forked, forked["id"], as_json=as_json)


@app.command()
def truncate(
    context: typer.Context,
    thread_id: Id,
    keep: Annotated[int, typer.Argument(min=0, help="How many of the first turns to keep.")],
    as_json: AsJson = False,
) -> None:
    """Remove a thread's later turns. Their effects are not undone."""
    thread = context.obj.post(route("threads", thread_id, "truncate"), keep=keep)
    show(thread, f"{thread['id']} has {thread['turns']} turns.", as_json=as_json)


@app.command()
def delete(context: typer.Context, thread_id: Id, as_json: AsJson = False) -> None:
    """Delete a thread. Its runs and their audit records stay."""
    show(context.obj.delete(route("threads", thread_id)), f"Deleted {thread_id}.", as_json=as_json)
