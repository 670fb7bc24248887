"""Counts and sums for the dashboards. However large the store, each query reads at most one slice of rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from epicd.domain.threads import MEMORY, NOTES, PASSAGE, SKILL
from epicd.store.sql import Table, in_clause

SLICE = 1000
BRIEFS = {"passages": PASSAGE, "memories": MEMORY, "notes": NOTES, "skills": SKILL}
SPENDING = ("requests", "input", "output", "cached", "kept_local", "cost", "unpriced")
_SPENT = (
    "SELECT SUBSTR(created_at, 1, 13), agent, provider || ' ' || model, COUNT(*), SUM(input), SUM(output), "
    "SUM(cached), SUM(kept_local), SUM(cost), COUNT(*) - COUNT(cost) FROM usage WHERE {} GROUP BY 1, 2, 3"
)
_NEWEST = "{0}.number > (SELECT MAX(number) FROM {0}) - ?"


class StatKey(NamedTuple):
    hour: str  # as in `2026-01-31T09`
    agent: str
    measure: str
    subject: str  # a tool, a model or a band of confidence; or empty


Counts = list[tuple[StatKey, float]]


class Stats(Table):
    def last_record_before(self, time: str) -> int:
        """Records are in time order, so a binary search needs no index, which would slow every call."""
        low, high = self._sql("SELECT (SELECT MIN(seq) FROM audit) - 1, (SELECT MAX(seq) FROM audit)").fetchone()
        while low is not None and low < high:
            middle = (low + high + 1) // 2
            (found,) = self._sql("SELECT time FROM audit WHERE seq >= ? ORDER BY seq LIMIT 1", [middle]).fetchone()
            low, high = (middle, high) if found < time else (low, middle - 1)
        return int(low or 0)

    def records(self, after: int) -> tuple[Counts, int] | None:
        """Counts the next slice by type, and returns its end. A call's ending also counts as `tier.TIER`."""
        if (last := self._end_of_slice("audit", "seq", after)) is None:
            return None
        rows = self._sql(
            "SELECT SUBSTR(time, 1, 13), agent, type, tool, tier, COUNT(*) FROM audit WHERE seq > ? AND seq <= ? "
            "AND type NOT IN ('call.decided', 'call.dispatched', 'run.running', 'run.queued') GROUP BY 1, 2, 3, 4, 5",
            [after, last],
        )
        counts: Counts = []
        for hour, agent, type_, tool, tier, count in rows:
            counts.append((StatKey(hour, agent, type_, tool), count))
            if type_ in ("call.succeeded", "call.failed", "call.denied", "call.expired"):
                counts.append((StatKey(hour, agent, f"tier.{tier}", ""), count))
        return [*counts, *self._briefs(after, last)], last

    def usage(self, after: str) -> tuple[Counts, list[str], str] | None:
        """Returns the next slice's final sums, the ids of its estimated rows, and its end."""
        if (last := self._end_of_slice("usage", "created_at", after)) is None:
            return None
        return *self._usage_where("created_at > ? AND created_at <= ?", [after, last]), last

    def usage_again(self, ids: Sequence[str]) -> tuple[Counts, list[str], Counts]:
        """Returns the final sums of these rows, the ids of those still estimated, and their estimated sums."""
        these = f"id {in_clause(ids)}"
        return *self._usage_where(these, ids), self._spent(f"{these} AND state = 'estimated'", ids)

    def _usage_where(self, test: str, values: Sequence[str]) -> tuple[Counts, list[str]]:
        unsettled = self._sql(f"SELECT id FROM usage WHERE {test} AND state = 'estimated'", values).fetchall()
        return self._spent(f"{test} AND state = 'final'", values), [id_ for (id_,) in unsettled]

    def claims(self, after: int, since: str) -> tuple[Counts, int] | None:
        """Counts the next slice as `contradicted` or `undisputed`, by confidence in tenths."""
        if (last := self._end_of_slice("claims", "number", after)) is None:
            return None
        rows = self._sql(
            "SELECT created_at, agent, confidence, EXISTS (SELECT 1 FROM contradictions WHERE claim = claims.id) "
            "FROM claims WHERE number > ? AND number <= ? AND created_at >= ?",
            [after, last, since],
        )
        counts: Counts = []
        for time, agent, confidence, contradicted in rows:
            measure, band = "contradicted" if contradicted else "undisputed", str(min(9, int(confidence * 10)))
            counts.append((StatKey(time[:13], agent, measure, band), 1))
        return counts, last

    def newest_calls(self, since: str) -> list[tuple[str, str, str, str]]:
        """Each call's agent, tool, send time and end time."""
        return self._sql(
            "SELECT agent, tool, sent_at, calls.ended_at FROM runs JOIN calls ON calls.run = runs.id "
            f"WHERE {_NEWEST.format('runs')} AND sent_at >= ? AND calls.state IN ('succeeded', 'failed') "
            "ORDER BY runs.number DESC LIMIT ?",
            [SLICE, since, SLICE],
        ).fetchall()

    def newest_passages(self, since: str) -> list[tuple[str, str]]:
        """Each passage's agent and name."""
        return self._sql(
            "SELECT agent, name FROM attachments JOIN runs ON runs.id = attachments.run "
            f"WHERE {_NEWEST.format('attachments')} AND media_type = ? AND runs.created_at >= ?",
            [SLICE, PASSAGE, since],
        ).fetchall()

    def _end_of_slice(self, table: str, column: str, after: object) -> Any:
        some = f"SELECT {column} FROM {table} WHERE {column} > ? ORDER BY {column} LIMIT ?"
        return self._sql(f"SELECT MAX({column}) FROM ({some}) AS slice", [after, SLICE]).fetchone()[0]

    def _briefs(self, after: int, last: int) -> Iterator[tuple[StatKey, float]]:
        statement = "SELECT time, agent, data FROM audit WHERE seq > ? AND seq <= ? AND type = 'run.briefed'"
        for time, agent, data in self._sql(statement, [after, last]):
            for name, media_type in BRIEFS.items():
                if count := data.count(f'"media_type":"{media_type}"'):  # the data is canonical JSON
                    yield StatKey(time[:13], agent, name, ""), count

    def _spent(self, test: str, values: Sequence[str]) -> Counts:
        return [
            (StatKey(hour, agent, measure, model), amount)
            for hour, agent, model, *amounts in self._sql(_SPENT.format(test), values)
            for measure, amount in zip(SPENDING, amounts, strict=True)
            if amount
        ]
