import sys
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.output import AsJson, print_json, say, show, show_table, table
from epicd.cli.uploads import encode_file
from epicd.domain.errors import InvalidError, NotFoundError

app = typer.Typer(name="calendar")

Server = Annotated[str | None, typer.Option(help="The calendar's Server, if there are several.")]
_NONE = "There is no calendar; give a Server `builtin: [calendar]`, and an agent its tools."


@app.callback(invoke_without_command=True)
def calendar(context: typer.Context, as_json: AsJson = False) -> None:
    """List the calendars, show their events, and import or export iCalendar files."""
    if context.invoked_subcommand:
        return
    found = context.obj.get("/v1/calendars")
    show_table(found, [("server", "name"), "events"], _NONE, as_json=as_json)


@app.command("list")
def events(
    context: typer.Context,
    server: Server = None,
    start: Annotated[str | None, typer.Option(help="A date or time, such as 2026-03-02. Default: today.")] = None,
    end: Annotated[str | None, typer.Option(help="The last day, or a time. Default: 30 days later.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin. Default: the daemon's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list, earliest first.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List events, including each occurrence of a recurring event."""
    found = context.obj.get(_route(context, server, "events"), start=start, end=end, timezone=timezone, limit=limit)
    if as_json:
        print_json(found)
        return
    rows = ((one["start"], one["end"], one["uid"], one["title"]) for one in found["events"])
    table(("start", "end", "uid", "title"), rows, empty="There are no events then; see --start and --end.")
    if found["more"]:
        say("There are more; raise --limit, or move --start.", aside=True)


@app.command("import")
def import_(context: typer.Context, file: Path, server: Server = None, as_json: AsJson = False) -> None:
    """Import an iCalendar file. An event replaces a stored event with the same UID, unless it is older."""
    counts = context.obj.post(_route(context, server, "import"), **encode_file(file))
    labels = {"older": "older than those here", "skipped": "skipped as not events"}
    summary = ", ".join(f"{count} {labels.get(name, name)}" for name, count in counts.items() if count)
    show(counts, f"{file.name}: {summary or 'no events'}.", as_json=as_json)


@app.command()
def export(context: typer.Context, server: Server = None, as_json: AsJson = False) -> None:
    """Print the whole calendar as an iCalendar file."""
    with context.obj.open("GET", _route(context, server, "export"), {}) as reply:
        data = reply.read()
    if as_json or sys.stdout.isatty():
        show({"ics": data.decode()}, data.decode().replace("\r\n", "\n").rstrip(), as_json=as_json)
    else:
        sys.stdout.buffer.write(data)


@app.command()
def delete(context: typer.Context, uid: str, server: Server = None, as_json: AsJson = False) -> None:
    """Delete an event, with all its occurrences."""
    show(context.obj.delete(_route(context, server, "events", uid)), f"Deleted {uid}.", as_json=as_json)


def _route(context: typer.Context, server: str | None, *rest: str) -> str:
    names = [server] if server else [one["name"] for one in context.obj.get("/v1/calendars")]
    if not names:
        raise NotFoundError("there is no calendar; give a Server `builtin: [calendar]`, and an agent its tools")
    if len(names) > 1:
        raise InvalidError(f"there are several calendars; choose one of {', '.join(names)} with --server")
    return route("calendars", names[0], *rest)
