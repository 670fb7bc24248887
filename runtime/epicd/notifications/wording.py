"""How a notification describes a call, and asks for approval of one call or of a loop's calls together."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from epicd.domain import times
from epicd.domain.approvals import Approval
from epicd.domain.calls import Call, Inverse, Source
from epicd.domain.notices import Notice
from epicd.domain.runs import Run
from epicd.domain.text import escape_controls, pluralize
from epicd.domain.undos import describe_inverse
from epicd.domain.values import shorten
from epicd.gate.decisions import run_and_call
from epicd.notifications.defanging import defang_urls
from epicd.notifications.evidence import Origin, evidence_line, origins_of
from epicd.policy.redaction import Redactor
from epicd.store.database import Transaction

_MAX_LISTED = 20  # arguments of a call, or calls of a loop
_MAX_LINE = 500


@dataclass(frozen=True)
class HeldCalls:
    """What a notification says of one pending approval, or of those of a loop."""

    run: Run
    approvals: Sequence[Approval]
    calls: Sequence[Call]  # of the first approvals
    origins: Sequence[Origin]  # of the first call's arguments

    @classmethod
    def read(cls, tx: Transaction, approvals: Sequence[Approval], *, evidence: bool) -> "HeldCalls":
        run, first = run_and_call(tx, approvals[0])
        calls = [first, *(run_and_call(tx, one)[1] for one in approvals[1:_MAX_LISTED])]
        return cls(run, approvals, calls, origins_of(tx, run, first) if evidence else ())


def ask_for_approval(redactor: Redactor, held: HeldCalls, notice: Notice) -> Notice:
    """Words the notice. Blocks while it redacts the evidence."""
    evidence = [evidence_line(redactor, held.calls[0], origin) for origin in held.origins]
    title, lines = (_about_one if len(held.approvals) == 1 else _about_batch)(redactor, held, evidence)
    if notice.event == "reminder":
        title = f"Expires in {_time_left(held.approvals[0])}: {title}"
    return replace(notice, title=notice_text(redactor, [title]), text=notice_text(redactor, lines))


def _about_one(redactor: Redactor, held: HeldCalls, evidence: list[str]) -> tuple[str, list[str]]:
    [approval], [call] = held.approvals, held.calls
    return f"{held.run.agent} asks to call {call.tool}", [
        *argument_lines(redactor, call),
        *evidence,
        *([f"Undo: {_undo(redactor, call.undo)}"] if call.undo else []),
        *_grounds(held),
        f"To decide: epicctl approve {approval.id}, or epicctl deny {approval.id}",
    ]


def _about_batch(redactor: Redactor, held: HeldCalls, evidence: list[str]) -> tuple[str, list[str]]:
    count, span = len(held.approvals), f"{held.approvals[0].id}..{held.approvals[-1].id}"
    first, *others = (
        f"{call.tool} {shorten(', '.join(argument_lines(redactor, call)), 200)}"
        + (f". Undo: {_undo(redactor, call.undo)}" if call.undo else "")
        for call in held.calls
    )
    return f"{held.run.agent} asks to make {count} calls of a loop", [
        first,
        *evidence,
        *others,
        *([f"And {count - len(held.calls)} more."] if count > len(held.calls) else []),
        *_grounds(held),
        f"To see them all: epicctl approvals {span}",
        f"To decide: epicctl approve {span}, with --except ID for each one to deny",
    ]


def argument_lines(redactor: Redactor, call: Call | Inverse) -> list[str]:
    lines = [
        f"{name} = {shorten(json.dumps(value, ensure_ascii=False), 200)}"
        + (f" (from: {_origin(source)})" if (source := call.sources.get(name)) else "")
        for name, value in list(redactor.without_either(call.arguments).items())[:_MAX_LISTED]
    ]
    unlisted = len(call.arguments) - len(lines)
    return [*lines, f"And {pluralize(unlisted, 'more argument')}."] if unlisted else lines


def notice_text(redactor: Redactor, lines: Sequence[str]) -> str:
    """Each line stays one line, with no secret, personal field or link."""
    shortened = (shorten(redactor.without_either(line), _MAX_LINE) for line in lines)
    return "\n".join(shorten(defang_urls(escape_controls(line)), _MAX_LINE) for line in shortened)


def _grounds(held: HeldCalls) -> list[str]:
    run, approval, call = held.run, held.approvals[0], held.calls[0]
    why = "; ".join(dict.fromkeys(filter(None, (call.reason or call.rule, call.doubt))))
    terms, voters = approval.terms, ", ".join(vote.by.user for vote in approval.votes)
    needs = f"It needs {pluralize(terms.quorum, 'approver')}" + (
        f" in {' and '.join(terms.groups)}" * bool(terms.groups)
    )
    return [
        f"Why it is held: {why}. Risk: {call.risk}.",
        *([needs + (f", and has {voters}." if voters else ".")] if terms.quorum > 1 or terms.groups else []),
        f"Asked by {run.caller.user} in {run.id}. It expires at {approval.expires_at[:19]}Z.",
    ]


def _time_left(approval: Approval) -> str:
    minutes = max(1, round(times.seconds_until(approval.expires_at) / 60))
    return pluralize(minutes, "minute") if minutes < 120 else pluralize(round(minutes / 60), "hour")


def _undo(redactor: Redactor, undo: Inverse) -> str:
    return describe_inverse(replace(undo, arguments=redactor.without_either(undo.arguments)))


def _origin(source: Source) -> str:
    return f"a correction by {source.detail}" if source.kind == "approver" else source.tool or source.kind
