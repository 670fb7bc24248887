"""Collects what an incident report says about a run, redacted for its reader."""

import asyncio
from dataclasses import replace
from functools import partial
from hashlib import sha256

from epicd.audit.log import AuditLog
from epicd.domain.calls import Call
from epicd.domain.threads import Attachment
from epicd.domain.values import Json, parse_or_text
from epicd.policy.viewer import Viewer
from epicd.reports import incident_markdown
from epicd.reports.approval_view import approval_view, review_view
from epicd.reports.run_view import run_view
from epicd.runs.visibility import may_see_run, visible_run
from epicd.store.database import Store, Transaction


async def incident_report(store: Store, audit: AuditLog, viewer: Viewer, run_id: str) -> str:
    stored = await store.read(partial(_read, viewer, run_id))
    return await asyncio.to_thread(_write, audit, viewer, *stored)


def _read(viewer: Viewer, run_id: str, tx: Transaction) -> tuple[Json, list[Call], list[Attachment], int]:
    """The last value is the newest audit record's number, so that the timeline ends where the rest was read."""
    run = visible_run(viewer, tx, run_id)
    view: Json = {**run_view(viewer, tx, run, results=False)}
    calls = tx.calls.of(run.id)
    reviews = {one.call: one for one in tx.reviews.page(past=None, limit=len(calls), run=run.id)}
    for shown, call in zip(view["calls"], calls, strict=True):
        approval, review, child = tx.approvals.of(call.id), reviews.get(call.id), tx.runs.child_of_call(call.id)
        shown["approval"] = approval and approval_view(viewer, tx, approval)
        shown["review"] = review and review_view(viewer, tx, review)
        shown["child"] = child.id if child and may_see_run(viewer, tx, child) else None
    view["artifacts"] = [vars(one) | {"name": viewer.redact(one.name)} for one in tx.artifacts.of_run(run.id)]
    return view, calls, tx.attachments.of(run.id), (tx.records.head() or (0,))[0]


def _write(
    audit: AuditLog, viewer: Viewer, run: Json, calls: list[Call], attachments: list[Attachment], newest: int
) -> str:
    for shown, call in zip(run["calls"], calls, strict=True):
        digest = None if call.result is None else sha256(call.result.encode()).hexdigest()
        shown |= {"result": viewer.redact(call.result), "sha256": digest, "trust": call.trust, "signals": call.signals}
        shown["note"] = viewer.redact(call.note)
    run["attachments"] = [_attachment(viewer, one) for one in attachments]
    records = audit.store.read_blocking(lambda tx: tx.records.of_run(run["id"], 0, newest))
    chain = audit.verify()
    if viewer.caller.tenant:  # the log's length and its record numbers would reveal other tenants' activity
        records = [one._replace(seq=number) for number, one in enumerate(records, 1)]
        chain = replace(chain, records=len(records), error="the host's admin can see where")
    return incident_markdown.write(run, records, chain)


def _attachment(viewer: Viewer, one: Attachment) -> Json:
    content = None if one.is_image else viewer.redact(parse_or_text(one.content))
    about = {"id": one.id, "kind": one.title, "name": viewer.redact(one.name)}
    return about | {"trust": one.trust, "signals": one.signals, "content": content}
