"""Deletes data past its retention period, in small batches, and records that in the audit log."""

from datetime import timedelta

from epicd.config.documents.runtime import RetentionConfig
from epicd.config.documents.triggers import FIRE_RETENTION
from epicd.domain import times
from epicd.runs.journal import Journal
from epicd.store.database import Transaction

_BATCH = 200
_NOTICE_RETENTION = timedelta(days=7)


def drop_batch(journal: Journal, retention: RetentionConfig, tx: Transaction) -> bool:
    """Returns whether there may be more to delete."""
    if retention.runs and (count := tx.retention.drop_runs(before := times.after(-retention.runs), _BATCH)):
        journal.record(tx, "runs.dropped", count=count, ended_before=before)
        return True
    if retention.results:
        before = times.after(-retention.results)
        if count := tx.retention.drop_results(before, _BATCH, times.now()):
            journal.record(tx, "results.dropped", count=count, ended_before=before)
            return True
        if tx.retention.drop_embedded(before, _BATCH):
            return True
    if tx.state_keys.prune(times.now(), _BATCH):
        return True
    return bool(
        tx.fires.prune(times.after(-FIRE_RETENTION), _BATCH) or tx.outbox.prune(times.after(-_NOTICE_RETENTION), _BATCH)
    )
