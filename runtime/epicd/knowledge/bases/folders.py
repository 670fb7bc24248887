"""Finds the files of a base, and reads them without leaving its folders."""

import os
import stat
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.knowledge.bases.chunks import SUFFIXES

MAX_FILE_BYTES = 16 << 20
MAX_ENTRIES = 200_000  # files and folders
_LEFTOVERS = ("~", "#", ".swp", ".swo", ".tmp", ".bak", ".orig")
_OUTSIDE = "it is a link that leaves the base's folders"
_UNSUPPORTED = "it is not named as Markdown, text, JSON, HTML or PDF"
_DOCUMENTS = (".doc", ".docx", ".odt", ".rtf", ".xls", ".xlsx", ".ods", ".ppt", ".pptx", ".odp", ".adoc", ".epub")


@dataclass(frozen=True, slots=True)
class FoundFile:
    path: str
    stamp: str  # changes when the file changes
    modified: float


class BaseFolders:
    """The folders of one base. A file's `source` is its path as the configuration would write it."""

    def __init__(self, root: Path, paths: Sequence[str]) -> None:
        self._given = {os.path.normpath(path): str(root / path) for path in paths}

    def scan(self) -> tuple[dict[str, FoundFile], dict[str, str]]:
        """The files to index, and why each of the others is skipped, by source."""
        found: dict[str, FoundFile] = {}
        skipped: dict[str, str] = {}
        seen: set[str] = set()
        waiting = deque((source, os.path.realpath(path)) for source, path in self._given.items())
        roots, links = [path for _, path in waiting], deque[tuple[str, str]]()
        while waiting or links:  # Links come last, so that a file is indexed under its real name.
            source, path = (waiting or links).popleft()
            if path in seen:
                continue
            seen.add(path)
            try:
                status = os.lstat(path)
                if not stat.S_ISDIR(status.st_mode):
                    found[source] = _file(source, path, status)
                    continue
                for entry in _entries(path, MAX_ENTRIES - len(seen) - len(waiting) - len(links)):
                    name = f"{source}/{os.fsencode(entry.name).decode(errors='backslashreplace')}".removeprefix("./")
                    if not entry.is_symlink():
                        waiting.append((name, entry.path))
                    elif _within(real := os.path.realpath(entry.path), roots):
                        links.append((name, real))
                    else:
                        skipped[name] = _OUTSIDE
            except OSError as error:
                skipped[source] = f"it cannot be read: {error.strerror}"
            except (InvalidError, TooLargeError) as error:
                skipped[source] = str(error)
        return found, skipped

    def read(self, found: FoundFile) -> bytes:
        try:
            with os.fdopen(os.open(found.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                # A link may have replaced the file or one of its folders since the scan.
                opened = str(Path(f"/proc/self/fd/{file.fileno()}").readlink()).removesuffix(" (deleted)")
                if not _within(opened, [os.path.realpath(path) for path in self._given.values()]):
                    raise InvalidError(_OUTSIDE)
                return file.read(MAX_FILE_BYTES) or b""
        except OSError as error:
            raise InvalidError(f"it cannot be read: {error.strerror}") from None


def is_lost_document(source: str, reason: str) -> bool:
    """Whether a skipped file may hold an answer. Pictures and build files beside the pages do not."""
    return reason != _UNSUPPORTED or source.lower().endswith(_DOCUMENTS)


def _entries(folder: str, room: int) -> list[os.DirEntry[str]]:
    kept = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and not entry.name.endswith(_LEFTOVERS):
                kept.append(entry)
            if len(kept) > room:
                raise TooLargeError(f"with it the base would have more than {MAX_ENTRIES:,} files and folders")
    return sorted(kept, key=lambda entry: entry.name)


def _file(source: str, path: str, status: os.stat_result) -> FoundFile:
    if not stat.S_ISREG(status.st_mode):
        raise InvalidError("it is not a regular file")
    if source[source.rfind(".") :].lower() not in SUFFIXES:
        raise InvalidError(_UNSUPPORTED)
    if status.st_size > MAX_FILE_BYTES:
        raise TooLargeError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return FoundFile(path, stamp, status.st_mtime)


def _within(path: str, roots: Sequence[str]) -> bool:
    return any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots)
