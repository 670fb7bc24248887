"""Errors that an operator is meant to read. Anything else that is raised is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class EpicdError(Exception):
    code = "error"


class InvalidError(EpicdError):
    code = "invalid"


class UnauthorizedError(EpicdError):
    code = "unauthorized"


class ForbiddenError(EpicdError):
    code = "forbidden"


class NotFoundError(EpicdError):
    code = "not_found"


class ConflictError(EpicdError):
    code = "conflict"


class TooLargeError(EpicdError):
    code = "too_large"


class BusyError(EpicdError):
    code = "busy"


class UnavailableError(EpicdError):
    """Something that the work depends on (the store, a server, a model) is unavailable."""

    code = "unavailable"


class StoreError(UnavailableError):
    code = "store_unavailable"


class StoreFullError(StoreError):
    """The disk has no room for this write. A smaller one may succeed."""


class StoppingError(UnavailableError):
    """The daemon is draining. The run is left as it is, and continues after the next start."""

    code = "stopping"

    def __init__(self) -> None:
        super().__init__("the daemon is stopping")


class OtherNodeError(StoppingError):
    """The step needs a server that only another node runs. The run continues on that node."""

    def __init__(self, node: str) -> None:
        super().__init__()
        self.node = node


class ProviderError(UnavailableError):
    code = "provider_unavailable"

    def __init__(self, message: str, *, billed: bool = False) -> None:
        """`billed` means that the provider may have charged for some of the work."""
        super().__init__(message)
        self.billed = billed


class BudgetError(ProviderError):
    code = "over_budget"


class PausedError(ProviderError):
    code = "paused"


class ModelError(UnavailableError):
    code = "model_unavailable"


@contextmanager
def os_errors_as(kind: type[Exception], prefix: str) -> Iterator[None]:
    """Raises `kind` in place of an OSError, with the system's reason after the prefix."""
    try:
        yield
    except OSError as error:
        raise kind(f"{prefix}: {error.strerror}") from None
