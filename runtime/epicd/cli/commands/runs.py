import json
import re
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.calls import argument_lines, format_call, show_diff
from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import ByAgent, ByState, Id, Limit, Reason
from epicd.cli.output import AsJson, Column, fields, inline, local_time, print_json, say, show, show_table, table
from epicd.cli.run_progress import report_outcome
from epicd.cli.uploads import print_disclosure
from epicd.domain.errors import ConflictError, InvalidError
from epicd.domain.values import Json, shorten

app = typer.Typer(name="runs", help="List, inspect and control runs.")
_FORMATS = {"pdf": "pdf", "docx": "docx", "md": "md", "markdown": "md", "txt": "md"}


class CallResolution(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"


@list_command(app)
def runs(
    context: typer.Context, agent: ByAgent = None, state: ByState = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List runs, newest first."""
    found = context.obj.get("/v1/runs", agent=agent, state=state and state.lower(), limit=limit, results=as_json)
    columns: list[Column] = [
        "id",
        ("started", lambda run: local_time(run["created_at"])),
        "agent",
        "state",
        ("calls", lambda run: len(run["calls"])),
        ("request", lambda run: run["input"] or " ".join(map(format_call, run["calls"][:1]))),
    ]
    show_table(found, columns, "There are no runs.", as_json=as_json)


@app.command("show")
def show_run(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Show a run's calls, where their arguments came from, its timeline and its answer."""
    run = context.obj.get(route("runs", run_id))
    run |= {part: context.obj.get(route("runs", run_id, part)) for part in ("timeline", "entities")}
    if as_json:
        print_json(run)
        return
    say(f"{run['id']} ({run['state']})")
    started = f"{local_time(run['created_at'])} by {run['caller']}"
    fields(
        [
            ("agent", run["agent"]),
            ("thread", run["thread"]),
            ("request", run["input"]),
            ("started", started),
            ("job", run["job"]),
            ("parent", run["parent"]),
            *(("brief", f"{one['kind']}: {one['name']}") for one in run["briefs"]),
            ("trace", run["trace_id"]),
            ("error", run["error"]),
            *(("undone", line) for line in run["undone"]),
            ("pruned", run["pruned_at"] and f"its results were dropped at {local_time(run['pruned_at'])}"),
        ]
    )
    for number, call in enumerate(run["calls"], 1):
        say(f"\n{number}. {call['tool']} ({call['state']}{', then retried' if call['superseded'] else ''})")
        fields(
            [
                *argument_lines(call),
                ("tier", f"{call['tier']}, by {call['rule']}"),
                ("reason", call["reason"]),
                ("approval", call.get("approval")),
                ("child", call.get("child")),
                ("result", call["result"] and shorten(call["result"], 300)),
                ("note", call["note"] and shorten(call["note"], 300)),
                ("progress", call.get("progress")),
                ("signals", call["signals"] and inline(call["signals"])),
            ]
        )
        show_diff(call)
    if run["entities"]:
        say()
        rows = ((one["kind"], ", ".join(one["servers"]), ", ".join(one["names"])) for one in run["entities"])
        table(("same", "in", "as"), rows, empty="")
    say()
    table(
        ("at", "took", "step", "tokens", "of"), map(_timeline_row, run["timeline"]), empty="It has taken no step yet."
    )
    if run["answer"]:
        say(f"\n{run['answer']}")


def _timeline_row(one: Json) -> tuple[object, ...]:
    tokens = ", ".join(f"{count:,} {kind}" for kind, count in one["tokens"].items() if count)
    return local_time(one["start"]), _duration(one["seconds"]), one["kind"], tokens, one["model"] or one["tool"]


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


@app.command("report")
def report_run(
    context: typer.Context,
    run_id: Id,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A new file. Its extension sets the format.")
    ] = None,
    format_: Annotated[
        str | None, typer.Option("--format", metavar="md|pdf|docx", help="The default file is ID.pdf or ID.docx.")
    ] = None,
    theme: Annotated[str | None, typer.Option(help="A theme for a PDF or docx, from a Server's `themes`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write an incident report of a run, with its timeline, evidence and approvals. Prints Markdown by default."""
    from epicd.store.files import replace_durably

    named = format_ or (output.suffix[1:] if output else "") or "md"
    if not (kind := _FORMATS.get(named.lower())):
        raise typer.BadParameter(f"{inline(named)} is not a format; give --format md, pdf or docx")
    if theme and kind == "md":
        raise typer.BadParameter("Markdown has no theme; add --format pdf or --format docx")
    path = output or (None if kind == "md" else Path(f"{run_id}.{kind}"))
    if path and path.exists():
        raise ConflictError(f"{path} already exists; name a new file with --output")
    with context.obj.open("GET", route("runs", run_id, "report"), {"format": kind, "theme": theme}) as reply:
        data, warnings = reply.read(), json.loads(reply.getheader("Epicd-Warnings", "[]"))
    if path is None:
        show({"markdown": data.decode()}, data.decode().rstrip(), as_json=as_json)
        return
    try:
        replace_durably(path, [data])
    except OSError as error:
        raise InvalidError(f"cannot write {path}: {error.strerror}") from None
    for warning in warnings:
        say(f"warning: {warning}", aside=True)
    written = {"path": str(path), "format": kind, "size": len(data), "warnings": warnings}
    show(written, f"Wrote {path} ({len(data):,} bytes).", as_json=as_json)


@app.command()
def follow(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Print a run's steps as they happen, until it ends."""
    report_outcome(context.obj, context.obj.get(route("runs", run_id)), as_json=as_json, keep_waiting=True)


@app.command()
def cancel(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Cancel a run. A held call is denied, and a call that was already sent is allowed to finish."""
    run = context.obj.post(route("runs", run_id, "cancel"), wait=2)
    show(run, f"{run_id} is {'cancelled' if run['ended_at'] else 'ending, once its step has'}.", as_json=as_json)


@app.command()
def retry(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Go on with a failed or expired run from the step at which it stopped. No call that succeeded is repeated."""
    report_outcome(context.obj, context.obj.post(route("runs", run_id, "retry")), as_json=as_json, keep_waiting=False)


@app.command()
def steer(context: typer.Context, run_id: Id, instruction: list[str], as_json: AsJson = False) -> None:
    """Replace the rest of your run's request with a new instruction."""
    run = context.obj.post(route("runs", run_id, "steer"), input=" ".join(instruction))
    show(run, f"See what comes of it with `epicctl runs follow {run_id}`.", as_json=as_json)


@app.command()
def disclosure(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Print exactly what a run sent to models outside the daemon. The audit log holds each hash."""
    print_disclosure(context.obj.get(route("runs", run_id, "disclosure")), as_json=as_json)


@app.command()
def resolve(
    context: typer.Context,
    run_id: Id,
    outcome: Annotated[CallResolution, typer.Argument(case_sensitive=False, help="The outcome that you observed.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Record the outcome of a run's `unknown` call. The run continues, and the call is not sent again."""
    run = context.obj.post(route("runs", run_id, "resolve"), outcome=outcome, reason=reason)
    show(run, f"The call is recorded as {outcome}, and {run['id']} goes on.", as_json=as_json)


@app.command()
def promote(
    context: typer.Context,
    run_id: Id,
    name: Annotated[str | None, typer.Option(help="The new agent's name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a completed run as a playbook, to save in agents.d/."""
    from epicd.cli.playbook_export import playbook_of

    if name is not None and not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise typer.BadParameter('a name is up to 64 letters, digits, "_" and "-"')
    run = context.obj.get(route("runs", run_id))
    text = playbook_of(run, name or f"{run['agent'][:55]}-playbook")
    show({"yaml": text}, text, as_json=as_json)
