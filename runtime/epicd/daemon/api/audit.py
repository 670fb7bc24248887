"""Routes that search, verify and export the audit log."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pydantic import Field
from starlette.responses import Response, StreamingResponse
from typing_extensions import TypedDict

from epicd.audit import recovery
from epicd.audit.formats import FORMATS
from epicd.audit.log import AuditLog
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ReasonBody, RequestModel, Timestamp
from epicd.domain import times
from epicd.domain.approvals import EVERY_AGENT
from epicd.domain.callers import Role
from epicd.domain.calls import Tier
from epicd.domain.errors import UnavailableError, os_errors_as
from epicd.domain.records import Record, RecordQuery
from epicd.domain.values import Json
from epicd.domain.views import build_view
from epicd.policy.access import may_use
from epicd.runs.journal import Journal
from epicd.store.database import Transaction


class _Filter(RequestModel):
    since: Timestamp | None = None
    until: Timestamp | None = None
    type: str | None = None
    actor: str | None = None
    run: str | None = None
    agent: str | None = None
    tool: str | None = None
    tier: Tier | None = None

    def to_query(self) -> RecordQuery:
        given = self.model_dump(include=set(_Filter.model_fields), exclude_none=True)
        return RecordQuery(**given | {key: times.stamp(given[key]) for key in given.keys() & {"since", "until"}})


class _Listing(_Filter):
    limit: int = Field(100, ge=1, le=10_000)


class _Export(_Filter):
    format: Literal["jsonl", "json", "csv", "syslog"] = "jsonl"


class VerificationView(TypedDict):
    ok: bool
    records: int
    first_bad: int | None
    error: str | None
    key: str | None


@dataclass(frozen=True)
class AuditApi:
    audit: AuditLog
    journal: Journal

    @operation("Search the audit log", list[Json], heavy=True)
    async def search(self, req: ApiRequest, query: _Listing) -> Response:
        """Returns the newest matching records, oldest first."""
        agents = req.config.agents

        def visible(record: Record) -> bool:
            if req.caller.role is Role.ADMIN or record.agent in ("", EVERY_AGENT):
                return True
            return record.agent in agents and may_use(req.caller, agents[record.agent].groups)

        def find() -> bytes:
            newest = islice(filter(visible, self.audit.backwards(query.to_query())), query.limit)
            return b"".join(FORMATS["json"][1](list(newest)[::-1]))

        return Response(await asyncio.to_thread(find), media_type="application/json")

    @operation("Verify the audit chain", heavy=True)
    async def verify(self, req: ApiRequest) -> VerificationView:
        return build_view(VerificationView, await asyncio.to_thread(self.audit.verify))

    @operation("Sign a fresh checkpoint", Json)
    async def checkpoint(self, req: ApiRequest) -> Response:
        with os_errors_as(UnavailableError, "cannot write a checkpoint"):
            await asyncio.to_thread(self.audit.sign)
        return Response(self.audit.newest_checkpoint, media_type="application/json")

    @operation("Accept that records or checkpoints were lost")
    async def accept_loss(self, req: ApiRequest, body: ReasonBody) -> Json:
        def record(tx: Transaction, facts: Json) -> None:
            self.journal.record(tx, "audit.loss_accepted", actor=req.caller.user, reason=body.reason, **facts)

        with os_errors_as(UnavailableError, "cannot write new checkpoints"):
            return await asyncio.to_thread(recovery.accept_loss, self.audit, record)

    @operation("The public key that signs checkpoints")
    async def key(self, req: ApiRequest) -> Json:
        return {"key": self.audit.checkpoints.signer.public}

    @operation("Export the audit log", tuple(media_type for media_type, _ in FORMATS.values()))
    async def export(self, req: ApiRequest, query: _Export) -> Response:
        media_type, write = FORMATS[query.format]
        whole = query.format == "jsonl" and query.to_query() == RecordQuery()
        lines = self.audit.export() if whole else write(self.audit.records(query.to_query()))
        return StreamingResponse(_batched(lines), media_type=media_type)


def _batched(lines: Iterable[bytes]) -> Iterator[bytes]:
    remaining = iter(lines)
    while batch := b"".join(islice(remaining, 200)):
        yield batch
