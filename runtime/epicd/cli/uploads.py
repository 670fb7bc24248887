"""Encodes files for upload, and prints uploads and disclosure records."""

import sys
from base64 import b64encode
from pathlib import Path

from epicd.cli.output import Column, local_time, print_json, say, show_table, time_column
from epicd.domain.errors import TooLargeError
from epicd.domain.values import Json

_MAX_BYTES = 20 << 20  # as base64, this much still fits a request


def encode_file(file: Path) -> Json:
    with file.open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise TooLargeError(f"{file} is larger than {_MAX_BYTES >> 20} MiB")
    return {"name": file.name, "data": b64encode(data).decode()}


def list_uploads(found: list[Json], *, as_json: bool) -> None:
    columns: list[Column] = ["id", time_column("sent"), "agent", "state", ("at the provider", "remote_id"), "name"]
    show_table(found, columns, "There are none.", as_json=as_json)


def print_disclosure(sent: list[Json], *, as_json: bool) -> None:
    """When stdout is not a terminal, bodies are written byte for byte, separated by a line break."""
    if as_json:
        print_json(sent)
        return
    if not sent:
        say("Nothing was sent to any model outside the daemon.", aside=True)
    for number, one in enumerate(sent):
        say(f"{local_time(one['created_at'])}  {one['purpose']}  {one['endpoint']}  sha256 {one['sha256']}", aside=True)
        if sys.stdout.isatty():
            say(one["body"])
        else:
            sys.stdout.buffer.write(b"\n" * bool(number) + one["body"].encode())
