import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.output import AsJson, Column, print_json, say, show_table, time_column
from epicd.cli.widgets import draw
from epicd.domain.errors import InvalidError
from epicd.domain.widgets import WIDGET

app = typer.Typer(name="artifacts", help="List and fetch a run's files, tables and charts.", no_args_is_help=True)
RunId = Annotated[str, typer.Argument(metavar="RUN")]
Key = Annotated[str, typer.Argument(metavar="NAME", help="A name (its newest version), an id or a hash.")]


@app.command("list")
def list_artifacts(context: typer.Context, run: RunId, as_json: AsJson = False) -> None:
    """List a run's artifacts."""
    found = context.obj.get(route("runs", run, "artifacts"))
    columns: list[Column] = ["id", time_column("saved"), ("bytes", "size"), ("type", "media_type"), "name"]
    show_table(found, columns, "It has no artifacts.", as_json=as_json)


@app.command()
def show(context: typer.Context, run: RunId, name: Key, as_json: AsJson = False) -> None:
    """Print an artifact's text, or draw its table or chart."""
    media_type, data = _fetch(context, run, name)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise InvalidError(f"{name} is not text; save it with `epicctl artifacts get`") from None
    if media_type == WIDGET:
        (print_json if as_json else draw)(json.loads(text))
    elif as_json:
        print_json({"name": name, "text": text})
    else:
        say(text.replace("\r\n", "\n").removesuffix("\n"))


@app.command()
def get(
    context: typer.Context,
    run: RunId,
    name: Key,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new file. The default is stdout.")] = None,
) -> None:
    """Write an artifact's bytes to a file or a pipe."""
    if output is None and sys.stdout.isatty():
        raise InvalidError("its bytes could drive the terminal; give --output FILE, or use `epicctl artifacts show`")
    _, data = _fetch(context, run, name)
    if output is None:
        sys.stdout.buffer.write(data)
        return
    with open(output, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(data)
    say(f"Wrote {len(data)} bytes to {output}.", aside=True)


def _fetch(context: typer.Context, run: str, name: str) -> tuple[str, bytes]:
    with context.obj.open("GET", route("runs", run, "artifacts", name), {}) as reply:
        return reply.getheader("content-type"), reply.read()
