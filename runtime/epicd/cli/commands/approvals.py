"""`epicctl approvals`, `approve` and `deny`."""

from typing import Annotated

import typer

from epicd.cli.calls import format_call, format_undo, read_arguments, schema_of, show_batch
from epicd.cli.client import ControlClient, default_socket, route
from epicd.cli.deciding import how_to_decide, in_batches, in_range
from epicd.cli.options import Reason
from epicd.cli.output import AsJson, Column, inline, print_json, say, show, show_table, time_column
from epicd.domain.errors import EpicdError
from epicd.domain.values import Json


def _pending(context: typer.Context, incomplete: str) -> list[str]:
    client = ControlClient(context.find_root().params.get("socket") or default_socket())
    try:
        found = client.get("/v1/approvals", limit=200)
    except EpicdError:
        return []
    return [one["id"] for one in found if one["id"].startswith(incomplete)]


_IDS_HELP = "An approval, or FIRST..LAST for a loop's pending approvals from one to the other."
ApprovalIds = Annotated[list[str], typer.Argument(metavar="ID", help=_IDS_HELP, autocompletion=_pending)]


def approvals(
    context: typer.Context,
    approval_id: Annotated[str | None, typer.Argument(metavar="ID", help=_IDS_HELP, autocompletion=_pending)] = None,
    every: Annotated[bool, typer.Option("--all", help="List the last 100, including decided ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the calls that wait for approval, and where each argument came from."""
    if approval_id == "list":  # as with `runs list`
        approval_id = None
    is_one = approval_id and ".." not in approval_id
    if approval_id:
        found = [context.obj.get(route("approvals", approval_id))] if is_one else in_range(context.obj, approval_id)
    else:
        found = context.obj.get("/v1/approvals", all=every, limit=100 if every else None)
    if as_json:
        print_json(found[0] if is_one else found)
    elif every or not found:
        columns: list[Column] = ["id", time_column("asked"), "state", "outcome", "agent", ("call", format_call)]
        show_table(found, columns, "Nothing waits for approval.", as_json=False)
    else:
        for batch in in_batches(found):
            show_batch(batch)
            say(f"{how_to_decide(batch)}\n" if len(batch) > 1 else "")


def approve(
    context: typer.Context,
    ids: ApprovalIds,
    struck: Annotated[
        list[str] | None,
        typer.Option("--except", metavar="ID", help="Deny this one of them. May be repeated.", autocompletion=_pending),
    ] = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Let held calls run, each once, with exactly its arguments."""
    decided = _decide(context.obj, "approve", ids, struck or [], reason, as_json)
    runs = {one["run"] for one in decided if one["state"] == "approved"}
    if len(runs) == 1 and not as_json:
        say(f"See the outcome with `epicctl runs follow {runs.pop()}`.")


def deny(context: typer.Context, ids: ApprovalIds, reason: Reason = None, as_json: AsJson = False) -> None:
    """Refuse held calls."""
    _decide(context.obj, "deny", ids, [], reason, as_json)


def correct(
    context: typer.Context,
    approval_id: Annotated[str, typer.Argument(metavar="ID", autocompletion=_pending)],
    arguments: Annotated[list[str], typer.Argument(help="NAME=VALUE for each value to correct, or one JSON object.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Replace a held call by one with other values. The new call waits for an approval of its own."""
    client: ControlClient = context.obj
    old = client.get(route("approvals", approval_id))
    values = read_arguments(arguments, schema_of(client, old["tool"]))
    run = client.post(route("approvals", approval_id, "correct"), arguments=values, reason=reason, wait=30)
    new = next(call for call in run["calls"] if call.get("replaces") == old["call"])
    if as_json:
        print_json(run)
    elif new.get("approval"):
        show_batch(held := [client.get(route("approvals", new["approval"]))])
        say(f"\n{how_to_decide(held)}")
    else:
        say(f"The corrected call is {new['state']}: {new['reason'] or 'it has yet to be judged'}")
    if new["state"] != "held":
        raise typer.Exit(1)


def _decide(
    client: ControlClient, verb: str, given: list[str], struck: list[str], reason: str | None, as_json: bool
) -> list[Json]:
    ids = [id_ for one in given for id_ in ([each["id"] for each in in_range(client, one)] if ".." in one else [one])]
    if stray := next((id_ for id_ in struck if id_ not in ids), None):
        raise typer.BadParameter(f"--except {inline(stray)} is not among the pending approvals that you named")
    if is_one := len(given) == 1 and ids == given and not struck:
        decided = [client.post(route("approvals", ids[0], verb), reason=reason)]
    else:
        verdicts = {"deny": struck, verb: [id_ for id_ in ids if id_ not in struck]}
        decided = client.post("/v1/approvals/decide", reason=reason, **verdicts)
    show(decided[0] if is_one else decided, "\n".join(map(_verdict, decided)), as_json=as_json)
    return decided


def _verdict(approval: Json) -> str:
    if approval["state"] == "pending":
        return f"Counted: {len(approval['votes'])} of the {approval['terms']['quorum']} approvals that it needs."
    is_undone = approval["undo"] and approval["state"] == "approved"
    undo = f"\n  and its undo: {format_undo(approval['undo'])}" if is_undone else ""
    return f"{approval['state'].capitalize()} {format_call(approval)}{undo}"
