"""Offers approvals at the terminal, a loop's together, and sends the decision."""

import re
import select
import sys
from collections.abc import Iterable, Sequence

from epicd.cli.client import ControlClient, route
from epicd.cli.output import say
from epicd.domain.approvals import MAX_DECIDED
from epicd.domain.errors import EpicdError, InvalidError
from epicd.domain.values import Json

_QUESTION = "Approve? [y]es, [n]o, or [l]ater: "
_BATCH_QUESTION = "Approve all {}? [y]es, [n]o, [l]ater, or the numbers to strike out (as in 2 5-7): "
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


def in_batches(approvals: Iterable[Json]) -> list[list[Json]]:
    batches: dict[str, list[Json]] = {}
    for one in approvals:
        batches.setdefault(one["batch"] or one["id"], []).append(one)
    return list(batches.values())


def pending_with(client: ControlClient, approval: Json) -> list[Json]:
    """The pending approvals of this one's batch, oldest first."""
    if approval["batch"]:
        return list(client.get("/v1/approvals", batch=approval["batch"], limit=MAX_DECIDED))
    return [approval] if approval["state"] == "pending" else []


def in_range(client: ControlClient, text: str) -> list[Json]:
    """`FIRST..LAST` names both ends, so that it covers no call that was offered after the list was printed."""
    first, last = (client.get(route("approvals", id_ or text[:200])) for id_ in text.split("..", 1))
    if not first["batch"] or first["batch"] != last["batch"]:
        raise InvalidError(f"{first['id']} and {last['id']} are not of one loop; name each approval instead")
    found = [
        one for one in pending_with(client, first) if first["created_at"] <= one["created_at"] <= last["created_at"]
    ]
    if not found:
        raise InvalidError(f"no approval from {first['id']} to {last['id']} is pending")
    return found


def how_to_decide(approvals: Sequence[Json]) -> str:
    if len(approvals) == 1:
        return f"It waits for `epicctl approve {approvals[0]['id']}` or `epicctl deny {approvals[0]['id']}`."
    span = f"{approvals[0]['id']}..{approvals[-1]['id']}"
    return f"They wait for `epicctl approve {span}`, with `--except ID` for each to deny."


def prompt_approvals(client: ControlClient, approvals: Sequence[Json]) -> bool:
    """Returns whether any of them is now decided."""
    ids, struck = [one["id"] for one in approvals], None
    while struck is None:
        print(_BATCH_QUESTION.format(len(ids)) if len(ids) > 1 else _QUESTION, end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], 1)[0]:
            if (state := client.get(route("approvals", ids[0]))["state"]) != "pending":
                say(f"\n{'It' if len(ids) == 1 else ids[0]} was {state} meanwhile.", aside=True)
                return True
        if (answer := sys.stdin.readline().strip().lower()) in ("", "l", "later"):
            return False
        struck = _struck_out(answer, ids)
        if struck and len(struck) < len(ids) and not _confirms(ids, struck):
            struck = None
    reason = _ask("Reason: ") if any(one["terms"]["reason_required"] for one in approvals) else None
    try:
        approve = [id_ for id_ in ids if id_ not in struck]
        decided = client.post("/v1/approvals/decide", approve=approve, deny=struck, reason=reason)
    except EpicdError as error:
        say(f"Cannot decide: {error}", aside=True)
        return False
    return any(one["state"] != "pending" for one in decided)


def _struck_out(answer: str, ids: list[str]) -> list[str] | None:
    """The ids to deny, or None if the answer cannot be read."""
    if answer in _ANSWERS:
        return [] if _ANSWERS[answer] else ids
    numbers = set[int]()
    for part in answer.replace(",", " ").split():
        found = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= len(ids):
            return None
        numbers.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return [ids[number - 1] for number in sorted(numbers)] if numbers and len(ids) > 1 else None


def _confirms(ids: list[str], struck: list[str]) -> bool:
    """Someone may type the numbers that they mean to approve."""
    numbers = ", ".join(str(ids.index(id_) + 1) for id_ in struck)
    return _ANSWERS.get(_ask(f"Deny {numbers}, and approve the other {len(ids) - len(struck)}? [y/n]: ").lower(), False)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
