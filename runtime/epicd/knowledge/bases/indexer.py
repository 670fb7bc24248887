"""Keeps a base's index up to date with its files."""

import hashlib
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime

from epicd.domain.errors import InvalidError, StoppingError, TooLargeError
from epicd.domain.values import shorten, storable
from epicd.knowledge.bases import terms
from epicd.knowledge.bases.chunks import Redaction, chunks_of
from epicd.knowledge.bases.corpus import Corpus
from epicd.knowledge.bases.folders import BaseFolders, FoundFile
from epicd.store.passages import IndexedFile, NewChunk

log = logging.getLogger(__name__)

MAX_CHUNKS = 500_000
MAX_FILE_CHUNKS = 150_000
MAX_GIST = 2000
_COMMIT_SECONDS = 1
_YEAR_9000 = 2.2e11


class FileIndexer:
    """The methods block, and must run on the corpus's writer thread."""

    def __init__(self, corpus: Corpus, stopping: Callable[[], bool]) -> None:
        self._corpus = corpus
        self._stopping = stopping
        self._rejected: dict[str, tuple[str, str]] = {}  # (stamp, reason); a changed file is tried again
        self.skipped: dict[str, str] = {}
        self.done = self.total = 0  # progress through the changed files
        self.scan_seconds = 0.0

    def refresh(self, folders: BaseFolders, redaction: Redaction) -> None:
        started, spent = time.monotonic(), time.thread_time()
        (found, skipped), known = folders.scan(), self._corpus.files
        self.scan_seconds = time.thread_time() - spent
        stamps = {source: _stamp(file, redaction) for source, file in found.items()}
        self._rejected = {source: why for source, why in self._rejected.items() if stamps.get(source) == why[0]}
        unchanged = {source for source, (stamp, _) in known.items() if stamps.get(source) == stamp}
        changed = [source for source in found if source not in self._rejected and source not in unchanged]
        self.done, self.total = 0, len(changed)
        files: list[IndexedFile] = []
        gone = [source for source in known if source not in found]
        room = MAX_CHUNKS - self._corpus.size
        for source in changed:
            try:
                files.append(self._read(source, found[source], folders, redaction, room))
                room -= len(files[-1].chunks or ())
            except (InvalidError, TooLargeError) as error:
                self._rejected[source] = stamps[source], shorten(storable(str(error)), 300)
                gone.append(source)
            self.done += 1
            if time.monotonic() - started > _COMMIT_SECONDS:
                self._corpus.swap(files, gone)
                files, gone, started, room = [], [], time.monotonic(), MAX_CHUNKS - self._corpus.size
        if files or gone:
            self._corpus.swap(files, gone)
        self.skipped = skipped | {source: reason for source, (_, reason) in self._rejected.items()}

    def _read(
        self, source: str, found: FoundFile, folders: BaseFolders, redaction: Redaction, room: int
    ) -> IndexedFile:
        self._yield_thread()
        data = folders.read(found)
        stamp, digest = _stamp(found, redaction), hashlib.sha256(redaction.version.encode() + data).digest()
        modified = datetime.fromtimestamp(min(max(found.modified, 0), _YEAR_9000), UTC).isoformat(timespec="seconds")
        if self._corpus.files.get(source, ("", b""))[1] == digest:
            return IndexedFile(source, stamp, digest, modified, None)
        chunks: list[NewChunk] = []
        try:
            for chunk in chunks_of(source, data, redaction):
                self._yield_thread()
                if len(chunks) >= min(room, MAX_FILE_CHUNKS):
                    raise TooLargeError(f"a file may have {MAX_FILE_CHUNKS:,} chunks, and a base {MAX_CHUNKS:,}")
                gist = terms.without_links(chunk.gist)[:MAX_GIST].strip() or chunk.text[:MAX_GIST]
                key = hashlib.blake2b(gist.encode(), digest_size=16).digest()
                counts = terms.pack_counts(source, chunk)
                chunks.append(NewChunk(key, counts, chunk.section, chunk.text, gist, chunk.kind))
        except (InvalidError, TooLargeError, StoppingError):
            raise
        except Exception as error:  # one file must not keep the others from being indexed
            log.exception("%s raised an unexpected error", source)
            raise InvalidError(f"it cannot be parsed ({type(error).__name__}); see the daemon's log") from None
        return IndexedFile(source, stamp, digest, modified, chunks)

    def _yield_thread(self) -> None:
        if self._stopping():
            raise StoppingError
        time.sleep(0)  # Otherwise the event loop waits 5 ms for the interpreter after each of its system calls.


def _stamp(file: FoundFile, redaction: Redaction) -> str:
    """A file is read again if it has changed, or if other fields have become personal."""
    return f"{file.stamp} {redaction.version}"
