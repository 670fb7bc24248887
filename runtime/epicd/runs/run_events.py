"""Notifies a run's watchers of its audit records, its streaming answer and its transient events."""

import asyncio
import json
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import NamedTuple

from epicd.domain.chat import TextListener
from epicd.domain.errors import ConflictError
from epicd.domain.records import Record
from epicd.domain.values import Json

RELAYED_EVENTS, RELAYED_BYTES = 10_000, 16 << 20  # the most buffered: events for each run, bytes in all
_MAX_REMOTE_DRAFTS = 10_000


class TransientEvent(NamedTuple):
    number: int  # increases with each event
    after: int  # the seq of the last audit record before the event
    text: str  # JSON: its type and its data


class RunEvents:
    def __init__(self) -> None:
        self._watchers: defaultdict[str, dict[asyncio.Event, tuple[str, ...]]] = defaultdict(dict)
        self._drafts: dict[str, list[str]] = {}  # in memory only; just the final answer is stored
        self.stopped = False
        self._transient: OrderedDict[str, deque[TransientEvent]] = OrderedDict()  # in memory only
        self._count = self._bytes = self._seq = 0
        self._remote_drafts: OrderedDict[str, list[str]] = OrderedDict()  # drafts that other nodes are writing
        self.broadcast: Callable[[str, str], None] | None = None  # sends to the other nodes' `receive`

    def on_record(self, record: Record) -> None:
        self._seq = record.seq
        if record.type.startswith("run."):
            self._drafts.pop(record.run, None)
            self._remote_drafts.pop(record.run, None)
        self._notify(record.run, record.type)

    def begin(self, run: str) -> TextListener:
        draft = self._drafts[run] = []
        self._share("begin", run, None)

        def add(piece: str) -> None:
            if self._drafts.get(run) is not draft:
                raise ConflictError(f"{run} was cancelled or steered")
            if piece:
                draft.append(piece)
                self._notify(run, "answer.delta")
                self._share("piece", run, piece)

        return add

    def draft(self, run: str) -> list[str] | None:
        return self._drafts.get(run, self._remote_drafts.get(run))

    def publish(self, run: str, data: Json, type_: str = "remote.event") -> None:
        event = {"type": type_, "data": data}
        self._buffer(run, event)
        self._share("event", run, event)

    def receive(self, text: str) -> None:
        with suppress(ValueError):  # part of the message was lost
            match json.loads(text):
                case ["begin", str(run), _]:
                    self._remote_drafts[run] = []
                    if len(self._remote_drafts) > _MAX_REMOTE_DRAFTS:  # a late `begin` leaves a stale draft
                        self._remote_drafts.popitem(last=False)
                case ["piece", str(run), str(piece)] if run in self._remote_drafts:
                    self._remote_drafts[run].append(piece)
                    self._notify(run, "answer.delta")
                case ["event", str(run), dict(event)]:
                    self._buffer(run, event)

    def _share(self, kind: str, run: str, content: object) -> None:
        if self.broadcast:
            self.broadcast(run, json.dumps([kind, run, content]))

    def _buffer(self, run: str, event: Json) -> None:
        """Evicts the oldest events when full, so a slow reader misses some but blocks nothing."""
        self._count += 1
        buffered = self._transient.setdefault(run, deque())
        buffered.append(TransientEvent(self._count, self._seq, json.dumps(event)))
        self._transient.move_to_end(run)
        self._bytes += len(buffered[-1].text)
        while len(buffered) > RELAYED_EVENTS or self._bytes > RELAYED_BYTES:
            owner = run if len(buffered) > RELAYED_EVENTS else next(iter(self._transient))
            self._bytes -= len(self._transient[owner].popleft().text)
            if not self._transient[owner]:
                del self._transient[owner]
        self._notify(run, event["type"])

    def transient_since(self, run: str, past: int) -> list[TransientEvent]:
        return [*takewhile(lambda one: one.number > past, reversed(self._transient.get(run, ())))][::-1]

    @contextmanager
    def watching(self, run: str, *prefixes: str) -> Iterator[asyncio.Event]:
        """Yields an event that is set by each update whose type has one of the prefixes, and when the daemon stops."""
        event = asyncio.Event()
        self._watchers[run][event] = prefixes or ("",)
        try:
            yield event
        finally:
            del self._watchers[run][event]
            if not self._watchers[run]:
                del self._watchers[run]

    def stop(self) -> None:
        self.stopped = True
        for events in self._watchers.values():
            for event in events:
                event.set()

    def _notify(self, run: str, type_: str) -> None:
        for event, prefix in self._watchers.get(run, {}).items():
            if type_.startswith(prefix):
                event.set()
