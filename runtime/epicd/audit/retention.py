"""Prunes the oldest records, and leaves a signed anchor from which the rest verifies."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import takewhile

from epicd.audit.log import PAGE, AuditLog, append
from epicd.domain import times
from epicd.domain.errors import ConflictError
from epicd.store.database import Transaction


def prune(audit: AuditLog, max_age: timedelta | None, max_size: int | None, at_most: int | None = None) -> int:
    """Blocks. Returns the number of records removed. A log that does not verify is evidence, and is not pruned."""
    with audit.pruning:
        first = audit.first()
        through = max(
            _last_too_old(audit, max_age) if max_age else 0, _last_over_size(audit, max_size) if max_size else 0
        )
        through = through if at_most is None else min(through, at_most)
        if through < first or audit.exports:
            return 0
        report = audit.verify_through(audit.newest())
        if not report.ok:
            raise ConflictError(f"the audit log is not pruned, since it does not verify: {report.error}")

        def record_pruning(tx: Transaction) -> str:
            append(tx, "audit.pruned", {"from": first, "through": through}, actor="epicd")
            return str(tx.records.hash_at(through))

        # Anchor first: a crash then leaves only spare records, which the next pruning removes.
        audit.begin_at((through, audit.store.transact_blocking(record_pruning)))
        # The index goes first. A block that keeps some of its records is indexed again, without the others' words.
        while audit.store.transact_blocking(
            lambda tx: tx.record_index.drop_oldest(through) or tx.records.prune(through, PAGE)
        ):
            pass
        return through - first + 1


def _last_too_old(audit: AuditLog, max_age: timedelta) -> int:
    cutoff, records = times.after(-max_age), _sizes(audit, range(audit.first() - 1, audit.head[0], PAGE), 1)
    return max((seq for seq, _, _ in takewhile(lambda record: record[1] < cutoff, records)), default=0)


def _last_over_size(audit: AuditLog, max_size: int) -> int:
    """Prunes to nine tenths of the limit, so that the record of one pruning does not trigger the next."""
    total, through = 0, 0
    for seq, _, size in _sizes(audit, range(audit.head[0] - PAGE, audit.first() - PAGE - 1, -PAGE), -1):
        total += size
        if not through and total > max_size * 0.9:
            through = seq
        if total > max_size:
            return through
    return 0


def _sizes(audit: AuditLog, pages: range, direction: int) -> Iterator[tuple[int, str, int]]:
    def page(after: int, tx: Transaction) -> list[tuple[int, str, int]]:
        return tx.records.sizes(after, after + PAGE)

    for after in pages:
        yield from audit.store.read_blocking(partial(page, after))[::direction]
