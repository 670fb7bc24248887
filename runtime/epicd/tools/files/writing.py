"""Previews a file change for the gate, and later applies exactly that change. Blocking."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from epicd.domain.calls import Preview, Tier
from epicd.domain.errors import ForbiddenError, InvalidError, NotFoundError, TooLargeError
from epicd.domain.text import MARKER
from epicd.domain.values import Json, digest
from epicd.tools.base import ToolContext
from epicd.tools.files import atomic, diffs
from epicd.tools.files.confinement import FileRoot, ResolvedPath, quoted
from epicd.tools.files.edits import AppendFile, FileChange, TextChange
from epicd.tools.files.text import MAX_FILE_BYTES, FileText

_MAX_NAME_BYTES = 255
_LISTED_WHEN_DELETED = 64 << 10


def preview(ctx: ToolContext, change: FileChange) -> Preview:
    """The base records the path, the file's state, the call's tier and, if it is approvable, the diff."""
    active, needs_approval = ctx.host.current(), ctx.call.tier is Tier.APPROVE
    with _resolve(ctx, change) as (entry, place):
        data = _content(entry, change)
    if entry.status is None and not change.creates:
        raise NotFoundError(f"there is no file {quoted(entry.path)}")
    if isinstance(change, TextChange):
        old, new = _revision(entry, change, data)
        secrets = list(active.redactor.withhold(change.model_dump())[1].values())
        after = new.body if old.bom == new.bom else new.bom + new.body
        diff = diffs.make_diff(entry.path, None if data is None else old.body, after, active, secrets)
    else:
        diff = diffs.deletion_diff(entry.path, entry.status.st_size if entry.status else 0)
        with suppress(InvalidError):
            if data is not None and len(data) <= _LISTED_WHEN_DELETED:
                listed = diffs.make_diff(entry.path, FileText.of(data, entry.path).body, None, active, ())
                diff = diff if listed.obstacle else listed
    if diff.obstacle and needs_approval:
        raise InvalidError(f"this change cannot be put to an approver: {diff.obstacle}")
    shown = "" if diff.obstacle else diffs.fingerprint(diff.text)
    return Preview(diff.text, f"{place}:{_state(entry, data)}:{ctx.call.tier}:{shown}")


def apply(ctx: ToolContext, change: FileChange) -> Json:
    """The caller must hold the write lock."""
    if ctx.call.preview is None:
        raise InvalidError("no diff was made of this change, as its server was not ready; ask again")
    place, state, first_tier, shown = ctx.call.preview.base.split(":")
    needs_approval = Tier.APPROVE in (first_tier, ctx.call.tier)  # the policy may have changed meanwhile
    if needs_approval and shown != diffs.fingerprint(ctx.call.preview.diff):
        raise InvalidError("the approver was not shown the whole of this change, so it is not made")
    # An append that needed no approval may proceed even if the file has changed since the preview.
    may_append = isinstance(change, AppendFile) and not needs_approval
    with _resolve(ctx, change) as (entry, here):
        data = _content(entry, change)
        if here != place or not (may_append or state == _state(entry, data)):
            raise atomic.changed_error(entry)
        if not isinstance(change, TextChange):
            atomic.remove(entry)
            return {"path": entry.path, "change": "deleted"}
        new = _revision(entry, change, data)[1].encode()
        if new != data:
            atomic.replace(entry, new)
    done = "created" if data is None else "none" if new == data else "modified"
    return {"path": entry.path, "change": done, "bytes": len(new)}


@contextmanager
def _resolve(ctx: ToolContext, change: FileChange) -> Iterator[tuple[ResolvedPath, str]]:
    tree = FileRoot.of(ctx)
    with tree.resolve(change.path) as entry:
        names = [*tree.root.parts, *change.path.split("/"), *entry.parts]
        if any(name.casefold() == ".git" for name in names) or any(map(_is_git_folder, entry.folders)):
            raise ForbiddenError(f"{quoted(change.path)} is among git's own files, which these tools never change")
        if entry.is_folder or change.path.endswith("/"):
            raise InvalidError(f"{quoted(change.path)} is a folder, not a file")
        if entry.linked and not isinstance(change, TextChange):
            raise InvalidError(f"{quoted(change.path)} is a symbolic link; only a regular file can be deleted")
        for name in () if entry.status else entry.parts[len(entry.folders) - 1 :]:
            if diffs.make_visible(name) != name or name != name.strip() or len(os.fsencode(name)) > _MAX_NAME_BYTES:
                raise InvalidError(
                    f"{quoted(name)} cannot name a file: it has invisible characters, outer spaces, "
                    f"or more than {_MAX_NAME_BYTES} bytes"
                )
        atomic.check_writable(entry)
        yield entry, digest(str(tree.root / entry.path))


def _is_git_folder(folder: int) -> bool:
    """Use git's own test, since a bare repository or the target of a `.git` file may have any name."""
    return all(os.access(name, os.F_OK, dir_fd=folder) for name in ("HEAD", "objects", "refs"))


def _content(entry: ResolvedPath, change: FileChange) -> bytes | None:
    """None if the file is missing, or is too large to read and is only being deleted."""
    if entry.status is None:
        return None
    try:
        return entry.read(MAX_FILE_BYTES)
    except TooLargeError:
        if isinstance(change, TextChange):
            raise
        return None


def _state(entry: ResolvedPath, data: bytes | None) -> str:
    """Hash content and mode: saving identical content is no change, but `chmod +x` is."""
    content = atomic.stamp(entry.status) if data is None else sha256(data).hexdigest()
    return digest([content, entry.status and entry.status.st_mode])


def _revision(entry: ResolvedPath, change: TextChange, data: bytes | None) -> tuple[FileText, FileText]:
    old = FileText.of(data or b"", entry.path)
    new = change.apply(old)
    if len(encoded := new.encode()) > MAX_FILE_BYTES:
        raise TooLargeError(f"{quoted(entry.path)} would be too large: the limit is {MAX_FILE_BYTES >> 20} MiB")
    FileText.of(encoded, entry.path)  # never write a file that could not be read back
    for placeholder in Counter(MARKER.findall(new.body)) - Counter(MARKER.findall(old.body)):
        raise InvalidError(
            f"the new text holds {placeholder}, which only stands for what a read left out, and would replace the real "
            "value; use edit_file on the other lines"
        )
    return old, new
