"""Parses a webhook's body or a watched file. What cannot be read raises InvalidError, and never goes on as text."""

import re
from collections.abc import Iterable
from email.message import Message
from email.parser import BytesParser
from pathlib import PurePath
from typing import Any
from urllib.parse import parse_qsl

from epicd.domain.decoding import decode_text, parse_json, parse_json_lines
from epicd.domain.errors import InvalidError
from epicd.domain.values import Json, parse_or_text, value_fault

MAX_FIELDS = 1000
_BODY = "the body"
# `[ALERT] disk full` and `[2027-01-31 09:00] …` are text. JSON after a Markdown fence or a comment is broken JSON.
_LIKE_JSON = re.compile(r"""\s*+(?:(?:```|//).*+\s*+)*+(?:\{|\[\s*+(?:[\[{"'\]]|-?[\d.]++\s*+,))""")
_LIKE_FORM = re.compile(r"[^\s=<]++=")  # curl labels every body as a form, unless it is told otherwise
_JSON_LINES = re.compile(r"(?:nd-?json|jsonl(?:ines)?)$")
_ONE_BYTE_CHARSET = re.compile(r"iso-8859-(?:[1-9]|1[013-6])|windows-125[0-8]")


def parse_file(name: str, data: bytes) -> Any:
    return _parse(decode_text(data, name), name, PurePath(name).suffix.lower())


def parse_body(content_type: str, data: bytes) -> Any:
    declared = Message()
    declared["Content-Type"] = content_type
    kind, charset = declared.get_content_type(), declared.get_content_charset("")
    if kind == "multipart/form-data":
        return _form(_parts(content_type, data))
    # JSON is always Unicode, whatever its label says.
    charset = charset if _ONE_BYTE_CHARSET.fullmatch(charset) and "json" not in kind else "utf-8"
    try:
        text = decode_text(data if charset == "utf-8" else data.decode(charset).encode(), _BODY)
        is_form = kind == "application/x-www-form-urlencoded" and _LIKE_FORM.match(text)
        if is_form and not _LIKE_JSON.match(text):
            return _form(parse_qsl(text.strip(), keep_blank_values=True, encoding=charset, errors="strict"))
    except UnicodeDecodeError:
        raise InvalidError(f"{_BODY} is not valid {charset}; name its charset in Content-Type") from None
    return _parse(text, _BODY, kind) if text.strip() else {}


def _parse(text: str, name: str, kind: str) -> Any:
    """`kind` is a media type or a file's suffix."""
    if _JSON_LINES.search(kind):
        return parse_json_lines(text, name)
    if text.strip() == "null":
        raise InvalidError(f"{name} is JSON's null, which is no event")
    if kind.endswith("json") or _LIKE_JSON.match(text):
        return parse_json(text, name)
    if value_fault(text):
        raise InvalidError(f"{name} is binary, not text")
    return parse_or_text(text)


def _form(fields: list[tuple[str, str]]) -> Any:
    if len(fields) > MAX_FIELDS:
        raise InvalidError(f"a form may have {MAX_FIELDS:,} fields")
    match fields:
        case [("payload", text)] if _LIKE_JSON.match(text):  # GitHub and Slack wrap their JSON this way
            return parse_json(text, "the form's payload")
    if fault := value_fault(form := _by_name(fields)):
        raise InvalidError(f"the form {fault}")
    return form


def _by_name(fields: Iterable[tuple[str, str]]) -> Json:
    values: dict[str, list[str]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    return {name: given if len(given) > 1 or name.endswith("[]") else given[0] for name, given in values.items()}


def _parts(content_type: str, data: bytes) -> list[tuple[str, str]]:
    try:
        message = BytesParser().parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + data)
    except RecursionError:
        raise InvalidError("the form's parts are nested too deeply") from None
    if message.defects:
        raise InvalidError(f"{_BODY} is not valid multipart/form-data: a boundary is missing")
    fields = []
    for part in list(message.walk())[1:]:
        name, content = part.get_param("name", header="Content-Disposition"), part.get_payload(decode=True)
        if not isinstance(name, str) or not isinstance(content, bytes):
            raise InvalidError("each part of a form needs a name, and cannot have parts of its own")
        fields.append((name, decode_text(content, "a part of the form")))
    return fields
