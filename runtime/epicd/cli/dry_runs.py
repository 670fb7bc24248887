"""Prints the changes that a dry run would have made."""

from collections.abc import Iterator

from epicd.cli.calls import format_call, format_undo, show_diff
from epicd.cli.client import ControlClient, route
from epicd.cli.output import fields, say
from epicd.domain.text import escape_controls, pluralize
from epicd.domain.values import Json


def show_changes(client: ControlClient, run: Json) -> None:
    changes = list(_unsent_calls(client, run))
    say(f"\nThis was a dry run. It held back {pluralize(len(changes), 'call')}{':' if changes else '.'}")
    for number, call in enumerate(changes, 1):
        say(f"\n{number}. {escape_controls(format_call(call))}")
        undo = call["tier"] != "deny" and (format_undo(call["undo"]) if call["undo"] else "none")
        fields([("tier", f"{call['tier']}: {call['reason']}"), ("undo", undo)])
        show_diff(call)


def _unsent_calls(client: ControlClient, run: Json) -> Iterator[Json]:
    for call in run["calls"]:
        if call.get("child"):
            yield from _unsent_calls(client, client.get(route("runs", call["child"])))
        elif call["state"] in ("simulated", "denied"):
            yield call
