"""The console's inbox: a summary of each approval or review, and the evidence for each of its arguments."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, Literal

from epicd.domain.approvals import BATCH_PREFIX, Approval, Review, Vote
from epicd.domain.callers import Role
from epicd.domain.calls import Call
from epicd.domain.runs import Run
from epicd.domain.threads import PASSAGE
from epicd.domain.values import Json, as_text, shorten
from epicd.gate.decisions import DecisionService, corrector_objection, run_and_call
from epicd.policy.access import earlier_vote_objection, vote_objection
from epicd.policy.viewer import Viewer
from epicd.reports.approval_view import approval_view, review_view
from epicd.runs.excerpts import excerpts
from epicd.runs.visibility import may_see_run
from epicd.runs.waiting import is_paused
from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

MAX_TRACED = 50  # arguments of one call


@dataclass(frozen=True)
class _Origin:
    text: str
    name: str | None = None  # of a passage or a file
    signals: tuple[str, ...] = ()
    of_host: bool = False  # from the host's own documents, whose personal fields no tenant sees


@dataclass(frozen=True)
class Inbox:
    store: Store
    decisions: DecisionService

    def row(self, viewer: Viewer, tx: Transaction, item: Approval | Review) -> Json | None:
        """The item's line in the list, or None if the viewer may not see its run. A batch has its oldest's line."""
        batch = item.batch if isinstance(item, Approval) else None
        oldest, count = tx.approvals.head_of(batch) if batch else (item.number, 1)
        if oldest != item.number:
            return None
        run, call = run_and_call(tx, item)
        if not may_see_run(viewer, tx, run):
            return None
        about = {"id": item.id, "tool": call.tool, "summary": _summary(viewer, call.arguments), "risk": call.risk}
        return about | {"agent": run.agent, "created_at": item.created_at, "batch": batch, "count": count}

    async def with_evidence(self, viewer: Viewer, noun: Literal["approval", "review"], id_: str) -> Json:
        def read(tx: Transaction) -> tuple[Json, dict[str, _Origin]]:
            table: Rows[Any] = tx.approvals if noun == "approval" else tx.reviews
            view = _view(viewer, tx, *self.decisions.find(tx, viewer.caller, noun, id_, table.get))
            count = tx.approvals.head_of(view["batch"])[1] if view.get("batch") else 1
            return view | {"count": count}, _origins(viewer, tx, [view])

        view, origins = await self.store.read(read)
        return view | {"traces": await asyncio.to_thread(_traces, viewer, view, origins, MAX_TRACED)}

    async def selection(self, viewer: Viewer, ids: Sequence[str], limit: int) -> list[Json]:
        """These approvals, and the pending ones of these batches. Searching for evidence is left until it is wanted."""

        def read(tx: Transaction) -> tuple[list[Json], dict[str, _Origin]]:
            found = chain.from_iterable(
                tx.approvals.pending_in(id_, limit) if id_.startswith(BATCH_PREFIX) else [tx.approvals.get(id_)]
                for id_ in ids
            )
            items = ((one, *run_and_call(tx, one)) for one in filter(None, found))
            visible = (item for item in items if may_see_run(viewer, tx, item[1]))
            views = [*{item[0].id: _view(viewer, tx, *item) for item in islice(visible, limit)}.values()]
            return views, _origins(viewer, tx, views)

        views, origins = await self.store.read(read)
        return [view | {"traces": _traces(viewer, view, origins, 0)} for view in views]


def _view(viewer: Viewer, tx: Transaction, item: Approval | Review, run: Run, call: Call) -> Json:
    view = approval_view(viewer, tx, item) if isinstance(item, Approval) else review_view(viewer, tx, item)
    more = {"condition": _condition(viewer, call), "objection": _objection(viewer, tx, item, run, call)}
    return {**view, **more, "direct": bool(run.direct), "paused": is_paused(tx, run)}


def _origins(viewer: Viewer, tx: Transaction, views: Sequence[Json]) -> dict[str, _Origin]:
    earlier = {source.get("call") for view in views for source in [*view["sources"].values()][:MAX_TRACED]}
    return {key: origin for key in earlier if key and (origin := _origin(viewer, tx, key))}


def _summary(viewer: Viewer, arguments: Json) -> str:
    """Omits long values: the list is polled often, and redaction would not recognise a truncated secret."""
    some = {name: value if len(str(value)) <= 200 else "…" for name, value in [*arguments.items()][:5]}
    shown = viewer.redact(viewer.without_secrets(some))
    return shorten("  ".join(f"{name}={as_text(value)}" for name, value in shown.items()), 200)


def _traces(viewer: Viewer, view: Json, origins: dict[str, _Origin], with_excerpts: int) -> list[Json]:
    """Each text is redacted before it is searched or cut, so an excerpt reveals no more than the whole text."""

    @cache
    def shown(id_: str) -> str:
        redact = viewer.redact_host_data if origins[id_].of_host else viewer.redact
        return str(redact(viewer.without_secrets(origins[id_].text)))

    def trace(place: int, name: str, value: Any) -> Json:
        source = view["sources"].get(name, {"kind": "model"})
        origin, text = origins.get(source.get("call")), ""
        if place < with_excerpts:
            text = view["input"] if source["kind"] == "request" else shown(source["call"]) if origin else ""
        return {
            "name": name,
            "text": as_text(value, indent=2),  # a browser would round a long number
            "is_text": isinstance(value, str),
            "source": source,
            "origin": origin and viewer.redact(origin.name),
            "signals": origin.signals if origin else (),
            "excerpts": excerpts(text, value, source.get("detail") if source["kind"] == "request" else None),
        }

    return [trace(place, *argument) for place, argument in enumerate(view["arguments"].items())]


def _condition(viewer: Viewer, call: Call) -> str | None:
    """The rule's current `when`. Tenants are not shown policies."""
    policies = () if viewer.caller.tenant else viewer.config.policies
    rules = (rule for one in policies for rule in one.rules if f"{one.name}/{rule.name}" == call.rule)
    return next((viewer.without_secrets(rule.when) for rule in rules), None)


def _objection(viewer: Viewer, tx: Transaction, item: Approval | Review, run: Run, call: Call) -> str | None:
    """Why the caller's approval would be refused, even with a reason given."""
    if viewer.caller.role is Role.VIEWER:
        return "a viewer can look, and cannot decide"
    if isinstance(item, Review):
        return None
    if problem := earlier_vote_objection(item.terms, item.votes, viewer.caller):
        return problem
    if problem := corrector_objection(tx, item, call, viewer.caller):
        return problem
    return vote_objection(item.terms, Vote(viewer.caller, True, "given", ""), run.caller)


def _origin(viewer: Viewer, tx: Transaction, id_: str) -> _Origin | None:
    """The origin may be in an earlier turn, and so in a run that the viewer may not see."""
    call = tx.calls.get(id_)
    found = call or tx.attachments.get(id_)
    if not (found and (run := tx.runs.get(found.run)) and may_see_run(viewer, tx, run)):
        return None
    if isinstance(found, Call):
        return _Origin(found.result or found.reason or "", None, found.signals)
    return _Origin(found.content, found.name, found.signals, found.media_type == PASSAGE)
