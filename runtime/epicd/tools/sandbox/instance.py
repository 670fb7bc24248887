"""Starts one sandbox, enforces its limits, and ends all of its processes."""

import asyncio
import os
import select
import signal
import socket
import struct
import threading
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from epicd.config import bubblewrap
from epicd.domain.errors import UnavailableError
from epicd.tools.sandbox import limits
from epicd.tools.sandbox.monitor import ResourceMonitor
from epicd.tools.sandbox.options import SandboxSpec, options

_START_SECONDS = 20
_WATCH_MILLISECONDS = 50
# The launcher signals that it has started, waits for the limits to be set, and then execs the command. If the daemon
# died before bubblewrap could tie the sandbox to it, no reply comes and nothing runs.
_LAUNCHER = 'echo >&{0} && read -r -u {0} && exec -- "$@" {0}>&-'
_CREDENTIALS = struct.Struct("iII")


class RunningSandbox:
    def __init__(self, process: Process, pid: int, spec: SandboxSpec, stack: ExitStack) -> None:
        self.process = process
        self.reason: str | None = None  # why the sandbox was stopped
        init = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
        self._bubblewrap, self._init, self._command = (_pidfd(id_, stack) for id_ in (process.pid, init, pid))
        self.monitor = ResourceMonitor(pid, spec, stack)
        self._closed = False
        limits.apply(pid, spec.limits)
        self._watch = _in_own_thread(self._watch_until_empty)

    def terminate(self) -> None:
        self._signal(self._command, signal.SIGTERM)

    def stop(self, reason: str | None = None) -> None:
        """Killing the init of a PID namespace kills every process in it."""
        self.reason = self.reason or reason
        self._signal(self._init, signal.SIGKILL)
        self._signal(self._bubblewrap, signal.SIGKILL)  # it holds the pipes, and a command can suspend it

    async def restrict_root(self, spec: SandboxSpec) -> None:
        await asyncio.shield(_in_own_thread(lambda: limits.restrict_root(self._command, spec.limits)))

    async def close(self) -> None:
        self.stop()
        self._closed = True
        await asyncio.shield(self._watch)
        with suppress(ChildProcessError):  # ours to reap only if bubblewrap exited first
            os.waitid(os.P_PIDFD, self._init, os.WEXITED | os.WNOHANG)

    def _signal(self, pidfd: int, number: int) -> None:
        with suppress(ProcessLookupError):
            if not self._closed:
                signal.pidfd_send_signal(pidfd, number)

    def _watch_until_empty(self) -> None:
        ended = select.poll()
        ended.register(self._init, select.POLLIN)
        try:
            while not ended.poll(_WATCH_MILLISECONDS):
                if not self._closed and (reason := self.monitor.exceeded_limit()):
                    self.stop(reason)
        except OSError as error:
            self.stop(f"its limits could not be watched: {error.strerror}")


@asynccontextmanager
async def start(spec: SandboxSpec, *, listens: bool = False) -> AsyncIterator[RunningSandbox]:
    """On exit, no process of the sandbox is left. The command has a stdin only if `listens` is set."""
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        process = await _spawn(spec, theirs, PIPE if listens else DEVNULL)
        sandbox = None
        try:
            try:
                async with asyncio.timeout(_START_SECONDS):
                    sandbox = RunningSandbox(process, await _launcher_pid(ours, process), spec, stack)
                    if bubblewrap.is_real_root():
                        await sandbox.restrict_root(spec)
                ours.send(b"\n")
            except OSError as error:
                raise UnavailableError(f"the sandbox cannot start: {error.strerror or 'it took too long'}") from None
            yield sandbox
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            try:
                if sandbox:
                    await sandbox.close()
            finally:
                process._transport.close()  # type: ignore[attr-defined]  # nothing public closes the pipes


async def _spawn(spec: SandboxSpec, channel: socket.socket, stdin: int) -> Process:
    """Spawn on the event loop's thread: the parent-death signal fires when the spawning thread ends."""
    passed = [channel.detach()]

    def hold(data: bytes) -> str:
        passed.append(os.memfd_create("sandbox"))
        os.pwrite(passed[-1], data, 0)
        return str(passed[-1])

    try:
        # Not on the command line, where every user could read a server's `env`.
        args_fd = hold(b"".join(os.fsencode(option) + b"\0" for option in options(spec, hold)))
        launcher = ("/bin/bash", "--norc", "-pc", _LAUNCHER.format(passed[0]), "sandbox")
        return await asyncio.create_subprocess_exec(
            *(bubblewrap.program(), "--args", args_fd, "--", *launcher, *spec.command),
            stdin=stdin,
            stdout=PIPE,
            stderr=PIPE,
            env={},
            cwd="/",
            pass_fds=passed,
            start_new_session=True,  # so it cannot type into the daemon's terminal
            limit=spec.longest_line,
        )
    except OSError as error:
        raise UnavailableError(f"the sandbox cannot start: {error.strerror}") from None
    finally:
        for descriptor in passed:
            os.close(descriptor)


async def _launcher_pid(channel: socket.socket, process: Process) -> int:
    """Wait for the launcher's signal, and return its host PID as the kernel reports it."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    greeting, attached, *_ = channel.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
    if not greeting:
        assert process.stderr
        raise bubblewrap.start_error((await process.stderr.read(4096)).decode(errors="replace"))
    return int(_CREDENTIALS.unpack(attached[0][2])[0])


def _pidfd(pid: int, stack: ExitStack) -> int:
    stack.callback(os.close, pidfd := os.pidfd_open(pid))
    return pidfd


def _in_own_thread(work: Callable[[], None]) -> asyncio.Future[None]:
    """Avoid the shared thread pool, where the work might have to queue."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name="sandbox", daemon=True).start()
    return asyncio.wrap_future(done)
