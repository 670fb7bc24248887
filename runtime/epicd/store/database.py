"""The interface of a store: transactions over the tables, and listeners for committed audit records."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future
from typing import Any, Literal, Protocol, TypeVar

from epicd.domain import times
from epicd.domain.errors import StoreError, StoreFullError
from epicd.domain.records import Record, RecordType
from epicd.store.agents import AgentGroups
from epicd.store.calendar import CalendarEvents
from epicd.store.cloud import Disclosures, Uploads, Usages
from epicd.store.cluster import Buckets, Metadata
from epicd.store.controls import Pauses, Pins
from epicd.store.jobs import Artifacts, Jobs
from epicd.store.logs import Logs
from epicd.store.memories import Memories
from epicd.store.messages import TaskMessages
from epicd.store.outbox import Outbox
from epicd.store.playbooks import StepRecords, Undos
from epicd.store.record_index import RecordIndex
from epicd.store.records import Records
from epicd.store.research import EmptyQueries, Ledger, ResearchLogs
from epicd.store.retention import RunRetention
from epicd.store.runs import Approvals, CallRows, Reviews, Runs
from epicd.store.sql import Connection
from epicd.store.state import StateKeys
from epicd.store.stats import Stats
from epicd.store.threads import Attachments, Threads
from epicd.store.tokens import BearerTokens, Codes
from epicd.store.triggers import Automations, Fires, TriggerKeys, TriggerState

log = logging.getLogger(__name__)
T = TypeVar("T")
Origin = Literal["here", "elsewhere", "anywhere"]
MAX_COMMIT_BATCH = 100


class LockNeededError(Exception):
    """The store catches this, and does the work again with these locks too. With none, it locks the whole store."""

    def __init__(self, names: frozenset[str] = frozenset()) -> None:
        self.names = names


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.connection: Any = connection  # for the store alone
        self._locks: frozenset[str] | None = None
        self.rolled_back: dict[str, str] = {}  # why, for each run that went ahead of a commit which then failed
        self.runs = Runs(connection)
        self.calls = CallRows(connection)
        self.approvals = Approvals(connection, self.lock)
        self.reviews = Reviews(connection)
        self.step_records = StepRecords(connection)
        self.undos = Undos(connection, self.lock)
        self.state_keys = StateKeys(connection)
        self.pins = Pins(connection)
        self.pauses = Pauses(connection)
        self.threads = Threads(connection)
        self.attachments = Attachments(connection)
        self.disclosures = Disclosures(connection)
        self.usages = Usages(connection)
        self.uploads = Uploads(connection)
        self.trigger_state = TriggerState(connection)
        self.trigger_keys = TriggerKeys(connection)
        self.logs = Logs(connection)
        self.fires = Fires(connection)
        self.automations = Automations(connection)
        self.jobs = Jobs(connection, self.lock)
        self.artifacts = Artifacts(connection, self.lock)
        self.memories = Memories(connection, self.lock)
        self.ledger = Ledger(connection)
        self.research_logs = ResearchLogs(connection)
        self.empty_queries = EmptyQueries(connection)
        self.calendar = CalendarEvents(connection)
        self.tokens = BearerTokens(connection)
        self.codes = Codes(connection)
        self.messages = TaskMessages(connection)
        self.stats = Stats(connection)
        self.outbox = Outbox(connection, self.lock)
        self.retention = RunRetention(connection)
        self.buckets = Buckets(connection)
        self.metadata = Metadata(connection)
        self.records = Records(connection)
        self.record_index = RecordIndex(connection)
        self.agent_groups = AgentGroups(connection)

    def begin(self, locks: frozenset[str] | None) -> None:
        """None stands for the whole store."""
        self._locks = locks
        self.records.begin(defer=locks is not None)

    def lock(self, *names: str | None) -> None:
        """Makes sure that the work holds these locks, for which it may begin again. None names no lock."""
        if self._locks is not None and (missing := frozenset(filter(None, names)) - self._locks):
            raise LockNeededError(missing)

    def lock_store(self) -> None:
        if self._locks is not None:
            raise LockNeededError


Work = Callable[[Transaction], Any]
WorkResult = tuple[Any, Exception | None]


class CommitHook(Protocol):
    """Called around each commit that adds audit records. `before_commit` has the audit chain to itself."""

    def before_commit(self, tx: Transaction) -> None: ...

    def after_commit(self, last: Record) -> None: ...


class Store(ABC):
    """A transaction has the whole store to itself, unless it names its locks. Records join the audit chain in turn.

    Work may run on another thread, and more than once. So it touches only the tables, and leaves the rest to listeners.
    """

    shared = False  # other daemons write to it too

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._listeners: list[tuple[Callable[[Record], None], Origin, Container[str] | None]] = []
        self.commit_hook: CommitHook | None = None
        self.halted: str | None = None  # why nothing more is recorded until a restart
        self._write_failed = False

    def listen(
        self, listener: Callable[[Record], None], origin: Origin = "anywhere", types: Sequence[RecordType] | None = None
    ) -> None:
        """The listener gets each such audit record after its commit, in order, on the event loop."""
        self._listeners.append((listener, origin, types))

    @abstractmethod
    async def transact(self, work: Callable[[Transaction], T], *, run: str | None = None, lock: str | None = None) -> T:
        """All of the work is committed, or none of it.

        In a cluster, work that gives a `run` or a `lock` waits only for work on that run's family, or with that lock.
        Before it changes another run, or decides on rows that other work may change, it calls `tx.lock`.
        """

    async def transact_ahead(self, work: Callable[[Transaction], T], *, run: str) -> T:
        """May return before the commit, so that the run's next work can share it. Only for work that can be done again.

        It sees all the work that was asked for before. If the commit fails, the run appears in `tx.rolled_back`.
        """
        return await self.transact(work, run=run)

    async def write_fault(self) -> str | None:
        """Why the store cannot be written, or None. After a failed write, probes with a small write."""
        if self._write_failed and not self.halted:
            try:
                await self.transact(lambda tx: tx.metadata.put("last probe", times.now()))
            except StoreError as error:
                return str(error)
            self._write_failed = False
        return self.halted

    async def transact_until_stored(
        self,
        work: Callable[[Transaction], T],
        what: str,
        if_full: Callable[[Transaction], T] | None = None,
        *,
        run: str,
    ) -> T:
        """Retries while the store is unavailable. For recording an effect that has already happened.

        `if_full` is smaller work that is done instead if the disk has room for it, but not for `work`.
        """
        while True:
            try:
                try:
                    return await self.transact(work, run=run)
                except StoreFullError:
                    if if_full is None:
                        raise
                    return await self.transact(if_full, run=run)
            except StoreError as error:
                log.error("cannot record %s, and will try again: %s", what, error)
                await asyncio.sleep(1)

    @abstractmethod
    async def read(self, work: Callable[[Transaction], T]) -> T:
        """For work that changes nothing, and so need not wait for a commit."""

    async def read_page(self, work: Callable[[Transaction], T]) -> T:
        """For each page of a long scan. Other tasks run before it."""
        await asyncio.sleep(0)
        return await self.read(work)

    @abstractmethod
    def transact_blocking(self, work: Callable[[Transaction], T], *, lock: str | None = None) -> T:
        """For long jobs that run on their own thread."""

    @abstractmethod
    def read_blocking(self, work: Callable[[Transaction], T]) -> T: ...

    def erase_old_versions(self) -> None:  # noqa: B027
        """Removes overwritten values from the database's files, where the database allows that."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _transaction_lost(self, tx: Transaction) -> bool: ...

    @abstractmethod
    def _translate_error(self, error: Exception) -> Exception:
        """Turns a database error into an EpicdError, and returns any other error unchanged."""

    def _do_in_savepoint(self, work: Work, tx: Transaction) -> WorkResult:
        """Rolls back only this work if it raises. Raises if the whole transaction is lost."""
        added, deferred = len(tx.records.added), len(tx.records.deferred)
        tx.connection.execute("SAVEPOINT work")
        try:
            outcome: WorkResult = work(tx), None
        except Exception as error:
            if self._transaction_lost(tx):
                raise
            tx.connection.execute("ROLLBACK TO work")
            del tx.records.added[added:], tx.records.deferred[deferred:]
            outcome = None, self._translate_error(error)
        tx.connection.execute("RELEASE work")
        return outcome

    def _announce(self, records: list[Record], foreign: Container[int] = ()) -> None:
        for record in records:
            skipped = "here" if record.seq in foreign else "elsewhere"
            for listener, origin, types in self._listeners:
                if origin != skipped and (types is None or record.type in types):
                    listener(record)


def resolve_future(done: asyncio.Future[Any] | Future[Any], result: object, failure: BaseException | None) -> None:
    if done.cancelled():
        return
    if failure:
        done.set_exception(RuntimeError(repr(failure)) if isinstance(failure, StopIteration) else failure)
    else:
        done.set_result(result)
