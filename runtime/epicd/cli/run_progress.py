"""Prints a run's progress, and prompts for its approvals."""

import select
import sys
from collections.abc import Callable

import typer

from epicd.cli.calls import format_call, show_approval
from epicd.cli.client import ControlClient, route
from epicd.cli.output import print_json, say
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.text import escape_controls
from epicd.domain.values import Json, shorten

Decide = Callable[[ControlClient, Json], bool]  # given a pending approval, returns whether it is now decided

_ENDINGS = ("succeeded", "failed", "denied", "expired", "unknown")


class _AnswerPrinter:
    """Prints an answer as it streams in."""

    def __init__(self) -> None:
        self._shown = ""

    def take(self, event: Json) -> None:
        if event["type"] == "answer.delta":
            text = event["data"]["text"] if self._shown else event["data"]["text"].lstrip()
            self._shown += text
            print(escape_controls(text, keep="\n\t"), end="", flush=True)
        elif event["type"] == "answer.reset":
            say(self.rest_of(""))

    def rest_of(self, answer: str) -> str:
        shown, self._shown = self._shown.rstrip(), ""
        return answer.removeprefix(shown) if answer.startswith(shown) else f"\n[The text above is withdrawn.]\n{answer}"


def report_outcome(client: ControlClient, run: Json, *, as_json: bool, keep_waiting: bool) -> None:
    """Print the run's outcome. Exit with 1 unless everything succeeded or waits for a person."""
    if as_json:
        while run["state"] in ("queued", "running") or run["waits_for"] in ("server", "time"):
            run = client.get(route("runs", run["id"]), wait=60)
        run = follow_run(client, run["id"], None, keep_waiting=True, quiet=True) if keep_waiting else run
        print_json(run)
    else:
        on_a_terminal = sys.stdin.isatty() and sys.stderr.isatty()
        draft = _AnswerPrinter() if sys.stdout.isatty() else None  # a pipe gets the answer only when it is complete
        run = follow_run(
            client, run["id"], prompt_approval if on_a_terminal else None, keep_waiting=keep_waiting, draft=draft
        )
        say(draft.rest_of(run["answer"] or "") if draft else run["answer"] or "")
    refused = any(call["state"] in ("denied", "unknown") and not call["superseded"] for call in run["calls"])
    if run["state"] not in ("completed", "waiting") or refused:
        raise typer.Exit(1)


def follow_run(
    client: ControlClient,
    run_id: str,
    decide: Decide | None,
    *,
    keep_waiting: bool,
    quiet: bool = False,
    draft: _AnswerPrinter | None = None,
) -> Json:
    """Return the run when it ends, or when it waits for something that `decide` does not settle."""
    shown: set[str] = set()
    for event in client.events(run_id):
        if draft:
            draft.take(event)
        if not quiet and (line := _progress_line(event, shown)):
            say(escape_controls(line), aside=True)
        if event["type"] in ("run.briefed", "run.waiting") and not quiet:
            run = client.get(route("runs", run_id))
            _show_briefs(run, shown)
            if event["type"] == "run.waiting" and run["waits_for"] == "person":
                _show_children(run, shown)
                if not _offer_approval(client, run, decide, shown) and not keep_waiting:
                    return dict(run)
    run = client.get(route("runs", run_id))
    if not quiet:
        _show_children(run, shown)
    if not run["ended_at"]:
        raise UnavailableError(f"epicd is stopping; {run_id} goes on when it starts again")
    return dict(run)


def prompt_approval(client: ControlClient, approval: Json) -> bool:
    while True:
        print("Approve? [y]es, [n]o, or [l]ater: ", end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], 1)[0]:
            if (state := client.get(route("approvals", approval["id"]))["state"]) != "pending":
                say(f"\nIt was {state} meanwhile.", aside=True)
                return True
        answer = sys.stdin.readline().strip().lower()
        if answer in ("", "l", "later"):
            return False
        if answer in ("y", "yes", "n", "no"):
            break
    verb, reason = "approve" if answer.startswith("y") else "deny", None
    if approval["terms"]["reason_required"]:
        print("Reason: ", end="", file=sys.stderr, flush=True)
        reason = sys.stdin.readline()
    try:
        return bool(client.post(route("approvals", approval["id"], verb), reason=reason)["state"] != "pending")
    except EpicdError as error:
        say(f"Cannot {verb}: {error}", aside=True)
        return False


def _show_briefs(run: Json, shown: set[str]) -> None:
    for brief in run["briefs"]:
        if brief["id"] not in shown:
            shown.add(brief["id"])
            say(escape_controls(f"<- {brief['kind']} {shorten(brief['name'], 200)}"), aside=True)


def _show_children(run: Json, shown: set[str]) -> None:
    for call in run["calls"]:
        if call.get("child") and call["child"] not in shown:
            shown.add(call["child"])
            say(escape_controls(f"   {call['tool']} has a run of its own: {call['child']}"), aside=True)


def _offer_approval(client: ControlClient, run: Json, decide: Decide | None, shown: set[str]) -> bool:
    """Offer the last call's approval, which may be a child run's. A paused run may have no call yet."""
    approval_id = run["calls"][-1].get("approval") if run["calls"] else None
    if approval_id is None or approval_id in shown:
        return False
    shown.add(approval_id)
    approval = client.get(route("approvals", approval_id))
    say(aside=True)
    show_approval(approval, aside=True)
    if decide and decide(client, approval):
        return True
    say(f"\nIt waits for `epicctl approve {approval_id}` or `epicctl deny {approval_id}`.", aside=True)
    return False


def _progress_line(event: Json, shown: set[str]) -> str | None:
    (subject, _, verb), data = event["type"].partition("."), event["data"]
    if event["type"] == "run.started":
        return str(event["run"])
    if event["type"] in ("plan.progress", "call.progress"):
        return f"   {data['text']}"
    if event["type"] == "call.decided" and data["call"] not in shown:
        shown.add(data["call"])
        call = format_call({"tool": event["tool"], "arguments": data["arguments"]})
        return f"-> {shorten(call, 200)}  [{event['tier']}]"
    if event["type"] == "call.postponed" and data["reason"] not in shown:
        shown.add(data["reason"])
        return f"   {shorten(data['reason'], 200)}"
    if subject == "call" and verb in _ENDINGS:
        return f"   {verb}: {shorten(data['reason'], 200)}" if data.get("reason") else f"   {verb}"
    return f"   approved by {event['actor']}" if event["type"] == "approval.approved" else None
