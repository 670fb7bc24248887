"""Turns the bytes of a user's file or a sender's request into text, and text into JSON."""

import io
import json
from typing import Any

from epicd.domain.errors import InvalidError
from epicd.domain.values import MAX_DEPTH, value_fault

_MISTAKES = {"```": "a Markdown fence", "//": "a comment", "/*": "a comment", "#": "a comment", "'": "a single quote"}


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
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidError(f"{name} is not valid JSON: {json_cause(error)} at {place}") from None
    except (ValueError, RecursionError):
        raise InvalidError(f"{name} is nested more than {MAX_DEPTH} deep, or holds an enormous number") from None
    if fault := value_fault(value):
        raise InvalidError(f"{name} {fault}")
    return value


def json_cause(error: json.JSONDecodeError) -> str:
    """Names the usual mistakes, for which the parser says only "Expecting value"."""
    before, rest = error.doc[: error.pos].strip(), error.doc[error.pos :]
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "a trailing comma before the bracket"
    if not rest.strip():
        return {"": "no text", "[": "an array that does not end"}.get(before, "an early end")
    if error.msg == "Extra data" and rest.startswith("{"):
        return "a second object (for JSON lines, use .jsonl or application/x-ndjson)"
    usual = (cause for start, cause in _MISTAKES.items() if rest.startswith(start))
    return next(usual, error.msg.removesuffix(" at").removesuffix(" starting"))


def parse_json_lines(text: str, name: str) -> list[Any]:
    return [parse_json(line, name, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
