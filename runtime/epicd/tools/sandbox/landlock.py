"""Converts forbidden paths into allow rules, since Landlock has only an allowlist."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

Access = Literal["none", "read", "write"]
_Inode = tuple[int, int]


class LandlockRules:
    """The rules for one server start. A rule is tied to an inode, so it follows a renamed file."""

    def __init__(self, access: Mapping[Path, Access], pinned: Iterable[Path]) -> None:
        """Paths must be real. The nearest path in `access` decides, and the rest of the host is writable."""
        # A rule on a folder covers everything below it, so an ancestor gets no rule and each of its entries does.
        self.on_the_way = {folder for path in (*access, *pinned) for folder in path.parents}
        entries = set(access)
        for folder in self.on_the_way:
            with suppress(OSError):
                entries.update(folder.iterdir())
        hidden = _inodes(path for path in access if access[path] == "none")
        read_only = _inodes(path for path in access if access[path] == "read")
        self.read: dict[Path, _Inode] = {}
        self.write: dict[Path, _Inode] = {}
        for path in entries - self.on_the_way:
            allowed = next((access[step] for step in (path, *path.parents) if step in access), "write")
            # Also compare inodes: an entry may be a hard link to a protected path, or a second mount of it.
            if allowed != "none" and (inode := _inode(path)) and inode not in hidden:
                (self.read if allowed == "read" or inode in read_only else self.write)[path] = inode
        self._writable = set(self.write.values())
        self._readable = self._writable.union(self.read.values())

    def expose(self, hidden: Iterable[str], read_only: Iterable[str]) -> bool:
        """Whether these rules let a hidden path be read, or a read-only path be written."""
        return bool(self._readable & _inodes(map(Path, hidden)) or self._writable & _inodes(map(Path, read_only)))


def _inodes(paths: Iterable[Path]) -> set[_Inode]:
    """The inodes of the paths and their ancestors."""
    return set(filter(None, map(_inode, {step for path in paths for step in (path, *path.parents)})))


def _inode(path: Path) -> _Inode | None:
    """None for a symlink, which needs no rule because its target's rule applies."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return None if stat.S_ISLNK(status.st_mode) else (status.st_dev, status.st_ino)
