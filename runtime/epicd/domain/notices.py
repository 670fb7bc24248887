"""A notification in the outbox."""

from dataclasses import dataclass
from typing import Literal

from epicd.domain.errors import UnavailableError


@dataclass(frozen=True, kw_only=True)
class Notice:
    id: str
    channel: str
    event: str
    subject: str  # the id of the approval, call, run or job
    agent: str
    title: str  # empty, like the text, if it asks for approval: that is worded when it is sent
    text: str
    dedupe_key: str | None = None  # equal for notices that say the same thing
    state: Literal["scheduled", "pending", "sent", "dropped"] = "pending"
    error: str | None = None
    tried_at: str  # while it is scheduled, when it is due
    created_at: str


class UndeliveredError(UnavailableError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
