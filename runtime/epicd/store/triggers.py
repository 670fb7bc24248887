"""Trigger state, firings and automations."""

from collections.abc import Iterable, Mapping

from epicd.domain.triggers import Automation, Fire
from epicd.store.delegation import DESCENDANTS
from epicd.store.rows import RowMapper, Rows
from epicd.store.sql import Table


class Fires(Rows[Fire]):
    shape = RowMapper("fires", Fire)

    def find(self, trigger: str, occasion: str) -> Fire | None:
        return self._first("trigger = ? AND occasion = ?", trigger, occasion)

    def last(self, trigger: str) -> Fire | None:
        return next(iter(self.page(past=None, limit=1, newest_first=True, trigger=trigger)), None)

    def last_delivery(self, trigger: str) -> Fire | None:
        where = "trigger = ? AND occasion NOT LIKE ? ORDER BY number DESC LIMIT 1"
        return self._first(where, trigger, "manual-%")

    def release(self, trigger: str, occasion: str) -> None:
        """Keeps any row with this occasion, and lets the occasion be used again."""
        self._sql("UPDATE fires SET occasion = id WHERE trigger = ? AND occasion = ?", [trigger, occasion])

    def prune(self, before: str, limit: int) -> int:
        """Keeps each trigger's last automatic firing, however old, or a restart would take it for missed."""
        later = "SELECT 1 FROM fires WHERE trigger = fire.trigger AND number > fire.number"
        replaces_it = "(occasion NOT LIKE 'manual-%' OR fire.occasion LIKE 'manual-%')"
        old = f"SELECT id FROM fires AS fire WHERE created_at < ? AND EXISTS ({later} AND {replaces_it}) LIMIT ?"
        return self._sql(f"DELETE FROM fires WHERE id IN ({old})", [before, limit]).rowcount


class TriggerKeys(Table):
    """Which runs a trigger's `key` stands for. A key here is a hash of the trigger and the value."""

    def assign(self, run: str, key: str) -> None:
        self._sql("UPDATE runs SET trigger_key = ? WHERE id = ?", [key, run])

    def open_run(self, key: str) -> str | None:
        """A run that is being cancelled makes no more calls, so it does not hold up the next."""
        statement = "SELECT id FROM runs WHERE trigger_key = ? AND ended_at IS NULL AND cancelled_by IS NULL"
        return next((id_ for (id_,) in self._sql(statement, [key]).fetchall()), None)

    def open_run_beside(self, run: str) -> str | None:
        (key,) = self._sql("SELECT trigger_key FROM runs WHERE id = ?", [run]).fetchone()
        return self.open_run(key) if key else None

    def last_denial(self, key: str) -> tuple[str, str] | None:
        """The key's newest run, and when a person last denied a call of that run or of a run under it."""
        newest = self._sql("SELECT id FROM runs WHERE trigger_key = ? ORDER BY number DESC LIMIT 1", [key]).fetchone()
        statement = (
            f"SELECT MAX(ended_at) FROM calls WHERE (run = ? OR run IN ({DESCENDANTS})) AND state = 'denied' "
            "AND superseded = 'false' AND (SELECT state FROM approvals WHERE approvals.call = calls.id) = 'denied'"
        )
        denied_at = newest and self._sql(statement, [newest[0], newest[0]]).fetchone()[0]
        return (newest[0], denied_at) if denied_at else None

    def set_withdrawn(self, run: str, at: str | None) -> None:
        changes = "withdrawn_at IS NULL" if at else "withdrawn_at IS NOT NULL"
        self._sql(f"UPDATE runs SET withdrawn_at = ? WHERE id = ? AND {changes}", [at, run])

    def is_withdrawn(self, run: str) -> bool:
        return bool(self._sql("SELECT 1 FROM runs WHERE id = ? AND withdrawn_at IS NOT NULL", [run]).fetchone())


class Automations(Rows[Automation]):
    shape = RowMapper("automations", Automation)


class TriggerState(Table):
    def sync(self, specs: Mapping[str, str], now: str) -> dict[str, str]:
        """Stores these specs and deletes all others. Returns the time at which each spec took effect."""
        since = {}
        for id_, (spec, when) in self.active().items():
            if specs.get(id_) == spec:
                since[id_] = when
            else:
                self._sql("DELETE FROM seen_files WHERE trigger = ?", [id_])
                self._sql("DELETE FROM triggers WHERE id = ?", [id_])
        for id_ in specs.keys() - since.keys():
            self._sql("INSERT INTO triggers (id, spec, since) VALUES (?, ?, ?)", [id_, specs[id_], now])
        return dict.fromkeys(specs, now) | since

    def active(self) -> dict[str, tuple[str, str]]:
        """Each trigger's spec, and the time at which that spec took effect."""
        return {id_: (spec, since) for id_, spec, since in self._sql("SELECT id, spec, since FROM triggers")}

    def since(self, trigger: str) -> str | None:
        return self._value("SELECT since FROM triggers WHERE id = ?", trigger)

    def seen(self, trigger: str) -> dict[str, str]:
        return dict(self._sql("SELECT name, mark FROM seen_files WHERE trigger = ?", [trigger]).fetchall())

    def mark_seen(self, trigger: str, marks: Mapping[str, str]) -> None:
        self._many(
            "INSERT INTO seen_files (trigger, name, mark) VALUES (?, ?, ?) "
            "ON CONFLICT (trigger, name) DO UPDATE SET mark = excluded.mark",
            [(trigger, name, mark) for name, mark in marks.items()],
        )

    def forget_seen(self, trigger: str, names: Iterable[str]) -> None:
        self._many("DELETE FROM seen_files WHERE trigger = ? AND name = ?", [(trigger, name) for name in names])
