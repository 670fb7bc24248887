"""A run and its calls, as the API shows them to one caller."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from epicd.agent.local_answer import local_answer, quotable
from epicd.domain import times, tracing
from epicd.domain.approvals import Approval
from epicd.domain.calls import Call, CallState, Inverse, Risk, SourceKind, Tier, Trust
from epicd.domain.runs import Run, RunState, WaitsFor
from epicd.domain.undos import Undo, UndoState
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.policy.viewer import Viewer
from epicd.reports.run_reason import run_reason
from epicd.runs.handled import handled_calls
from epicd.runs.timeline import timeline
from epicd.runs.waiting import wait_end
from epicd.store.database import Transaction


class SourceView(TypedDict):
    """Where an argument's value came from."""

    kind: SourceKind
    call: NotRequired[str]
    tool: NotRequired[str]
    detail: NotRequired[str]
    trust: NotRequired[Trust]


class InverseView(TypedDict):
    """The call that undoes another. `after` is in seconds from the other call's success."""

    tool: str
    arguments: Json
    after: float | None
    until: NotRequired[str]
    command_line: NotRequired[str]


class UndoView(InverseView):
    id: str
    run: str
    call: str
    state: UndoState
    due_at: str | None
    undo_run: str | None
    reason: str | None
    created_at: str


class VoteView(TypedDict):
    by: str
    approves: bool
    reason: str | None
    at: str


class CallFields(TypedDict):
    id: str
    superseded: bool  # by a correction or a retry
    tool: str
    arguments: Json
    sources: dict[str, SourceView]
    diff: NotRequired[str]
    undo: InverseView | None
    confidence: float
    doubt: str | None
    risk: Risk | None
    tier: Tier
    rule: str


class CallView(CallFields):
    state: CallState
    reason: str | None
    result: NotRequired[str | None]
    note: NotRequired[str | None]
    progress: NotRequired[str | None]
    signals: NotRequired[list[str]]
    child: NotRequired[str]
    approval: NotRequired[str | None]
    handled: NotRequired[bool]
    replaces: NotRequired[str]
    votes: NotRequired[list[VoteView]]


class BriefView(TypedDict):
    id: str
    kind: str
    name: str
    trust: Trust


class RunView(TypedDict):
    id: str
    agent: str
    caller: str
    tenant: str | None
    thread: str | None
    trigger: str | None
    job: str | None
    parent: str | None
    workspace: str
    trace_id: str
    state: RunState
    input: str
    answer: str | None
    error: str | None
    reason: str | None  # what went wrong, or what it waits for
    undone: list[str]
    output: Any
    dry_run: bool
    waits_for: WaitsFor | None
    wake_at: str | None
    approvals: list[str]
    undos: list[UndoView]
    unsupported: list[str]
    calls: list[CallView]
    briefs: list[BriefView]
    scopes: list[str]
    created_at: str
    expires_at: str
    ended_at: str | None
    pruned_at: str | None


def run_view(viewer: Viewer, tx: Transaction, run: Run, *, results: bool = True) -> RunView:
    calls, answer, until = tx.calls.of(run.id), run.answer, wait_end(tx, run)
    if run.state is RunState.WAITING:
        notes = [*run.notes, *([f"It waits until {times.to_second(until)}."] if until else [])]
        answer = viewer.without_secrets(local_answer(quotable(calls, viewer.active.redactor), notes))
    views = [call_view(viewer, call, results=results) for call in calls]
    pending = tx.approvals.pending_for([call.id for call in calls if call.state is CallState.HELD])
    children = {call: child for child, call, _ in tx.runs.ancestry.descendants([run.id])} if calls else {}
    handled = handled_calls(tx, run, calls)
    voted = {one.call: one for one in tx.approvals.voted_in(run.id)} if calls else {}
    for call, view in zip(calls, views, strict=True):
        if call.replaces:
            view["replaces"] = call.replaces
        if call.id in voted:
            view["votes"] = vote_views(viewer, voted[call.id])
        if view["state"] is CallState.HELD:
            view["approval"] = pending.get(view["id"])
        if view["id"] in handled:
            view["handled"] = True
        if child := children.get(view["id"]):
            theirs = tx.approvals.pending_under(child) if view["state"] is CallState.RUNNING else []
            view.update({"child": child, "approval": next(iter(theirs), None)})
    unhandled = [call for call in calls if call.id not in handled]
    reason = run_reason(run, unhandled, [view["tool"] for view in views if view.get("approval")])
    undos = tx.undos.of_family(run.id) if calls else []
    context = [] if run.direct else [one for one in tx.attachments.of(run.id) if one.is_context]
    return build_view(
        RunView,
        run,
        caller=run.caller.user,
        tenant=run.caller.tenant or None,
        parent=run.parent and (parent_call := tx.calls.get(run.parent)) and parent_call.run,
        workspace=viewer.visible_name(run.workspace),
        trace_id=tracing.trace_id(run),
        **viewer.redact({"input": run.request, "answer": answer, "error": run.error, "undone": list(run.undone)}),
        output=viewer.redact(run.output),
        wake_at=until or run.wake_at,
        approvals=tx.approvals.pending_under(run.id) if pending or children else [],
        reason=reason and shorten(viewer.redact(viewer.without_secrets(reason)), 300),
        calls=views,
        undos=[undo_view(viewer, undo) for undo in undos],
        briefs=[build_view(BriefView, one, kind=one.title, name=viewer.redact(one.name)) for one in context],
        scopes=run.envelope.scopes,
        expires_at=run.envelope.expires_at,
    )


def call_view(viewer: Viewer, call: Call, *, results: bool) -> CallView:
    return build_view(
        CallView,
        call,
        arguments=viewer.redact(viewer.without_secrets(call.arguments)),
        sources={name: viewer.redact(source.to_json()) for name, source in call.sources.items()},
        doubt=viewer.redact(call.doubt),
        reason=viewer.redact(call.reason),
        **{"diff": viewer.redact(call.preview.diff)} if call.preview else {},
        undo=call.undo and _inverse_view(viewer, call.undo),
        **{"note": viewer.redact(call.note)} if results else {},
        **{"result": viewer.redact(call.result), "signals": call.signals} if results else {},
    )


def vote_views(viewer: Viewer, approval: Approval) -> list[VoteView]:
    return [build_view(VoteView, vote, by=vote.by.user, reason=viewer.redact(vote.reason)) for vote in approval.votes]


def undo_view(viewer: Viewer, undo: Undo) -> UndoView:
    return build_view(UndoView, undo, **_inverse_view(viewer, undo.inverse), reason=viewer.redact(undo.reason))


def _inverse_view(viewer: Viewer, inverse: Inverse) -> InverseView:
    shown = {"command_line": viewer.redact(inverse.command_line)} if inverse.command_line else {}
    shown |= {"until": inverse.until} if inverse.until else {}
    return build_view(InverseView, inverse, arguments=viewer.redact(viewer.without_secrets(inverse.arguments)), **shown)


def timeline_view(tx: Transaction, run: Run) -> list[Json]:
    return [
        {
            "kind": one.kind,
            "start": one.start,
            "seconds": one.seconds,
            "tool": one.call and one.call.tool,
            "model": one.usage and f"{one.usage.provider}/{one.usage.model}",
            "tokens": {"input": one.usage.input, "output": one.usage.output}
            if one.usage
            else {"local": one.kept_local},
        }
        for one in timeline(tx, run)
    ]
