"""The daemon's audit log: appending, signing, reading and verifying."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from epicd.audit import chain
from epicd.audit.checkpoints import Checkpoints
from epicd.audit.rollback import HeadFile, describe_loss, find_lost
from epicd.audit.signing import ChainPoint
from epicd.audit.verify import VerifyReport, check
from epicd.domain import times
from epicd.domain.records import Record, RecordType
from epicd.domain.values import Json, canonical
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")
PAGE = 500
_REST = 3  # while records are being written, a scan rests this many times as long as it works
START: ChainPoint = (0, chain.GENESIS)
BROKEN = "broken"  # replaces the seal on the head once tampering is found


def append(
    tx: Transaction,
    type_: RecordType,
    data: Json,
    *,
    actor: str,
    run: str = "",
    agent: str = "",
    tool: str = "",
    tier: str = "",
) -> None:
    fields = (type_, actor, run, agent, tool, tier, canonical(data))

    def link(head: ChainPoint | None) -> Record:
        seq, prev = head or START
        return chain.with_hash(Record(seq + 1, prev, times.now(), *fields, chain.VERSION, ""))

    tx.records.append(link)


class AuditLog:
    """Every method blocks, so call it from a thread.

    Each commit seals the newest record with the signing key, so the daemon never signs records that someone else
    wrote, even after a restart. Once tampering is found, every later signature reports it.
    """

    def __init__(self, store: Store, checkpoints: Checkpoints, head_file: HeadFile) -> None:
        self.store = store
        self.checkpoints = checkpoints
        self.pruning = threading.Lock()  # held while pruning, and by readers that need the start of the log
        self.exports: set[object] = set()  # exports in progress, which block pruning
        self.newest_checkpoint = b""
        self._head_file = head_file
        self._signing = threading.Lock()
        self._signed = START
        self.tampering: str | None = None
        head, seal = store.read_blocking(lambda tx: (tx.records.head(), tx.records.head_seal()))
        self.head = head or START
        self.lost = store.read_blocking(partial(find_lost, checkpoints.path, head_file))  # as found at the start
        if seal != (head and checkpoints.signer.seal(head)):
            self._found_tampering()
        elif head is None and not checkpoints.path.exists():
            checkpoints.begin_at(START)
        store.commit_hook = self

    def before_commit(self, tx: Transaction) -> None:
        first, last = tx.records.added[0], tx.records.added[-1]
        if not self._continues_chain(tx, (first.seq - 1, first.prev)):
            self._found_tampering()
        tx.records.seal_head(BROKEN if self.tampering else self.checkpoints.signer.seal((last.seq, last.hash)))

    def after_commit(self, last: Record) -> None:
        self.head = (last.seq, last.hash)
        self._head_file.write(self.head)

    def newest(self) -> ChainPoint:
        return self.head

    def anchor(self) -> ChainPoint:
        """The caller holds `pruning`. Raises ValueError if there is no valid anchor."""
        return self.checkpoints.anchor()

    def begin_at(self, anchor: ChainPoint) -> None:
        self.checkpoints.begin_at(anchor)

    def sign(self) -> None:
        """Writes a checkpoint for the newest record."""
        with self._signing:
            if (head := self.newest()) != self._signed:
                self.newest_checkpoint = self.checkpoints.add(head, fault=self.tampering)
                self._signed = head

    def sign_rollback(self, head: ChainPoint, lost: ChainPoint) -> None:
        """Makes verification fail until an admin accepts the loss, and keeps the next start from reporting it again."""
        fault = (
            self.tampering or f"{describe_loss(head, lost)}; `epicctl audit accept-loss` records that you accept this"
        )
        with self._signing:
            self.checkpoints.add(head, lost, kind="rollback", fault=fault)

    def start_over(self, anchor: ChainPoint) -> Path | None:
        """Replaces the checkpoints. The caller holds `pruning`, and has checked the chain from `anchor`."""
        with self._signing:
            return self.checkpoints.start_over(anchor, self.newest())

    def _continues_chain(self, tx: Transaction, mark: ChainPoint) -> bool:
        return mark == self.head

    def _found_tampering(self) -> None:
        if not self.tampering:
            self.tampering = "the end of the log was changed by someone other than the daemon, or the signing key was"
            log.error("%s", self.tampering)

    def records(self, after: int = 0, through: int | None = None) -> Iterator[Record]:
        def read(start: int, tx: Transaction) -> list[Record]:
            return tx.records.between(start, min(start + PAGE, last))

        last = self.newest()[0] if through is None else through
        for start in self.paced(range(max(after, self.first() - 1), last, PAGE)):
            yield from self.store.read_blocking(partial(read, start))

    def paced(self, pages: Iterable[T]) -> Iterator[T]:
        """A scan holds the store and the GIL, so between pages it gives way to runs that are at work."""
        rest = 0.0
        for page in pages:
            if rest:
                time.sleep(rest)
            head, started = self.head, time.monotonic()
            yield page
            rest = 0 if self.head == head else min(_REST * (time.monotonic() - started), 0.1)

    def first(self) -> int:
        return self.store.read_blocking(lambda tx: tx.records.first()) or self.head[0] + 1

    def verify(self) -> VerifyReport:
        with self.pruning:
            return self.verify_through(self.newest())

    def verify_through(self, last: ChainPoint) -> VerifyReport:
        """The caller holds `pruning`."""
        key = self.checkpoints.signer.public
        try:
            anchor = self.anchor()
        except ValueError as error:
            return VerifyReport(False, 0, None, f"the checkpoint file cannot vouch for the log: {error}", key)

        def marks() -> Iterator[ChainPoint]:
            # Skip checkpoints signed since this check began. Any other beyond `last` shows a truncated log.
            yield from takewhile(lambda mark: not last[0] < mark[0] <= self.head[0], self.checkpoints.marks())
            if self.tampering:
                raise ValueError(self.tampering)
            yield last

        report = check(map(chain.line, self.records(anchor[0], last[0])), anchor, marks())
        if not (report.ok or self.tampering) and (rollbacks := self.checkpoints.rollbacks()):
            kept = rollbacks[0].marks[0][0]
            report = replace(report, first_bad=min(report.first_bad or 1, kept + 1), error=rollbacks[0].fault)
        return replace(report, key=key)
