"""Backs up a state folder to one archive, and restores it."""

import io
import json
import os
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, cast

from epicd.domain.errors import ConflictError, InvalidError, StoreError
from epicd.domain.text import pluralize
from epicd.domain.values import shorten
from epicd.store.backup_trees import TreeReader, TreeWriter
from epicd.store.files import DATABASE, RESTORED, free_bytes, replace_durably

CONTENTS_HEADER = "Epicd-Backup-Contents"
_CONTENTS, _LOGINS = "contents.json", "oauth.sqlite3"
_NEEDED = {DATABASE, "seal.key", "checkpoints.jsonl"}
_FILES = {*_NEEDED, "audit.key", _LOGINS, _CONTENTS}
_TREES = {"workspaces": "workspaces", "servers": "stdio servers' files"}
_TITLES = {DATABASE: "the store and the audit log", "checkpoints.jsonl": "audit checkpoints", _LOGINS: "OAuth logins"}
_IGNORED_PREFIXES = (DATABASE, "epicd.head", "epicd.sock", f"{_LOGINS}-", ".backup-", "lock", "knowledge")
_MAX_LISTED = 20
_MAX_CONTENTS_BYTES = 1 << 20
_RESERVE_BYTES = 16 << 20  # left free for the store, which shares the disk


@dataclass
class Contents:
    """What an archive holds and lacks, in words for the operator."""

    included: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # the first of the files that are missing or inexact
    problem_count: int = 0

    def add_problem(self, path: str, reason: str) -> None:
        self.problem_count += 1
        if len(self.problems) < _MAX_LISTED:
            self.problems.append(f"{shorten(os.fsencode(path).decode(errors='replace'), 150)}: {reason}")

    @classmethod
    def parse(cls, text: str | bytes) -> "Contents":
        found = json.loads(text)
        lists = (list(map(str, found[name])) for name in ("included", "left_out", "problems"))
        return cls(next(lists), next(lists), next(lists), int(found["problem_count"]))


def write(archive: IO[bytes], state: Path, files: Mapping[str, Path], lock: AbstractContextManager[object]) -> Contents:
    """`lock` keeps the files in step with the store while both are copied."""
    left_out = ["the configuration", "folders that a Server's root names", "knowledge indexes, which are rebuilt"]
    contents = Contents(left_out=left_out + ([] if "audit.key" in files else ["the key that audit.signing_key names"]))
    try:
        with tarfile.open(
            fileobj=cast("IO[bytes]", _SpaceCheckedFile(archive, state)), mode="w:gz", compresslevel=1
        ) as tar:
            with tempfile.TemporaryDirectory(prefix=".backup-", dir=state) as folder:
                with lock:
                    names = _snapshot(state, files, Path(folder))
                for name in names:
                    Path(folder, name).chmod(0o600)
                    tar.add(Path(folder, name), name)
            contents.included += _titles(names)
            for name, title in _TREES.items():
                if (state / name).is_dir():
                    (writer := TreeWriter(tar, contents.add_problem)).add(state / name)
                    contents.included.append(f"{title} ({pluralize(writer.files, 'file')})")
            for path in sorted(state.iterdir()):
                known = path.name in {*_FILES, *_TREES} or path.name.startswith(_IGNORED_PREFIXES)
                if not (known or path.is_socket() or (path.is_symlink() and path.readlink().parts[0] == "servers")):
                    contents.add_problem(path.name, "left out: not one of the daemon's working files")
            header, text = tarfile.TarInfo(_CONTENTS), json.dumps(vars(contents)).encode()
            header.size = len(text)
            tar.addfile(header, io.BytesIO(text))
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"cannot make a backup in {state}: {error}") from None
    return contents


def _snapshot(state: Path, files: Mapping[str, Path], folder: Path) -> list[str]:
    """Copies the files before the database, so no checkpoint names a record that the copy lacks."""
    databases = [name for name in (DATABASE, _LOGINS) if (state / name).exists()]
    _check_space(state, sum(path.stat().st_size for path in (*files.values(), *(state / one for one in databases))))
    for name, path in files.items():
        with path.open("rb") as file:
            replace_durably(folder / name, file)
    for name in databases:
        # A separate connection sees one moment of the database, and holds up no writer of the store.
        with closing(sqlite3.connect(state / name)) as reader:
            reader.execute("VACUUM INTO ?", [str(folder / name)])
    return [*databases, *files]


class _SpaceCheckedFile:
    """A file that refuses to fill the disk."""

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self._file = file
        self._folder = folder

    def write(self, data: bytes) -> int:
        _check_space(self._folder, len(data))
        return self._file.write(data)


def _check_space(state: Path, size: int) -> None:
    if free_bytes(state) - size < _RESERVE_BYTES:
        raise StoreError(f"cannot make a backup: it would fill the disk of {state}; free some space first")


def _titles(names: Iterable[str]) -> list[str]:
    return [_TITLES.get(name, name) for name in names]


def restore(archive: Path, state: Path) -> Contents:
    """Leaves a marker file, which makes the daemon start paused."""
    if state.exists() and any(path.name != "lock" for path in state.iterdir()):
        raise ConflictError(f"cannot restore into {state}, which is not empty; move it aside first")
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=state) as temporary:
        trees = TreeReader(folder := Path(temporary))
        try:
            names = _unpack(archive, folder, trees)
            for name in {DATABASE, _LOGINS}.intersection(names):
                with closing(sqlite3.connect(folder / name)) as database:
                    if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                        raise ValueError(f"its {name} is damaged")
            contents = _take_contents(folder / _CONTENTS) if _CONTENTS in names else _without_trees(names)
        except (tarfile.TarError, EOFError, zlib.error, sqlite3.Error, ValueError, OverflowError) as error:
            raise InvalidError(f"cannot restore from {archive}, which is not a whole backup: {error}") from None
        replace_durably(state / RESTORED, [])
        for path in list(folder.iterdir()):
            path.rename(state / path.name)
    trees.finish(state)
    os.sync()
    return contents


def _unpack(archive: Path, folder: Path, trees: TreeReader) -> list[str]:
    """Returns the names of the files outside the trees."""
    names = []
    with tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            if member.name.partition("/")[0] in _TREES:
                trees.extract(tar, member)
            elif member.name in _FILES and member.isfile() and (content := tar.extractfile(member)):
                replace_durably(folder / member.name, iter(partial(content.read, 1 << 20), b""))
                names.append(member.name)
            else:
                raise ValueError(f"it holds {member.name!r}")
        try:
            tar.fileobj.read(1 << 20)  # gzip checks its sum only at the very end
        except OSError as error:
            raise ValueError(error) from None
    if missing := _NEEDED.difference(names):
        raise ValueError(f"it lacks {min(missing)}")
    return names


def _take_contents(path: Path) -> Contents:
    with path.open("rb") as file:
        text = file.read(_MAX_CONTENTS_BYTES)
    path.unlink()
    try:
        return Contents.parse(text)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError(f"its {path.name} cannot be read") from None


def _without_trees(names: list[str]) -> Contents:
    """Describes an archive from epicd 0.1.0, which has no list of its own."""
    left_out = ["the configuration", *_TREES.values(), _TITLES[_LOGINS]]
    return Contents(_titles(names), left_out + ([] if "audit.key" in names else ["the signing key"]))
