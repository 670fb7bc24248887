"""Runs a function in a subprocess, since a thread can be neither killed nor given a memory limit."""

import asyncio
import json
import logging
import os
import resource
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from importlib import import_module
from typing import Any

from epicd.domain.errors import BusyError, EpicdError, InvalidError, TooLargeError, UnavailableError, os_errors_as

log = logging.getLogger(__name__)

_MEMORY_BYTES = 1 << 30
_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME", "XDG_DATA_HOME", "FONTCONFIG_FILE")
_ONE_THREAD = {"RAYON_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class SubprocessPool:
    """Limits concurrent subprocesses. `advice` is appended to the timeout error."""

    def __init__(self, at_once: int, advice: str = "") -> None:
        self._slots = asyncio.Semaphore(at_once)
        self._advice = advice and f"; {advice}"

    async def run(self, function: str, task: str, seconds: float, /, **arguments: Any) -> Any:
        """Call `MODULE:NAME` with JSON values. `task` follows "cannot" in errors. `seconds` includes queueing."""
        began = False
        try:
            async with asyncio.timeout(seconds), self._slots:
                began = True
                output = await _output(json.dumps([function, task, seconds, arguments]).encode(), task)
        except TimeoutError:
            if began:
                raise TooLargeError(f"cannot {task} within the time limit{self._advice}") from None
            raise BusyError(f"cannot {task} within the time limit, since others were ahead of it; try again") from None
        value, problem = json.loads(output)
        if problem:
            raise InvalidError(problem)
        return value


run_in_subprocess = SubprocessPool(4).run


async def _output(request: bytes, task: str) -> bytes:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ONE_THREAD
    with os_errors_as(UnavailableError, f"cannot start a process to {task}"):
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
        )
    try:
        output, stderr = await process.communicate(request)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
        raise
    if process.returncode:
        log.error("cannot %s (status %d): %s", task, process.returncode, stderr[-2000:].decode(errors="replace"))
        raise UnavailableError(f"cannot {task}, which may need too much memory; see the daemon's log")
    return output


def _serve() -> None:
    function, task, seconds, arguments = json.load(sys.stdin.buffer)
    # The daemon kills this process at its timeout. The CPU limit does so if the daemon has died.
    limits = {
        resource.RLIMIT_CPU: max(int(seconds), 0) + 2,
        resource.RLIMIT_DATA: _MEMORY_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # the inherited limit is already lower
            resource.setrlimit(kind, (limit, limit))
    module, _, name = function.partition(":")
    value, problem = None, None
    try:
        value = getattr(import_module(module), name)(**arguments)
    except EpicdError as error:
        problem = str(error)
    except RecursionError:
        problem = f"cannot {task}: it is nested too deeply"
    except MemoryError:
        problem = f"cannot {task}: it takes more than {_MEMORY_BYTES >> 30} GiB"
    sys.stdout.write(json.dumps([value, problem]))


if __name__ == "__main__":
    _serve()
