"""Routes that list and download a run's artifacts."""

import asyncio
import json
import re
from dataclasses import dataclass
from urllib.parse import quote

from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import NotFoundError
from epicd.domain.jobs import Artifact, verified_content
from epicd.domain.views import build_view
from epicd.domain.widgets import WIDGET
from epicd.policy.viewer import Viewer
from epicd.runs.artifacts import text_or_none
from epicd.runs.visibility import visible_run
from epicd.store.database import Store, Transaction

# Types that a browser displays without running code. Others, above all HTML and SVG, are sent as plain bytes.
_INERT = re.compile(r"text/(?:plain|csv|markdown)|image/(?:png|jpeg|gif|webp)|application/(?:json|x\.widget\+json)")


class ArtifactView(TypedDict):
    id: str
    run: str
    name: str
    media_type: str
    size: int
    sha256: str
    producer: str
    created_at: str


@dataclass(frozen=True)
class ArtifactsApi:
    store: Store

    @operation("List a run's artifacts")
    async def index(self, req: ApiRequest) -> list[ArtifactView]:
        found = await self.store.read(lambda tx: _of_run(req, tx))
        return [build_view(ArtifactView, one, name=req.redact(one.name)) for one in found]

    @operation("Download an artifact, by id, hash or name", ("*/*",))
    async def download(self, req: ApiRequest) -> Response:
        """A name selects the newest artifact with that name."""
        key = req.http.path_params["key"]

        def read(tx: Transaction) -> tuple[Artifact, str]:
            for one in reversed(_of_run(req, tx)):
                if key in (one.id, one.sha256, one.name):
                    return one, tx.artifacts.content(one.sha256)
            raise NotFoundError(f'{req.id} has no artifact "{key}"; `epicctl artifacts list {req.id}` lists them')

        artifact, content = await self.store.read(read)
        data = await asyncio.to_thread(lambda: redacted_content(req, artifact, verified_content(artifact, content)))
        name = quote(req.redact(artifact.name).rpartition("/")[2], safe="")
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        inert = _INERT.fullmatch(artifact.media_type or "")
        return Response(data, headers=headers, media_type=artifact.media_type if inert else "application/octet-stream")


def _of_run(req: ApiRequest, tx: Transaction) -> list[Artifact]:
    return tx.artifacts.of_run(visible_run(req, tx, req.id).id)


def redacted_content(viewer: Viewer, artifact: Artifact, data: bytes) -> bytes:
    if artifact.media_type == WIDGET:  # personal fields are found by name, so pair each cell with its column
        widget = json.loads(data)
        rows = [
            [viewer.redact({name: cell}).popitem()[1] for name, cell in zip(widget["columns"], row, strict=True)]
            for row in widget["rows"]
        ]
        return json.dumps(widget | {"title": viewer.redact(widget["title"]), "rows": rows}, ensure_ascii=False).encode()
    return data if (text := text_or_none(data)) is None else str(viewer.redact(text)).encode()
