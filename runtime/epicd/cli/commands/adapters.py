import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.client import route
from epicd.cli.options import Force, Output, config_folder
from epicd.cli.output import AsJson, fields, print_json, say, show, show_table
from epicd.domain.errors import ConflictError
from epicd.domain.values import Json, shorten

if TYPE_CHECKING:
    from epicd.config.documents.adapter import Adapter

app = typer.Typer(name="adapters", help="List, test, serve and import REST API adapters.", no_args_is_help=True)

Folder = Annotated[Path | None, typer.Option("--config", metavar="DIR", help="Also read the adapters in this folder.")]
ServerName = Annotated[str, typer.Argument(help="A Server, or an adapter that only one Server uses.")]


@app.command("list")
def list_(folder: Folder = None, as_json: AsJson = False) -> None:
    """List the adapters. Needs no daemon."""
    from epicd.config.adapters import library

    own = _user_adapters(folder)
    found = [_summary(library.find(name, own), own) for name in sorted({*own, *library.names()})]
    columns = ("name", "operations", "writes", "product", "description")
    show_table(found, columns, "There are no adapters.", as_json=as_json)


@app.command("show")
def show_(name: str, folder: Folder = None, as_json: AsJson = False) -> None:
    """Show an adapter's operations, its sources and an example Server. Needs no daemon."""
    from epicd.config.adapters import library
    from epicd.config.adapters.example import example

    own = _user_adapters(folder)
    adapter = library.find(name, own)
    tools = [
        {"name": key, "effect": one.effect, "description": one.description.strip(), "schema": one.input_schema}
        | one.model_dump(mode="json", include={"undo", "idempotent"}, by_alias=True)
        for key, one in adapter.operations.items()
    ]
    if as_json:
        about = adapter.model_dump(
            mode="json", include={"sources", "checked", "omitted", "hosts", "settings", "credentials"}
        )
        print_json(_summary(adapter, own) | about | {"tools": tools, "example": example(adapter)})
        return
    say(f"{adapter.product or name}: {adapter.description}".strip(": \n"))
    fields(("Source", f"{one.name} at {one.revision}") for one in adapter.sources)
    fields([("Checked", adapter.checked), *(("Left out", one) for one in adapter.omitted)])
    for key, operation in adapter.operations.items():
        schema = operation.input_schema
        arguments = ", ".join(one + "?" * (one not in schema["required"]) for one in schema["properties"])
        effect = operation.effect + ", idempotent" * operation.idempotent
        say(f"\n{key}({arguments})  [{effect}]\n  {operation.description.strip()}")
        if operation.undo:
            say(f"  Undone by {operation.undo.summary}.")
    say(f"\nTo turn it on:\n\n{example(adapter)}")


@app.command()
def test(
    context: typer.Context,
    name: ServerName,
    agent: Annotated[str | None, typer.Option(help="Read as this agent. Default: any allowed one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test a server's credentials with one harmless read through the gate."""
    found = context.obj.post(route("servers", name, "test"), agent=agent)
    verdict = "succeeded" if found["ok"] else f"{'is held' if found['state'] == 'held' else 'failed'}: {found['error']}"
    show(found, f"{found['server']}.{found['operation']} {verdict}", as_json=as_json)
    if not found["ok"]:
        raise typer.Exit(1)


@app.command()
def serve(
    name: ServerName,
    folder: Annotated[
        Path | None, typer.Option("--config", metavar="DIR", help="Default: the daemon's folder.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only read operations.")] = False,
) -> None:
    """Serve an adapter as a plain MCP server on stdio. This bypasses the gate: no policy, approval or audit."""
    # Run a separate program, so that epicctl imports no code that has effects.
    arguments = [str(config_folder(folder)), name, "read" if read_only else "write"]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "epicd.federation.rest", *arguments])


@app.command("import")
def import_(
    spec: Annotated[Path, typer.Argument(help="A JSON or YAML file, or - for standard input.")],
    name: Annotated[str | None, typer.Option(help="The adapter's name. Default: the specification's title.")] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Import only operations with this tag. May be repeated."),
    ] = None,
    under: Annotated[
        list[str] | None,
        typer.Option("--path", metavar="PATH", help="Import only operations under this path or glob. May be repeated."),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Import only read operations.")] = False,
    output: Output = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Convert an OpenAPI 3.x or Swagger 2.0 specification into an adapter. Needs no daemon, and fetches nothing."""
    from epicd.cli.importing import openapi, reading, writing
    from epicd.config.adapters import library
    from epicd.config.adapters.example import example

    choice = openapi.OperationFilter(tags or (), under or (), read_only)
    adapter, text = openapi.import_spec(reading.read_mapping(spec), choice, name)
    if name is None and adapter.name in library.names():
        raise ConflictError(f'an adapter "{adapter.name}" would hide the built-in one; choose a name with --name')
    if output:
        writing.save(text, output, replace=force)
    summary = _summary(adapter, {adapter.name: adapter})
    if as_json:
        print_json(summary | {"omitted": adapter.omitted, "example": example(adapter), "yaml": text})
        return
    if not output:
        sys.stdout.buffer.write(text.encode())
    say(f"{adapter.name}: {summary['operations']} operations, of which {summary['writes']} write.", aside=True)
    say("Not carried over as it was (the adapter has the whole list, under omitted):", aside=True)
    for note in adapter.omitted:
        say(f"  {shorten(note, 240)}", aside=True)
    say(f"\nTo turn it on:\n\n{example(adapter)}", aside=True)


def _user_adapters(folder: Path | None) -> Mapping[str, "Adapter"]:
    from epicd.config.files import read_files
    from epicd.config.snapshot import load

    return load(read_files(folder.absolute()), kinds=("Adapter",)).adapters if folder else {}


def _summary(adapter: "Adapter", own: Mapping[str, "Adapter"]) -> Json:
    return {
        "name": adapter.name,
        "operations": len(adapter.operations),
        "writes": sum(one.effect == "write" for one in adapter.operations.values()),
        "product": adapter.product,
        "description": adapter.description.strip(),
        "builtin": adapter.name not in own,
    }
