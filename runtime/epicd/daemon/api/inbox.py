"""Approvals and reviews as the console shows them: a light list, and one with the evidence for each argument."""

import asyncio
import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from starlette.responses import Response

from epicd.daemon.api import views
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.console.evidence import excerpts
from epicd.domain.approvals import Approval, Review, Vote
from epicd.domain.callers import Role
from epicd.domain.calls import Call
from epicd.domain.runs import Run
from epicd.domain.threads import PASSAGE
from epicd.domain.values import Json, shorten
from epicd.gate.decisions import run_and_call
from epicd.policy.access import vote_objection
from epicd.store.database import Transaction
from epicd.store.rows import Rows

Noun = Literal["approval", "review"]
MAX_LISTED = 200
MAX_TRACED = 50  # arguments of one call


@dataclass(frozen=True)
class _Origin:
    text: str
    name: str | None = None  # of a passage or a file
    signals: tuple[str, ...] = ()
    of_host: bool = False  # from the host's own documents, whose personal fields no tenant sees


async def index(x: ApiRequest, *, noun: Noun) -> Response:
    """The pending ones, oldest first."""

    def page(tx: Transaction, past: int | None, size: int) -> list[Approval | Review]:
        return _table(tx, noun).page(past=past, limit=size, state="pending")

    def line(tx: Transaction, item: Approval | Review) -> Json | None:
        run, call = run_and_call(tx, item)
        if not x.parts.decisions.may_see(tx, x.caller, run):
            return None
        summary = _summary(x, call.arguments)
        about = {"id": item.id, "tool": call.tool, "summary": summary, "risk": call.risk, "agent": run.agent}
        return about | {"created_at": item.created_at}

    return await views.listing(x, page, line, MAX_LISTED)


async def show(x: ApiRequest, *, noun: Noun) -> Json:
    def read(tx: Transaction) -> tuple[Json, dict[str, _Origin]]:
        item, run, call = x.parts.decisions.find(tx, x.caller, noun, x.id, _table(tx, noun).get)
        view = views.approval_view(x, tx, item) if isinstance(item, Approval) else views.review_view(x, tx, item)
        earlier = {source.call for source in [*call.sources.values()][:MAX_TRACED] if source.call}
        origins = {id_: origin for id_ in earlier if (origin := _origin(x, tx, id_))}
        more = {"condition": _condition(x, call), "objection": _objection(x, item, run), "direct": bool(run.direct)}
        return view | more, origins

    view, origins = await x.parts.store.read(read)
    return view | {"traces": await asyncio.to_thread(_traces, x, view, origins)}


def _table(tx: Transaction, noun: Noun) -> Rows[Any]:
    return tx.approvals if noun == "approval" else tx.reviews


def _summary(x: ApiRequest, arguments: Json) -> str:
    """Long values are left out whole: the list is asked for often, and half a secret would not be recognised."""
    some = {name: value if len(str(value)) <= 200 else "…" for name, value in [*arguments.items()][:5]}
    shown = x.shown(x.without_secrets(some))
    return shorten("  ".join(f"{name}={_spelled(value, None)}" for name, value in shown.items()), 200)


def _origin(x: ApiRequest, tx: Transaction, id_: str) -> _Origin | None:
    """It may be in an earlier turn, and so in a run that the caller may not see."""
    call = tx.calls.get(id_)
    found = call or tx.attachments.get(id_)
    if not (found and (run := tx.runs.get(found.run)) and x.parts.decisions.may_see(tx, x.caller, run)):
        return None
    if isinstance(found, Call):
        return _Origin(found.result or found.reason or "", None, found.signals)
    return _Origin(found.content, found.name, found.signals, found.media_type == PASSAGE)


def _traces(x: ApiRequest, view: Json, origins: dict[str, _Origin]) -> list[Json]:
    """A text is redacted whole before it is searched or cut, so an excerpt tells no more than the text would."""

    @cache
    def shown(id_: str) -> str:
        return str((x.shown_of_host if origins[id_].of_host else x.shown)(x.without_secrets(origins[id_].text)))

    def trace(place: int, name: str, value: Any) -> Json:
        source = view["sources"].get(name, {"kind": "model"})
        origin, text = origins.get(source.get("call")), ""
        if place < MAX_TRACED:
            text = view["input"] if source["kind"] == "request" else shown(source["call"]) if origin else ""
        return {
            "name": name,
            "text": _spelled(value, 2),  # a browser would round a long number
            "is_text": isinstance(value, str),
            "source": source,
            "origin": origin and x.shown(origin.name),
            "signals": origin.signals if origin else (),
            "excerpts": excerpts(text, value, source.get("detail") if source["kind"] == "request" else None),
        }

    return [trace(place, *argument) for place, argument in enumerate(view["arguments"].items())]


def _spelled(value: Any, indent: int | None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def _condition(x: ApiRequest, call: Call) -> str | None:
    """The rule's `when`, as it is now. Policies are the host's business, and not a tenant's."""
    policies = () if x.caller.tenant else x.parts.live.active.config.policies
    rules = (rule for one in policies for rule in one.rules if f"{one.name}/{rule.name}" == call.rule)
    return next((x.without_secrets(rule.when) for rule in rules), None)


def _objection(x: ApiRequest, item: Approval | Review, run: Run) -> str | None:
    """Why the caller's approval would be refused, whatever reason came with it."""
    if x.caller.role is Role.VIEWER:
        return "a viewer can look, and cannot decide"
    if isinstance(item, Review):
        return None
    if any(vote.by.uid == x.caller.uid for vote in item.votes):
        return f"you have approved this, and it takes {item.terms.quorum} different people"
    return vote_objection(item.terms, Vote(x.caller, True, "given", ""), run.caller)
