"""Deletes old runs, or only their results, attachments and disclosures."""

from epicd.store.sql import Table

# A review needs its call and result, and so do `runs resolve` and a job that has not been judged.
_PRUNABLE = (
    "ended_at < ? AND NOT EXISTS (SELECT 1 FROM reviews WHERE reviews.run = runs.id AND reviews.state = 'pending') "
    "AND NOT EXISTS (SELECT 1 FROM calls WHERE calls.run = runs.id AND calls.state = 'unknown') "
    "AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = runs.job AND jobs.ended_at IS NULL)"
)
_OWES_AN_UNDO = (
    "EXISTS (SELECT 1 FROM undos WHERE undos.run = runs.id AND undos.ended_at IS NULL "
    "AND (undos.state <> 'outstanding' OR undos.due_at IS NOT NULL OR undos.follows IS NOT NULL))"
)


class RunRetention(Table):
    def drop_results(self, before: str, limit: int, now: str) -> int:
        ids = self._ids(f"pruned_at IS NULL AND {_PRUNABLE}", before, limit)
        for id_ in ids:
            self._drop_bulk(id_)
            self._sql("UPDATE calls SET result = NULL, note = NULL, opaque = NULL WHERE run = ?", [id_])
            self._sql("DELETE FROM step_records WHERE run = ?", [id_])
            self._sql("UPDATE runs SET pruned_at = ?, output = NULL WHERE id = ?", [now, id_])
        return len(ids)

    def drop_runs(self, before: str, limit: int) -> int:
        """Usage rows stay, for the totals."""
        ids = self._ids(f"{_PRUNABLE} AND NOT {_OWES_AN_UNDO}", before, limit)
        for id_ in ids:
            self._drop_bulk(id_)
            for (thread,) in self._sql("DELETE FROM turns WHERE run = ? RETURNING thread", [id_]).fetchall():
                self._sql(
                    "DELETE FROM threads WHERE id = ? AND NOT EXISTS (SELECT 1 FROM turns WHERE thread = threads.id)",
                    [thread],
                )
            self._drop_artifacts(id_)
            for table in ("approvals", "reviews", "undos", "step_records", "calls"):
                self._sql(f"DELETE FROM {table} WHERE run = ?", [id_])
            self._sql("DELETE FROM runs WHERE id = ?", [id_])
        return len(ids)

    def drop_embedded(self, before: str, limit: int) -> int:
        """Embedding disclosures belong to no run. Their hashes stay in the audit log."""
        old = "SELECT id FROM disclosures WHERE purpose = 'embedding' AND created_at < ? LIMIT ?"
        return self._sql(f"DELETE FROM disclosures WHERE id IN ({old})", [before, limit]).rowcount

    def _ids(self, test: str, before: str, limit: int) -> list[str]:
        return [id_ for (id_,) in self._sql(f"SELECT id FROM runs WHERE {test} LIMIT ?", [before, limit])]

    def _drop_artifacts(self, run: str) -> None:
        """A job's own artifacts have no run. Content is deduplicated, so it stays while any artifact uses it."""
        for (hash_,) in self._sql("DELETE FROM artifacts WHERE run = ? RETURNING sha256", [run]).fetchall():
            unused = "NOT EXISTS (SELECT 1 FROM artifacts WHERE artifacts.sha256 = contents.sha256)"
            self._sql(f"DELETE FROM contents WHERE sha256 = ? AND {unused}", [hash_])

    def _drop_bulk(self, run: str) -> None:
        self._sql("DELETE FROM attachments WHERE run = ?", [run])
        self._sql("DELETE FROM disclosures WHERE subject = ?", [run])
