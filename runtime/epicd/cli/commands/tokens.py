from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import Id
from epicd.cli.output import AsJson, Column, local_time, say, show, show_table, time_column

app = typer.Typer(name="tokens", help="List, create and revoke the bearer tokens of the TCP listener.")


@list_command(app)
def tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """List the valid tokens. Their secrets are not stored."""
    found = context.obj.get("/v1/tokens")
    columns: list[Column] = [
        "id",
        "user",
        "role",
        "tenant",
        ("issued by", lambda token: token["issuer"]),
        time_column("expires", "expires_at"),
        ("groups", lambda token: ", ".join(token["groups"])),
    ]
    show_table(found, columns, "There are no tokens.", as_json=as_json)


@app.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The person or program that will use the token.")],
    role: Annotated[str, typer.Option(help="admin, operator, viewer, or client for only MCP and A2A.")] = "viewer",
    tenant: Annotated[str | None, typer.Option(help="Limit the token to this tenant.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group for the token. May be repeated.")] = None,
    expires: Annotated[str, typer.Option(help="How long the token is valid.")] = "90d",
    as_json: AsJson = False,
) -> None:
    """Create a token and print it on stdout. The token is shown only once."""
    made = context.obj.post("/v1/tokens", name=name, role=role, tenant=tenant, groups=group, expires=expires)
    if not as_json:
        say(f"{made['id']}: {made['user']} is {made['role']} until {local_time(made['expires_at'])}.", aside=True)
    show(made, made["token"], as_json=as_json)


@app.command()
def revoke(context: typer.Context, token: Id, as_json: AsJson = False) -> None:
    """Revoke a token. Its open streams end at once."""
    show(context.obj.delete(route("tokens", token)), f"Revoked {token}.", as_json=as_json)
