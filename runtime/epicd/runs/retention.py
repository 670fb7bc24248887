"""Drops what has been kept long enough, a little at a time, and says so in the audit log."""

from datetime import timedelta

from epicd.config.documents.runtime import RetentionConfig
from epicd.config.documents.triggers import FIRE_RETENTION
from epicd.domain import times
from epicd.runs.journal import Journal
from epicd.store.database import Transaction

_AT_ONCE = 200
_NOTICES_KEPT = timedelta(days=7)


def drop_batch(journal: Journal, retention: RetentionConfig, tx: Transaction) -> bool:
    """Whether there may be more."""
    if retention.runs and (count := tx.retention.drop_runs(before := times.after(-retention.runs), _AT_ONCE)):
        journal.record(tx, "runs.dropped", count=count, ended_before=before)
        return True
    if retention.results:
        before = times.after(-retention.results)
        if count := tx.retention.drop_results(before, _AT_ONCE, times.now()):
            journal.record(tx, "results.dropped", count=count, ended_before=before)
            return True
        if tx.retention.drop_embedded(before, _AT_ONCE):
            return True
    return bool(
        tx.fires.prune(times.after(-FIRE_RETENTION), _AT_ONCE) or tx.outbox.prune(times.after(-_NOTICES_KEPT), _AT_ONCE)
    )
