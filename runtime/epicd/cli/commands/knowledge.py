import time
from typing import Annotated

import typer

from epicd.cli.client import ControlClient
from epicd.cli.output import AsJson, Column, print_json, say, show_table
from epicd.domain.errors import NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.text import escape_controls
from epicd.domain.values import Json

app = typer.Typer(name="knowledge")


@app.callback(invoke_without_command=True)
def knowledge(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the status of the knowledge bases, or search them."""
    if not context.invoked_subcommand:
        status(context, as_json=as_json)


@app.command("list")
@app.command()
def status(
    context: typer.Context,
    base: Annotated[str | None, typer.Argument(help="Only this base.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show progress until indexing has ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each base's size, the progress of its indexing, and the files that it skipped."""
    bases, progress_line = _bases(context.obj, base), ""
    while wait and (busy := [f"{one['name']}: {_state(one)}" for one in bases if one["state"] == "indexing"]):
        if progress_line != (progress_line := "; ".join(busy)):
            say(progress_line, aside=True)
        time.sleep(1)
        bases = _bases(context.obj, base)
    signals: Column = "signals", lambda one: "+".join(one["signals"])
    sizes: list[Column] = ["files", "chunks", ("skipped", "skipped_count")]
    columns: list[Column] = ["name", *sizes, signals, ("searches", _searches), ("state", _state)]
    show_table(bases, columns, "There are no bases.", as_json=as_json)
    for one in () if as_json else bases:
        lines = [one["error"], one["note"], *(f"skipped {file['source']}: {file['reason']}" for file in one["skipped"])]
        if more := one["skipped_count"] - len(one["skipped"]):
            lines.append(f"and {more} more were skipped")
        for line in filter(None, lines):
            say(escape_controls(f"{one['name']}: {line}"))


@app.command()
def search(
    context: typer.Context,
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="Every base is searched, unless the first word names one.")
    ],
    base: Annotated[str | None, typer.Option(help="The base to search.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="How many passages to show.")] = 5,
    ranking: Annotated[
        str | None, typer.Option(help="Override the base's fusion: weighted, rrf, dense, sparse or bm25.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the passages that best match a query, with their files and sections."""
    names = [base] if base else [one["name"] for one in _bases(context.obj, None)]
    if not base and len(query) > 1 and query[0] in names:
        names, query = query[:1], query[1:]
    asked = {"query": " ".join(query), "limit": limit, "ranking": ranking}
    found = [one for name in names for one in context.obj.post("/v1/knowledge/search", base=name, **asked)]
    found = sorted(found, key=lambda one: -one["score"])[:limit]
    if as_json:
        print_json(found)
        return
    for one in found:
        section, weak = f" ({one['section']})" if one["section"] else "", "" if one["relevant"] else "  [weak match]"
        say(escape_controls(f"{one['score']:.2f}  {one['source']}{section}{weak}"))
        say("".join(f"      {line}\n" for line in one["text"].removeprefix(f"{one['section']}\n").splitlines()))
    if not found:
        say("Nothing matches." if names else "There are no bases.")


def _bases(client: ControlClient, name: str | None) -> list[Json]:
    bases = {one["name"]: one for one in client.get("/v1/knowledge")}
    if name and name not in bases:
        raise NotFoundError(f'there is no knowledge base "{name}"{did_you_mean(name, bases)}')
    return [bases[name]] if name else list(bases.values())


def _state(base: Json) -> str:
    if not (progress := base["progress"]):
        return str(base["state"])
    unit = "files" if progress["stage"] == "reading" else "chunks"
    return f"{base['state']}, {progress['stage']} {progress['done']:,} of {progress['total']:,} {unit}"


def _searches(base: Json) -> str:
    return f"{base['searches']} ({base['latency_ms']['median']:.0f} ms)" if base["searches"] else "0"
