"""Implements `read_file`, `list_files` and `search_code`. Blocking."""

import re
import stat
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from epicd.domain.callers import Role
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
_LITERAL = re.compile(r"(?:[^\\.|?*+(){}\[\]^$]|\\[^\w])*+")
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


def check_path(ctx: ToolContext, args: ReadFile | ListFiles | SearchCode) -> None:
    """Deny a forbidden path before anyone is asked to approve the call."""
    with FileRoot.of(ctx).resolve(args.path) as entry:
        if not entry.is_folder:
            with entry.open():
                pass


def read(ctx: ToolContext, args: ReadFile) -> str:
    with FileRoot.of(ctx).resolve(args.path) as entry:
        text = with_lf(FileText.of(entry.read(MAX_FILE_BYTES), entry.path).body)
    if args.start_line or args.end_line:
        redactor = ctx.host.current().redactor
        text = mask_secrets(text, redactor).text
        lines, first = lines_of(text), args.start_line or 1
        if first > max(len(lines), 1):
            raise InvalidError(f"{quoted(entry.path)} has only {len(lines):,} lines")
        if args.end_line and args.end_line < first:
            raise InvalidError("end_line is before start_line")
        start, end = (sum(map(len, lines[:line])) for line in (first - 1, args.end_line))
        text = Excerpts(text, redactor.personal).cut(start, end)
    if len(text) > MAX_READ:
        raise TooLargeError(
            f"{quoted(entry.path)} is too large to read at once (the limit is {MAX_READ >> 20} MiB); "
            "read a part with start_line and end_line, or use search_code"
        )
    return text


def list_files(ctx: ToolContext, args: ListFiles) -> Json:
    tree, files = FileRoot.of(ctx), list[Json]()
    walk = FolderWalk(tree, ctx.server.timeout, recursive=args.recursive)
    with tree.resolve(args.path) as start, closing(walk.under(start)) as entries:
        for entry in entries:
            assert entry.status
            if len(files) == MAX_LISTED:
                walk.cut = f"there are more than {MAX_LISTED:,}; list one folder"
                break
            kind = _KINDS.get(stat.S_IFMT(entry.status.st_mode), "other")
            size = {"bytes": entry.status.st_size} if kind == "file" else {}
            files.append({"path": entry.path, "type": kind, **size})
    return {"files": files} | walk.gaps()


def search(ctx: ToolContext, args: SearchCode) -> Json:
    if problem := pattern_fault(args.pattern):
        raise InvalidError(f"pattern is not a regular expression in RE2's syntax: {problem}; put \\ before a ( or [")
    pattern = compiled(f"(?m{'i' * args.ignore_case}){args.pattern}")
    is_literal = bool(_LITERAL.fullmatch(args.pattern))
    tree, matches = FileRoot.of(ctx), list[Json]()
    walk = FolderWalk(tree, ctx.server.timeout, recursive=True)
    with tree.resolve(args.path) as start, closing(walk.under(start)) as entries:
        for entry in entries:
            if entry is not start and not (entry.status and stat.S_ISREG(entry.status.st_mode) and _fits(entry, args)):
                continue
            try:
                data = entry.read(MAX_FILE_BYTES)
            except (EpicdError, OSError) as error:
                if entry is start:
                    raise
                walk.skip(entry.path, error)
                continue
            if entry is start and b"\0" in data:
                FileText.of(data, entry.path)  # raises: a binary file that was asked for by name is an error
            for match in () if b"\0" in data else _matches(ctx, pattern, is_literal, data, walk):
                if len(matches) == MAX_MATCHES:
                    walk.cut = f"there are more than {MAX_MATCHES} matches; narrow the search"
                    break
                matches.append({"path": entry.path} | match)
    return {"matches": matches} | walk.gaps()


def _fits(entry: ResolvedPath, args: SearchCode) -> bool:
    """Like .gitignore: match at any depth, and a folder's name matches everything under it."""
    glob = (args.glob or "*").removeprefix("./").removeprefix("**/").strip("/").replace("/**/", "/*")
    return fnmatchcase(f"/{entry.path}/", f"*/{glob}/*")


def _matches(ctx: ToolContext, pattern: Any, is_literal: bool, data: bytes, walk: FolderWalk) -> Iterator[Json]:
    """Tolerate invalid UTF-8. Mask hidden values first, or patterns could guess them letter by letter."""
    text = with_lf(data.decode("utf-8-sig", errors="replace"))
    # Only a literal may skip a file unmasked: `guess|\[secret\]` would find a marker just where the guess is right.
    if not text or (is_literal and not pattern.search(text)):
        return
    redactor = ctx.host.current().redactor
    text = mask_secrets(text, redactor).text
    excerpts, position = Excerpts(text, redactor.personal), 0
    searchable = text if ctx.run.caller.role is Role.ADMIN else excerpts.blanked()
    if not pattern.search(searchable):
        return
    for number, line in enumerate(searchable.removesuffix("\n").split("\n"), 1):
        if walk.is_over():
            return
        if found := pattern.search(line):
            start = max(found.start() - _AROUND, 0)
            end = min(start + 2 * _AROUND, len(line))
            part = excerpts.cut(position + start, position + end)
            yield {"line": number, "text": "…" * bool(start) + part + "…" * (end < len(line))}
        position += len(line) + 1
