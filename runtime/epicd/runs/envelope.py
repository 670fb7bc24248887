"""Checks that every tool call and every request to a model must pass."""

from epicd.config.snapshot import Snapshot
from epicd.domain import endpoints, times
from epicd.domain.runs import Run
from epicd.runs.seals import Seals


def envelope_fault(seals: Seals, run: Run) -> str | None:
    if not seals.is_intact(run):
        return "the run's envelope does not match its seal"
    return f"the run expired at {run.envelope.expires_at}" if times.now() >= run.envelope.expires_at else None


def endpoint_fault(config: Snapshot, run: Run | None, url: str) -> str | None:
    if not endpoints.allowed(url, config.endpoints):
        return "its endpoint is not on the allowlist"
    if run and run.envelope.endpoints is not None and not endpoints.allowed(url, run.envelope.endpoints):
        return "its endpoint is outside those of this run"
    return None
