"""Follows systemd's journal through `journalctl`, and keeps its place with the journal's cursors."""

import asyncio
import json
import os
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from epicd.config.documents.log_triggers import JournalFilter
from epicd.config.log_checks import journal_fault, journalctl
from epicd.domain.errors import UnavailableError
from epicd.domain.values import Json, shorten
from epicd.jobs.logs.source import IDLE_SECONDS, MAX_LINE_BYTES, READ_BYTES, TOO_LONG, Batch

_MAX_ENTRY_BYTES = 8 * MAX_LINE_BYTES  # JSON takes up to six bytes for one
_QUERY_SECONDS = 10
_PIPE_BYTES = 64 << 10


class JournalSource:
    def __init__(self, wanted: JournalFilter, root: Path) -> None:
        self._wanted, self._root = wanted, root
        self._position: Json = {}
        self._process: Process | None = None
        self._started = 0.0
        self._stderr: IO[bytes] | None = None
        self._partial: bytes | None = b""  # None while the rest of an oversize entry is dropped

    async def end(self) -> Json:
        """An empty journal has no cursor, so the time stands in for one."""
        now = time.time()
        return {"cursor": await self._first_cursor(), "since": now}

    async def seek(self, position: Json) -> None:
        self.close()
        self._position = position

    async def read(self) -> Batch:
        warnings = [] if self._process else await self._follow()
        assert self._process and self._process.stdout
        data = b""
        with suppress(TimeoutError):
            async with asyncio.timeout(IDLE_SECONDS):
                data = await self._process.stdout.read(READ_BYTES)
            if not data:
                raise await self._failure()
        try:
            return await asyncio.to_thread(self._parse, data, warnings)
        except UnavailableError:
            self.close()
            raise

    def close(self) -> None:
        if self._process and self._stderr:
            self._process._transport.close()  # type: ignore[attr-defined]  # kills it, and closes its pipe
            self._stderr.close()
        self._process = None

    async def _follow(self) -> list[str]:
        """`--after-cursor` drops an entry before systemd 256 if the filter does not match the cursor's own."""
        wanted, cursor = self._wanted, self._position["cursor"]
        is_gone = cursor and not _is_same(await self._first_cursor(f"--cursor={cursor}"), cursor)
        await self._start(
            *("--follow", "--no-tail", "--all", "--output-fields=MESSAGE,_PID,_SYSTEMD_INVOCATION_ID"),
            f"--cursor={cursor}" if cursor else f"--since=@{self._position['since']:.6f}",
            *(f"--unit={unit}" for unit in wanted.unit),
            *(f"--identifier={name}" for name in wanted.identifier),
            *(f"{field}={value}" for field, values in wanted.fields.items() for value in values),
        )
        return ["the journal no longer has the last entry that was read, so later ones may be lost"] if is_gone else []

    async def _first_cursor(self, *options: str) -> str | None:
        """That of the entry at a cursor, or else of the journal's last."""
        process = await self._start("--lines=1", "--output-fields=_BOOT_ID", *options)
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                output, _ = await process.communicate()
            if process.returncode:
                raise await self._failure()
        except TimeoutError:
            raise UnavailableError(f"journalctl did not answer within {_QUERY_SECONDS} s") from None
        finally:
            self.close()
        return next((_entry(line)["__CURSOR"] for line in output.splitlines()), None)

    async def _start(self, *options: str) -> Process:
        if fault := await asyncio.to_thread(journal_fault, self._wanted, self._root):
            raise UnavailableError(fault)
        place = [f"--directory={self._root / self._wanted.directory}"] if self._wanted.directory else []
        self._stderr, self._partial = tempfile.TemporaryFile(), b""  # noqa: SIM115
        self._started = time.monotonic()
        self._process = await asyncio.create_subprocess_exec(
            *(str(journalctl()), "--quiet", "--no-pager", "--output=json", *place, *options),
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=self._stderr,
            env={},
            limit=READ_BYTES,
            process_group=0,
        )
        return self._process

    async def _failure(self) -> UnavailableError:
        assert self._process and self._stderr
        status = await self._process.wait()
        self._stderr.seek(0)
        said = " ".join(self._stderr.read(1000).decode(errors="replace").split())
        self.close()
        return UnavailableError(f"journalctl ended with status {status}" + (f": {said}" if said else ""))

    def _parse(self, data: bytes, warnings: list[str]) -> Batch:
        *whole, partial = ((self._partial or b"") + data).split(b"\n")
        if self._partial is None:
            whole, self._partial = whole[1:], b"" if whole else None
        is_oversize = self._partial is not None and len(partial) > _MAX_ENTRY_BYTES
        self._partial = None if is_oversize or self._partial is None else partial
        first = self._position
        entries = [
            one for one in map(_entry, whole) if not (_is_same(one["__CURSOR"], first["cursor"]) or _is_own(one))
        ]

        def position_after(count: int) -> Json:
            return first | {"cursor": entries[count - 1]["__CURSOR"]} if count else first

        self._position = position_after(len(entries))
        return Batch(
            [_message(entry.get("MESSAGE")) for entry in entries],
            position_after,
            lambda index: int(entries[index]["__REALTIME_TIMESTAMP"]) / 1e6,
            has_more=len(data) >= _PIPE_BYTES,
            is_idle=not data and time.monotonic() > self._started + _QUERY_SECONDS,  # it may still be seeking
            losses=[TOO_LONG] if is_oversize else [],
            warnings=warnings,
        )


def _entry(line: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(entry := json.loads(line), dict) and entry.keys() >= {"__CURSOR", "__REALTIME_TIMESTAMP"}:
            return entry
    raise UnavailableError(f"journalctl printed something other than an entry: {shorten(ascii(line), 100)}")


def _message(value: Any) -> bytes:
    """journalctl gives bytes that are not text as a list of numbers, and a field that repeats as a list of values."""
    if isinstance(value, list) and value and not isinstance(value[0], int):
        value = value[0]
    return value.encode(errors="replace") if isinstance(value, str) else bytes(value or b"")


def _is_same(cursor: str | None, other: str | None) -> bool:
    """An entry's sequence number changes when the journal is flushed to disk. Its boot, times and hash do not."""
    return bool(cursor and other and cursor.split(";b=")[-1] == other.split(";b=")[-1])


def _is_own(entry: Json) -> bool:
    """The daemon logs its runs, so its own lines could fire a trigger without end."""
    invocation = entry.get("_SYSTEMD_INVOCATION_ID")
    return bool(invocation) and (invocation, entry.get("_PID")) == (os.environ.get("INVOCATION_ID"), str(os.getpid()))
