"""Reads YAML or JSON from a file or standard input."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from epicd.domain.errors import InvalidError, TooLargeError

MAX_BYTES = 4 << 20


def read_bytes(file: Path, limit: int) -> bytes:
    """`-` is standard input."""
    with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as source:
        content = source.read(limit + 1)
    if len(content) > limit:
        raise TooLargeError(f"cannot read {file}: it is larger than {limit >> 20} MiB")
    return content


def read_value(file: Path) -> Any:
    from epicd.config import yaml12

    content = read_bytes(file, MAX_BYTES)
    try:
        return json.loads(content)  # YAML's reader refuses a few things that JSON allows, such as \ud83d\ude00
    except (ValueError, RecursionError):
        documents = yaml12.parse(str(file), content)
    if len(documents) != 1:
        raise InvalidError(f"{file} must hold one document, and it holds {len(documents)}")
    return documents[0].plain()
