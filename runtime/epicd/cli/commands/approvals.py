from typing import Annotated

import typer

from epicd.cli.calls import format_call, show_approval
from epicd.cli.client import ControlClient, default_socket, route
from epicd.cli.options import Reason
from epicd.cli.output import AsJson, Column, print_json, say, show, show_table, time_column
from epicd.domain.errors import EpicdError


def _pending(context: typer.Context, incomplete: str) -> list[str]:
    client = ControlClient(context.find_root().params.get("socket") or default_socket())
    try:
        found = client.get("/v1/approvals", limit=200)
    except EpicdError:
        return []
    return [one["id"] for one in found if one["id"].startswith(incomplete)]


ApprovalId = Annotated[str, typer.Argument(metavar="ID", autocompletion=_pending)]


def approvals(
    context: typer.Context,
    approval_id: Annotated[str | None, typer.Argument(metavar="ID", autocompletion=_pending)] = None,
    every: Annotated[bool, typer.Option("--all", help="List the last 100, including decided ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the calls that wait for approval, and where each argument came from."""
    if approval_id == "list":  # as with `runs list`
        approval_id = None
    if approval_id:
        found = [context.obj.get(route("approvals", approval_id))]
    else:
        found = context.obj.get("/v1/approvals", all=every, limit=100 if every else None)
    if as_json:
        print_json(found[0] if approval_id else found)
    elif every or not found:
        columns: list[Column] = ["id", time_column("asked"), "state", "agent", ("call", format_call)]
        show_table(found, columns, "Nothing waits for approval.", as_json=False)
    else:
        for approval in found:
            show_approval(approval)
            say()


def approve(context: typer.Context, approval_id: ApprovalId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Let a held call run, once, with exactly its arguments."""
    approval = context.obj.post(route("approvals", approval_id, "approve"), reason=reason)
    if as_json:
        print_json(approval)
    elif approval["state"] == "pending":
        say(f"Counted: {len(approval['votes'])} of the {approval['terms']['quorum']} approvals that it needs.")
    else:
        say(f"Approved {format_call(approval)}\nSee what came of it with `epicctl runs follow {approval['run']}`.")


def deny(context: typer.Context, approval_id: ApprovalId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Refuse a held call."""
    approval = context.obj.post(route("approvals", approval_id, "deny"), reason=reason)
    show(approval, f"Denied {format_call(approval)}", as_json=as_json)
