"""Finds the lines that a trigger's `match` selects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from epicd.domain import patterns
from epicd.domain.values import storable
from epicd.jobs.logs.source import MAX_LINE_BYTES, TOO_LONG, Batch

NOT_TEXT = "the log has binary data, or text that is not UTF-8; such bytes are read as \ufffd"
# Only straight after syslog's header, where no client's text can be. rsyslog cuts the message at 800 bytes, and a
# cut message could end in a client's words.
_REPEATED = re.compile(
    rb"((?:[A-Z][a-z]{2} [ \d]?\d [\d:.]+|\d{4}-\d\d-\d\dT\S+) \S+ [^\s:]+:) "
    rb"message repeated ([1-9]\d{0,8}) times: \[ ?(.{0,798})\]"
)


class Hit(NamedTuple):
    number: int  # the index of its line in the batch
    line: str
    groups: dict[str, str | None]
    times: int  # how many lines it stands for
    at: float


@dataclass
class Matches:
    hits: list[Hit] = field(default_factory=list)
    losses: set[str] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)


def find_hits(match: Sequence[str], batch: Batch) -> Matches:
    """Matches bytes, which RE2 does several times as fast as text."""
    compiled = [patterns.compiled_for_bytes(pattern) for pattern in match or [""]]
    absent = dict.fromkeys(name for pattern in match for name in patterns.compiled(pattern).groupindex)
    searches = [(one.search, [(name.decode(), at) for name, at in one.groupindex.items()]) for one in compiled]
    found = Matches(losses=set(batch.losses), warnings=set(batch.warnings))
    for index, raw in enumerate(batch.lines):
        if len(raw) > MAX_LINE_BYTES:
            found.losses.add(TOO_LONG)
            continue
        line, times = raw.removesuffix(b"\r"), 1
        if not line.isascii() or b"\0" in line:
            # RE2's `.` matches no invalid byte, so one in a user name would hide the line.
            text, line = line, storable(line.decode("utf-8-sig", "replace")).encode()
            found.warnings.update([] if text.endswith(line) else [NOT_TEXT])
        if b"message repeated" in line and (repeated := _REPEATED.fullmatch(line)):
            line, times = b"%s %s" % (repeated[1], repeated[3]), int(repeated[2])
        for search, names in searches if line else ():
            if matched := search(line):
                groups = absent | {name: _text(matched[at]) for name, at in names}
                found.hits.append(Hit(index, line.decode(), groups, times, batch.time_of(index)))
                break
    return found


def _text(group: bytes | None) -> str | None:
    return None if group is None else group.decode(errors="replace")
