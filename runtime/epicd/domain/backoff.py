"""Exponential backoff."""

_MAX_DOUBLINGS = 64  # beyond any cap, and keeps the product within a float


def backoff(attempt: int, first: float, longest: float) -> float:
    """Seconds to wait after attempt number `attempt`, counted from 0: `first`, doubled each time, up to `longest`."""
    return min(first * (1 << min(attempt, _MAX_DOUBLINGS)), longest)
