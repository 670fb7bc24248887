"""The state folder's lock, and the small files beside the database: keys, checkpoints and markers."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from epicd.domain.errors import ConflictError, UnavailableError, os_errors_as

DATABASE = "epicd.db"
RESTORED, MOVED = "restored", "moved"  # markers, left by `epicctl restore` and `epicctl store migrate`


@contextmanager
def lock_state_folder(state: Path) -> Iterator[None]:
    with os_errors_as(UnavailableError, f"cannot use the state folder {state}"):
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (state / "lock").open("a+")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(f"another epicd is already running on the state folder {state}") from None
        yield


def replace_durably(path: Path, chunks: Iterable[bytes]) -> None:
    """After a crash the file holds the old content or the new. Only its owner may read it."""
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_or_create(path: Path, make: Callable[[], bytes]) -> bytes:
    if not path.exists():
        replace_durably(path, [make()])
    return path.read_bytes()


def free_bytes(folder: Path) -> int:
    """The space that this process can use. A file system that reports no size counts as having plenty."""
    disk = os.statvfs(folder)
    return (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize if disk.f_blocks else sys.maxsize
