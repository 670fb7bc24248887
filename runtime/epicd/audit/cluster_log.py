"""The audit log of a cluster. All nodes share one chain, and each signs it into its own checkpoint file."""

from contextlib import suppress

from epicd.audit.checkpoints import Checkpoints
from epicd.audit.log import START, AuditLog
from epicd.audit.signing import ChainPoint, read_statement
from epicd.audit.verify import VerifyReport
from epicd.domain.records import Record
from epicd.store.database import Store, Transaction

ANCHOR = "anchor"  # the metadata key of the anchor that the last pruning signed


class ClusterAuditLog(AuditLog):
    """Trusts another node's records by the seal on the head, which only a holder of the signing key can make."""

    def __init__(self, store: Store, checkpoints: Checkpoints) -> None:
        super().__init__(store, checkpoints)
        if not checkpoints.path.exists():
            checkpoints.begin_at(START)

    def after_commit(self, last: Record) -> None:
        self.head = max(self.head, (last.seq, last.hash))

    def newest(self) -> ChainPoint:
        known = self.head

        def read_head(tx: Transaction) -> tuple[ChainPoint, bool]:
            head = tx.records.head() or START
            return head, self._is_sealed(tx, head, known)

        head, sealed = self.store.read_blocking(read_head)
        if not sealed:
            self._found_tampering()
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
        text = self.checkpoints.signer.sign("anchor", [anchor]).decode()
        self.store.transact_blocking(lambda tx: tx.metadata.put(ANCHOR, text))
        super().begin_at(anchor)

    def verify_through(self, last: ChainPoint) -> VerifyReport:
        """Verifies again if another node pruned the log meanwhile."""
        first = self.first()
        report = super().verify_through(last)
        return report if report.ok or self.first() == first else self.verify_through(self.newest())

    def _continues_chain(self, tx: Transaction, mark: ChainPoint) -> bool:
        return self._is_sealed(tx, mark, self.head)

    def _is_sealed(self, tx: Transaction, mark: ChainPoint, known: ChainPoint) -> bool:
        """A replayed old seal is valid too, so also check that the log has not shrunk."""
        seal = None if mark == START else self.checkpoints.signer.seal(mark)
        return tx.records.head_seal() == seal and (mark[0] > known[0] or mark == known)
