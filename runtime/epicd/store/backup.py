"""Backs up a state folder to one archive, and restores it."""

import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO

from epicd.domain.errors import ConflictError, InvalidError, StoreError
from epicd.store.files import DATABASE, RESTORED, replace_durably

_NEEDED = {DATABASE, "seal.key", "checkpoints.jsonl"}
_KNOWN = {*_NEEDED, "audit.key"}


def write(archive: IO[bytes], state: Path, files: Mapping[str, Path]) -> None:
    """The files are copied before the database, so no checkpoint names a record that the copy lacks."""
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=state) as folder:
            for name, path in files.items():
                shutil.copyfile(path, Path(folder, name))
            # A separate connection reads a consistent snapshot, and blocks no writer.
            with closing(sqlite3.connect(state / DATABASE)) as reader:
                reader.execute("VACUUM INTO ?", [f"{folder}/{DATABASE}"])
            with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
                for name in (*files, DATABASE):
                    Path(folder, name).chmod(0o600)
                    tar.add(Path(folder, name), name)
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"cannot make a backup in {state}: {error}") from None


def restore(archive: Path, state: Path) -> None:
    """Leaves a marker file, which makes the daemon start paused."""
    if state.exists() and any(path.name != "lock" for path in state.iterdir()):
        raise ConflictError(f"cannot restore into {state}, which is not empty; move it aside first")
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=state) as folder:
        try:
            names = _unpack(archive, Path(folder))
            with closing(sqlite3.connect(Path(folder, DATABASE))) as database:
                if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                    raise ValueError("its database is damaged")
        except (tarfile.TarError, EOFError, zlib.error, sqlite3.Error, ValueError) as error:
            raise InvalidError(f"cannot restore from {archive}, which is not a whole backup: {error}") from None
        replace_durably(state / RESTORED, [])
        for name in names:
            Path(folder, name).rename(state / name)


def _unpack(archive: Path, folder: Path) -> set[str]:
    names = set()
    with tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            if member.name not in _KNOWN or not member.isfile() or not (content := tar.extractfile(member)):
                raise ValueError(f"it holds {member.name!r}")
            replace_durably(folder / member.name, iter(partial(content.read, 1 << 20), b""))
            names.add(member.name)
        try:
            tar.fileobj.read(1 << 20)  # gzip checks its sum only at the very end
        except OSError as error:
            raise ValueError(error) from None
    if missing := _NEEDED - names:
        raise ValueError(f"it lacks {min(missing)}")
    return names
