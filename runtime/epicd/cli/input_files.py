"""Reads YAML or JSON from a file or standard input."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from epicd.domain.decoding import decode_text, parse_json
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

    text = decode_text(read_bytes(file, MAX_BYTES), str(file))
    try:
        return parse_json(text, str(file))  # YAML's reader refuses a few things that JSON allows, such as \ud83d\ude00
    except InvalidError:
        if file.suffix.lower() == ".json":  # As YAML, a slip such as {count:1} would be read as something else.
            raise
        documents = yaml12.parse(str(file), text)
    if len(documents) != 1:
        raise InvalidError(f"{file} must hold one document, and it holds {len(documents)}")
    return documents[0].plain()
