import difflib
import json
import sys
from typing import Annotated

import typer

from epicd.cli.client import ControlClient
from epicd.cli.groups import list_command
from epicd.cli.output import AsJson, Column, fields, print_json, say, show_table
from epicd.domain.errors import EpicdError, NotFoundError
from epicd.domain.values import Json

app = typer.Typer(name="tools", help="List and show tools, and accept changes to them.")


@list_command(app)
def tools(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only the tools that this agent may call.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the available tools."""
    found = context.obj.get("/v1/tools", agent=agent)
    columns: list[Column] = [
        "name",
        "risk",
        ("pin", lambda tool: "HELD" if tool["held"] else "ok"),
        ("description", _summary),
    ]
    show_table(found, columns, "There are no tools.", as_json=as_json)


@app.command()
def show(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Show a tool's description and schema."""
    tool = _find(context.obj, name)[0]
    if as_json:
        print_json(tool)
        return
    say(tool["name"])
    fields(
        [("risk", tool["risk"]), ("pin", "changed, and held" if tool["held"] else "ok"), ("trouble", tool["trouble"])]
    )
    say("\n".join(_diff(tool) if tool["held"] else _describe(tool)))


@app.command()
def accept(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A tool's full name, or a glob.")] = "*",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Show how a server has changed a tool, and let the tool be called again."""
    changed = [tool for tool in _find(context.obj, name) if tool["held"]]
    if not changed:
        say("No change is waiting.")
    for tool in changed:
        say("\n".join(_diff(tool)))
        if not yes and not sys.stdin.isatty():
            raise EpicdError("nothing was accepted; add --yes when there is no terminal to ask on")
        if yes or typer.confirm("Accept this change?"):
            context.obj.post("/v1/tools/accept", tool=tool["name"], fingerprint=tool["fingerprint"])
            say(f"Accepted {tool['name']}.")


def _summary(tool: Json) -> str:
    return f"TROUBLE: {tool['trouble']}" if tool["trouble"] else " ".join(tool["description"].split())


def _find(client: ControlClient, name: str) -> list[Json]:
    found: list[Json] = client.get("/v1/tools", name=name)
    if not found:
        raise NotFoundError(f"there is no tool {name}; `epicctl tools` lists them")
    return found


def _describe(tool: Json) -> list[str]:
    schema = json.dumps(tool["schema"], indent=2, sort_keys=True, ensure_ascii=False)
    hints = [f"{hint}: {json.dumps(tool[hint])}" for hint in ("destructive", "read_only")]
    return [*tool["description"].split("\n"), *hints, *schema.split("\n")]


def _diff(tool: Json) -> list[str]:
    before, after = _describe(tool["pinned"]), _describe(tool)
    return list(difflib.unified_diff(before, after, f"{tool['name']} as pinned", f"{tool['name']} now", lineterm=""))
