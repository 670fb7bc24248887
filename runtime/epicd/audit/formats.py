"""Formats audit records as JSON, JSON lines, CSV and RFC 5424 syslog."""

import csv
import io
import socket
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from epicd.audit import chain
from epicd.domain.records import Record
from epicd.domain.text import escape_controls

_LOG_AUDIT = 13
_WARNING, _INFORMATIONAL = 4, 6
_WARNING_TYPES = ("denied", "refused", "failed", "unknown", "changed", "flagged")
_CSV_COLUMNS = ("seq", "time", "type", "actor", "run", "agent", "tool", "tier", "data", "v", "prev", "hash")


def syslog_message(time: str, type_: str, json_line: bytes) -> bytes:
    """The body is the JSON line, which is ASCII with no line break, so a collector's copy can be verified."""
    priority = _LOG_AUDIT * 8 + (_WARNING if type_.endswith(_WARNING_TYPES) else _INFORMATIONAL)
    host = socket.gethostname().encode("ascii", "ignore").decode().replace(" ", "") or "-"
    return f"<{priority}>1 {time} {host} epicd - {type_[:32]} - ".encode() + json_line.rstrip(b"\n")


def _json(records: Iterable[Record]) -> Iterator[bytes]:
    yield b"["
    for index, record in enumerate(records):
        yield (b"," if index else b"") + chain.line(record)
    yield b"]\n"


def _syslog(records: Iterable[Record]) -> Iterator[bytes]:
    return (syslog_message(record.time, record.type, chain.line(record)) + b"\n" for record in records)


def _csv(records: Iterable[Record]) -> Iterator[bytes]:
    yield b"\xef\xbb\xbf" + ",".join(_CSV_COLUMNS).encode() + b"\r\n"  # Excel needs the BOM to read UTF-8
    for record in records:
        row = io.StringIO()
        csv.writer(row, quoting=csv.QUOTE_ALL).writerow(_cell(getattr(record, column)) for column in _CSV_COLUMNS)
        yield row.getvalue().encode()


def _cell(value: object) -> str:
    text = escape_controls(str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else text


FORMATS: dict[str, tuple[str, Callable[[Iterable[Record]], Iterator[bytes]]]] = {
    "jsonl": ("application/x-ndjson", partial(map, chain.line)),
    "json": ("application/json", _json),
    "csv": ("text/csv", _csv),
    "syslog": ("text/plain", _syslog),
}
