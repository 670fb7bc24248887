"""Erases the secrets of open runs, which cannot be decrypted once `seal.key` is replaced."""

from epicd.runs.seals import Seals
from epicd.store.database import Transaction


def drop_unreadable_secrets(seals: Seals, tx: Transaction) -> list[str]:
    """Returns the open runs that another key sealed. The gate denies their calls, so they need no secrets to end."""
    ids = [*(id_ for id_, _, _ in tx.runs.active()), *tx.runs.waiting()]
    broken = [run for id_ in ids if (run := tx.runs.get(id_)) and not seals.is_intact(run)]
    for run in broken:
        tx.runs.update(run, withheld=None)
        tx.calls.drop_secrets(run.id)
    for task in tx.calls.remote.open():
        if (call := tx.calls.get(task.id)) and any(call.run == run.id for run in broken):
            tx.calls.remote.update(task, key=None)
    return [run.id for run in broken]
