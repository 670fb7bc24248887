"""Archives and extracts the folders that agents and servers write to, without following any link."""

import os
import shutil
import stat
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

MAX_DEPTH = 100
MAX_PATH_BYTES = 3000  # leaves room under PATH_MAX for the folder that is restored into
MAX_HOLE_BYTES = 1 << 30
_TRASH = "workspaces/.removed-"
_NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class TreeWriter:
    """Works by descriptor, since a running command could swap a file or a folder for a link to the daemon's files."""

    def __init__(self, tar: tarfile.TarFile, report: Callable[[str, str], None]) -> None:
        self._tar = tar
        self._report = report  # is given each path that the archive lacks or holds inexactly, and the reason
        self.files = 0

    def add(self, folder: Path) -> None:
        self._add_folder(os.open(folder, os.O_RDONLY | os.O_DIRECTORY), folder.name)

    def _add_folder(self, folder: int, path: str) -> None:
        try:
            self._tar.addfile(_header(path, os.fstat(folder), tarfile.DIRTYPE))
            for name in sorted(os.listdir(folder)):
                if (inner := f"{path}/{name}").startswith(_TRASH):
                    continue
                if inner.count("/") > MAX_DEPTH or len(os.fsencode(inner)) > MAX_PATH_BYTES:
                    self._report(inner, "left out: its path is too deep or too long")
                else:
                    self._add_entry(folder, name, inner)
        finally:
            os.close(folder)

    def _add_entry(self, folder: int, name: str, path: str) -> None:
        try:
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
            target = os.readlink(name, dir_fd=folder) if stat.S_ISLNK(found.st_mode) else None
            has_content = stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)
            opened = os.open(name, _NO_LINK, dir_fd=folder) if has_content else None
        except FileNotFoundError:
            return
        except OSError as error:
            self._report(path, f"left out: {error.strerror}")
            return
        if target is not None:
            link = _header(path, found, tarfile.SYMTYPE)
            link.linkname = target
            self._tar.addfile(link)
            if path.count("/") == 1:
                self._report(path, "only the link is included, not what it points to")
        elif opened is None:
            self._report(path, "left out: a socket, pipe or device")
        elif stat.S_ISDIR(os.fstat(opened).st_mode):
            self._add_folder(opened, path)
        else:
            with os.fdopen(opened, "rb") as file:
                self._add_file(file, path)

    def _add_file(self, file: IO[bytes], path: str) -> None:
        before = os.fstat(file.fileno())
        if before.st_size - before.st_blocks * 512 > MAX_HOLE_BYTES and _has_holes(file, before.st_size):
            self._report(path, "left out: a sparse file with over 1 GiB of holes")
            return
        header = _header(path, before, tarfile.REGTYPE)
        header.size = before.st_size
        self._tar.addfile(header, cast("IO[bytes]", _Padded(file)))
        self.files += 1
        after = os.fstat(file.fileno())
        if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            self._report(path, "it changed while it was read, so the copy may be inconsistent")


class _Padded:
    """Makes up for a file that shrinks after its size was written to the archive."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        return self._file.read(size).ljust(size, b"\0")


def _has_holes(file: IO[bytes], size: int) -> bool:
    """A compressed file also takes fewer blocks than its size."""
    first = os.lseek(file.fileno(), 0, os.SEEK_HOLE)
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    return first < size


def _header(path: str, found: os.stat_result, type_: bytes) -> tarfile.TarInfo:
    header = tarfile.TarInfo(path)
    header.type, header.mode, header.mtime = type_, found.st_mode & 0o777, int(found.st_mtime)
    return header


class TreeReader:
    """Writes only into folders that it made itself, so neither a link nor `..` in an archive leads outside them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, tarfile.TarInfo] = {}

    def extract(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        """Raises ValueError for a member that no backup holds."""
        parent, _, name = member.name.rpartition("/")
        path = self._root / member.name
        in_place = parent in self._folders if parent else member.isdir()
        if not in_place or name in ("", ".", "..") or member.name.count("/") > MAX_DEPTH or os.path.lexists(path):
            raise ValueError(f"it holds {member.name!r}")
        if member.isdir():
            path.mkdir(mode=0o700)
            self._folders[member.name] = member
        elif member.issym():
            path.symlink_to(member.linkname)
        elif member.isfile() and (content := tar.extractfile(member)):
            with path.open("xb") as file:
                shutil.copyfileobj(content, file, 1 << 20)
            _set_attributes(path, member)
        else:
            raise ValueError(f"it holds {member.name!r}")

    def finish(self, root: Path) -> None:
        """Sets the folders' modes and times. Call this after the move to `root`, since a folder may be read-only."""
        for name, member in reversed(self._folders.items()):
            _set_attributes(root / name, member)


def _set_attributes(path: Path, member: tarfile.TarInfo) -> None:
    path.chmod(member.mode & 0o777)
    os.utime(path, (member.mtime, member.mtime))
