"""Stored values as the API shows them."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from starlette.responses import StreamingResponse

from epicd.agent.local_answer import local_answer, quotable
from epicd.daemon.api.request import ApiRequest
from epicd.domain import times, tracing
from epicd.domain.approvals import Approval, ApprovalState, Review
from epicd.domain.calls import Call, CallState
from epicd.domain.runs import Run, RunState
from epicd.domain.threads import Attachment
from epicd.domain.values import Json
from epicd.gate.decisions import run_and_call
from epicd.runs.timeline import timeline
from epicd.store.database import Store, Transaction

_PAGE, _PAGE_BYTES = 50, 1 << 20


class _Numbered(Protocol):
    @property
    def number(self) -> int: ...


N = TypeVar("N", bound=_Numbered)


def run_view(req: ApiRequest, tx: Transaction, run: Run, *, results: bool = True, calls: Sequence[Call] = ()) -> Json:
    calls = calls or tx.calls.of(run.id)
    answer = run.answer
    if run.state is RunState.WAITING:
        answer = req.without_secrets(local_answer(quotable(calls, req.active.redactor), run.notes))
    views = [_call(req, call, results=results) for call in calls]
    if calls and calls[-1].state is CallState.HELD and (approval := tx.approvals.of(calls[-1].id)):
        views[-1]["approval"] = approval.id if approval.state is ApprovalState.PENDING else None
    for call, view in zip(calls, views, strict=True):
        if child := tx.runs.child_of_call(call.id):
            view |= {"child": child.id, "approval": _awaited(tx, child)}
    return {
        "id": run.id,
        "agent": run.agent,
        "caller": run.caller.user,
        "tenant": run.caller.tenant or None,
        "thread": run.thread,
        "trigger": run.trigger,
        "job": run.job,
        "parent": run.parent and (asker := tx.calls.get(run.parent)) and asker.run,
        "workspace": req.visible_name(run.workspace),
        "trace_id": tracing.trace_id(run),
        "state": run.state,
        **req.redact({"input": run.request, "answer": answer, "error": run.error}),
        "unsupported": run.unsupported,
        "calls": views,
        "briefs": [] if run.direct else [_brief(req, one) for one in tx.attachments.of(run.id) if one.is_context],
        "scopes": run.envelope.scopes,
        "created_at": run.created_at,
        "expires_at": run.envelope.expires_at,
        "ended_at": run.ended_at,
        "pruned_at": run.pruned_at,
    }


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
        for one in timeline(run, tx.calls.of(run.id), tx.usages.of(run.id), times.now())
    ]


def approval_view(req: ApiRequest, tx: Transaction, approval: Approval) -> Json:
    terms = approval.terms
    votes = [
        {"by": vote.by.user, "approves": vote.approves, "reason": req.redact(vote.reason), "at": vote.at}
        for vote in approval.votes
    ]
    return _about_a_call(req, tx, approval) | {
        "terms": {name: value for name, value in vars(terms).items() if name != "seconds"},
        "votes": votes,
        "expires_at": approval.expires_at,
    }


def review_view(req: ApiRequest, tx: Transaction, review: Review) -> Json:
    return _about_a_call(req, tx, review) | {"reviewer": review.reviewer, "finding": req.redact(review.reason)}


async def listing(
    store: Store,
    page: Callable[[Transaction, int | None, int], Sequence[N]],
    view: Callable[[Transaction, N], Json | None],
    limit: int | None,
) -> StreamingResponse:
    """A JSON array, read a page at a time, so that a long one neither fills memory nor holds up the store."""

    def read(past: int | None, tx: Transaction) -> tuple[int | None, list[str]]:
        texts, size, last = [], 0, None
        for row in page(tx, past, min(_PAGE, limit or _PAGE)):
            last = row.number
            if shown := view(tx, row):
                texts.append(json.dumps(shown))
                if (size := size + len(texts[-1])) > _PAGE_BYTES:
                    break
        return last, texts

    async def chunks(past: int | None, texts: list[str]) -> AsyncIterator[str]:
        count = 0
        yield "["
        while past is not None:
            texts = texts[: None if limit is None else limit - count]
            yield "," * bool(count and texts) + ",".join(texts)
            count += len(texts)
            if count == limit:
                break
            past, texts = await store.transact(partial(read, past))
        yield "]"

    return StreamingResponse(chunks(*await store.read(partial(read, None))), media_type="application/json")


def _about_a_call(req: ApiRequest, tx: Transaction, subject: Approval | Review) -> Json:
    run, call = run_and_call(tx, subject)
    return _call(req, call, results=False) | {
        "id": subject.id,
        "state": subject.state,
        "run": run.id,
        "call": call.id,
        "outcome": call.state,
        "agent": run.agent,
        "requester": run.caller.user,
        "input": req.redact(run.request),
        "created_at": subject.created_at,
    }


def _awaited(tx: Transaction, run: Run) -> str | None:
    """The approval that it, or a run under it, waits for."""
    for call in tx.calls.of(run.id)[-1:]:
        if child := tx.runs.child_of_call(call.id):
            return _awaited(tx, child)
        if (approval := tx.approvals.of(call.id)) and approval.state is ApprovalState.PENDING:
            return approval.id
    return None


def _brief(req: ApiRequest, brief: Attachment) -> Json:
    return {"id": brief.id, "kind": brief.title, "name": req.redact(brief.name), "trust": brief.trust}


def _call(req: ApiRequest, call: Call, *, results: bool) -> Json:
    sources = {name: req.redact(source.to_json()) for name, source in call.sources.items()}
    return {
        "id": call.id,
        "tool": call.tool,
        "arguments": req.redact(req.without_secrets(call.arguments)),
        "sources": sources,
        **({"diff": req.redact(call.preview.diff)} if call.preview else {}),
        "confidence": call.confidence,
        "doubt": req.redact(call.doubt),
        "risk": call.risk,
        "tier": call.tier,
        "rule": call.rule,
        "state": call.state,
        "reason": req.redact(call.reason),
        **({"result": req.redact(call.result), "signals": call.signals} if results else {}),
    }
