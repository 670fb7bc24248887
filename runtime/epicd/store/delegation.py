"""The ancestry of delegated runs, and the tasks that remote agents hold."""

from collections.abc import Collection

from epicd.domain.delegation import OPEN, TOOL, RemoteTask
from epicd.domain.runs import Run
from epicd.store.rows import RowMapper, Rows
from epicd.store.sql import Table, in_clause

# `ancestors` has a row for each ancestor of a child run. It outlives the runs, because `usage` is summed through it.
DESCENDANTS = "SELECT run FROM ancestors WHERE above = ?"


def descendants_of_any(runs: list[str]) -> str:
    return f"SELECT run FROM ancestors WHERE above {in_clause(runs)}"


def flagged_under(runs: list[str]) -> str:
    """Tests for the rows, of these runs and their descendants, that have signs of injection. Bind the runs twice."""
    return f"signals <> '[]' AND (run {in_clause(runs)} OR run IN ({descendants_of_any(runs)}))"


class Ancestry(Table):
    def add(self, child: Run, parent: Run) -> None:
        self._sql("INSERT INTO ancestors SELECT ?, above, agent FROM ancestors WHERE run = ?", [child.id, parent.id])
        self._sql("INSERT INTO ancestors VALUES (?, ?, ?)", [child.id, parent.id, parent.agent])

    def ancestor_agents(self, run: Run) -> list[str]:
        statement = "SELECT DISTINCT agent FROM ancestors WHERE run = ?"
        return [agent for (agent,) in self._sql(statement, [run.id])] if run.parent else []

    def has_descendants(self, runs: list[str]) -> bool:
        return self._sql(f"{descendants_of_any(runs)} LIMIT 1", runs).fetchone() is not None

    def ancestor_agents_of(self, runs: Collection[str]) -> list[tuple[str, str]]:
        """Each of these runs that has ancestors, with the agent of each."""
        return self._sql(f"SELECT run, agent FROM ancestors WHERE run {in_clause(runs)}", [*runs]).fetchall()

    def descendants(self, runs: list[str]) -> list[tuple[str, str, bool]]:
        """Each descendant's id, its parent call, and whether it has attachments."""
        attached = "EXISTS (SELECT 1 FROM attachments WHERE attachments.run = runs.id)"
        statement = f"SELECT id, parent, {attached} FROM runs WHERE id IN ({descendants_of_any(runs)}) ORDER BY number"
        return [(id_, call, bool(has)) for id_, call, has in self._sql(statement, runs)]

    def calls(self, run: Run) -> int:
        """Counts the calls of the run and its descendants."""
        statement = f"SELECT COUNT(*) FROM calls WHERE run = ? OR run IN ({DESCENDANTS})"
        return int(self._sql(statement, [run.id, run.id]).fetchone()[0])

    def tasks(self, run: Run, *, besides: str) -> int:
        """Counts the tasks that the run and its descendants have delegated."""
        delegated = f"(run = ? OR run IN ({DESCENDANTS})) AND id <> ? AND attempts > 0"
        rows = self._sql(f"SELECT tool FROM calls WHERE {delegated}", [run.id, run.id, besides])
        return sum(tool.endswith(f".{TOOL}") for (tool,) in rows)


class RemoteTasks(Rows[RemoteTask]):
    shape = RowMapper("remote_tasks", RemoteTask)

    def open(self) -> list[RemoteTask]:
        return self._select("state IN (?, ?)", *OPEN)
