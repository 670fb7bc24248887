"""The route that backs up the running daemon."""

import asyncio
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from starlette.responses import Response, StreamingResponse

from epicd.audit.log import AuditLog
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import ConflictError, ForbiddenError, StoreError, os_errors_as
from epicd.runs.journal import Journal
from epicd.store import backup
from epicd.store.database import Store


@dataclass(frozen=True)
class BackupApi:
    store: Store
    journal: Journal
    audit: AuditLog
    state: Path
    in_cluster: bool

    @operation("Take a backup", ("application/gzip",), heavy=True)
    async def take(self, req: ApiRequest) -> Response:
        if req.caller.uid not in (0, os.geteuid()):
            raise ForbiddenError("a backup holds the daemon's keys, so only root or the daemon's own user may take one")
        if self.in_cluster:
            raise ConflictError(
                "a cluster's state is in PostgreSQL; back that up, and this node's keys and checkpoints"
            )
        await self.store.transact(lambda tx: self.journal.record(tx, "backup.taken", actor=req.caller.user))
        with os_errors_as(StoreError, f"cannot make a backup in {self.state}"):
            archive, contents = await asyncio.to_thread(self._write_archive, req)
        headers = {"Content-Length": str(archive.tell()), backup.CONTENTS_HEADER: json.dumps(vars(contents))}
        return StreamingResponse(_chunks(archive), headers=headers, media_type="application/gzip")

    def _write_archive(self, req: ApiRequest) -> tuple[IO[bytes], backup.Contents]:
        state, audit = self.state, self.audit
        files = {"seal.key": state / "seal.key", "checkpoints.jsonl": audit.checkpoints.path}
        if not req.config.runtime.audit.signing_key:
            files["audit.key"] = state / "audit.key"
        audit.sign()
        with ExitStack() as on_failure:
            archive = on_failure.enter_context(tempfile.TemporaryFile(dir=state))
            contents = backup.write(archive, state, files, audit.pruning)
            on_failure.pop_all()
        return archive, contents


def _chunks(archive: IO[bytes]) -> Iterator[bytes]:
    with archive:
        archive.seek(0)
        yield from iter(partial(archive.read, 1 << 20), b"")
