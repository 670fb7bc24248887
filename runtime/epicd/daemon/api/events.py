"""The server-sent event stream of a run: audit records, answer deltas and remote agents' events."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial

from starlette.responses import Response, StreamingResponse

from epicd.audit import chain
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import InvalidError
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.runs.run_events import RunEvents, TransientEvent
from epicd.runs.visibility import visible_run
from epicd.store.database import Store, Transaction

_KEEPALIVE_SECONDS = 15
_LAST_SEQ = 2**62


@dataclass(frozen=True)
class EventsApi:
    store: Store
    run_events: RunEvents

    @operation("Follow a run", ("text/event-stream",))
    async def events(self, req: ApiRequest) -> Response:
        """The stream stays open while the run waits, and ends with the run."""
        resumed = req.http.headers.get("last-event-id", "").strip() or "0"
        if not (resumed.isascii() and resumed.isdigit() and len(resumed) < 19):
            raise InvalidError("Last-Event-ID must be the id of an event")
        await self.store.read(partial(_read, req, _LAST_SEQ))  # a missing run is a 404, not an empty stream
        return StreamingResponse(
            self._stream(req, int(resumed)), media_type="text/event-stream", headers={"cache-control": "no-store"}
        )

    async def _stream(self, req: ApiRequest, after: int) -> AsyncIterator[str]:
        draft, resumed, last_sent = _DraftCursor(), after, 0
        with self.run_events.watching(req.id) as changed:
            while True:
                changed.clear()
                run, records = await self.store.read(partial(_read, req, after))
                ending = {"type": f"run.{run.state}", "state": run.state, "answer": req.redact(run.answer)}
                remote = deque(
                    one for one in self.run_events.transient_since(req.id, last_sent) if one.after >= resumed
                )
                last_sent = remote[-1].number if remote else last_sent
                for record in records:
                    while remote and remote[0].after < record.seq:
                        yield _transient_event(req, remote.popleft())
                    after, event = record.seq, json.loads(chain.line(record))
                    is_last = run.state.ended and record.type == ending["type"]
                    yield f"id: {record.seq}\n" + _sse(event | ending if is_last else event)
                for one in remote:
                    yield _transient_event(req, one)
                if run.state.ended and not after:  # its records have been pruned
                    yield _sse({"run": run.id, "data": {}} | ending)
                if run.state.ended or self.run_events.stopped:
                    return
                for event in draft.unsent(self.run_events.draft(req.id)):
                    yield _sse(event)
                try:
                    await asyncio.wait_for(changed.wait(), _KEEPALIVE_SECONDS)
                except TimeoutError:
                    yield ": still here\n\n"


class _DraftCursor:
    """Tracks how much of a draft answer a reader has been sent. Deltas have no id, so a new reader gets them all."""

    def __init__(self) -> None:
        self._pieces: list[str] | None = None
        self._sent = 0

    def unsent(self, pieces: list[str] | None) -> Iterator[Json]:
        if pieces is not self._pieces:
            if self._sent:
                yield {"type": "answer.reset", "data": {}}
            self._pieces, self._sent = pieces, 0
        if pieces and len(pieces) > self._sent:
            text, self._sent = "".join(pieces[self._sent :]), len(pieces)
            yield {"type": "answer.delta", "data": {"text": text}}


def _transient_event(req: ApiRequest, one: TransientEvent) -> str:
    event = json.loads(one.text)
    return _sse({"type": event["type"], "run": req.id, "data": req.redact(event["data"])})


def _sse(event: Json) -> str:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _read(req: ApiRequest, after: int, tx: Transaction) -> tuple[Run, list[Record]]:
    run = visible_run(req, tx, req.id)
    return run, tx.records.of_run(run.id, after, _LAST_SEQ)
