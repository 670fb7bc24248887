"""Runs Chromium with no network or host data, and drives it by the DevTools protocol over a pipe."""

import asyncio
import json
import os
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from epicd.config import bubblewrap
from epicd.domain.errors import UnavailableError
from epicd.domain.values import Json
from epicd.tools.base import ToolContext
from epicd.tools.sandbox.view import is_secret
from epicd.tools.web.client import settings

_LARGEST_MESSAGE = 64 << 20
_SYSTEM = (
    "/usr /bin /sbin /lib /lib64 /etc/alternatives /etc/ld.so.cache /etc/fonts /var/cache/fontconfig "
    "/etc/chromium /etc/chromium.d /etc/opt/chrome"
)
_ISOLATION = (
    "--unshare-user --unshare-net --unshare-pid --unshare-ipc "
    "--die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev "
    "--size 536870912 --tmpfs /tmp --size 536870912 --tmpfs /dev/shm --chdir /tmp"
)
_FLAGS = (
    "--headless --remote-debugging-pipe --user-data-dir=/tmp/profile --window-size=1280,900 --no-first-run "
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync "
    "--disable-extensions --disable-breakpad --mute-audio --hide-scrollbars --block-new-web-contents "
    "--js-flags=--max-old-space-size=512 --disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable"
)
# Chromium reads the protocol from descriptor 3 and writes it to 4.
_PIPES = ("/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh")


class DevToolsError(UnavailableError):
    """Chromium rejected a command."""


def command(ctx: ToolContext) -> list[str]:
    program, bwrap = settings(ctx).program(ctx.host.current().config.root), bubblewrap.program()
    visible = [*_SYSTEM.split(), str(program.parent)]
    binds = [word for path in visible for word in ("--ro-bind-try", path, path)]
    hidden = _hiding_options(ctx, visible)
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium refuses to start as root without it
    options = [*_ISOLATION.split(), *binds, *hidden, "--remount-ro", "/dev", "--remount-ro", "/"]
    return [bwrap, *options, *_PIPES, str(program), *_FLAGS.split(), *as_root, "about:blank"]


def _hiding_options(ctx: ToolContext, visible: list[str]) -> list[str]:
    """Options that hide the daemon's files inside folders that Chromium needs, such as /usr/local."""
    words = []
    for path in ctx.host.places.protected_paths(Path("/")):
        if any(map(path.is_relative_to, visible)) and is_secret(path):
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
    return words


class Chromium:
    def __init__(self, process: Process, on_event: Callable[[str, Json], None]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._on_event = on_event
        self._numbers = count(1)
        self._pending: dict[int, asyncio.Future[Json]] = {}
        self._log = b""
        self._ended: str | None = None

    async def call(self, method: str, session: str | None = None, /, **params: Any) -> Json:
        if self._ended:
            raise UnavailableError(self._ended)
        number = next(self._numbers)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._pending[number] = answer
        message = {"id": number, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self._input.write(json.dumps(message).encode() + b"\0")
        try:
            return await answer
        finally:
            del self._pending[number]

    def abort(self, reason: str) -> None:
        self._ended = self._ended or reason
        for answer in self._pending.values():
            if not answer.done():
                answer.set_exception(UnavailableError(self._ended))

    async def listen(self) -> None:
        try:
            while True:
                self._dispatch(json.loads((await self._output.readuntil(b"\0"))[:-1].decode(errors="replace")))
        except asyncio.LimitOverrunError:
            self.abort(f"the page sent more than {_LARGEST_MESSAGE >> 20} MiB at once")
        except asyncio.IncompleteReadError:
            await asyncio.sleep(0.05)  # for the rest of its stderr
            lines = self._log.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
            if lines[0].startswith("bwrap: "):
                self.abort(str(bubblewrap.start_error(lines[0])))
            self.abort(f"Chromium stopped: {next((line for line in lines if 'FATAL' in line), lines[-1])[:500]}")

    async def capture_stderr(self) -> None:
        while chunk := await self._errors.read(1 << 16):
            self._log = (self._log + chunk)[-8000:]

    def _dispatch(self, message: Json) -> None:
        if "method" in message:
            self._on_event(message["method"], message.get("params", {}))
        elif (answer := self._pending.get(message.get("id", 0))) and not answer.done():
            if "error" in message:
                answer.set_exception(DevToolsError(f"Chromium refused: {message['error']['message']}"))
            else:
                answer.set_result(message["result"])


@asynccontextmanager
async def start(ctx: ToolContext, on_event: Callable[[str, Json], None]) -> AsyncIterator[Chromium]:
    environment = {"PATH": "/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}
    words = await asyncio.to_thread(command, ctx)
    process = await asyncio.create_subprocess_exec(
        *words, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, limit=_LARGEST_MESSAGE
    )
    browser = Chromium(process, on_event)
    readers = [asyncio.create_task(browser.listen()), asyncio.create_task(browser.capture_stderr())]
    try:
        yield browser
    finally:
        with suppress(ProcessLookupError):
            process.kill()  # this ends its namespace, with all of its processes and its profile
        for reader in readers:
            reader.cancel()
        process._transport.close()  # type: ignore[attr-defined]  # nothing public closes the pipes
