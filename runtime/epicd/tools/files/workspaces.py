"""Lists, measures and deletes workspace folders. Blocking."""

import os
import secrets
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epicd.domain import tenants
from epicd.tools.descriptors import open_fd
from epicd.tools.path_guard import PathGuard

_REMOVED = ".removed-"
_trash_lock = threading.Lock()


def names(places: PathGuard, tenant: str) -> list[str]:
    """Tenant-qualified names. The host's list includes every tenant's."""
    made = {path.name for path in places.workspaces.glob("[!.]*") if path.is_dir()}
    configured = {tenants.qualified(tenant, name) for name in places.configured_workspaces()}
    return sorted(name for name in made | configured if tenant in ("", tenants.owner(name)))


def sizes(folder: Path) -> Iterator[int]:
    """Iterative, since a command can nest folders deeper than Python's recursion limit."""
    folders = [str(folder)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    yield entry.stat(follow_symlinks=False).st_size


def is_empty(folder: Path) -> bool:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return True


def move_to_trash(folder: Path) -> None:
    with suppress(FileNotFoundError):
        folder.rename(folder.with_name(_REMOVED + secrets.token_hex(8)))


def empty_trash(places: PathGuard) -> None:
    """Delete the trashed folders, including any left by a crash."""
    with _trash_lock:
        for folder in places.workspaces.glob(f"{_REMOVED}*"):
            _erase(folder)


def _erase(top: Path) -> None:
    """Unlike `rmtree`, this handles read-only folders and unlimited nesting."""
    if top.is_symlink():
        top.unlink()
        return
    with _open_writable(str(top), None) as base:
        while entries := _entries(base):
            for name, is_folder in entries:
                if is_folder:
                    _empty_into(base, name)
                (os.rmdir if is_folder else os.unlink)(name, dir_fd=base)
    top.rmdir()


def _empty_into(base: int, name: str) -> None:
    """Delete the folder's files, and move its subfolders up into `base`."""
    with _open_writable(name, base) as folder:
        for inner, is_folder in _entries(folder):
            if is_folder:
                with _open_writable(inner, folder):
                    os.rename(inner, secrets.token_hex(8), src_dir_fd=folder, dst_dir_fd=base)
            else:
                os.unlink(inner, dir_fd=folder)


def _entries(folder: int) -> list[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        return [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]


@contextmanager
def _open_writable(name: str, parent: int | None) -> Iterator[int]:
    """Make a folder writable and open it, by descriptor: a running command could swap it for a symlink."""
    with open_fd(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent) as handle:
        Path(f"/proc/self/fd/{handle}").chmod(stat.S_IRWXU)  # fchmod does not take such a descriptor
        with open_fd(".", dir_fd=handle) as folder:
            yield folder
