"""The audit log of a cluster. All nodes share one chain, and each signs it into its own checkpoint file."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from epicd.audit.checkpoints import Checkpoints
from epicd.audit.log import START, AuditLog
from epicd.audit.rollback import HeadFile, describe_loss, still_holds
from epicd.audit.signing import ChainPoint, read_statement
from epicd.audit.verify import VerifyReport
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

ANCHOR = "anchor"  # the metadata key of the anchor that the last pruning signed


class ClusterAuditLog(AuditLog):
    """Trusts another node's records by the seal on the head, which only a holder of the signing key can make."""

    def __init__(self, store: Store, checkpoints: Checkpoints, head_file: HeadFile) -> None:
        if not checkpoints.path.exists():
            head_file.path.unlink(missing_ok=True)  # the folder may come from another cluster
        super().__init__(store, checkpoints, head_file)
        if not checkpoints.path.exists():
            checkpoints.begin_at(START)

    def after_commit(self, last: Record) -> None:
        self.head = max(self.head, (last.seq, last.hash))
        self._head_file.write(self.head)

    def newest(self) -> ChainPoint:
        """After a rollback this stays at the lost head, so that the next start finds it among the checkpoints."""
        known = self.head

        def read_head(tx: Transaction) -> tuple[ChainPoint, bool, bool]:
            head = tx.records.head() or START
            return head, self._is_sealed(tx, head), still_holds(tx, known)

        head, sealed, holds = self.store.read_blocking(read_head)
        if not sealed:
            self._found_tampering()
        elif not holds:
            self._halt(head, known)
        if self.store.halted:
            return known
        self.head = max(self.head, head)
        return head

    def sign(self) -> None:
        super().sign()
        if self.pruning.acquire(blocking=False):
            try:
                with suppress(ValueError):  # `verify` reports a file that has lost its anchor
                    self.anchor()
            finally:
                self.pruning.release()

    def anchor(self) -> ChainPoint:
        own, text = super().anchor(), self.store.read_blocking(lambda tx: tx.metadata.get(ANCHOR))
        if text is None:
            return own
        statement = read_statement(text.encode(), self.checkpoints.signer.public)
        if statement.kind == "anchor" and statement.marks[0] > own:
            self.checkpoints.begin_at(own := statement.marks[0])
        return own

    def begin_at(self, anchor: ChainPoint) -> None:
        self._share(anchor)
        super().begin_at(anchor)

    def start_over(self, anchor: ChainPoint) -> Path | None:
        self._share(anchor)
        return super().start_over(anchor)

    def _share(self, anchor: ChainPoint) -> None:
        text = self.checkpoints.signer.sign("anchor", [anchor]).decode()
        self.store.transact_blocking(lambda tx: tx.metadata.put(ANCHOR, text))

    def verify_through(self, last: ChainPoint) -> VerifyReport:
        """Verifies again if another node pruned the log meanwhile."""
        first = self.first()
        report = super().verify_through(last)
        if self.store.halted:
            return replace(report, ok=False, error=self.store.halted)
        return report if report.ok or self.first() == first else self.verify_through(self.newest())

    def _continues_chain(self, tx: Transaction, mark: ChainPoint) -> bool:
        sealed, known = self._is_sealed(tx, mark), self.head
        if sealed and mark[0] <= known[0] and mark != known:  # an old seal is valid too
            self._halt(mark, known)
        if self.store.halted:
            raise StoreError(self.store.halted)
        return sealed

    def _is_sealed(self, tx: Transaction, mark: ChainPoint) -> bool:
        return tx.records.head_seal() == (None if mark == START else self.checkpoints.signer.seal(mark))

    def _halt(self, head: ChainPoint, known: ChainPoint) -> None:
        """A node that cannot record sends no call. Its caches describe the lost records, so it needs a restart."""
        if not self.store.halted:
            self.store.halted = f"{describe_loss(head, known)}; restart every node, and the cluster starts paused"
            log.error("%s", self.store.halted)
