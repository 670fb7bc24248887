"""One daemon to a state folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from epicd.domain.errors import ConflictError, UnavailableError


@contextmanager
def locked(state: Path) -> Iterator[None]:
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (state / "lock").open("a+")
    except OSError as error:
        raise UnavailableError(f"cannot use the state folder {state}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(f"another epicd is already running on the state folder {state}") from None
        yield
