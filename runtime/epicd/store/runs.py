"""Runs, calls, approvals and reviews."""

import json
from collections.abc import Collection

from epicd.domain.approvals import Approval, ApprovalState, Review
from epicd.domain.calls import Call, CallState
from epicd.domain.runs import Run, RunFilter, RunState
from epicd.store.cluster import RunClaims
from epicd.store.delegation import DESCENDANTS, Ancestry, RemoteTasks, descendants_of_any, flagged_under
from epicd.store.rows import LockedRows, RowMapper, Rows, column_tests
from epicd.store.sql import Connection, in_clause


class Runs(Rows[Run]):
    shape = RowMapper("runs", Run)
    compared = ("state", "claim")

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.ancestry = Ancestry(connection)
        self.claims = RunClaims(connection)

    def ancestors(self, run: Run) -> list[Run]:
        """The run's ancestors, root first."""
        among = "id IN (SELECT above FROM ancestors WHERE run = ?) ORDER BY number"
        return self._select(among, run.id) if run.parent else []

    def passing(self, ids: Collection[str], among: RunFilter) -> set[str]:
        # Compared in the result, since in WHERE the database might read every run in that state.
        tests = column_tests(vars(among))
        statement = f"SELECT id, {' AND '.join(tests) or 'TRUE'} FROM runs WHERE id {in_clause(ids)}"
        return {id_ for id_, passes in self._sql(statement, [*tests.values(), *ids]) if passes}

    def active(self) -> list[tuple[str, str, str | None]]:
        """The id, agent and trigger of each queued or running run."""
        statement = "SELECT id, agent, trigger FROM runs WHERE state IN (?, ?) ORDER BY number"
        return self._sql(statement, [RunState.QUEUED, RunState.RUNNING]).fetchall()

    def waiting(self) -> list[str]:
        return [id_ for (id_,) in self._sql("SELECT id FROM runs WHERE state = ? ORDER BY number", [RunState.WAITING])]

    def next_deadline(self, id_: str) -> str | None:
        """The earliest of the run's wake time and the expiry of its pending approvals."""
        statement = (
            "SELECT MIN(moment) FROM (SELECT wake_at AS moment FROM runs WHERE id = ? "
            "UNION SELECT expires_at FROM approvals WHERE run = ? AND state = 'pending') AS deadlines"
        )
        return self._value(statement, id_, id_)

    def active_of(self, trigger: str) -> str | None:
        statement = (
            "SELECT id FROM runs WHERE trigger = ? AND state IN (?, ?) "
            "UNION ALL SELECT id FROM runs WHERE waits_for = 'server' AND trigger = ? LIMIT 1"
        )
        return self._value(statement, trigger, RunState.QUEUED, RunState.RUNNING, trigger)

    def moves_by(self, id_: str, moment: str) -> bool:
        """Whether the run or a descendant is active, or is to be woken by then."""
        moves = "(state IN ('queued', 'running') OR wake_at <= ?)"
        statement = f"SELECT 1 FROM runs WHERE (id = ? OR id IN ({DESCENDANTS})) AND {moves} LIMIT 1"
        return self._sql(statement, [id_, id_, moment]).fetchone() is not None

    def child_of_call(self, call: str) -> Run | None:
        return self._first("parent = ?", call)

    def with_ticket(self, ticket: str) -> list[Run]:
        """The runs of this gateway request whose outcome has not been sent to the client."""
        return self._select("ticket = ? ORDER BY number", ticket)

    def set_ticket(self, id_: str, ticket: str | None) -> None:
        self._sql("UPDATE runs SET ticket = ? WHERE id = ?", [ticket, id_])

    def state_of(self, id_: str) -> RunState:
        return RunState(self._sql("SELECT state FROM runs WHERE id = ?", [id_]).fetchone()[0])

    def interruptions(self, id_: str) -> tuple[str | None, int, int] | None:
        """Who cancelled the run, its number of steering messages, and its claim."""
        row = self._sql("SELECT cancelled_by, steering, claim FROM runs WHERE id = ?", [id_]).fetchone()
        return (row[0], len(json.loads(row[1])), row[2]) if row else None

    def blocked(self) -> list[Run]:
        """The waiting runs that a pause may be holding."""
        return self._select("wake_at IS NOT NULL AND waits_for = 'person' ORDER BY number")

    def due(self, now: str, limit: int) -> list[Run]:
        return self._select("wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit)

    def save_definition(self, hash_: str, body: str) -> None:
        if not self._value("SELECT 1 FROM definitions WHERE hash = ?", hash_):  # most runs of an agent share one
            self._sql("INSERT INTO definitions (hash, body) VALUES (?, ?) ON CONFLICT DO NOTHING", [hash_, body])

    def definition(self, hash_: str) -> str:
        return str(self._sql("SELECT body FROM definitions WHERE hash = ?", [hash_]).fetchone()[0])


class CallRows(Rows[Call]):
    shape = RowMapper("calls", Call)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.remote = RemoteTasks(connection)

    def of(self, run: str, start: int = 0) -> list[Call]:
        return self._select("run = ? AND position >= ? ORDER BY position", run, start)

    def drop_secrets(self, run: str) -> None:
        self._sql("UPDATE calls SET withheld = NULL WHERE run = ? AND withheld IS NOT NULL", [run])

    def open_of(self, run: str) -> list[Call]:
        return self._select("run = ? AND state IN ('held', 'running', 'unknown') ORDER BY position", run)

    def state_of(self, id_: str) -> CallState | None:
        row = self._sql("SELECT state FROM calls WHERE id = ?", [id_]).fetchone()
        return CallState(row[0]) if row else None

    def awaiting_server(self, server: str, limit: int) -> list[Call]:
        return self._select("awaited_server = ? LIMIT ?", server, limit)

    def awaiting_call(self, call: str) -> list[Call]:
        return self._select("awaited_call = ? ORDER BY created_at", call)

    def of_descendants(self, runs: list[str]) -> list[Call]:
        return self._select(f"run IN ({descendants_of_any(runs)}) ORDER BY run, position", *runs)

    def flagged_under(self, runs: list[str]) -> list[Call]:
        return self._select(flagged_under(runs), *runs, *runs)

    def count_of(self, run: str) -> int:
        return int(self._sql("SELECT COALESCE(MAX(position) + 1, 0) FROM calls WHERE run = ?", [run]).fetchone()[0])

    def runs_with_unknown(self) -> list[str]:
        """The runs that have a call whose outcome is unknown."""
        return [run for (run,) in self._sql("SELECT run FROM calls WHERE state = 'unknown' ORDER BY created_at")]

    def unknown_from_trigger(self, trigger: str, tool: str) -> list[Call]:
        family = "SELECT calls.run UNION SELECT above FROM ancestors WHERE ancestors.run = calls.run"
        from_it = f"EXISTS (SELECT 1 FROM runs WHERE runs.id IN ({family}) AND runs.trigger = ?)"
        return self._select(f"state = 'unknown' AND tool = ? AND {from_it}", tool, trigger)


class Approvals(LockedRows[Approval]):
    shape = RowMapper("approvals", Approval)

    def locks_of(self, value: Approval) -> list[str]:
        return [value.run]

    def of(self, call: str) -> Approval | None:
        return self._first("call = ?", call)

    def pending_for(self, calls: list[str]) -> dict[str, str]:
        """The id of each pending approval, by its call."""
        statement = f"SELECT call, id, state FROM approvals WHERE call {in_clause(calls)}"
        return {call: id_ for call, id_, state in self._sql(statement, calls) if state == "pending"} if calls else {}

    def voted_in(self, run: str) -> list[Approval]:
        return self._select("run = ? AND votes <> '[]'", run)

    def pending_in(self, batch: str, limit: int) -> list[Approval]:
        return self.page(past=None, limit=limit, batch=batch, state=ApprovalState.PENDING)

    def head_of(self, batch: str) -> tuple[int | None, int]:
        """The number of the batch's oldest pending approval, and how many are pending."""
        statement = "SELECT MIN(number), COUNT(*) FROM approvals WHERE batch = ? AND state = 'pending'"
        oldest, count = self._sql(statement, [batch]).fetchone()
        return oldest, count

    def pending_under(self, run: str) -> list[str]:
        """The ids of those that the run and its descendants wait for, oldest first."""
        statement = f"SELECT id, state FROM approvals WHERE run = ? OR run IN ({DESCENDANTS}) ORDER BY number"
        return [id_ for id_, state in self._sql(statement, [run, run]) if state == "pending"]

    def newest_call(self, dedupe_key: str) -> str | None:
        return self._value("SELECT call FROM approvals WHERE dedupe_key = ? ORDER BY number DESC LIMIT 1", dedupe_key)

    def overdue(self, now: str, limit: int) -> list[Approval]:
        return self._select("state = 'pending' AND expires_at <= ? ORDER BY expires_at LIMIT ?", now, limit)

    def overdue_in(self, run: str, now: str) -> list[Approval]:
        return self._select("run = ? AND state = 'pending' AND expires_at <= ? ORDER BY number", run, now)


class Reviews(Rows[Review]):
    shape = RowMapper("reviews", Review)

    def remove_pending(self, call: str) -> None:
        self._sql("DELETE FROM reviews WHERE call = ? AND state = 'pending'", [call])

    def exists_for(self, call: str) -> bool:
        return self._sql("SELECT 1 FROM reviews WHERE call = ?", [call]).fetchone() is not None
