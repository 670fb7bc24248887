"""W3C trace context. Trace and span ids are derived from the run's id, so they survive a restart."""

import re
from hashlib import sha256

from epicd.domain.runs import Run

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?=-|$)")


def traceparent(header: str | None) -> str | None:
    """Ignores a malformed header, as the standard requires."""
    found = _TRACEPARENT.match((header or "").strip())
    return found[0] if found else None


def trace_id(run: Run) -> str:
    return run.trace.split("-")[1] if run.trace else sha256(run.id.encode()).hexdigest()[:32]


def parent_id(run: Run) -> str:
    return run.trace.split("-")[2] if run.trace else ""


def span_id(name: str) -> str:
    return sha256(f"span {name}".encode()).hexdigest()[:16]
