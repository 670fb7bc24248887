"""Resolves paths under a root one descriptor at a time, so that no symlink or race escapes it. Blocking."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from epicd.domain.errors import ForbiddenError, InvalidError, NotFoundError, TooLargeError, UnavailableError
from epicd.domain.text import escape_controls
from epicd.domain.values import shorten
from epicd.tools.base import ToolContext
from epicd.tools.descriptors import open_fd
from epicd.tools.path_guard import describe_os_error

MAX_PATH = 4096
MAX_DEPTH = 64
_MAX_LINKS = 40
_ENTRY = os.O_PATH | os.O_NOFOLLOW  # refers to any entry, even a symlink or FIFO, without opening it


def read_bytes(ctx: ToolContext, path: str, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes under the call's root, or raise an EpicdError."""
    with FileRoot.of(ctx).resolve(path) as entry:
        return entry.read(limit)


def quoted(path: str) -> str:
    return f'"{shorten(escape_controls(path), 300)}"'


@dataclass(frozen=True)
class ResolvedPath:
    folders: Sequence[int]  # descriptors, from the root down to the deepest folder that exists
    parts: tuple[str, ...]  # relative to the root, with symlinks followed
    status: os.stat_result | None  # None if the path does not exist
    linked: bool  # the last component was a symlink

    @property
    def path(self) -> str:
        return "/".join(self.parts) or "."

    @property
    def is_folder(self) -> bool:
        return self.status is not None and stat.S_ISDIR(self.status.st_mode)

    @contextmanager
    def open(self) -> Iterator[int]:
        if self.status is None:
            raise NotFoundError(f"there is no file {quoted(self.path)}")
        _check_regular(self.status, self.path)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with open_fd(self.parts[-1], flags, dir_fd=self.folders[-1]) as descriptor:
            _check_regular(os.fstat(descriptor), self.path)  # again, since the file may have been swapped
            yield descriptor

    def read(self, limit: int) -> bytes:
        with self.open() as descriptor, open(descriptor, "rb", closefd=False) as file:
            data = b"" if (large := os.fstat(descriptor).st_size > limit) else file.read(limit + 1)
        if large or len(data) > limit:
            raise TooLargeError(f"{quoted(self.path)} is too large: the limit is {limit / (1 << 20):g} MiB")
        return data


def _check_regular(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise InvalidError(f"{quoted(path)} is a folder, not a file")
    if not stat.S_ISREG(status.st_mode):
        raise InvalidError(f"{quoted(path)} is not a regular file, but a pipe, a socket or a device")
    if status.st_nlink > 1:
        raise ForbiddenError(f"{quoted(path)} has another hard link, which may be outside the root; use a copy")


class FileRoot:
    """A folder that tools are confined to, minus the daemon's own paths inside it."""

    def __init__(self, root: Path, protected: Sequence[Path]) -> None:
        self.root = root
        self._protected = {path.relative_to(root).parts for path in protected}
        self._inodes: set[tuple[int, int]] = set()  # mounts and case-insensitive file systems give a file other names
        for path in protected:
            with suppress(OSError):
                status = path.stat()
                self._inodes.add((status.st_dev, status.st_ino))

    @classmethod
    def of(cls, ctx: ToolContext) -> "FileRoot":
        root = ctx.root
        return cls(root, ctx.host.places.protected_paths(root))

    def protects(self, parts: tuple[str, ...], status: os.stat_result | None) -> bool:
        return parts in self._protected or (status is not None and (status.st_dev, status.st_ino) in self._inodes)

    @contextmanager
    def resolve(self, path: str) -> Iterator[ResolvedPath]:
        """An OSError raised inside the block also becomes an EpicdError."""
        if len(path) > MAX_PATH:
            raise InvalidError(f"a path may have {MAX_PATH} characters")
        try:
            with ExitStack() as stack:
                yield self._walk(path, stack)
        except OSError as error:
            raise UnavailableError(f"cannot use {quoted(path)}: {describe_os_error(error)}") from None

    def _walk(self, path: str, stack: ExitStack) -> ResolvedPath:
        folders = [self._open_root()]
        stack.callback(_close, folders)
        parts: list[str] = []
        ahead, links, linked = self._names(path, path)[::-1], 0, False
        status: os.stat_result | None = os.fstat(folders[0])
        while ahead:
            name = ahead.pop()
            if status and not stat.S_ISDIR(status.st_mode):
                raise InvalidError(f"{quoted('/'.join(parts))} is a file, not a folder")
            if name == "..":  # never opened: the folder may have been moved
                if not parts:
                    raise _outside(path)
                if len(folders) > len(parts):
                    os.close(folders.pop())
                parts.pop()
                status = os.fstat(folders[-1]) if len(folders) > len(parts) else None
                continue
            status, target = _enter(folders, name) if status else (None, None)
            if target is None:
                parts.append(name)
                if self.protects(tuple(parts), status):
                    raise ForbiddenError(f"{quoted(path)} belongs to the daemon itself, so no tool may touch it")
                if len(parts) > MAX_DEPTH:
                    raise InvalidError(f"a path may be {MAX_DEPTH} folders deep")
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            linked = linked or not ahead
            ahead += self._names(target, path)[::-1]
            if target.startswith("/"):
                ahead += [".."] * len(parts)
            status = os.fstat(folders[-1])
        return ResolvedPath(folders, tuple(parts), status, linked)

    def _names(self, text: str, path: str) -> list[str]:
        """Split into components. An absolute path must start with the root."""
        pure = PurePosixPath(text)
        if pure.is_absolute() and not pure.is_relative_to(self.root):
            raise _outside(path)
        return list((pure.relative_to(self.root) if pure.is_absolute() else pure).parts)

    def _open_root(self) -> int:
        """The root had no symlink when it was checked, so refuse any symlink found now."""
        descriptor = os.open("/", _ENTRY)
        for name in self.root.parts[1:]:
            parent = descriptor
            try:
                descriptor = os.open(name, _ENTRY | os.O_DIRECTORY, dir_fd=parent)
            finally:
                os.close(parent)
        return descriptor


def _enter(folders: list[int], name: str) -> tuple[os.stat_result | None, str | None]:
    """Return the entry's status and its symlink target. A folder's descriptor is appended to `folders`."""
    try:
        folders.append(os.open(name, _ENTRY, dir_fd=folders[-1]))
    except FileNotFoundError:
        return None, None
    status = os.fstat(folders[-1])
    target = os.readlink("", dir_fd=folders[-1]) if stat.S_ISLNK(status.st_mode) else None
    if not stat.S_ISDIR(status.st_mode):
        os.close(folders.pop())
    return status, target


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _outside(path: str) -> ForbiddenError:
    return ForbiddenError(f"{quoted(path)} leads outside the root; give a path inside it, such as notes/today.md")
