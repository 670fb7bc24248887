import sys
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import Force, Output
from epicd.cli.output import AsJson, Column, print_json, say, show, show_table

app = typer.Typer(name="servers", help="List, import and log in to servers.")


@list_command(app)
def servers(context: typer.Context, as_json: AsJson = False) -> None:
    """List the servers and their health."""
    found = context.obj.get("/v1/servers")
    columns: list[Column] = [
        "name",
        "transport",
        "state",
        "tools",
        ("trouble", lambda one: one["error"] or "; ".join(one["skipped"])),
    ]
    show_table(found, columns, "There are no servers.", as_json=as_json)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A JSON file with mcpServers, or - for standard input.")],
    output: Output = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Convert a desktop client's MCP servers into Server documents. Secrets become variables. Needs no daemon."""
    from epicd.cli.importing import mcp_servers, reading, writing

    found = mcp_servers.import_servers(reading.read_mapping(file))
    text, wanted = writing.as_yaml(found.documents), found.variables.wanted
    if output:
        writing.save(text, output, replace=force)
    names = [one["name"] for one in found.documents]
    if as_json:
        print_json({"servers": names, "variables": wanted, "notes": found.notes, "yaml": text})
        return
    if not output:
        sys.stdout.buffer.write(text.encode())
    say("\n  ".join([f"Imported {', '.join(names)}.", *found.notes]), aside=True)
    if wanted:
        lines = (f"{variable}: {place}" for variable, place in wanted.items())
        say("\n  ".join(["Set these in the daemon's environment:", *lines]), aside=True)


@app.command()
def login(
    context: typer.Context,
    name: str,
    wait: Annotated[bool, typer.Option(help="With --no-wait, print the address to open, and stop.")] = True,
    callback: Annotated[str | None, typer.Option(metavar="URL", help="Finish a login with this redirect URL.")] = None,
    as_json: AsJson = False,
) -> None:
    """Log the daemon in to a server with OAuth. The browser may be on another machine."""
    if callback is None:
        found = context.obj.post(route("servers", name, "login"))
        if found["url"] and not wait:
            show(found, found["url"], as_json=as_json)
            return
        callback = found["url"] and _ask_for_callback(found["url"], found["redirect_uri"])
    if callback is not None:
        found = context.obj.post(route("servers", name, "login", "finish"), callback=callback.strip())
    show(found, f"Logged in to {name}" + (f", but {found['error']}" if found["error"] else "."), as_json=as_json)
    if found["error"]:
        raise typer.Exit(1)


@app.command()
def logout(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Delete a server's OAuth tokens, and ask their issuer to revoke them."""
    found = context.obj.post(route("servers", name, "logout"))
    fate = "revoked" if found["revoked"] else "deleted here, but the issuer did not revoke them"
    text = f"Logged out of {name}. Its tokens are {fate}." if found["had_tokens"] else f"{name} had no tokens."
    show(found, text, as_json=as_json)


def _ask_for_callback(url: str, redirect_uri: str) -> str:
    from epicd.cli.oauth_callback import OAuthCallback

    callback = OAuthCallback(url, redirect_uri)
    with callback.listening() as listening:
        say(f"Open this in a browser, on any machine:\n\n{url}\n", aside=True)
        say("If it ends at a page that does not load, paste that page's address here.", aside=True)
        return callback.wait(listening=listening)
