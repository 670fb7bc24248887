"""Exports the audit log, or one period of it, with a signed manifest from which it verifies. Blocks."""

from collections.abc import Iterator
from functools import partial

from epicd.audit import chain
from epicd.audit.keys import former_keys
from epicd.audit.log import PAGE, START, AuditLog
from epicd.audit.signing import ChainPoint, Period
from epicd.domain import times
from epicd.domain.errors import StoreError
from epicd.store.database import Transaction

_MANIFEST_MARKS = 1000


def signed_export(audit: AuditLog, since: str | None = None, until: str | None = None) -> Iterator[bytes]:
    """Yields the manifest, then each record. The manifest has the hashes of both ends and 1,000 between."""
    token, now = object(), times.now()
    audit.exports.add(token)
    try:
        with audit.pruning:
            last = audit.newest()
            report = audit.verify_through(last)
        anchor = START if report.first_bad is None and not report.ok else audit.checkpoints.anchor()
        period = None
        if since or until:
            period, anchor, last = _narrow(audit, Period(since, min(until or now, now)), anchor, last)
        numbers = range(anchor[0] + 1, last[0], (last[0] - anchor[0]) // _MANIFEST_MARKS + 1)
        hashes = audit.store.read_blocking(lambda tx: [tx.records.hash_at(seq) for seq in numbers])
        between = [(seq, hash_) for seq, hash_ in zip(numbers, hashes, strict=True) if hash_]
        former = audit.store.read_blocking(former_keys)
        yield audit.checkpoints.signer.sign("manifest", [anchor, *between, last], report.error, former, period)
        for seq, record in enumerate(audit.records(anchor[0], last[0]), anchor[0] + 1):
            if report.ok and record.seq != seq:
                raise StoreError("another node pruned the log during the export; take it again")
            yield chain.line(record)
    finally:
        audit.exports.discard(token)


def _narrow(
    audit: AuditLog, period: Period, anchor: ChainPoint, head: ChainPoint
) -> tuple[Period, ChainPoint, ChainPoint]:
    """The part of the period that the log still covers, and the ends of the chain that has all of its records.

    A clock can be set back, so this reads every record's time, and the chain may have records from outside the period.
    """

    def read(after: int, tx: Transaction) -> list[tuple[int, str]]:
        return tx.records.times(after, min(after + PAGE, head[0]))

    def point(seq: int) -> ChainPoint:
        return (
            anchor if seq == anchor[0] else (seq, audit.store.read_blocking(lambda tx: tx.records.hash_at(seq)) or "")
        )

    start, end, oldest = head[0], anchor[0], period.until
    for after in audit.paced(range(anchor[0], head[0], PAGE)):
        page = audit.store.read_blocking(partial(read, after))
        start = min([start, *(seq - 1 for seq, time in page if time >= (period.since or ""))])
        end = max([end, *(seq for seq, time in page if time < period.until)])
        oldest = min([oldest, *(time for _, time in page)])
    if anchor != START:  # earlier records were pruned, and the manifest must not claim their time
        period = period._replace(since=max(period.since or "", oldest))
    return period, point(min(start, end)), point(end)
