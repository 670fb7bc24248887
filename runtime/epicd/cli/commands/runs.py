import json
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from epicd.cli.calls import format_call
from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import ByAgent, ByState, Id, Limit, Reason, Since, Until
from epicd.cli.output import AsJson, Column, inline, local_time, print_json, say, show, show_table
from epicd.cli.run_details import print_run, show_undos
from epicd.cli.run_progress import report_outcome
from epicd.cli.uploads import print_disclosure
from epicd.domain.errors import ConflictError, InvalidError, os_errors_as
from epicd.domain.text import escape_controls
from epicd.domain.undos import UndoState
from epicd.domain.values import Json, shorten

app = typer.Typer(name="runs", help="List, inspect and control runs.")
_FORMATS = {"pdf": "pdf", "docx": "docx", "md": "md", "markdown": "md", "txt": "md"}
CallResolution = Literal["succeeded", "failed"]


@list_command(app)
def runs(
    context: typer.Context,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="Words to find in a request or a call.")] = None,
    agent: ByAgent = None,
    state: ByState = None,
    since: Since = None,
    until: Until = None,
    before: Annotated[str | None, typer.Option(metavar="ID", help="List runs older than this one.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    filters = {"q": search, "agent": agent, "state": state and state.lower(), "since": since, "until": until}
    found = context.obj.get("/v1/runs", **filters, before=before, limit=limit, results=as_json)
    columns: list[Column] = [
        "id",
        ("started", lambda run: local_time(run["created_at"])),
        "agent",
        "state",
        ("calls", _call_counts),
        ("request", _request_and_reason),
    ]
    show_table(found, columns, "No run matches." if any(filters.values()) else "There are no runs.", as_json=as_json)


def _call_counts(run: Json) -> str:
    states = [call["state"] for call in run["calls"] if not call["superseded"]]
    flagged = [
        f"{states.count(state)} {state}" for state in ("failed", "denied", "expired", "unknown") if state in states
    ]
    return f"{len(states)} ({', '.join(flagged)})" if flagged else str(len(states))


def _request_and_reason(run: Json) -> str:
    request: str = run["input"] or next((format_call(call) for call in run["calls"] if not call["superseded"]), "")
    return f"{shorten(request, 50)} [{run['reason']}]".lstrip() if run["reason"] else request


@app.command("show")
def show_run(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Show a run's steps and calls, where their arguments came from, its timeline and its answer."""
    run = context.obj.get(route("runs", run_id))
    run |= {part: context.obj.get(route("runs", run_id, part)) for part in ("steps", "timeline", "entities")}
    if as_json:
        print_json(run)
    else:
        print_run(run)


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
    with os_errors_as(InvalidError, f"cannot write {path}"):
        replace_durably(path, [data])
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
    show(run, f"{run_id} is {'cancelled' if run['ended_at'] else 'being cancelled'}.", as_json=as_json)


@app.command()
def retry(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Go on with a failed or expired run from the step at which it stopped. No call that succeeded is repeated."""
    report_outcome(context.obj, context.obj.post(route("runs", run_id, "retry")), as_json=as_json, keep_waiting=False)


@app.command()
def undo(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Make a run's outstanding undos now, newest first. Exits with 1 if any of them is not yet made."""
    run = context.obj.post(route("runs", run_id, "undo"), wait=60)
    if as_json:
        print_json(run)
    else:
        show_undos(run["undos"], f"No call of {run_id} has an undo.", as_json=False)
        for call in run["calls"]:
            if call["state"] == "succeeded" and call["risk"] in ("medium", "high") and not call["undo"]:
                say(f"Not reversed, since it has no undo: {escape_controls(shorten(format_call(call), 200))}")
        if not run["ended_at"]:
            say(f"The run has not ended, and may change more; `epicctl runs cancel {run_id}` ends it.")
    if not run["undos"] or any(UndoState(one["state"]).is_open for one in run["undos"]):
        raise typer.Exit(1)


@app.command()
def steer(context: typer.Context, run_id: Id, instruction: list[str], as_json: AsJson = False) -> None:
    """Replace the rest of your run's request with a new instruction."""
    run = context.obj.post(route("runs", run_id, "steer"), input=" ".join(instruction))
    show(run, f"Follow the run with `epicctl runs follow {run_id}`.", as_json=as_json)


@app.command()
def disclosure(context: typer.Context, run_id: Id, as_json: AsJson = False) -> None:
    """Print exactly what a run sent to models outside the daemon. The audit log holds each hash."""
    print_disclosure(context.obj.get(route("runs", run_id, "disclosure")), as_json=as_json)


@app.command()
def resolve(
    context: typer.Context,
    run_id: Id,
    outcome: Annotated[CallResolution, typer.Argument(case_sensitive=False, help="The outcome that you observed.")],
    call: Annotated[str | None, typer.Option(metavar="ID", help="Which call, if the run has several.")] = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Record the outcome of a run's `unknown` call. The run continues, and the call is not sent again."""
    run = context.obj.post(route("runs", run_id, "resolve"), outcome=outcome, call=call, reason=reason)
    show(run, f"The call is recorded as {outcome}, and {run['id']} goes on.", as_json=as_json)


@app.command()
def promote(
    context: typer.Context,
    run_id: Id,
    name: Annotated[str | None, typer.Option(help="The name of the new agent or test.")] = None,
    test: Annotated[
        bool, typer.Option("--test", help="Add a PlaybookTest. For a playbook's run, print only that.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print a completed run as a playbook or a test, to save in agents.d/."""
    from epicd.cli.playbook_export import playbook_of, yaml_of_test

    if name is not None and not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise typer.BadParameter('a name is up to 64 letters, digits, "_" and "-"')
    run = context.obj.get(route("runs", run_id))
    agent, suite = name or f"{run['agent'][:55]}-playbook", test and context.obj.get(route("runs", run_id, "test"))
    if not suite:
        text = playbook_of(run, agent)
    elif "agent" in suite:
        text = yaml_of_test(suite | {"name": name or run_id})
    else:
        text = f"{playbook_of(run, agent)}\n---\n{yaml_of_test(suite | {'name': agent, 'agent': agent})}"
    show({"yaml": text}, text, as_json=as_json)
