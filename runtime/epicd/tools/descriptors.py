"""Opens a file descriptor for the length of a `with` block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def open_fd(path: str, flags: int = os.O_RDONLY, *, dir_fd: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=dir_fd)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
