"""Works out which files hold a log's unread lines, however it was renamed, copied, truncated or compressed."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from epicd.jobs.logs.files import DECOMPRESSORS, MARK_BYTES, Cursor, LogFile
from epicd.jobs.logs.stamps import stamp_of

_MAX_STEP_BACK = 2 * 3600  # seconds, from one file to the next: local time repeats an hour each autumn
_UNREADABLE = (".zst", ".lz4", ".zip", ".Z")
_COMPRESSED = "|".join(map(re.escape, (*DECOMPRESSORS, *_UNREADABLE)))


@dataclass
class Reading:
    file: LogFile
    cursor: Cursor


def rotated_files(path: Path) -> list[tuple[int, Path]]:
    """Such as `app.log.1`, `app.log-20270131.gz` and `app-2027-01-31.log`, with their times. The oldest comes first."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    names = rf"{stem}{suffix}[._-](?:\d[\d._T:-]*|old)|{stem}(?:\.\d+|[._-]\d{{4}}-?\d\d-?\d\d[\d._T:-]*){suffix}"
    pattern, found = re.compile(rf"(?:{names})(?:{_COMPRESSED})?"), []
    for sibling in _siblings(path.parent):
        if pattern.fullmatch(sibling.name):
            with suppress(FileNotFoundError):
                found.append((sibling.lstat().st_mtime_ns, sibling))
    return sorted(sorted(found, key=lambda one: one[1], reverse=True), key=lambda one: one[0])


def _siblings(folder: Path) -> Iterator[Path]:
    """Leaves out `X.gz` beside `X`, since it is still being written."""
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry.path)
            if entry.is_file(follow_symlinks=False) and not (_is_compressed(path) and path.with_suffix("").exists()):
                yield path


def _is_compressed(path: Path) -> bool:
    return path.suffix in DECOMPRESSORS or path.suffix in _UNREADABLE


class FileSearch:
    """One look at the log's folder. A rotated file that was last written before `unread_since` has been dealt with."""

    def __init__(self, path: Path, held: Sequence[LogFile], unread_since: int) -> None:
        self._path, self._held = path, held
        self.opened = {file.inode: file for file in held}
        self.unread_since = unread_since
        self.live: LogFile | None = None
        self.losses: list[str] = []
        self.warnings: list[str] = []

    def readings(self, cursors: Sequence[Cursor]) -> list[Reading]:
        """The files to read, oldest first. The last cursor is that of the file that was the log itself."""
        with suppress(FileNotFoundError):
            self.live = self._open(self._path, is_rotated=False)
        live, found = self.live, list[Reading]()
        last = cursors[-1] if cursors else None
        newest = self._locate(last, found) if last else None
        found += [newest] if newest else []
        for cursor in reversed(cursors[:-1]):
            found[:0] = filter(None, [self._locate(cursor, found)])
        taken = [reading.file for reading in found]
        if not (newest and newest.file is live and newest.cursor.offset):
            found += [Reading(file, Cursor(file.inode)) for file in self._unseen(last, newest, taken)]
        if live and live not in taken:
            # A log that appears with only old lines, as when its volume is mounted, begins at its end too.
            is_old = not cursors and live.status().st_mtime_ns < self.unread_since
            found.append(Reading(live, live.end() if is_old else Cursor(live.inode)))
        found.sort(key=lambda one: (one.file is live, 0 if one.cursor.offset else one.file.status().st_mtime_ns))
        return [one if one.cursor.offset or not last else self._past_old_lines(one.file, last) for one in found]

    def _past_old_lines(self, file: LogFile, last: Cursor) -> Reading:
        """A log that is rewritten, as by `sed -i`, looks like a new file. Its history must not count as a burst."""
        first = stamp_of(file.read(0, MARK_BYTES).partition(b"\n")[0], time.time())
        if first and last.stamp and first < last.stamp - (0 if file.head() == last.head else _MAX_STEP_BACK):
            self.warnings.append(f"{file.name} has lines from before those last read, which are skipped")
            return Reading(file, file.after_stamp(last.stamp))
        return Reading(file, Cursor(file.inode, stamp=last.stamp))

    def _locate(self, cursor: Cursor, found: Sequence[Reading]) -> Reading | None:
        for file in self._candidates(cursor):
            if all(file is not reading.file for reading in found) and file.read_from(cursor, 0):
                return Reading(file, replace(cursor, inode=file.inode))
        return None

    def _candidates(self, cursor: Cursor) -> Iterator[LogFile]:
        """A deleted file comes last, so that its copy is not mistaken for another file."""
        same = self.opened.get(cursor.inode)
        if not cursor.offset:  # it would fit any file
            yield from [same] if same and same in (self.live, *self._held) else []
            return
        if same and same.status().st_nlink:
            yield same
        renamed = []
        for folder in {self._path.parent, self._path.resolve().parent}:
            for sibling in _siblings(folder):
                with suppress(FileNotFoundError):
                    renamed += [sibling] if sibling.lstat().st_ino == cursor.inode else []
        for path in (*renamed, *(path for _, path in reversed(self._rotated))):
            with suppress(OSError):
                if (file := self._open(path, is_rotated=True)).head() == cursor.head:
                    yield file
        yield from filter(None, [self.live, same])

    def _unseen(self, last: Cursor | None, newest: Reading | None, taken: Sequence[LogFile]) -> list[LogFile]:
        """The files that were the log, and were rotated, since the cursors were last moved."""
        since, files = self.unread_since, []
        if newest and newest.cursor.offset:
            since = max(since, newest.file.status().st_mtime_ns)
        # A compressed file keeps the time of its original, which may still be open.
        deleted = {status.st_mtime_ns for file in taken if not (status := file.status()).st_nlink}
        for written, path in self._rotated:
            if written < since or written in deleted:
                continue
            try:
                if path.suffix in _UNREADABLE:
                    raise OSError(0, "epicd reads only gzip, bzip2 and xz; set delaycompress in logrotate")
                file = self._open(path, is_rotated=True)
                files += [] if file in taken or file is self.live else [file]
            except OSError as error:
                self.losses.append(f"{path.name} may have unread lines, and cannot be read: {error.strerror}")
                self.unread_since = max(self.unread_since, written + 1)
        if newest and newest.file is self.live and files and _begins_with(newest.file, files[-1]):
            files.pop()  # it is a copy, and the log has yet to be truncated
        elif last and last.offset and not newest:
            if files and files[0].head() == last.head:  # the log was read further than it had been copied
                self.unread_since = max(self.unread_since, files.pop(0).status().st_mtime_ns + 1)
            else:
                self.warnings.append("the log was truncated or removed with no copy, so any unread lines are lost")
        return files

    @cached_property
    def _rotated(self) -> list[tuple[int, Path]]:
        return rotated_files(self._path)

    def _open(self, path: Path, *, is_rotated: bool) -> LogFile:
        file = LogFile(path, is_rotated=is_rotated)
        if (known := self.opened.setdefault(file.inode, file)) is not file:
            file.close()
        return known


def _begins_with(file: LogFile, copy: LogFile) -> bool:
    return file.read(0, 4 * MARK_BYTES).startswith(copy.read(0, 4 * MARK_BYTES))
