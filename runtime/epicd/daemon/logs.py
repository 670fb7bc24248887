"""The daemon's own log: redacted, free of control characters, and with structured fields under journald."""

import logging
import os
import re
import socket
import struct
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from epicd.domain import times
from epicd.domain.records import Record
from epicd.domain.text import escape_controls
from epicd.domain.values import shorten
from epicd.policy.active_config import CurrentConfig

JOURNAL_SOCKET = "/run/systemd/journal/socket"
_PRIORITIES = {"info": 6, "warning": 4}
_RUN_ID = re.compile(r"\brun-[0-9a-f]{16}\b")
_NOTEWORTHY = {
    "approval.requested": logging.INFO,
    "job.completed": logging.INFO,
    "trigger.skipped": logging.INFO,
    **dict.fromkeys(("call.unknown", "run.failed", "run.expired", "job.failed", "job.expired"), logging.WARNING),
}

log = logging.getLogger("epicd.runs")


@dataclass(frozen=True, eq=False)
class LogLine:
    time: str
    level: str
    logger: str
    text: str


RECENT: deque[LogLine] = deque(maxlen=1000)  # for telemetry


class _Output(logging.Handler):
    def __init__(self, current: CurrentConfig) -> None:
        super().__init__()
        self._current = current
        self._journald = _stderr_is_the_journal()

    def emit(self, record: logging.LogRecord) -> None:
        text = escape_controls(self._current().redactor.without_either(self.format(record)), keep="\n")
        line = LogLine(times.now(), record.levelname.lower(), record.name, text)
        RECENT.append(line)
        if self._journald and _send_to_journal(line, getattr(record, "fields", {})):
            return
        moment = logging.Formatter().formatTime(record, "%Y-%m-%dT%H:%M:%S%z")
        start = f"<{_PRIORITIES.get(line.level, 3)}>" if self._journald else f"{moment} {line.level} "
        with suppress(OSError):  # a full disk must not fail the work that was being logged
            print(start + text.replace("\n", "\n    "), file=sys.stderr, flush=True)


def start_logging(current: CurrentConfig) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_Output(current)], force=True)
    logging.getLogger("epicd").setLevel(logging.INFO)
    # These log a traceback for each server fault and a warning for each late job. The daemon logs its own line.
    for name in ("mcp", "client", "apscheduler.scheduler"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


class _Redaction(logging.Handler):
    """Writes nothing, but redacts each epicd record before it propagates to the host's handlers."""

    def __init__(self, current: CurrentConfig) -> None:
        super().__init__()
        self._current = current

    def emit(self, record: logging.LogRecord) -> None:
        record.msg = escape_controls(self._current().redactor.without_either(self.format(record)), keep="\n")
        record.args = record.exc_info = record.exc_text = record.stack_info = None


@contextmanager
def redacted(current: CurrentConfig) -> Iterator[None]:
    """Redacts the log of an embedded daemon, whose host owns the handlers."""
    logger, redaction = logging.getLogger("epicd"), _Redaction(current)
    logger.handlers = [redaction, *logger.handlers]  # ahead of the host's handlers
    try:
        yield
    finally:
        logger.removeHandler(redaction)


def log_record(record: Record) -> None:
    """Logs the audit records that may need a person's attention."""
    if level := _NOTEWORTHY.get(record.type):
        fields = {"EVENT": record.type, "RUN": record.run, "AGENT": record.agent, "TOOL": record.tool}
        text = " ".join(filter(None, [*fields.values(), shorten(record.data, 500)]))
        log.log(level, "%s", text, extra={"fields": fields})


def _stderr_is_the_journal() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def _send_to_journal(line: LogLine, own: dict[str, str]) -> bool:
    """Uses journald's native protocol. Values are length-prefixed, so none can inject another field."""
    run = _RUN_ID.search(line.text)
    own = {"LOGGER": line.logger, "RUN": run[0] if run else ""} | own
    fields = {"MESSAGE": line.text, "PRIORITY": str(_PRIORITIES.get(line.level, 3)), "SYSLOG_IDENTIFIER": "epicd"}
    fields |= {f"EPICD_{name}": escape_controls(value) for name, value in own.items() if value}
    values = {name.encode(): value.encode() for name, value in fields.items()}
    entry = b"".join(b"%b\n%b%b\n" % (name, struct.pack("<Q", len(value)), value) for name, value in values.items())
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as journal:
        journal.sendto(entry, JOURNAL_SOCKET)
        return True
    return False
