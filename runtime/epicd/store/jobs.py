"""Jobs, and the artifacts of jobs and runs. No statement here changes or removes an artifact."""

from epicd.domain.jobs import Artifact, Job
from epicd.store.rows import LockedRows, RowMapper


class Jobs(LockedRows[Job]):
    shape = RowMapper("jobs", Job)

    def locks_of(self, value: Job) -> list[str]:
        return [value.id]

    def overdue(self, now: str, limit: int) -> list[Job]:
        return self._select("expires_at <= ? ORDER BY expires_at LIMIT ?", now, limit)

    def awaiting_verdict(self) -> list[Job]:
        """Jobs whose evaluator has completed, and that wait for no person. Only open jobs have `expires_at`."""
        completed = "EXISTS (SELECT 1 FROM runs WHERE runs.id = jobs.evaluator_run AND runs.state = 'completed')"
        return self._select(f"expires_at > '' AND state = 'evaluating' AND reason IS NULL AND {completed}")


class Artifacts(LockedRows[Artifact]):
    shape = RowMapper("artifacts", Artifact)

    def locks_of(self, value: Artifact) -> list[str | None]:
        return [value.job or value.run]

    def of(self, job: str) -> list[Artifact]:
        return self._select("job = ? ORDER BY number", job)

    def of_run(self, run: str) -> list[Artifact]:
        return self._select("run = ? ORDER BY number", run)

    def save_content(self, sha256: str, content: str) -> None:
        self._sql("INSERT INTO contents (sha256, content) VALUES (?, ?) ON CONFLICT DO NOTHING", [sha256, content])

    def content(self, sha256: str) -> str:
        return str(self._sql("SELECT content FROM contents WHERE sha256 = ?", [sha256]).fetchone()[0])
