"""`epicctl backup` and `restore`."""

from collections.abc import Iterator
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.output import AsJson, show
from epicd.config import paths
from epicd.domain.errors import ConflictError
from epicd.domain.text import escape_controls

if TYPE_CHECKING:
    from epicd.store.backup import Contents

Archive = Annotated[Path, typer.Argument(metavar="FILE", help="Such as epicd.tar.gz.")]


def backup(context: typer.Context, archive: Archive, as_json: AsJson = False) -> None:
    """Write the running daemon's store, audit log, keys, workspaces and OAuth logins to a new file."""
    from epicd.store.backup import CONTENTS_HEADER, Contents
    from epicd.store.files import replace_durably

    if archive.exists():
        raise ConflictError(f"{archive} already exists; name a new file")
    with context.obj.open("POST", "/v1/backup", {}, {}) as reply:
        if not (listing := reply.getheader(CONTENTS_HEADER)):
            raise ConflictError("the daemon is older than epicctl, and would leave out workspaces; restart it first")
        replace_durably(archive, _chunks(reply))
    contents = Contents.parse(listing)
    size = archive.stat().st_size
    text = f"Wrote {archive} ({size:,} bytes). It holds the daemon's keys: keep it as you would keep them."
    show({"path": str(archive), "size": size} | vars(contents), _with_contents(text, contents), as_json=as_json)


def restore(
    archive: Archive,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="An empty state folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Unpack a backup. Needs no daemon. Run this as the daemon's user."""
    from epicd.store.backup import restore

    contents = restore(archive, state := state or paths.state_dir())
    text = f"Restored into {state}. The daemon will start paused: look through `epicctl runs`, then `epicctl resume`."
    show({"state": str(state)} | vars(contents), _with_contents(text, contents), as_json=as_json)


def _with_contents(text: str, contents: "Contents") -> str:
    lines = [text, f"Included: {'; '.join(contents.included)}.", f"Not included: {'; '.join(contents.left_out)}."]
    lines += [f"  {escape_controls(one)}" for one in contents.problems]
    more = contents.problem_count - len(contents.problems)
    return "\n".join([*lines, *([f"  and {more:,} more"] if more else [])])


def _chunks(reply: HTTPResponse) -> Iterator[bytes]:
    while chunk := reply.read(1 << 20):
        yield chunk
    if reply.length:  # read() with a size does not say that a reply was cut short
        raise IncompleteRead(b"", reply.length)
