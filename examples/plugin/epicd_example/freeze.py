"""A guard: during a change freeze, every call that may change something needs approval."""

from pathlib import Path

from pydantic import BaseModel

import epicd


class Settings(BaseModel):
    notice: Path  # empty, unless there is a freeze


def check(attempt: epicd.Attempt, settings: Settings) -> epicd.Objection | None:
    notice = settings.notice.read_text(encoding="utf-8-sig").strip()
    if notice and attempt.risk != "low":
        return epicd.Objection("approve", f"there is a change freeze: {notice[:200]}")
    return None
