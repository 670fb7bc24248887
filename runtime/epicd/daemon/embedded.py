"""Runs the daemon inside another program's process, without changing any process-wide state."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from functools import partial
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from epicd.audit.sinks import events_after
from epicd.config.files import ConfigFiles, check_folder, read_files
from epicd.daemon import logs, service
from epicd.daemon.app import App
from epicd.daemon.reload import ConfigHolder
from epicd.domain.errors import ConflictError, InvalidError, StoreError, UnavailableError
from epicd.domain.plugins import Event, event_from

log = logging.getLogger(__name__)

_LAST_REPLIES_SECONDS = 2


class EmbeddedDaemon:
    """The daemon runs in its own task, so the host may close it from any task, and its errors cancel no host task."""

    def __init__(self, config: Path | ConfigFiles, state: Path, socket: Path | None) -> None:
        self._config = config
        self._state = state
        self._socket = socket
        self._task: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        self._opened: tuple[App, ASGIApp] | None = None
        self._serving: set[asyncio.Future[None]] = set()
        self._readers: set[asyncio.Event] = set()

    @property
    def opened(self) -> tuple[App, ASGIApp]:
        if not (self._opened and self._task):
            raise UnavailableError("the runtime is not open; use it inside `async with`")
        if self._task.get_loop() is not asyncio.get_running_loop():
            raise UnavailableError("the runtime was opened on another event loop; use it from that one")
        return self._opened

    async def open(self) -> None:
        if self._task and not self._task.done():
            raise ConflictError("this runtime is already open")
        self._stop, started = asyncio.Event(), asyncio.get_running_loop().create_future()
        self._task = task = asyncio.create_task(self._run(started), name="epicd")
        try:
            await asyncio.wait([task, started], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not started.done():
                await self.close()

    async def close(self) -> None:
        """Raises the error that stopped the daemon, if any. Cancelling this call does not cut the drain short."""
        self._stop.set()
        if self._task:
            await asyncio.shield(self._task)

    def serve(self, scope: Scope, receive: Receive, send: Send) -> asyncio.Future[None]:
        serving = asyncio.ensure_future(self.opened[1](scope, receive, send))
        self._serving.add(serving)
        serving.add_done_callback(self._served)
        return serving

    def events(self, after: int | None) -> AsyncGenerator[Event, None]:
        app, _ = self.opened
        head = app.audit.head[0]  # read now, not when the generator first runs
        if after is not None and not 0 <= after <= head:
            raise InvalidError(f"this audit log has no event {after}; its last is {head}")
        return self._events(app, head if after is None else after)

    async def _events(self, app: App, after: int) -> AsyncGenerator[Event, None]:
        self._readers.add(wakeup := asyncio.Event())
        try:
            while self._opened and self._opened[0] is app:
                wakeup.clear()
                events = await app.store.transact(partial(events_after, after))
                if not events:
                    await wakeup.wait()
                    continue
                first, last = events[0].raw["seq"], events[-1].raw["seq"]
                if first > after + 1:
                    yield _missed(after + 1, first - 1, "pruned")
                for event in events:
                    yield event
                after = last
        except StoreError:
            if self._opened and self._opened[0] is app:
                raise
        finally:
            self._readers.discard(wakeup)
        if after < app.audit.head[0]:
            yield _missed(after + 1, app.audit.head[0], "closed")

    async def _run(self, started: asyncio.Future[None]) -> None:
        config = self._config
        if isinstance(config, Path):
            check_folder(config)
        holder = await asyncio.to_thread(
            ConfigHolder, lambda: read_files(config) if isinstance(config, Path) else config
        )

        async def announce(app: App) -> None:
            app.store.listen(lambda _record: self._wake_readers())
            self._opened = app, app.remote.app
            await app.started()
            started.set_result(None)

        async def follow(app: App) -> None:
            if isinstance(config, Path):
                await app.reloader.follow_files()

        try:
            with logs.redacted(holder.current):
                async with service.running_app(holder, self._state, self._socket, None) as app:
                    await service.work_until(
                        self._stop, app, [announce(app), follow(app), app.reloader.follow_hangups()]
                    )
                    if self._serving:
                        await asyncio.wait(self._serving, timeout=_LAST_REPLIES_SECONDS)
        finally:
            self._opened = None
            self._wake_readers()
            for serving in self._serving:
                serving.cancel()

    def _served(self, serving: asyncio.Future[None]) -> None:
        self._serving.discard(serving)
        if not serving.cancelled() and (error := serving.exception()) and not isinstance(error, StoreError):
            log.error("a reply was cut off", exc_info=error)

    def _wake_readers(self) -> None:
        for wakeup in self._readers:
            wakeup.set()


def _missed(first: int, last: int, why: str) -> Event:
    return event_from({"type": "events.missed", "data": {"from": first, "through": last, "reason": why}})
