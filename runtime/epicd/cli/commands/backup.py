from collections.abc import Iterator
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.output import AsJson, show
from epicd.config import paths
from epicd.domain.errors import ConflictError

Archive = Annotated[Path, typer.Argument(metavar="FILE", help="Such as epicd.tar.gz.")]


def backup(context: typer.Context, archive: Archive, as_json: AsJson = False) -> None:
    """Write the running daemon's store, audit log and keys to a new file."""
    from epicd.store.files import replace_durably

    if archive.exists():
        raise ConflictError(f"{archive} already exists; name a new file")
    with context.obj.open("POST", "/v1/backup", {}, {}) as reply:
        replace_durably(archive, _chunks(reply))
    size = archive.stat().st_size
    text = f"Wrote {archive} ({size:,} bytes). It holds the daemon's keys: keep it as you would keep them."
    show({"path": str(archive), "size": size}, text, as_json=as_json)


def restore(
    archive: Archive,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="An empty state folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Unpack a backup. Needs no daemon. Run this as the daemon's user."""
    from epicd.store.backup import restore

    restore(archive, state := state or paths.state_dir())
    text = f"Restored into {state}. The daemon will start paused: look through `epicctl runs`, then `epicctl resume`."
    show({"state": str(state)}, text, as_json=as_json)


def _chunks(reply: HTTPResponse) -> Iterator[bytes]:
    while chunk := reply.read(1 << 20):
        yield chunk
    if reply.length:  # read() with a size does not say that a reply was cut short
        raise IncompleteRead(b"", reply.length)
