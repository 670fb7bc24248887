"""The step records of playbook runs, and undos."""

from collections.abc import Sequence

from epicd.domain.playbooks import StepRecord, StepRecordKind
from epicd.domain.undos import Undo, UndoState
from epicd.store.delegation import DESCENDANTS
from epicd.store.rows import LockedRows, RowMapper
from epicd.store.sql import Table, in_clause

_OPEN = [state for state in UndoState if state.is_open]


class StepRecords(Table):
    _shape = RowMapper("step_records", StepRecord)

    def of(self, run: str, start: int = 0) -> list[StepRecord]:
        rows = self._sql(self._shape.select + "run = ? AND position >= ? ORDER BY position", [run, start])
        return [self._shape.decode(row) for row in rows]

    def of_kind(self, run: str, kind: StepRecordKind) -> list[StepRecord]:
        rows = self._sql(self._shape.select + "run = ? AND kind = ? ORDER BY position", [run, kind])
        return [self._shape.decode(row) for row in rows]

    def add(self, run: str, start: int, records: Sequence[StepRecord]) -> None:
        rows = [[run, position, *self._shape.encode(one).values()] for position, one in enumerate(records, start)]
        columns = ", ".join(self._shape.columns)
        self._many(f"INSERT INTO step_records (run, position, {columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def update(self, run: str, position: int, record: StepRecord) -> None:
        value = self._shape.encode(record)["value"]
        self._sql("UPDATE step_records SET value = ? WHERE run = ? AND position = ?", [value, run, position])

    def replace(self, run: str, records: Sequence[StepRecord]) -> None:
        self._sql("DELETE FROM step_records WHERE run = ?", [run])
        self.add(run, 0, records)


class Undos(LockedRows[Undo]):
    shape = RowMapper("undos", Undo)

    def locks_of(self, value: Undo) -> list[str | None]:
        return [value.run, value.dedupe_key]

    def page(self, *, past: int | None, limit: int, newest_first: bool = False, **equal: str | None) -> list[Undo]:
        """With no `state`, the open ones. Each state is read from the index, so that no query sorts them all."""
        found, wanted = list[Undo](), equal.pop("state", None)
        for state in [wanted] if wanted else _OPEN:
            found += super().page(past=past, limit=limit, newest_first=newest_first, state=state, **equal)
        return sorted(found, key=lambda undo: undo.number, reverse=newest_first)[:limit]

    def of_call(self, call: str) -> Undo | None:
        return self._first("call = ?", call)

    def of_family(self, run: str) -> list[Undo]:
        """The undos of the run and its descendants, newest first."""
        return self._select(f"run = ? OR run IN ({DESCENDANTS}) ORDER BY number DESC", run, run)

    def open_with_key(self, dedupe_key: str | None, *, besides: str = "") -> list[Undo]:
        test = f"dedupe_key = ? AND state {in_clause(_OPEN)} AND id <> ? ORDER BY number DESC LIMIT 100"
        return self._select(test, dedupe_key, *_OPEN, besides) if dedupe_key else []

    def following(self, id_: str) -> list[Undo]:
        return self._select("follows = ?", id_)

    def due(self, now: str, limit: int) -> list[str]:
        statement = "SELECT id FROM undos WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        return [id_ for (id_,) in self._sql(statement, [now, limit])]
