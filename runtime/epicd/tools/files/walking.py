"""Walks a folder in name order, without following symlinks. Skips `.git` and the daemon's own files."""

import os
import time
from collections.abc import Generator, Iterator
from datetime import timedelta

from epicd.domain.errors import EpicdError, InvalidError, NotFoundError
from epicd.domain.values import Json
from epicd.tools.descriptors import open_fd
from epicd.tools.files.confinement import MAX_DEPTH, FileRoot, ResolvedPath, quoted

_MAX_LISTED = 20


class FolderWalk:
    def __init__(self, tree: FileRoot, timeout: timedelta, *, recursive: bool) -> None:
        self._tree = tree
        self._recursive = recursive
        self._deadline = time.monotonic() + timeout.total_seconds()
        self._skipped: list[str] = []
        self.cut: str | None = None  # why the walk ended early

    def under(self, start: ResolvedPath) -> Generator[ResolvedPath, None, None]:
        """Each result is valid only until the next is requested."""
        if start.status is None:
            raise NotFoundError(f"there is no file or folder {quoted(start.path)}")
        yield from self._inside(start.folders[-1], ".", start.parts) if start.is_folder else [start]

    def is_over(self) -> bool:
        if not self.cut and time.monotonic() > self._deadline:
            self.cut = "the server's timeout ran out; give a smaller folder"
        return bool(self.cut)

    def skip(self, path: str, error: Exception) -> None:
        self._skipped.append(f"{quoted(path)}: {error.strerror}" if isinstance(error, OSError) else str(error))

    def gaps(self) -> Json:
        """Report what was left out, so that an incomplete result is not mistaken for an empty one."""
        more = [f"and {len(self._skipped) - _MAX_LISTED:,} more"] * (len(self._skipped) > _MAX_LISTED)
        gaps = {"incomplete": self.cut, "skipped": self._skipped[:_MAX_LISTED] + more}
        return {name: gap for name, gap in gaps.items() if gap}

    def _inside(self, parent: int, name: str, parts: tuple[str, ...]) -> Iterator[ResolvedPath]:
        if len(parts) >= MAX_DEPTH:
            raise InvalidError(f"{quoted('/'.join(parts))} is {MAX_DEPTH} folders deep")
        with open_fd(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent) as folder:
            for child in sorted(set(os.listdir(folder)) - {".git"}):  # noqa: PTH208 (it takes a descriptor)
                if self.is_over():
                    break
                try:
                    yield from self._visit(folder, (*parts, child))
                except (EpicdError, OSError) as error:
                    self.skip("/".join((*parts, child)), error)

    def _visit(self, folder: int, parts: tuple[str, ...]) -> Iterator[ResolvedPath]:
        entry = ResolvedPath([folder], parts, os.stat(parts[-1], dir_fd=folder, follow_symlinks=False), linked=False)
        if not self._tree.protects(parts, entry.status):
            yield entry
            if entry.is_folder and self._recursive:
                yield from self._inside(folder, parts[-1], parts)
