"""`epicctl state`: the keys that agents keep between runs, not the state folder."""

from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.options import Limit
from epicd.cli.output import AsJson, Column, inline, show, show_table, time_column
from epicd.domain.errors import NotFoundError
from epicd.domain.text import pluralize

app = typer.Typer(name="state")


@app.callback(invoke_without_command=True)
def state(context: typer.Context, as_json: AsJson = False) -> None:
    """List and delete the keys that agents keep between runs."""
    if not context.invoked_subcommand:
        list_keys(context, as_json=as_json)


@app.command("list")
def list_keys(
    context: typer.Context,
    agent: Annotated[str | None, typer.Argument(help="Filter by agent.")] = None,
    prefix: Annotated[str | None, typer.Option(help="List only the keys that begin with this.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List keys, last written first."""
    found = context.obj.get("/v1/state", agent=agent, prefix=prefix, limit=limit)
    columns: list[Column] = [
        "agent",
        *(["tenant"] if any(one["tenant"] for one in found) else []),
        "key",
        time_column("expires", "expires_at"),
        ("trust", lambda one: ", ".join([one["trust"].partition("_")[0], *one["signals"]])),
        ("value", lambda one: inline(one["value"])),
    ]
    show_table(found, columns, "There are no such keys." if agent or prefix else "There are no keys.", as_json=as_json)


@app.command()
def delete(
    context: typer.Context,
    agent: Annotated[str, typer.Argument(help="The agent that the key belongs to.")],
    key: Annotated[str, typer.Argument(help="The key.")],
    prefix: Annotated[bool, typer.Option("--prefix", help="Delete every key that begins with KEY.")] = False,
    tenant: Annotated[str | None, typer.Option(help="Delete this tenant's key, and not the host's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Delete a key."""
    found = context.obj.get("/v1/state", agent=agent, **{"prefix" if prefix else "key": key})
    deleted = [context.obj.delete(route("state", one["id"])) for one in found if one["tenant"] == tenant]
    if not deleted:
        which = f'that begins with "{key}"' if prefix else f'"{key}"'
        raise NotFoundError(f'"{agent}" has no key {which}; `epicctl state list` shows the keys')
    show(deleted, f"Deleted {pluralize(len(deleted), 'key')}.", as_json=as_json)
