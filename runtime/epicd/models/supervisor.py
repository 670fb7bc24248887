"""Keeps one worker alive for one model, and gives it one request at a time."""

import json
import logging
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from epicd.domain.errors import InvalidError, ModelError
from epicd.domain.models import ModelSettings, ProgressCallback
from epicd.models.process import environment

log = logging.getLogger(__name__)

LOAD_SECONDS = 600.0
REQUEST_SECONDS = 120.0  # without a sign of progress
_ATTEMPTS = 3


class ClosedError(ModelError):
    """The worker was shut down on purpose."""


class _DiedError(ModelError):
    pass


class Supervisor:
    def __init__(self, path: Path, settings: ModelSettings, timeout: float = REQUEST_SECONDS) -> None:
        self._load = ["load", str(path), vars(settings)]
        self._timeout = timeout
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._worker: _Worker | None = None

    def start(self) -> None:
        with self._lock:
            self._running()

    def ask(self, *request: object, progress: ProgressCallback | None = None) -> Any:
        with self._lock:
            for _ in range(_ATTEMPTS - 1):
                with suppress(_DiedError):
                    return self._running().ask(request, self._timeout, progress)
            return self._running().ask(request, self._timeout, progress)

    def close(self) -> None:
        self._closed.set()
        if worker := self._worker:
            worker.kill()

    def _running(self) -> "_Worker":
        if self._closed.is_set():
            raise ClosedError("the model has been shut down")
        if self._worker and self._worker.process.poll() is None:
            return self._worker
        self._worker = worker = _Worker()
        try:
            if self._closed.is_set():  # `close` may have looked for a worker just before this one existed.
                raise ClosedError("the model has been shut down")
            worker.ask(self._load, LOAD_SECONDS)
        except ModelError:
            worker.kill()
            raise
        threading.Thread(target=self._restart_on_exit, args=(worker,), name="model-supervisor", daemon=True).start()
        return worker

    def _restart_on_exit(self, worker: "_Worker") -> None:
        """Restarts a worker that died while idle, so that the next request does not wait for a load."""
        worker.process.wait()
        if self._closed.wait(1):
            return
        log.warning("the model's worker %s; restarting it", worker.exit_reason())
        try:
            self.start()
        except ModelError as error:
            log.warning("the model's worker did not restart, and the next request will try again: %s", error)


class _Worker:
    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "epicd.models.worker"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=environment(),
                    start_new_session=True,  # The daemon still needs its model while it drains after Ctrl-C.
                )
            except OSError as error:
                raise ModelError(f"cannot start the model's worker: {error}") from error

    def ask(self, request: object, timeout: float, progress: ProgressCallback | None = None) -> Any:
        """If `progress` raises, the worker stops at once and the exception is passed on."""
        reply, stopped = self._exchange(request, timeout), None
        while "progress" in reply:
            try:
                if progress:
                    progress(reply["progress"])
            except Exception as error:
                stopped = error
            reply = self._exchange(stopped is None, timeout)
        if stopped:
            raise stopped
        if "error" in reply:
            raise (InvalidError if reply["code"] == InvalidError.code else ModelError)(reply["error"])
        return reply["result"]

    def _exchange(self, message: object, timeout: float) -> Any:
        line = bytearray()
        try:
            self._channel.settimeout(timeout)
            self._channel.sendall(json.dumps(message).encode() + b"\n")
            while not line.endswith(b"\n"):
                if not (received := self._channel.recv(65536)):
                    raise ConnectionResetError
                line += received
        except TimeoutError:
            self.kill()
            raise ModelError(f"the model did not answer within {timeout:g} s, so its worker was restarted") from None
        except OSError:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)  # to learn how it ended
            self.kill()
            raise _DiedError(f"the model's worker {self.exit_reason()}") from None
        return json.loads(line)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def exit_reason(self) -> str:
        status = self.process.returncode
        if status == -signal.SIGILL:
            return "met an instruction that this CPU lacks; build llama-cpp-python on this machine"
        return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"

    def __del__(self) -> None:
        self._channel.close()
