"""Research logs, the ledger of claims, and the cache of empty queries. A run's claims are deleted with the run."""

from epicd.domain.research import Claim, EmptyQuery, ResearchLog
from epicd.store.rows import RowMapper, Rows

_DELETE_OLDEST = (
    "DELETE FROM {0} WHERE agent = ? AND tenant = ? "
    "AND number <= (SELECT number FROM {0} WHERE agent = ? AND tenant = ? ORDER BY number DESC LIMIT 1 OFFSET ?)"
)


class ResearchLogs(Rows[ResearchLog]):
    shape = RowMapper("inquiries", ResearchLog)

    def of(self, run: str) -> ResearchLog:
        return self.get(run) or ResearchLog(id=run)

    def put(self, log: ResearchLog) -> None:
        self.remove(log.id)
        self.add(log)


class Ledger(Rows[Claim]):
    shape = RowMapper("claims", Claim)

    def newest_texts(self, agent: str, workspace: str, limit: int) -> list[tuple[str, str]]:
        """Each claim's id and text."""
        statement = "SELECT id, text FROM claims WHERE agent = ? AND workspace = ? ORDER BY number DESC LIMIT ?"
        return self._sql(statement, [agent, workspace, limit]).fetchall()

    def add_contradiction(self, claim: str, other: str, why: str) -> None:
        statement = "INSERT INTO contradictions (claim, other, why) VALUES (?, ?, ?), (?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql(statement, [claim, other, why, other, claim, why])

    def contradictions(self, claim: str, limit: int) -> list[tuple[str, str, str, str]]:
        """The id, run and text of each contradicting claim, and the reason; newest first."""
        statement = (
            "SELECT id, run, text, why FROM contradictions JOIN claims ON id = other WHERE claim = ? "
            "ORDER BY number DESC LIMIT ?"
        )
        return self._sql(statement, [claim, limit]).fetchall()

    def keep_newest(self, agent: str, tenant: str, count: int) -> None:
        self._sql(_DELETE_OLDEST.format("claims"), [agent, tenant, agent, tenant, count])


class EmptyQueries(Rows[EmptyQuery]):
    shape = RowMapper("empty_queries", EmptyQuery)

    def owners(self) -> list[tuple[str, str]]:
        """Each agent and tenant that has empty queries."""
        return self._sql("SELECT DISTINCT agent, tenant FROM empty_queries").fetchall()

    def remove_all(self, agent: str, tenant: str) -> int:
        return self._sql("DELETE FROM empty_queries WHERE agent = ? AND tenant = ?", [agent, tenant]).rowcount

    def prune(self, now: str, agent: str, tenant: str, most: int) -> None:
        self._sql("DELETE FROM empty_queries WHERE forget_at <= ?", [now])
        self._sql(_DELETE_OLDEST.format("empty_queries"), [agent, tenant, agent, tenant, most])
