"""Times as people type them on a command line."""

from datetime import datetime

import typer

from epicd.domain import times


def parse_time(text: str | None) -> str | None:
    """`2h` is two hours ago. A date or time with no offset is local."""
    if text is None:
        return None
    try:
        return times.after(-times.parse_duration(text))
    except ValueError:
        pass
    try:
        return times.stamp(datetime.fromisoformat(text.upper()))
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{text!r} is neither an age, such as 2h, nor a time, such as 2026-03-02T09:00"
        ) from None
