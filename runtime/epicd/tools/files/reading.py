"""Implements `read_file`, `list_files` and `search_code`. Blocking."""

import stat
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from epicd.domain.errors import EpicdError, InvalidError, TooLargeError
from epicd.domain.patterns import compiled, pattern_fault
from epicd.domain.values import Json
from epicd.policy.excerpts import Excerpts
from epicd.tools.base import Arguments, ToolContext
from epicd.tools.files.confinement import FileRoot, ResolvedPath, quoted
from epicd.tools.files.masking import mask_secrets
from epicd.tools.files.text import MAX_FILE_BYTES, FileText, lines_of, with_lf
from epicd.tools.files.walking import FolderWalk

MAX_READ = 1 << 20  # characters
MAX_LISTED, MAX_MATCHES = 1000, 200
_AROUND = 150  # characters of a long line, on each side of the start of its match
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class ReadFile(Arguments):
    path: str = Field(min_length=1)
    """The file's path."""
    start_line: int | None = Field(None, ge=1)
    """The first line to read."""
    end_line: int | None = Field(None, ge=1)
    """The last line to read."""


class ListFiles(Arguments):
    path: str = "."
    """The folder or directory."""
    recursive: bool = False
    """Include subfolders."""


class SearchCode(Arguments):
    pattern: str = Field(min_length=1, max_length=1000)
    """The text or regular expression to find."""
    path: str = "."
    """The folder or file to search."""
    glob: str | None = Field(None, min_length=1, max_length=200)
    """Only files named like this, such as *.py."""
    ignore_case: bool = False
    """Ignore upper and lower case."""


def check_path(use: ToolContext, given: ReadFile | ListFiles | SearchCode) -> None:
    """Deny a forbidden path before anyone is asked to approve the call."""
    with FileRoot.of(use).resolve(given.path) as spot:
        if not spot.is_folder:
            with spot.open():
                pass


def read(use: ToolContext, given: ReadFile) -> str:
    with FileRoot.of(use).resolve(given.path) as spot:
        text = with_lf(FileText.of(spot.read(MAX_FILE_BYTES), spot.path).body)
    if given.start_line or given.end_line:
        redactor = use.host.current().redactor
        text = mask_secrets(text, redactor).text
        lines, first = lines_of(text), given.start_line or 1
        if first > max(len(lines), 1):
            raise InvalidError(f"{quoted(spot.path)} has only {len(lines):,} lines")
        if given.end_line and given.end_line < first:
            raise InvalidError("end_line is before start_line")
        start, end = (sum(map(len, lines[:line])) for line in (first - 1, given.end_line))
        text = Excerpts(text, redactor.personal).cut(start, end)
    if len(text) > MAX_READ:
        raise TooLargeError(
            f"{quoted(spot.path)} is too large to read at once (the limit is {MAX_READ >> 20} MiB); "
            "read a part with start_line and end_line, or use search_code"
        )
    return text


def list_files(use: ToolContext, given: ListFiles) -> Json:
    tree, files = FileRoot.of(use), list[Json]()
    walk = FolderWalk(tree, use.server.timeout, recursive=given.recursive)
    with tree.resolve(given.path) as start, closing(walk.under(start)) as spots:
        for spot in spots:
            assert spot.status
            if len(files) == MAX_LISTED:
                walk.cut = f"there are more than {MAX_LISTED:,}; list one folder"
                break
            kind = _KINDS.get(stat.S_IFMT(spot.status.st_mode), "other")
            files.append({"path": spot.path, "type": kind} | ({"bytes": spot.status.st_size} if kind == "file" else {}))
    return {"files": files} | walk.gaps()


def search(use: ToolContext, given: SearchCode) -> Json:
    if problem := pattern_fault(given.pattern):
        raise InvalidError(f"pattern is not a regular expression in RE2's syntax: {problem}; put \\ before a ( or [")
    pattern = compiled(f"(?m{'i' * given.ignore_case}){given.pattern}")
    tree, matches = FileRoot.of(use), list[Json]()
    walk = FolderWalk(tree, use.server.timeout, recursive=True)
    with tree.resolve(given.path) as start, closing(walk.under(start)) as spots:
        for spot in spots:
            if spot is not start and not (spot.status and stat.S_ISREG(spot.status.st_mode) and _fits(spot, given)):
                continue
            try:
                data = spot.read(MAX_FILE_BYTES)
            except (EpicdError, OSError) as error:
                if spot is start:
                    raise
                walk.skip(spot.path, error)
                continue
            if spot is start and b"\0" in data:
                FileText.of(data, spot.path)
            for match in () if b"\0" in data else _matches(use, pattern, data, walk):
                if len(matches) == MAX_MATCHES:
                    walk.cut = f"there are more than {MAX_MATCHES} matches; narrow the search"
                    break
                matches.append({"path": spot.path} | match)
    return {"matches": matches} | walk.gaps()


def _fits(spot: ResolvedPath, given: SearchCode) -> bool:
    """Like .gitignore: match at any depth, and a folder's name matches everything under it."""
    glob = (given.glob or "*").removeprefix("./").removeprefix("**/").strip("/").replace("/**/", "/*")
    return fnmatchcase(f"/{spot.path}/", f"*/{glob}/*")


def _matches(use: ToolContext, pattern: Any, data: bytes, walk: FolderWalk) -> Iterator[Json]:
    """Tolerate invalid UTF-8. Mask secrets first, or patterns could guess them letter by letter."""
    text = with_lf(data.decode("utf-8-sig", errors="replace"))
    if not text or not pattern.search(text):
        return
    redactor = use.host.current().redactor
    text = mask_secrets(text, redactor).text
    excerpts, position = Excerpts(text, redactor.personal), 0
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        if walk.is_over():
            return
        if found := pattern.search(line):
            start = max(found.start() - _AROUND, 0)
            end = min(start + 2 * _AROUND, len(line))
            part = excerpts.cut(position + start, position + end)
            yield {"line": number, "text": "…" * bool(start) + part + "…" * (end < len(line))}
        position += len(line) + 1
