"""Prints a run's progress, and prompts for its approvals."""

import sys
from collections.abc import Callable, Sequence

import typer

from epicd.cli.calls import format_call, show_batch
from epicd.cli.client import ControlClient, route
from epicd.cli.deciding import how_to_decide, pending_with, prompt_approvals
from epicd.cli.dry_runs import show_changes
from epicd.cli.output import local_time, print_json, say
from epicd.domain.errors import UnavailableError
from epicd.domain.text import escape_controls
from epicd.domain.values import Json, shorten

Decide = Callable[[ControlClient, Sequence[Json]], bool]  # given pending approvals, returns whether any is decided

_ENDINGS = ("succeeded", "failed", "denied", "expired", "unknown", "simulated")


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
            client, run["id"], prompt_approvals if on_a_terminal else None, keep_waiting=keep_waiting, draft=draft
        )
        say(draft.rest_of(run["answer"] or "") if draft else run["answer"] or "")
        if run["dry_run"]:
            show_changes(client, run)
    if run["state"] not in ("completed", "waiting") or any(map(_fell_short, run["calls"])):
        raise typer.Exit(1)


def _fell_short(call: Json) -> bool:
    is_refused = call["state"] == "denied" and not call.get("handled")
    return (is_refused or call["state"] == "unknown") and not call["superseded"]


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
    lines = _ProgressLines(shown)
    for event in client.events(run_id):
        if draft:
            draft.take(event)
        if quiet:
            continue
        if line := lines.line_for(event):
            say(escape_controls(line), aside=True)
        if event["type"] == "run.briefed":
            _show_briefs(client.get(route("runs", run_id)), shown)
        elif event["type"] == "run.waiting" and event["data"].get("waits_for") == "time":
            until = event["data"].get("until") or client.get(route("runs", run_id))["wake_at"]
            if until and until not in shown:
                shown.add(until)
                say(f"   waits until {local_time(until)}; the run goes on if you press Ctrl-C", aside=True)
        elif event["type"] == "run.waiting" and (run := client.get(route("runs", run_id)))["waits_for"] == "person":
            _show_children(run, shown)
            if not _offer_approvals(client, run, decide, shown) and not keep_waiting:
                return dict(run)
    run = client.get(route("runs", run_id))
    if not quiet:
        _show_children(run, shown)
    if not run["ended_at"]:
        raise UnavailableError(f"epicd is stopping; {run_id} goes on when it starts again")
    return dict(run)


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


def _offer_approvals(client: ControlClient, run: Json, decide: Decide | None, shown: set[str]) -> bool:
    """Offer what the run and its children wait for, a batch at a time. Returns True at the first decision."""
    for id_ in run["approvals"]:
        if id_ in shown or not (batch := pending_with(client, client.get(route("approvals", id_)))):
            continue
        ids = {one["id"] for one in batch}
        shown |= ids
        say(aside=True)
        show_batch(batch, aside=True)
        if decide and decide(client, batch):
            shown -= ids  # someone else may have decided only a part of them
            return True
        say(f"\n{how_to_decide(batch)}", aside=True)
    return False


class _ProgressLines:
    """Calls may overlap, so a line names its call unless it follows that call's own line."""

    def __init__(self, shown: set[str]) -> None:
        self._shown = shown
        self._titles: dict[str, str] = {}
        self._last = ""

    def line_for(self, event: Json) -> str | None:
        (subject, _, verb), data = event["type"].partition("."), event["data"]
        if event["type"] == "run.started":
            return str(event["run"])
        if event["type"] in ("plan.progress", "call.progress"):
            return f"   {data['text']}"
        if event["type"] in ("call.decided", "call.handed_on") and data["call"] not in self._titles:
            self._last = data["call"]
            title = self._titles[self._last] = shorten(
                format_call({"arguments": {}, **data, "tool": event["tool"]}), 200
            )
            return f"-> {title}  [{event['tier']}]" if verb == "decided" else f"-> {title}"
        if event["type"] == "call.postponed" and data["reason"] not in self._shown:
            self._shown.add(data["reason"])
            return self._about(event, shorten(data["reason"], 200))
        if subject == "call" and verb in _ENDINGS:
            return self._about(event, f"{verb}: {shorten(data['reason'], 200)}" if data.get("reason") else verb)
        if event["type"] == "undo.outstanding" and data.get("due_at"):
            return f"   {event['tool']} undoes it at {local_time(data['due_at'])}"
        return self._about(event, f"approved by {event['actor']}") if event["type"] == "approval.approved" else None

    def _about(self, event: Json, text: str) -> str:
        call = event["data"]["call"]
        return f"   {text}" if call == self._last else f"   {self._titles.get(call, event['tool'])} {text}"
