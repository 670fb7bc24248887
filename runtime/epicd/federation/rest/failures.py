"""The errors that stop an adapter operation."""

from typing import Literal

FailureKind = Literal["failed", "expired", "busy", "unreachable", "unknown"]


class OperationError(Exception):
    """With the kind `unknown`, the API may have acted on the request. With any other, it has not."""

    def __init__(
        self, reason: str, kind: FailureKind = "failed", *, retry_after: float = 0, signed_out: bool = False
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.retry_after = retry_after
        self.signed_out = signed_out or kind == "expired"  # a new sign-in may help
        self.transient = kind in ("busy", "unreachable", "unknown") and not self.signed_out


class JobFailedError(OperationError):
    """The API reports that a job which it had accepted has failed."""
