"""The checkpoint file, kept outside the database: a signed anchor on the first line, then signed checkpoints."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from epicd.audit.signing import ChainPoint, SignedStatement, Signer, StatementKind, read_statement
from epicd.domain import times
from epicd.domain.errors import os_errors_as
from epicd.store.files import replace_durably

log = logging.getLogger(__name__)

_BLOCK = 4096
_MAX_SEARCHED_LINES = 100


class Checkpoints:
    def __init__(self, path: Path, signer: Signer, trusted_key: str | None = None) -> None:
        """Statements must be signed by `trusted_key`, which differs from the signer's only during a change of key."""
        self.path = path
        self.signer = signer
        self._key = trusted_key or signer.public
        self._writing = threading.Lock()

    def anchor(self) -> ChainPoint:
        """The record just before the oldest unpruned record. Raises ValueError if the file has no valid anchor."""
        statement = read_statement(next(self.lines(), b""), self._key)
        if statement.kind != "anchor":
            raise ValueError("it does not begin with an anchor")
        return statement.marks[0]

    def marks(self) -> Iterator[ChainPoint]:
        for text in self.lines():
            statement = read_statement(text, self._key)
            if statement.fault:
                raise ValueError(statement.fault)
            yield statement.marks[0]

    def rollbacks(self) -> list[SignedStatement]:
        """The losses of records that no admin has accepted yet."""
        found = []
        with suppress(ValueError):
            for text in self.lines():
                if b'"type":"rollback"' in text:
                    found.append(read_statement(text, self._key))
        return found

    def lines(self) -> Iterator[bytes]:
        """Leaves out a torn end, and NULs before a line, which epicd 0.1.0 left when it appended after a power cut."""
        with os_errors_as(ValueError, f"cannot read {self.path}"), self.path.open("rb") as file:
            end = _intact_end(file)
            file.seek(0)
            while file.tell() < end and (text := file.readline()):
                yield text.rpartition(b"\0")[2]

    def add(self, *marks: ChainPoint, kind: StatementKind = "checkpoint", fault: str | None = None) -> bytes:
        signed = self.signer.sign(kind, list(marks), fault)
        with self._writing, self.path.open("a+b") as file:
            if (end := _intact_end(file)) < (size := file.seek(0, os.SEEK_END)):
                log.warning("removing %d bytes that an unfinished write left at the end of %s", size - end, self.path)
                file.truncate(end)
            file.write(signed)
            file.flush()
            os.fsync(file.fileno())
        return signed

    def begin_at(self, anchor: ChainPoint) -> None:
        """Writes a new anchor, and drops the checkpoints of pruned records."""

        def content() -> Iterator[bytes]:
            yield self.signer.sign("anchor", [anchor])
            if self.path.exists():
                yield from (text for text in self.lines() if read_statement(text, None).marks[0][0] > anchor[0])

        with self._writing:
            replace_durably(self.path, content())

    def start_over(self, anchor: ChainPoint, head: ChainPoint) -> Path | None:
        """Replaces the file with one that vouches for the log as it is. Returns where the old file is kept."""
        with self._writing:
            kept = None
            if self.path.exists():
                kept = self.path.with_name(f"{self.path.name}.{times.now().replace(':', '')}")
                with self.path.open("rb") as file:
                    replace_durably(kept, file)
            replace_durably(self.path, [self.signer.sign("anchor", [anchor]), self.signer.sign("checkpoint", [head])])
        return kept


def last_statement(path: Path) -> SignedStatement | None:
    """The newest statement with a good signature, by whichever key."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for _, text in islice(_lines_backwards(file), _MAX_SEARCHED_LINES):
            with suppress(ValueError):
                return read_statement(text.rpartition(b"\0")[2], None)
    return None


def _intact_end(file: BinaryIO) -> int:
    """Where a torn end begins: a last line without its newline, or with NULs in place of blocks that were not written.

    Any other bad line is not the work of a crash, so it stays for verification to report.
    """
    for start, text in _lines_backwards(file):
        torn = b"\0" in text and not text.rpartition(b"\0")[2].startswith(b'{"fault":')
        if text.endswith(b"\n") and not torn:
            return start + len(text)
    return 0


def _lines_backwards(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each line with its offset, last first."""
    end = file.seek(0, os.SEEK_END)
    while end:
        start = end - 1  # skips the line's own newline
        while start:
            block = file.seek(max(0, start - _BLOCK))
            found = file.read(start - block).rfind(b"\n")
            start = block + found + 1
            if found >= 0:
                break
        file.seek(start)
        yield start, file.read(end - start)
        end = start
