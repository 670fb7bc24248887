"""What every store offers: transactions over the tables, and word of each audit record that is committed."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future
from typing import Any, Literal, Protocol, TypeVar

from epicd.domain.records import Record
from epicd.store.calendar import Calendar
from epicd.store.cloud import Disclosures, Uploads, Usages
from epicd.store.cluster import Buckets, Facts
from epicd.store.controls import Pauses, Pins
from epicd.store.figures import Figures
from epicd.store.jobs import Artifacts, Jobs
from epicd.store.memories import Memories
from epicd.store.messages import Messages
from epicd.store.outbox import Outbox
from epicd.store.records import Records
from epicd.store.research import EmptyQueries, Ledger
from epicd.store.retention import Retention
from epicd.store.runs import Approvals, Calls, Reviews, Runs
from epicd.store.sql import Connection
from epicd.store.threads import Attachments, Threads
from epicd.store.tokens import Codes, Tokens
from epicd.store.triggers import Arming, Automations, Fires

T = TypeVar("T")
Origin = Literal["here", "elsewhere", "anywhere"]
MOST_IN_A_COMMIT = 100


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.runs = Runs(connection)
        self.calls = Calls(connection)
        self.approvals = Approvals(connection)
        self.reviews = Reviews(connection)
        self.pins = Pins(connection)
        self.pauses = Pauses(connection)
        self.threads = Threads(connection)
        self.attachments = Attachments(connection)
        self.disclosures = Disclosures(connection)
        self.usages = Usages(connection)
        self.uploads = Uploads(connection)
        self.arming = Arming(connection)
        self.fires = Fires(connection)
        self.automations = Automations(connection)
        self.jobs = Jobs(connection)
        self.artifacts = Artifacts(connection)
        self.memories = Memories(connection)
        self.ledger = Ledger(connection)
        self.empty_queries = EmptyQueries(connection)
        self.calendar = Calendar(connection)
        self.tokens = Tokens(connection)
        self.codes = Codes(connection)
        self.messages = Messages(connection)
        self.figures = Figures(connection)
        self.outbox = Outbox(connection)
        self.retention = Retention(connection)
        self.buckets = Buckets(connection)
        self.facts = Facts(connection)
        self.records = Records(connection)


Work = Callable[[Transaction], Any]
Outcome = tuple[Any, Exception | None]


class Guard(Protocol):
    """Called under the store's lock, around each commit that adds audit records."""

    def before_commit(self, tx: Transaction) -> None: ...

    def after_commit(self, last: Record) -> None: ...


class Store(ABC):
    """Transactions run one at a time, so the audit chain has one writer and cannot fork.

    Work may run on another thread, and more than once. So it touches only the tables, and leaves the rest to listeners.
    """

    shared = False  # other daemons write to it too

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._listeners: list[tuple[Callable[[Record], None], Origin]] = []
        self.guard: Guard | None = None

    def listen(self, listener: Callable[[Record], None], origin: Origin = "anywhere") -> None:
        """It is told of each audit record written there, in order and on the event loop, once that is committed."""
        self._listeners.append((listener, origin))

    @abstractmethod
    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """All of the work is committed, or none of it."""

    @abstractmethod
    async def read(self, work: Callable[[Transaction], T]) -> T:
        """For work that changes nothing, and so need not wait for a commit."""

    @abstractmethod
    def transact_blocking(self, work: Callable[[Transaction], T]) -> T:
        """For long jobs that have a thread of their own."""

    @abstractmethod
    def read_blocking(self, work: Callable[[Transaction], T]) -> T: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _has_lost_its_transaction(self) -> bool: ...

    @abstractmethod
    def _explained(self, error: Exception) -> Exception:
        """The database's own errors as ours, and any other as it is."""

    def _do_each(self, works: Sequence[Work], connection: Connection, tx: Transaction) -> list[Outcome]:
        """Work that raises is undone alone, unless the others' is lost with it or it has no others."""
        if len(works) == 1:
            return [(works[0](tx), None)]
        outcomes: list[Outcome] = []
        for work in works:
            before = len(tx.records.added)
            connection.execute("SAVEPOINT work")
            try:
                outcomes.append((work(tx), None))
            except Exception as error:
                if self._has_lost_its_transaction():
                    raise
                connection.execute("ROLLBACK TO work")
                del tx.records.added[before:]
                outcomes.append((None, self._explained(error)))
            connection.execute("RELEASE work")
        return outcomes

    def _announce(self, records: list[Record], foreign: Container[int] = ()) -> None:
        for record in records:
            deaf = "here" if record.seq in foreign else "elsewhere"
            for listener, origin in self._listeners:
                if origin != deaf:
                    listener(record)


def hand_over(done: asyncio.Future[Any] | Future[Any], result: object, failure: BaseException | None) -> None:
    if done.cancelled():
        return
    if failure:
        done.set_exception(RuntimeError(repr(failure)) if isinstance(failure, StopIteration) else failure)
    else:
        done.set_result(result)
