"""The checkpoint file, kept outside the database: a signed anchor on the first line, then signed checkpoints."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from epicd.audit.signing import ChainPoint, Signer, read_statement
from epicd.store.files import replace_durably


class Checkpoints:
    def __init__(self, path: Path, signer: Signer) -> None:
        self.path = path
        self.signer = signer
        self._writing = threading.Lock()

    def anchor(self) -> ChainPoint:
        """The record just before the oldest unpruned record. Raises ValueError if the file has no valid anchor."""
        statement = read_statement(next(self.lines(), b""), self.signer.public)
        if statement.kind != "anchor":
            raise ValueError("it does not begin with an anchor")
        return statement.marks[0]

    def marks(self) -> Iterator[ChainPoint]:
        for text in self.lines():
            statement = read_statement(text, self.signer.public)
            if statement.fault:
                raise ValueError(statement.fault)
            yield statement.marks[0]

    def lines(self) -> Iterator[bytes]:
        """Skips a last line that a crash left unfinished."""
        try:
            with self.path.open("rb") as file:
                yield from (text for text in file if text.endswith(b"\n"))
        except OSError as error:
            raise ValueError(f"cannot read {self.path}: {error.strerror}") from None

    def add(self, mark: ChainPoint, fault: str | None = None) -> bytes:
        signed = self.signer.sign("checkpoint", [mark], fault)
        with self._writing, self.path.open("a+b") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - 2 * len(signed)))
            if not (tail := file.read()).endswith(b"\n"):
                file.truncate(start + tail.rfind(b"\n") + 1)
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
