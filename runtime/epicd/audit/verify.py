"""Verifies a stored or exported audit chain against its signed hashes, in constant memory."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any, BinaryIO

from epicd.audit import chain
from epicd.audit.signing import ChainPoint, SignedStatement, read_statement
from epicd.domain.records import Record
from epicd.domain.values import Json, canonical

MAX_LINE_BYTES = 64 << 20
_TAIL = len(b',"hash":"') + 64 + len(b'"}\n')
_HEAD = b'{"v":%d,"seq":%%d,"prev":"%%b",' % chain.VERSION


@dataclass(frozen=True)
class VerifyReport:
    ok: bool
    records: int  # how many were verified
    first_bad: int | None = None
    error: str | None = None
    key: str | None = None
    period: Json | None = None  # `since` and `until`, of an export that is not the whole log


class _BrokenError(Exception):
    def __init__(self, seq: int, problem: str) -> None:
        super().__init__(problem)
        self.seq = seq


def check(
    lines: Iterable[bytes], anchor: ChainPoint, marks: Iterable[ChainPoint], *, ends_at_last_mark: bool = False
) -> VerifyReport:
    """`marks` must ascend. Iterating over them may raise ValueError for an untrusted checkpoint."""
    seq, prev = anchor[0], anchor[1].encode()
    verified = seq
    remaining = iter(lines)
    try:
        for mark, expected in marks:
            if mark < anchor[0]:
                continue
            if mark < seq:
                raise _BrokenError(mark + 1, f"the log was cut back to before record {seq} and went on from there")
            seq, prev = _walk(remaining, seq, prev, mark)
            if seq < mark:
                raise _BrokenError(seq + 1, f"record {seq + 1} is missing: the log is signed up to record {mark}")
            if prev != expected.encode():
                first = min(verified + 1, mark)
                span = f"record {mark} was" if first == mark else f"records from {first} to {mark} were"
                raise _BrokenError(first, f"{span} rewritten: the chain no longer leads to the hash that was signed")
            verified = mark
        seq, prev = _walk(remaining, seq, prev, -1)
        if ends_at_last_mark and seq > verified:
            raise _BrokenError(verified + 1, f"record {verified + 1} was added after the export was signed")
    except _BrokenError as broken:
        return VerifyReport(False, max(0, broken.seq - 1 - anchor[0]), broken.seq, str(broken))
    except ValueError as error:
        problem = f"no checkpoint vouches for record {verified + 1}: {error}"
        return VerifyReport(False, verified - anchor[0], verified + 1, problem)
    return VerifyReport(True, seq - anchor[0])


def check_export(file: BinaryIO, key: str | None = None, checkpoints: BinaryIO | None = None) -> VerifyReport:
    """`checkpoints` holds off-host copies of checkpoints, one a line, with or without a syslog header."""
    lines = iter(partial(file.readline, MAX_LINE_BYTES), b"")
    try:
        manifest = read_statement(next(filter(bytes.strip, lines), b""), key)
        if manifest.kind != "manifest":
            raise ValueError(f"it is a {manifest.kind}")
    except ValueError as error:
        whole = "a whole `audit export --format jsonl` begins with one"
        return VerifyReport(False, 0, None, f"the first line is not a good manifest ({error}); {whole}")
    anchor, *marks = manifest.marks
    last = manifest.marks[-1][0]
    signed = heapq.merge(marks, _checkpoint_copies(checkpoints, manifest) if checkpoints else ())
    report = check(lines, anchor, signed, ends_at_last_mark=True)
    if report.ok and (manifest.fault or anchor[0] + report.records != last):
        report = replace(report, ok=False, error=f"the log did not verify when it was exported: {manifest.fault}")
    return replace(report, key=manifest.key, period=manifest.period._asdict() if manifest.period else None)


def _checkpoint_copies(file: BinaryIO, manifest: SignedStatement) -> Iterator[ChainPoint]:
    highest = -1
    for text in iter(partial(file.readline, MAX_LINE_BYTES), b""):
        start = text.find(b"{")
        if text.startswith(b'{"fault":', start):
            copy = read_statement(text[start:], None)
            if copy.key not in (manifest.key, *manifest.former_keys):
                raise ValueError(f"it is signed by {copy.key}, not by {manifest.key}")
            mark = copy.marks[-1]
            if mark[0] >= highest:  # the syslog forwarder repeats some after a restart
                highest = mark[0]
                # A checkpoint from within the period that is beyond the export's end shows that records are missing.
                if not (manifest.period and copy.time >= manifest.period.until and mark[0] > manifest.marks[-1][0]):
                    yield mark
    if highest < 0:
        raise ValueError("the file of copies holds no checkpoint")


def _walk(lines: Iterator[bytes], seq: int, prev: bytes, until: int) -> tuple[int, bytes]:
    if seq == until:
        return seq, prev
    for text in lines:
        digest = sha256(text[:-_TAIL] + b"}").hexdigest().encode()
        if text[-_TAIL:] != b',"hash":"%b"}\n' % digest or not text.startswith(_HEAD % (seq + 1, prev)):
            if not text.strip():
                continue
            digest = _check_reformatted(text, seq + 1, prev.decode()).encode()
        seq, prev = seq + 1, digest
        if seq == until:
            break
    return seq, prev


def _check_reformatted(text: bytes, seq: int, prev: str) -> str:
    """Returns the hash of a line that differs from the original only in formatting, and raises for any other."""
    try:
        fields = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        record = Record(**fields | {"data": canonical(fields["data"])})
        actual = chain.with_hash(record).hash
        if type(record.seq) is not int or type(record.v) is not int:
            raise TypeError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _BrokenError(seq, f"record {seq} cannot be read") from None
    if actual != record.hash or record.v != chain.VERSION:
        raise _BrokenError(seq, f"record {seq} was changed: it does not match its hash")
    if record.seq != seq:
        raise _BrokenError(seq, f"record {seq} is missing or out of order: record {record.seq} is in its place")
    if record.prev != prev:
        raise _BrokenError(max(1, seq - 1), f"record {seq - 1} was replaced: record {seq} follows another")
    return actual


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated")
    return fields
