"""A run as an incident report."""

import asyncio
import json
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from hashlib import sha256

from pydantic import Field
from starlette.responses import Response

from epicd.audit.log import AuditLog
from epicd.config import themes
from epicd.daemon.api import incident, views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import times
from epicd.domain.calls import Call
from epicd.domain.records import RecordQuery
from epicd.domain.threads import Attachment
from epicd.domain.values import Json, parse_or_text
from epicd.gate.decisions import DecisionService
from epicd.store.database import Store, Transaction
from epicd.tools.documents.renderer import Renderer
from epicd.tools.documents.request import MEDIA_TYPES, RenderRequest, ReportFormat

_PATIENCE = timedelta(minutes=2)


class _Wish(RequestModel):
    format: ReportFormat = "md"
    theme: str | None = Field(None, max_length=100)


@dataclass(frozen=True)
class ReportsApi:
    store: Store
    decisions: DecisionService
    audit: AuditLog
    renderer: Renderer

    @operation("A run as an incident report", tuple(MEDIA_TYPES[one] for one in ("md", "pdf", "docx")))
    async def report(self, req: ApiRequest, query: _Wish) -> Response:
        config = req.config
        read = await self.store.read(partial(self._read, req))
        theme, logo = themes.Theme(), b""
        if query.format != "md":
            folders = [config.root / server.themes for server in config.servers.values() if server.themes]
            theme, logo = await asyncio.to_thread(themes.find, folders, query.theme)
        order = RenderRequest(
            format=query.format,
            title="Incident report",
            subtitle=f"{req.id} · made {incident.format_time(times.now())} UTC for {req.caller.user}",
            content=await asyncio.to_thread(self._written, req, *read),
            theme=theme,
            logo=logo,
        )
        printed = await self.renderer.render(order, _PATIENCE)
        headers = {"Content-Disposition": f'attachment; filename="{req.id}.{query.format}"'}
        headers |= {"Epicd-Warnings": json.dumps(printed.warnings)} if printed.warnings else {}
        return Response(printed.data, headers=headers, media_type=MEDIA_TYPES[query.format])

    def _read(self, req: ApiRequest, tx: Transaction) -> tuple[Json, list[Call], list[Attachment], int]:
        """Also the number of the newest record, so that the timeline ends where the rest was read."""
        decisions = self.decisions
        run = decisions.run_for(tx, req.caller, req.id)
        view, calls = views.run_view(req, tx, run, results=False), tx.calls.of(run.id)
        reviews = {one.call: one for one in tx.reviews.page(past=None, limit=len(calls), run=run.id)}
        for shown, call in zip(view["calls"], calls, strict=True):
            approval, review, child = tx.approvals.of(call.id), reviews.get(call.id), tx.runs.child_of_call(call.id)
            shown["approval"] = approval and views.approval_view(req, tx, approval)
            shown["review"] = review and views.review_view(req, tx, review)
            shown["child"] = child.id if child and decisions.may_see(tx, req.caller, child) else None
        view["artifacts"] = [vars(one) | {"name": req.redact(one.name)} for one in tx.artifacts.of_run(run.id)]
        return view, calls, tx.attachments.of(run.id), (tx.records.head() or (0,))[0]

    def _written(
        self, req: ApiRequest, run: Json, calls: list[Call], attachments: list[Attachment], newest: int
    ) -> str:
        for shown, call in zip(run["calls"], calls, strict=True):
            digest = None if call.result is None else sha256(call.result.encode()).hexdigest()
            shown |= {"result": req.redact(call.result), "sha256": digest, "trust": call.trust, "signals": call.signals}
        run["attachments"] = [
            {"id": one.id, "kind": one.title, "name": req.redact(one.name), "trust": one.trust, "signals": one.signals}
            | {"content": None if one.is_image else req.redact(parse_or_text(one.content))}
            for one in attachments
        ]
        records = list(self.audit.records(RecordQuery(run=req.id), through=newest))
        chain = self.audit.verify()
        if req.caller.tenant:  # how many records the log has, and where these lie in it, tells of others' work
            records = [one._replace(seq=number) for number, one in enumerate(records, 1)]
            chain = replace(chain, records=len(records), error="the host's admin can see where")
        return incident.write(run, records, chain)
