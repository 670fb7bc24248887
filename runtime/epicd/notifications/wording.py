"""How a notification describes a call, and asks for approval of one call or of a loop's calls together."""

import json
from collections.abc import Sequence
from dataclasses import replace

from epicd.domain.approvals import Approval
from epicd.domain.calls import Call, Inverse
from epicd.domain.runs import Run
from epicd.domain.text import escape_controls
from epicd.domain.undos import describe_inverse
from epicd.domain.values import shorten
from epicd.gate.decisions import run_and_call
from epicd.policy.redaction import Redactor
from epicd.store.database import Transaction

_MAX_LISTED = 20  # arguments of a call, or calls of a loop


def about_one(redactor: Redactor, run: Run, call: Call, approval: Approval) -> tuple[str, list[str]]:
    """Returns the title and the lines."""
    return f"{run.agent} asks to call {call.tool}", [
        *argument_lines(redactor, call),
        *([f"Undo: {_undo(redactor, call.undo)}"] if call.undo else []),
        *_grounds(run, call, approval),
        f"To decide: epicctl approve {approval.id}, or epicctl deny {approval.id}",
    ]


def about_batch(redactor: Redactor, tx: Transaction, pending: Sequence[Approval]) -> tuple[str, list[str]]:
    run, first = run_and_call(tx, pending[0])
    if len(pending) == 1:
        return about_one(redactor, run, first, pending[0])
    calls = [run_and_call(tx, one)[1] for one in pending[:_MAX_LISTED]]
    span = f"{pending[0].id}..{pending[-1].id}"
    return f"{run.agent} asks to make {len(pending)} calls of a loop", [
        *(
            f"{call.tool} {shorten(', '.join(argument_lines(redactor, call)), 200)}"
            + (f". Undo: {_undo(redactor, call.undo)}" if call.undo else "")
            for call in calls
        ),
        *([f"And {len(pending) - len(calls)} more."] if len(pending) > len(calls) else []),
        *_grounds(run, first, pending[0]),
        f"To see them all: epicctl approvals {span}",
        f"To decide: epicctl approve {span}, with --except ID for each one to deny",
    ]


def argument_lines(redactor: Redactor, call: Call | Inverse) -> list[str]:
    return [
        f"{name} = {shorten(json.dumps(value, ensure_ascii=False), 200)}"
        + (f" (from: {source.tool or source.kind})" if (source := call.sources.get(name)) else "")
        for name, value in list(redactor.without_either(call.arguments).items())[:_MAX_LISTED]
    ]


def notice_text(redactor: Redactor, lines: Sequence[str]) -> str:
    return "\n".join(shorten(escape_controls(redactor.without_either(line)), 500) for line in lines)


def _grounds(run: Run, call: Call, approval: Approval) -> list[str]:
    return [
        f"Risk: {call.risk}. Held by: {call.rule}.",
        f"Asked by {run.caller.user} in {run.id}. It expires at {approval.expires_at[:19]}Z.",
    ]


def _undo(redactor: Redactor, undo: Inverse) -> str:
    return describe_inverse(replace(undo, arguments=redactor.without_either(undo.arguments)))
