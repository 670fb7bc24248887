"""Threads and attachments. A thread is a list of runs, so a fork copies no run."""

from epicd.domain.threads import Attachment, Thread
from epicd.store.delegation import flagged_under
from epicd.store.rows import RowMapper, Rows


class Threads(Rows[Thread]):
    shape = RowMapper("threads", Thread)

    def run_ids(self, thread: str) -> list[str]:
        return [run for (run,) in self._sql("SELECT run FROM turns WHERE thread = ? ORDER BY position", [thread])]

    def append(self, thread: str, run: str) -> None:
        self._sql(
            "INSERT INTO turns (thread, position, run) "
            "SELECT ?, COALESCE(MAX(position) + 1, 0), ? FROM turns WHERE thread = ?",
            [thread, run, thread],
        )

    def truncate(self, thread: str, keep: int) -> None:
        kept = "SELECT position FROM turns WHERE thread = ? ORDER BY position LIMIT ?"
        self._sql(f"DELETE FROM turns WHERE thread = ? AND position NOT IN ({kept})", [thread, thread, keep])

    def delete(self, thread: str) -> None:
        self.truncate(thread, 0)
        self._sql("DELETE FROM threads WHERE id = ?", [thread])


class Attachments(Rows[Attachment]):
    shape = RowMapper("attachments", Attachment)

    def set_content(self, id_: str, content: str) -> None:
        self._sql("UPDATE attachments SET content = ? WHERE id = ?", [content, id_])

    def of(self, run: str) -> list[Attachment]:
        return self._select("run = ? ORDER BY number", run)

    def flagged_under(self, runs: list[str]) -> list[Attachment]:
        return self._select(flagged_under(runs), *runs, *runs)

    def count_of(self, run: str) -> int:
        return int(self._sql("SELECT COUNT(*) FROM attachments WHERE run = ?", [run]).fetchone()[0])
