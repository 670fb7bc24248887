"""Hands what all nodes commit to the event loop, in order. Its session serves as the node's heartbeat."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

import psycopg

from epicd.domain.rates import Bucket
from epicd.domain.records import Record
from epicd.store.cluster import MAX_FIRST_CLAIM
from epicd.store.database import Transaction
from epicd.store.postgres import listen_notify
from epicd.store.postgres.session import PostgresSession, PostgresSettings

_PAGE = 500
_POLL_SECONDS = 1
_FETCH_RATE = "30/s"  # beyond that, each fetch waits a little and gets many commits


class Follower:
    def __init__(
        self,
        database: PostgresSettings,
        head: int,
        soon: Callable[..., None],
        announce: Callable[[list[Record], set[int]], None],
    ) -> None:
        self._database = database
        self._soon = soon
        self._announce = announce
        self._fetched = self._announced = head
        self.process = secrets.randbelow(MAX_FIRST_CLAIM) + 1  # tells this process from others with the same node name
        self.own: set[str] = set()  # hashes of records that are written here and not yet announced
        self.label: Callable[[], str] = str  # how this node appears to the others
        self.on_message: Callable[[str], None] = lambda _text: None

    def on_commit(self, session: PostgresSession, added: list[Record]) -> None:
        """Called by a writer, so that listeners hear of its records before its caller goes on."""
        if added[0].seq <= self._fetched + 1:
            self._hand_to_loop(added)
            return
        with suppress(psycopg.Error):  # `run` then fetches them
            self._fetch(session.tx)

    def run(self, closed: threading.Event) -> None:
        while not closed.is_set():
            with closing(PostgresSession(self._database)) as session, suppress(psycopg.Error):
                self._follow(session, closed)
            closed.wait(_POLL_SECONDS / 4)

    def _follow(self, session: PostgresSession, closed: threading.Event) -> None:
        """Waits for other nodes' commits, and polls each second. It falls silent while the event loop is stuck."""
        assembler, messages = listen_notify.MessageAssembler(self.process), deque[str]()
        shown, loop_ran, bucket = None, threading.Event(), Bucket()
        listen_notify.listen(session, self.process)
        while session.connection.is_writable and not closed.is_set():
            if shown != (label := self.label()):
                listen_notify.set_label(session, shown := label)
            self._fetch(session.tx)
            while messages:
                self._soon(self.on_message, messages.popleft())
            loop_ran.clear()
            self._soon(loop_ran.set)
            closed.wait(bucket.take(_FETCH_RATE, None, time.monotonic()))
            while not (loop_ran.wait(_POLL_SECONDS) or closed.is_set()):
                pass
            deadline, heard = time.monotonic() + _POLL_SECONDS, False
            while not heard and (left := deadline - time.monotonic()) > 0:
                notifications = list(session.connection.notifies(timeout=left, stop_after=1))
                heard = assembler.assemble(notifications, messages)

    def _fetch(self, tx: Transaction) -> None:
        while records := tx.records.after(self._fetched, _PAGE):
            self._hand_to_loop(records)
            if len(records) < _PAGE:
                return

    def _hand_to_loop(self, records: list[Record]) -> None:
        """Called from several threads. The loop has every record up to `_fetched`, so it sees no gap."""
        self._soon(self._announce_new, records)
        self._fetched = max(self._fetched, records[-1].seq)

    def _announce_new(self, records: list[Record]) -> None:
        if records := [one for one in records if one.seq > self._announced]:
            self._announced = records[-1].seq
            foreign = {one.seq for one in records if one.hash not in self.own}
            self.own.difference_update([one.hash for one in records])
            self._announce(records, foreign)
