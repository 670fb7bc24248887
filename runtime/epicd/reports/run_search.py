"""Finds runs by words, through the index of their audit records."""

from collections.abc import Collection
from functools import partial

from epicd.audit.log import AuditLog
from epicd.audit.search import search
from epicd.domain.record_search import RecordQuery
from epicd.domain.runs import Run, RunFilter
from epicd.domain.search_words import SearchWord
from epicd.policy.viewer import Viewer
from epicd.runs.visibility import may_see_run
from epicd.store.database import Transaction


def find_runs(
    audit: AuditLog, viewer: Viewer, words: tuple[SearchWord, ...], among: RunFilter, limit: int
) -> list[Run]:
    """Blocks. The newest runs that the viewer may see, and of which one record has all the words."""
    seen: set[str] = set()
    found: list[Run] = []

    def unseen(tx: Transaction, runs: Collection[str]) -> Collection[str]:
        return tx.runs.passing(set(runs) - seen, among)

    def visible(run_id: str, tx: Transaction) -> Run | None:
        run = tx.runs.get(run_id)
        return run if run and may_see_run(viewer, tx, run) else None

    query = RecordQuery(words, since=among.since, agent=among.agent, may_see_agent=viewer.may_see_records)
    for record in search(audit, query, wanted_runs=unseen):
        # Records come newest first, and a run starts before its records, so no run that is still unseen is newer.
        if len(found) == limit and record.time < found[-1].created_at:
            break
        if record.run not in seen:
            seen.add(record.run)
            if run := audit.store.read_blocking(partial(visible, record.run)):
                found = sorted([*found, run], key=lambda one: -one.number)[:limit]
    return found
