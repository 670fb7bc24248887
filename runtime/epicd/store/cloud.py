"""Disclosures to providers, their usage and cost, and uploaded files."""

from typing import Literal

from epicd.domain.cloud import SentPrompt, Upload, Usage
from epicd.domain.values import Json
from epicd.store.delegation import DESCENDANTS
from epicd.store.rows import RowMapper, Rows
from epicd.store.sql import in_clause

Grouping = Literal["run", "agent", "provider", "model", "day"]
Unit = Literal["dollars", "tokens"]
_GROUPS = {"model": "provider || ' ' || model", "day": "SUBSTR(created_at, 1, 10)"}
_TOTALS = {
    "input": "SUM(input)",
    "output": "SUM(output)",
    "cached": "SUM(cached)",
    "kept_local": "SUM(kept_local)",
    "known_cost": "COALESCE(SUM(cost), 0.0)",
    "unpriced": "COUNT(*) - COUNT(cost)",
    "estimated": "SUM(CASE WHEN state = 'estimated' THEN 1 ELSE 0 END)",
}


class Disclosures(Rows[SentPrompt]):
    shape = RowMapper("disclosures", SentPrompt)

    def of(self, subject: str) -> list[SentPrompt]:
        return self._select("subject = ? ORDER BY number", subject)

    def set_body(self, id_: str, body: str) -> None:
        self._sql("UPDATE disclosures SET body = ? WHERE id = ?", [body, id_])


class Uploads(Rows[Upload]):
    shape = RowMapper("uploads", Upload)


class Usages(Rows[Usage]):
    shape = RowMapper("usage", Usage)

    def of(self, run: str) -> list[Usage]:
        return self._select("run = ? ORDER BY created_at", run)

    def spent(self, unit: Unit, *, run: str | None = None, since: str | None = None, agent: str | None = None) -> float:
        """A child run's spending also counts for its ancestors and their agents."""
        # An older store has research fees under the root run, and not under the run that asked.
        delegated = "SELECT run FROM ancestors WHERE agent = ? UNION SELECT above FROM ancestors WHERE agent = ?"
        given = {
            f"run IN (SELECT ? UNION {DESCENDANTS})": run,
            "created_at >= ?": since,
            f"(agent = ? OR run IN ({delegated}))": agent,
        }
        tests = {test: value for test, value in given.items() if value is not None}
        total = "cost" if unit == "dollars" else "input + output"
        statement = f"SELECT COALESCE(SUM({total}), 0) FROM usage WHERE {' AND '.join(tests)}"
        values = [value for test, value in tests.items() for _ in range(test.count("?"))]
        return float(self._sql(statement, values).fetchone()[0])

    def totals(self, by: Grouping, since: str, agents: list[str] | None, limit: int) -> list[Json]:
        group = _GROUPS.get(by, by)
        whose = "" if agents is None else f"AND agent {in_clause(agents)}"
        rows = self._sql(
            f"SELECT {group}, {', '.join(_TOTALS.values())} FROM usage WHERE created_at >= ? {whose} "
            f"GROUP BY {group} ORDER BY MAX(created_at) DESC LIMIT ?",
            [since, *(agents or ()), limit],
        )
        return [dict(zip((by, *_TOTALS), row, strict=True)) for row in rows]
