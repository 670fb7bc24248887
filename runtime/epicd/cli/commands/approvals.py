from typing import Annotated

import typer

from epicd.cli.calls import format_call, show_approval
from epicd.cli.client import ControlClient, default_socket, route
from epicd.cli.output import AsJson, Reason, local_time, print_json, say, table
from epicd.domain.errors import EpicdError


def _pending(context: typer.Context, incomplete: str) -> list[str]:
    try:
        found = ControlClient(context.find_root().params.get("socket") or default_socket()).get(
            "/v1/approvals", limit=200
        )
    except EpicdError:
        return []
    return [one["id"] for one in found if one["id"].startswith(incomplete)]


ApprovalId = Annotated[str, typer.Argument(metavar="ID", autocompletion=_pending)]


def approvals(
    context: typer.Context,
    approval_id: Annotated[str | None, typer.Argument(metavar="ID", autocompletion=_pending)] = None,
    every: Annotated[bool, typer.Option("--all", help="List the last 100, decided ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the calls that wait for a person, with where each argument came from."""
    if approval_id == "list":  # as with `runs list`
        approval_id = None
    if approval_id:
        found = [context.obj.get(route("approvals", approval_id))]
    else:
        found = context.obj.get("/v1/approvals", all=every, limit=100 if every else None)
    if as_json:
        print_json(found[0] if approval_id else found)
    elif every or not found:
        rows = (
            (one["id"], local_time(one["created_at"]), one["state"], one["agent"], format_call(one)) for one in found
        )
        table(("id", "asked", "state", "agent", "call"), rows, empty="Nothing waits for approval.")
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
    if as_json:
        print_json(approval)
    else:
        say(f"Denied {format_call(approval)}")
