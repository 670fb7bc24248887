"""Empty tables of either kind, and rows to put in them."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import MISSING, fields
from functools import cache

from epicd.domain.approvals import Approval, Review, Terms
from epicd.domain.calendar import CalendarEvent
from epicd.domain.callers import Caller, LoginCode, Token
from epicd.domain.calls import Call, CallState, Trust
from epicd.domain.cloud import SentPrompt, Upload, Usage
from epicd.domain.delegation import RemoteTask
from epicd.domain.jobs import Artifact, Job
from epicd.domain.memories import Memory
from epicd.domain.notices import Notice
from epicd.domain.records import Record
from epicd.domain.research import Claim, EmptyQuery
from epicd.domain.runs import Envelope, Run
from epicd.domain.threads import Attachment, Thread
from epicd.domain.triggers import Automation, Fire
from epicd.store.database import Transaction
from epicd.store.messages import TaskMessage
from epicd.store.migrations import migrate

ANN = Caller("ann", -(1 << 47))
_USUAL = {
    "agent": "a",
    "caller": ANN,
    "creator": ANN,
    "envelope": Envelope(scopes=("*",), endpoints=None, expires_at="9"),
    "terms": Terms(seconds=1.0),
    "owner_uid": ANN.uid,
    "sender": ANN.uid,
    "size": 1 << 40,
    "count": 1,
    "trust": Trust.INTERNAL,
    **dict.fromkeys(("importance", "confidence", "weight"), 0.1),
    **dict.fromkeys(("citations", "scopes"), ()),
    **{name: {} for name in ("arguments", "sources", "source", "contract", "schedule")},
}


def _maker(model, **own):
    """What a test does not give, and has no default, is a usual value or else empty text."""
    needed = [one.name for one in fields(model) if one.default is one.default_factory is MISSING]
    usual = {name: _USUAL.get(name, "") for name in needed} | own
    key = "uid" if model is CalendarEvent else "id"
    return lambda id_, **given: model(**usual | {key: id_} | given)


approval, artifact, attachment, automation = map(_maker, (Approval, Artifact, Attachment, Automation))
claim, code, disclosed, empty_query, event, job = map(
    _maker, (Claim, LoginCode, SentPrompt, EmptyQuery, CalendarEvent, Job)
)
message, notice, remote_task, review, run = map(_maker, (TaskMessage, Notice, RemoteTask, Review, Run))
thread, token, usage = map(_maker, (Thread, Token, Usage))
call, fire = _maker(Call, state=CallState.HELD), _maker(Fire, state="started")
memory, upload = _maker(Memory, kind="saved"), _maker(Upload, kind="file")


def record(seq, **given):
    return Record(**dict.fromkeys(Record._fields, "") | {"seq": seq, "v": 1, "hash": f"h{seq}"} | given)


def add_run(tx, id_, **given):
    tx.runs.save_definition("", "{}")
    return tx.runs.add(run(id_, **given))


def add_call(tx, id_, run_id, **given):
    return tx.calls.add(call(id_, run=run_id, position=tx.calls.count_of(run_id), **given))


def ids(rows):
    return [row.id for row in rows]


def same(found, wanted):
    """Equal, in the same order and of the same types: 1 is neither 1.0 nor True."""
    assert repr(found) == repr(wanted)


@cache
def _empty():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection)
        return connection.serialize()


@contextmanager
def in_sqlite():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.deserialize(_empty())
        connection.execute("PRAGMA foreign_keys = ON")
        yield Transaction(connection)


@contextmanager
def in_postgres(session):
    """Nothing is kept."""
    with session.writing() as tx:
        session.execute("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")  # a rollback leaves these
        yield tx
        session.connection.rollback()
