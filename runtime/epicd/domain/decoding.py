"""Turns the bytes of a user's file or a sender's request into text, and text into JSON."""

import io
import json
from typing import Any

from epicd.domain.errors import InvalidError
from epicd.domain.values import MAX_DEPTH, value_fault


class NotTextError(InvalidError):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(f"{name} is not valid text at line {line}; save it as UTF-8")
        self.line = line


def decode_text(data: bytes, name: str, *, errors: str = "strict") -> str:
    """Reads UTF-8, UTF-16 or UTF-32, drops a byte order mark, and makes each line end with LF."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()
    except UnicodeDecodeError as error:
        raise NotTextError(name, error.object[: error.start].count(b"\n") + 1) from None


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if text[: error.pos].rstrip().endswith(",") and text.startswith(("}", "]"), error.pos):
            cause = "a trailing comma before the bracket"
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidError(f"{name} is not valid JSON: {cause} at {place}") from None
    except (ValueError, RecursionError):
        raise InvalidError(f"{name} is nested more than {MAX_DEPTH} deep, or holds an enormous number") from None
    if fault := value_fault(value):
        raise InvalidError(f"{name} {fault}")
    return value


def parse_json_lines(text: str, name: str) -> list[Any]:
    return [parse_json(line, name, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
