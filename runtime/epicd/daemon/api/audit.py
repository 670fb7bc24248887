"""Routes that search, verify and export the audit log."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

from pydantic import Field
from starlette.responses import Response, StreamingResponse
from typing_extensions import TypedDict

from epicd.audit import chain, recovery
from epicd.audit.export import signed_export
from epicd.audit.formats import FORMATS
from epicd.audit.log import AuditLog
from epicd.audit.search import search, with_calls
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ReasonBody, SearchQuery
from epicd.domain.callers import Role
from epicd.domain.calls import Tier
from epicd.domain.errors import UnavailableError, os_errors_as
from epicd.domain.record_search import CallRecord, RecordQuery
from epicd.domain.search_words import parse_words
from epicd.domain.values import Json, canonical
from epicd.domain.views import build_view
from epicd.runs.journal import Journal
from epicd.runs.visibility import without_hidden_ancestors
from epicd.store.database import Transaction


class _Filter(SearchQuery):
    type: str | None = None
    actor: str | None = None
    run: str | None = None
    agent: str | None = None
    tool: str | None = None
    tier: Tier | None = None

    def to_query(self) -> RecordQuery:
        fields = self.model_dump(include={"type", "actor", "run", "agent", "tool", "tier"})
        return RecordQuery(parse_words(self.q), *self.period(), **fields)


class _Listing(_Filter):
    limit: int = Field(100, ge=1, le=10_000)
    before: int | None = Field(None, ge=1)
    calls: bool = False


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
        """The newest matching records, oldest first. `q` or `calls` adds their `arguments` and `approvers`."""
        wanted, wanted_runs = query.to_query(), None
        if req.caller.role is not Role.ADMIN:
            wanted = replace(wanted, may_see_agent=req.may_see_records)
            wanted_runs = partial(without_hidden_ancestors, req)

        def find() -> bytes:
            newest = islice(search(self.audit, wanted, before=query.before, wanted_runs=wanted_runs), query.limit)
            records = list(newest)[::-1]
            lines = map(_shown, with_calls(self.audit, records)) if query.q or query.calls else map(chain.line, records)
            return b"[%b]\n" % b",".join(lines)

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
        wanted = query.to_query()
        if query.format == "jsonl" and wanted == RecordQuery(since=wanted.since, until=wanted.until):
            lines = signed_export(self.audit, wanted.since, wanted.until)
        else:
            lines = write(search(self.audit, wanted, newest_first=False))
        return StreamingResponse(_batched(lines), media_type=media_type)


def _shown(found: CallRecord) -> bytes:
    """The record's own line, so that its data keeps every digit, with the added fields at its end."""
    added = {"arguments": found.arguments, "approvers": found.approvers or None}
    fields = "".join(f',"{name}":{canonical(value)}' for name, value in added.items() if value is not None)
    return chain.line(found.record).removesuffix(b"}\n") + fields.encode() + b"}\n"


def _batched(lines: Iterable[bytes]) -> Iterator[bytes]:
    remaining = iter(lines)
    while batch := b"".join(islice(remaining, 200)):
        yield batch
