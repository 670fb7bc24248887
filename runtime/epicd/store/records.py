"""The audit table. Rows are added at one end and pruned at the other; nothing updates one."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from epicd.domain.record_search import CallRecord
from epicd.domain.records import Record
from epicd.domain.values import Json
from epicd.store.sql import Connection, Table, in_clause

_COLUMNS = ", ".join(Record._fields)
_INSERT = f"INSERT INTO audit ({_COLUMNS}) VALUES ({', '.join('?' * len(Record._fields))})"
_APPROVING = ("approval.voted", "approval.approved")
_SIZE = "LENGTH(data) + LENGTH(type) + LENGTH(actor) + LENGTH(run) + LENGTH(agent) + LENGTH(tool) + 280"
Link = Callable[[tuple[int, str] | None], Record]  # makes the record that follows the one with this number and hash


class Records(Table):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.begin(defer=False)

    def begin(self, *, defer: bool) -> None:
        self._defer = defer
        self._seal: list[str | None] = []  # the head's seal, if it came with the head
        self.added: list[Record] = []
        self.deferred: list[Link] = []

    def append(self, link: Link) -> None:
        """Work that shares the store cannot know the head, so its records join the chain just before the commit."""
        if self._defer:
            self.deferred.append(link)
        else:
            self.add(link(self.head()))

    def link_deferred(self) -> None:
        newest = "SELECT {} FROM audit ORDER BY seq DESC LIMIT 1".format
        statement = f"SELECT ({newest('seq')}), ({newest('hash')}), (SELECT seal FROM audit_head)"
        seq, hash_, *self._seal = self._sql(statement).fetchone()
        head = (seq, hash_) if seq else None
        for link in self.deferred:
            self.add(record := link(head))
            head = record.seq, record.hash

    def add(self, record: Record) -> None:
        self._sql(_INSERT, record)
        self.added.append(record)

    def head(self) -> tuple[int, str] | None:
        if self.added:
            return self.added[-1].seq, self.added[-1].hash
        row: tuple[int, str] | None = self._sql("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1").fetchone()
        return row

    def head_seal(self) -> str | None:
        return self._seal[0] if self._seal else self._value("SELECT seal FROM audit_head")

    def seal_head(self, seal: str) -> None:
        statement = "INSERT INTO audit_head VALUES (1, ?) ON CONFLICT (only_row) DO UPDATE SET seal = excluded.seal"
        self._sql(statement, [seal])

    def first(self) -> int | None:
        return self._value("SELECT MIN(seq) FROM audit")

    def hash_at(self, seq: int) -> str | None:
        return self._value("SELECT hash FROM audit WHERE seq = ?", seq)

    def between(self, after: int, through: int) -> list[Record]:
        return self._select("seq > ? AND seq <= ?", after, through)

    def of_run(self, run: str, after: int, through: int) -> list[Record]:
        return self._select("run = ? AND seq > ? AND seq <= ?", run, after, through)

    def at(self, seqs: Sequence[int]) -> list[Record]:
        return self._select(f"seq {in_clause(seqs)}", *seqs)

    def runs_at(self, seqs: Sequence[int]) -> dict[int, str]:
        return dict(self._sql(f"SELECT seq, run FROM audit WHERE seq {in_clause(seqs)}", seqs).fetchall())

    def times(self, after: int, through: int) -> list[tuple[int, str]]:
        return self._sql("SELECT seq, time FROM audit WHERE seq > ? AND seq <= ?", [after, through]).fetchall()

    def with_calls(self, records: Sequence[Record]) -> list[CallRecord]:
        """Gives each record about a call that call's arguments and approvers. The records must be close together."""
        parsed = [(record, _data(record)) for record in records]
        firsts = {data["call"]: record for record, data in reversed(parsed) if _is_about_a_call(data)}
        arguments, votes = self._decisions(firsts, records[-1].seq) if firsts else ({}, {})
        found = []
        for record, data in parsed:
            call = data["call"] if _is_about_a_call(data) else ""
            voted = votes.get(call, []) if record.type.startswith("approval.") else []
            approvers = tuple(vote.actor for vote in voted if vote.seq <= record.seq)
            found.append(CallRecord(record, data, data.get("arguments", arguments.get(call)), approvers))
        return found

    def _decisions(self, firsts: Mapping[str, Record], through: int) -> tuple[Json, dict[str, list[Record]]]:
        """Reads back in growing steps until each call's decision is found, since one run may have 50,000 calls."""
        arguments: Json = {}
        votes: defaultdict[str, list[Record]] = defaultdict(list)
        missing, oldest, reach = dict(firsts), self.first() or 0, 64
        while missing and through >= oldest:
            after = min(through, *(one.seq for one in missing.values())) - reach
            runs = {one.run for one in missing.values()}
            test = f"run {in_clause(runs)} AND seq > ? AND seq <= ? AND type IN ('call.decided', ?, ?)"
            for record in reversed(self._select(test, *runs, after, through, *_APPROVING)):
                data = _data(record)
                if not (first := missing.get(call := str(data.get("call")))):
                    continue
                if record.type in _APPROVING:
                    votes[call].insert(0, record)
                elif record.seq <= first.seq:
                    arguments[call] = data.get("arguments")
                    del missing[call]
            through, reach = after, reach * 16
        return arguments, votes

    def sender(self, run: str, call: str) -> str | None:
        """The node that last sent the call, in a cluster."""
        statement = (
            "SELECT data FROM audit WHERE run = ? AND type IN ('call.dispatched', 'call.retried') ORDER BY seq DESC"
        )
        sendings = (json.loads(data) for (data,) in self._sql(statement, [run]).fetchall())
        return next((one.get("node") for one in sendings if one["call"] == call), None)

    def after(self, seq: int, limit: int) -> list[Record]:
        rows = self._sql(f"SELECT {_COLUMNS} FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", [seq, limit])
        return list(map(Record._make, rows))

    def sizes(self, after: int, through: int) -> list[tuple[int, str, int]]:
        """Each record's number, time and approximate size in an export."""
        statement = f"SELECT seq, time, {_SIZE} FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq"
        return self._sql(statement, [after, through]).fetchall()

    def prune(self, through: int, limit: int) -> int:
        statement = "DELETE FROM audit WHERE seq IN (SELECT seq FROM audit WHERE seq <= ? ORDER BY seq LIMIT ?)"
        return self._sql(statement, [through, limit]).rowcount

    def cursor(self, name: str, unset: int = 0) -> int:
        row = self._sql("SELECT seq FROM cursors WHERE name = ?", [name]).fetchone()
        return row[0] if row else unset

    def move_cursor(self, name: str, seq: int) -> None:
        statement = "INSERT INTO cursors (name, seq) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET seq = excluded.seq"
        self._sql(statement, [name, seq])

    def _select(self, test: str, *values: object) -> list[Record]:
        return list(map(Record._make, self._sql(f"SELECT {_COLUMNS} FROM audit WHERE {test} ORDER BY seq", values)))


def _data(record: Record) -> Json:
    """A damaged record must not stop a migration or a search. Verification reports it."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(record.data), dict):
            return data
    return {"unreadable": record.data}


def _is_about_a_call(data: Json) -> bool:
    return isinstance(data.get("call"), str)
