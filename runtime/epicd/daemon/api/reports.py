"""The routes that write a run out: as an incident report, and as a test."""

import asyncio
import json
from dataclasses import dataclass
from datetime import timedelta

from pydantic import Field
from starlette.responses import Response

from epicd.audit.log import AuditLog
from epicd.config import themes
from epicd.config.expressions import evaluating
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import times
from epicd.domain.values import Json
from epicd.reports.incident import incident_report
from epicd.reports.incident_markdown import format_time
from epicd.reports.run_as_test import as_test, read_recorded
from epicd.runs.visibility import visible_run
from epicd.store.database import Store
from epicd.tools.documents.renderer import Renderer
from epicd.tools.documents.request import MEDIA_TYPES, RenderRequest, ReportFormat

_RENDER_TIMEOUT = timedelta(minutes=2)


class _Options(RequestModel):
    format: ReportFormat = "md"
    theme: str | None = Field(None, max_length=100)


@dataclass(frozen=True)
class ReportsApi:
    store: Store
    audit: AuditLog
    renderer: Renderer

    @operation("An ended run as a PlaybookTest", heavy=True)
    async def test(self, req: ApiRequest) -> Json:
        recorded = await self.store.read(lambda tx: read_recorded(tx, visible_run(req, tx, req.id)))
        return await evaluating(as_test, req, recorded)

    @operation("A run as an incident report", tuple(MEDIA_TYPES[one] for one in ("md", "pdf", "docx")), heavy=True)
    async def report(self, req: ApiRequest, query: _Options) -> Response:
        config, content = req.config, await incident_report(self.store, self.audit, req, req.id)
        theme, logo = themes.Theme(), b""
        if query.format != "md":
            folders = [config.root / server.themes for server in config.servers.values() if server.themes]
            theme, logo = await asyncio.to_thread(themes.find, folders, query.theme)
        request = RenderRequest(
            format=query.format,
            title="Incident report",
            subtitle=f"{req.id} · made {format_time(times.now())} UTC for {req.caller.user}",
            content=content,
            theme=theme,
            logo=logo,
        )
        rendered = await self.renderer.render(request, _RENDER_TIMEOUT)
        headers = {"Content-Disposition": f'attachment; filename="{req.id}.{query.format}"'}
        headers |= {"Epicd-Warnings": json.dumps(rendered.warnings)} if rendered.warnings else {}
        return Response(rendered.data, headers=headers, media_type=MEDIA_TYPES[query.format])
