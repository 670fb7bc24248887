"""The daemon's lifecycle: start, serve, drain."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, nullcontext, suppress
from functools import partial
from pathlib import Path

from epicd.audit.rollback import describe_loss
from epicd.config.files import check_folder, read_files
from epicd.daemon import systemd
from epicd.daemon.app import App
from epicd.daemon.handlers import build_api
from epicd.daemon.listeners import peers
from epicd.daemon.listeners.connections import raise_descriptor_limit
from epicd.daemon.listeners.control import MAX_CONNECTIONS, PeerProtocol, bind_socket
from epicd.daemon.listeners.http import HttpServer
from epicd.daemon.logs import start_logging
from epicd.daemon.reload import ConfigHolder
from epicd.domain.callers import TRIGGER_UID, Caller
from epicd.domain.errors import StoreError, UnavailableError, os_errors_as
from epicd.domain.timed_wait import wait_for_event
from epicd.planner.service import Models
from epicd.runs.journal import DAEMON
from epicd.store.files import RESTORED, lock_state_folder

log = logging.getLogger(__name__)

_THREADS = 64  # asyncio's default is 6 on two cores, so a few slow jobs would queue every quick one
# While a thread computes, the event loop waits this long for the GIL after each system call. The default is 5 ms.
_SWITCH_SECONDS = 0.0002

BackgroundTask = Coroutine[None, None, None]


async def serve(config: Path, state: Path, socket: Path, models: Models | None) -> None:
    """Runs the daemon as its own process. All process-wide setup is here, so an embedded daemon has none of it."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    check_folder(config)
    holder = ConfigHolder(partial(read_files, config))
    start_logging(holder.current)
    peers.harden_process()
    raise_descriptor_limit()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, "worker"))
    sys.setswitchinterval(_SWITCH_SECONDS)
    with ExitStack() as at_the_end:
        async with running_app(holder, state, socket, models) as app:
            at_the_end.callback(peers.kill_children)
            loop.add_signal_handler(signal.SIGHUP, app.reloader.hangup.set)
            await work_until(
                stop,
                app,
                [app.reloader.follow_files(), app.reloader.follow_hangups(), _announce(app)],
                [peers.reap_orphans(), systemd.feed_watchdog()],
                _announce_stop,
            )


@asynccontextmanager
async def running_app(
    holder: ConfigHolder, state: Path, socket: Path | None, models: Models | None
) -> AsyncIterator[App]:
    with lock_state_folder(state), bind_socket(socket) if socket else nullcontext() as listener:
        app = App(holder, state, socket or state / "epicd.sock", models)
        api = app.remote.app = build_api(app)
        serving: dict[HttpServer, asyncio.Task[None]] = {}
        with closing(app.store):
            await _pause_if_rolled_back(app)
            await _pause_if_restored(app)
            await app.reloader.begin()
            try:
                if listener:
                    server = HttpServer(api, PeerProtocol, MAX_CONNECTIONS, keep_alive=True)
                    serving[server] = asyncio.create_task(server.serve_on(listener))
                    log.info("listening on %s", socket)
                yield app
            finally:
                for server in serving:
                    server.stop()
                await app.dispatcher.drain(0)  # after an error, no run may outlive the store
                await asyncio.gather(
                    *serving.values(),
                    app.federation.close(),
                    app.planning.close(),
                    *(close() for close in app.on_close),
                )
                with suppress(StoreError):
                    await app.store.transact(lambda tx: app.journal.record(tx, "daemon.stopped"))
                await app.maintenance.finish()


async def _pause_if_rolled_back(app: App) -> None:
    """Pauses all effects if the store has lost records, since calls that it shows as pending may have run."""
    if lost := app.audit.lost:
        head = app.audit.head
        reason = f"{describe_loss(head, lost)}; calls that it has forgotten may have been made"
        await app.decisions.pause(None, Caller(DAEMON, TRIGGER_UID), reason)
        await app.store.transact(lambda tx: app.journal.record(tx, "audit.rolled_back", kept=head[0], reached=lost[0]))
        with os_errors_as(UnavailableError, f"cannot write {app.audit.checkpoints.path}"):
            app.audit.sign_rollback(head, lost)
        advice = "look through `epicctl runs`, then `epicctl resume` and `epicctl audit accept-loss`"
        log.error("every effect is paused: %s; %s", reason, advice)


async def _pause_if_restored(app: App) -> None:
    """Pauses all effects after a restore, since calls that the backup shows as pending may have run since."""
    if (mark := app.state / RESTORED).exists():
        reason = "restored from a backup; its open runs may have gone on since it was taken"
        await app.store.transact(lambda tx: app.journal.record(tx, "backup.restored"))
        await app.decisions.pause(None, Caller(DAEMON, TRIGGER_UID), reason)
        mark.unlink()
        log.warning("every effect is paused: %s; look through `epicctl runs`, then `epicctl resume`", reason)


async def work_until(
    stop: asyncio.Event,
    app: App,
    to_drain: Sequence[BackgroundTask],
    to_end: Sequence[BackgroundTask] = (),
    on_drain: Callable[[float], None] = lambda _seconds: None,
) -> None:
    """Runs the background tasks until `stop`. If one fails, all end, so that systemd restarts the whole daemon.

    The tasks in `to_drain` are cancelled when the drain begins, and those in `to_end` when it ends.
    """
    async with asyncio.TaskGroup() as group:
        until_draining = [group.create_task(job) for job in (app.triggers.run(), *to_drain)]
        until_drained = [
            group.create_task(job)
            for job in (
                app.dispatcher.run(),
                app.planning.keep_loaded(),
                app.planning.keep_indexed(),
                app.maintenance.run(),
                *to_end,
                *(job() for job in app.background),
            )
        ]
        await stop.wait()
        seconds = app.current().config.runtime.drain.total_seconds()
        log.info("stopping, once calls in flight have ended")
        on_drain(seconds)
        for task in until_draining:
            task.cancel()
        app.gate.close()
        app.planning.stop_waiting()
        await app.dispatcher.drain(seconds)
        app.run_events.stop()
        for task in until_drained:
            task.cancel()


def _announce_stop(seconds: float) -> None:
    systemd.notify("STOPPING=1", f"EXTEND_TIMEOUT_USEC={int((seconds + 15) * 1e6)}")


async def _announce(app: App) -> None:
    planning = app.planning
    while not planning.started.is_set():
        systemd.notify(f"STATUS={planning.status.detail or 'starting'}", "EXTEND_TIMEOUT_USEC=30000000")
        await wait_for_event(planning.started, 2)
    await app.started()
    summary = "ready" if planning.ready else f"serving without a model: {planning.status.detail}"
    summary = app.dispatcher.error or summary
    gc.collect()
    gc.freeze()  # what is loaded by now is permanent, so later collections can skip it
    log.info("%s", summary)
    systemd.notify("READY=1", f"STATUS={summary}")
    app.reloader.announcing = True
