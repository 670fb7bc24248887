import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from epicd.cli.calls import format_call
from epicd.cli.commands.audit_rekey import rekey
from epicd.cli.options import Reason, Since, Until
from epicd.cli.output import AsJson, Column, inline, print_json, say, show, show_table, time_column
from epicd.domain.values import Json

app = typer.Typer(name="audit", no_args_is_help=True, help="Search, verify and export the audit log.")

SearchWords = Annotated[list[str] | None, typer.Argument(help="Words to find in arguments, names and reasons.")]
Agent = Annotated[str | None, typer.Option(help="An agent's name, or a glob.")]
Tool = Annotated[str | None, typer.Option(help="A tool's name, with or without its server, or a glob.")]
Tier = Annotated[str | None, typer.Option(help="auto, escalate, approve or deny.")]
Actor = Annotated[str | None, typer.Option("--person", "--actor", help="The person or program that acted.")]
Run = Annotated[str | None, typer.Option(help="A run's id.")]
Type = Annotated[str | None, typer.Option("--type", help="A type, its first word such as approval, or a glob.")]
_FILTERS = ("since", "until", "agent", "tool", "tier", "actor", "run")
ExportFormat = Literal["jsonl", "json", "csv", "syslog"]


@app.command("list")
def search(
    context: typer.Context,
    words: SearchWords = None,
    since: Since = None,
    until: Until = None,
    agent: Agent = None,
    tool: Tool = None,
    tier: Tier = None,
    actor: Actor = None,
    run: Run = None,
    type_: Type = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many of the newest records to list.")] = 100,
    before: Annotated[int | None, typer.Option(min=1, metavar="SEQ", help="List records older than this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search for records, and list them oldest first."""
    found = context.obj.get("/v1/audit", limit=limit, before=before, calls=not as_json, **_filters(context))
    columns: list[Column] = [
        "seq",
        time_column("time", "time"),
        "type",
        ("actor", _who),
        "agent",
        "tier",
        ("what", _summary),
    ]
    show_table(found, columns, "No record matches.", as_json=as_json)


@app.command()
def export(
    context: typer.Context,
    words: SearchWords = None,
    format_: Annotated[ExportFormat, typer.Option("--format", case_sensitive=False, help="The format.")] = "jsonl",
    since: Since = None,
    until: Until = None,
    agent: Agent = None,
    tool: Tool = None,
    tier: Tier = None,
    actor: Actor = None,
    run: Run = None,
    type_: Type = None,
    as_json: AsJson = False,
) -> None:
    """Export records. A jsonl export of the whole log or of one period is signed, for `audit verify --file`."""
    query = {"format": "json" if as_json else format_, **_filters(context)}
    with context.obj.open("GET", "/v1/audit/export", query) as reply:
        while chunk := reply.read(1 << 16):
            sys.stdout.buffer.write(chunk)


@app.command()
def verify(
    context: typer.Context,
    file: Annotated[Path | None, typer.Option(help="Check this export, with no daemon; - for standard input.")] = None,
    key: Annotated[str | None, typer.Option(help="The expected public key, or a file that contains it.")] = None,
    checkpoints: Annotated[Path | None, typer.Option(help="With --file: external copies of checkpoints.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no record was changed, removed, added or moved."""
    from epicd.audit.signing import public_key
    from epicd.audit.verify import check_export

    pinned = None if key is None else public_key(Path(key).read_bytes() if Path(key).is_file() else key.encode())
    if file is None:
        if checkpoints:
            raise typer.BadParameter("--checkpoints goes with --file")
        report = context.obj.get("/v1/audit/verify")
        if pinned and report["key"] != pinned:
            report |= {"ok": False, "error": f"it is signed by {report['key']}, not by {pinned}"}
    else:
        with ExitStack() as stack:
            source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
            report = vars(
                check_export(source, pinned, stack.enter_context(checkpoints.open("rb")) if checkpoints else None)
            )
    if as_json:
        print_json(report)
    elif report["ok"]:
        say(f"The audit log verifies: {report['records']} records, signed by {report['key']}.")
        if period := report.get("period"):
            say(f"This export covers only the period from {period['since'] or 'the start'} until {period['until']}.")
        if file and not pinned:
            say("Anyone can sign a file. Pass --key to check that this is your daemon's key.", aside=True)
    else:
        say(f"The audit log DOES NOT verify: {report['error']}.")
    if not report["ok"]:
        raise typer.Exit(1)


@app.command("key")
def show_key(context: typer.Context, as_json: AsJson = False) -> None:
    """Print the public key that signs the log. Keep it somewhere else."""
    reply = context.obj.get("/v1/audit/key")
    show(reply, reply["key"], as_json=as_json)


@app.command()
def checkpoint(context: typer.Context, _: AsJson = False) -> None:
    """Sign the log now, and print the checkpoint as one line of JSON to keep on another host."""
    with context.obj.open("POST", "/v1/audit/checkpoint", {}, {}) as reply:
        sys.stdout.buffer.write(reply.read())


@app.command("accept-loss")
def accept_loss(context: typer.Context, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that records or checkpoints were lost, and sign what is left so that the log verifies again."""
    reply = context.obj.post("/v1/audit/accept-loss", reason=reason)
    kept = f" The old checkpoints are in {reply['old_checkpoints']}." if reply["old_checkpoints"] else ""
    show(reply, f"The loss is recorded, and the log verifies from record {reply['first']}.{kept}", as_json=as_json)


app.command()(rekey)


def _filters(context: typer.Context) -> Json:
    named = {"type": context.params["type_"], "q": " ".join(context.params["words"] or ()) or None}
    return {name: context.params[name] for name in _FILTERS} | named


def _who(record: Json) -> str:
    return ", ".join((record["type"] == "approval.approved" and record.get("approvers")) or [record["actor"]])


def _summary(record: Json) -> str:
    data = record["data"]
    if changes := [
        f"{verb} {', '.join(data[verb])}"
        for verb in ("added", "changed", "removed")
        if record["type"] == "config.applied" and data.get(verb)
    ]:
        return "; ".join(changes)
    subject = format_call(record) if "arguments" in record else record["tool"] or record["run"]
    detail = next((data[key] for key in ("input", "reason", "error", "server") if key in data), None)
    return " ".join(filter(None, [subject, detail and inline(detail)]))
