"""Replaces or removes a file atomically. Blocking."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from epicd.domain.errors import ConflictError
from epicd.tools.descriptors import open_fd
from epicd.tools.files.confinement import ResolvedPath, quoted


def stamp(status: os.stat_result | None) -> object:
    """A value that changes whenever the file is touched."""
    return status and [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def changed_error(entry: ResolvedPath) -> ConflictError:
    return ConflictError(f"{quoted(entry.path)} has changed since its diff was made, so it is left alone; ask again")


def check_writable(entry: ResolvedPath) -> None:
    """Checked explicitly, because a rename would replace a read-only file too."""
    if os.fstatvfs(entry.folders[-1]).f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))
    names = [".", entry.parts[-1]] if entry.status else ["."]
    if not all(os.access(name, os.W_OK, dir_fd=entry.folders[-1], effective_ids=True) for name in names):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def replace(entry: ResolvedPath, data: bytes) -> None:
    with ExitStack() as stack:
        folder = entry.folders[-1]
        for name in entry.parts[len(entry.folders) - 1 : -1]:
            folder = stack.enter_context(_make_folder(folder, name))
        temp, mode = f".epicd-{secrets.token_hex(8)}.tmp", 0o600 if entry.status else 0o666
        descriptor = os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if entry.status:
                    _inherit(entry, descriptor)
                os.fsync(descriptor)
            _check_untouched(entry, folder)
            os.rename(temp, entry.parts[-1], src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(temp, dir_fd=folder)
            raise
        _sync(folder)


def remove(entry: ResolvedPath) -> None:
    _check_untouched(entry, entry.folders[-1])
    os.unlink(entry.parts[-1], dir_fd=entry.folders[-1])
    _sync(entry.folders[-1])


def _check_untouched(entry: ResolvedPath, folder: int) -> None:
    """A last check for changes by other programs, which do not hold the daemon's write lock."""
    try:
        now = os.stat(entry.parts[-1], dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        now = None
    if stamp(now) != stamp(entry.status):
        raise changed_error(entry)


def _inherit(entry: ResolvedPath, temp: int) -> None:
    """Copy the mode and, where permitted, the owner, group and extended attributes such as ACLs."""
    with entry.open() as original:
        status = os.fstat(original)
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.fchown(temp, owner, group)
        with suppress(OSError):
            for name in set(os.listxattr(original)) - {"security.capability"}:
                os.setxattr(temp, name, os.getxattr(original, name))
    # Clear setuid and setgid, as the kernel does for an in-place write.
    os.fchmod(temp, stat.S_IMODE(status.st_mode) & ~(stat.S_ISUID | stat.S_ISGID))


@contextmanager
def _make_folder(parent: int, name: str) -> Iterator[int]:
    """Create a folder, and remove it again if the write fails."""
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    with open_fd(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent) as folder:
        try:
            yield folder
            _sync(parent)
        except BaseException:
            with suppress(OSError):
                os.rmdir(name, dir_fd=parent)
            raise


def _sync(folder: int) -> None:
    """Ignore errors: the change is already made, so the call must not be reported as failed."""
    with suppress(OSError), open_fd(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder) as descriptor:
        os.fsync(descriptor)
