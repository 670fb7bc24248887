"""Tells those who follow a run of its records, of its answer while that is being written, and of passing events."""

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

RELAYED_EVENTS, RELAYED_BYTES = 10_000, 16 << 20  # that are kept, of one run and of all
_HEARD_DRAFTS = 10_000


class TransientEvent(NamedTuple):
    number: int  # rises with each
    after: int  # the last audit record before it
    text: str  # JSON: its type and its data


class RunEvents:
    def __init__(self) -> None:
        self._watchers: defaultdict[str, dict[asyncio.Event, tuple[str, ...]]] = defaultdict(dict)
        self._drafts: dict[str, list[str]] = {}  # never stored: only a whole answer is
        self.stopped = False
        self._relayed: OrderedDict[str, deque[TransientEvent]] = OrderedDict()  # never stored either
        self._count = self._bytes = self._seq = 0
        self._heard: OrderedDict[str, list[str]] = OrderedDict()  # the drafts that other nodes write
        self.broadcast: Callable[[str], None] | None = None  # with the other nodes, which `hear` it

    def on_record(self, record: Record) -> None:
        self._seq = record.seq
        if record.type.startswith("run."):
            self._drafts.pop(record.run, None)
            self._heard.pop(record.run, None)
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
        return self._drafts.get(run, self._heard.get(run))

    def publish(self, run: str, data: Json, type_: str = "remote.event") -> None:
        event = {"type": type_, "data": data}
        self._keep(run, event)
        self._share("event", run, event)

    def receive(self, text: str) -> None:
        with suppress(ValueError):  # a part of it was lost
            match json.loads(text):
                case ["begin", str(run), _]:
                    self._heard[run] = []
                    if len(self._heard) > _HEARD_DRAFTS:  # word of a beginning may come after that of its end
                        self._heard.popitem(last=False)
                case ["piece", str(run), str(piece)] if run in self._heard:
                    self._heard[run].append(piece)
                    self._notify(run, "answer.delta")
                case ["event", str(run), dict(event)]:
                    self._keep(run, event)

    def _share(self, kind: str, run: str, content: object) -> None:
        if self.broadcast:
            self.broadcast(json.dumps([kind, run, content]))

    def _keep(self, run: str, event: Json) -> None:
        """The oldest make room, so a slow reader misses some and holds up nothing."""
        self._count += 1
        kept = self._relayed.setdefault(run, deque())
        kept.append(TransientEvent(self._count, self._seq, json.dumps(event)))
        self._relayed.move_to_end(run)
        self._bytes += len(kept[-1].text)
        while len(kept) > RELAYED_EVENTS or self._bytes > RELAYED_BYTES:
            owner = run if len(kept) > RELAYED_EVENTS else next(iter(self._relayed))
            self._bytes -= len(self._relayed[owner].popleft().text)
            if not self._relayed[owner]:
                del self._relayed[owner]
        self._notify(run, event["type"])

    def transient_since(self, run: str, past: int) -> list[TransientEvent]:
        return [*takewhile(lambda one: one.number > past, reversed(self._relayed.get(run, ())))][::-1]

    @contextmanager
    def watching(self, run: str, *prefixes: str) -> Iterator[asyncio.Event]:
        """The event is set by each news of the run whose type begins so, and when the daemon stops."""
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
