"""Why an operation stopped."""

from typing import Literal

FailureKind = Literal["failed", "expired", "busy", "unknown"]


class OperationError(Exception):
    """`failed`, `expired` and `busy` say that the API did not act on the request. With `unknown` it may have."""

    def __init__(
        self, reason: str, kind: FailureKind = "failed", *, retry_after: float = 0, signed_out: bool = False
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.retry_after = retry_after
        self.signed_out = signed_out or kind == "expired"  # a new sign-in may help

    @property
    def transient(self) -> bool:
        return self.kind in ("busy", "unknown") and not self.signed_out


class JobFailedError(OperationError):
    """The API itself says that a job which it had taken on has failed."""
