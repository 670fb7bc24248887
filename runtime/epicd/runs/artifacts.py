"""Stores the files that a run's tools make, by hash, and records each in the audit log."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from epicd.domain import times
from epicd.domain.errors import TooLargeError
from epicd.domain.jobs import Artifact
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.text import escape_controls
from epicd.domain.values import Json, shorten
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

MAX_FILE_BYTES = 16 << 20
MAX_RUN_BYTES = 64 << 20
MAX_RUN_FILES = 100

OnSaved = Callable[[Transaction, str | None], Json]


class ArtifactService:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig) -> None:
        self._store = store
        self._journal = journal
        self._current = current

    async def save(self, run: Run, name: str, media_type: str, data: bytes, also: OnSaved | None = None) -> Json:
        """`also` runs in the same transaction. It gets the file's text, and returns more fields for the result."""
        name = shorten(escape_controls(self._current().redactor.without_secrets(name)), 200)
        if len(data) > MAX_FILE_BYTES:
            raise TooLargeError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB")

        def cleaned() -> tuple[str | None, int, str, str]:
            text = self._current().redactor.without_secrets(text_or_none(data))
            saved = data if text is None else text.encode()
            return text, len(saved), sha256(saved).hexdigest(), b64encode(saved).decode()

        text, size, hash_, content = await asyncio.to_thread(cleaned)
        artifact = Artifact(
            id=new_id("artifact"),
            run=run.id,
            name=name,
            media_type=media_type,
            sha256=hash_,
            size=size,
            producer=f"agent:{run.agent}",
            created_at=times.now(),
        )

        def add(tx: Transaction) -> Json:
            saved = tx.artifacts.of_run(run.id)
            if len(saved) >= MAX_RUN_FILES or sum(one.size for one in saved) + size > MAX_RUN_BYTES:
                raise TooLargeError(f"a run may keep {MAX_RUN_FILES} artifacts, of {MAX_RUN_BYTES >> 20} MiB in all")
            more = also(tx, text) if also else {}
            tx.artifacts.save_content(hash_, content)
            tx.artifacts.add(artifact)
            self._journal.record(tx, "artifact.added", run, actor=artifact.producer, name=name, sha256=hash_)
            return {"artifact": artifact.id, "name": name, "media_type": media_type, "size": size} | more

        return await self._store.transact(add, run=run.id)


def text_or_none(data: bytes) -> str | None:
    """Treats a PDF as binary even if it is all ASCII: editing it would break its byte offsets."""
    with suppress(UnicodeDecodeError):
        return None if b"\0" in data or data.startswith(b"%PDF-") else data.decode()
    return None
