"""Text from tools, models and other people, made safe to show."""

import html
import re
import unicodedata
from base64 import b64encode
from urllib.parse import unquote_plus

STAND_IN = re.compile(r"REDACTED_[0-9a-f]{8}")  # replaces a secret that was taken out of a request
SECRET_MARK = re.compile(r"\[secret\](?:#(\d{1,9}))?")  # the first secret of a text has no number
WITHHELD = "[withheld: it could not be redacted]"
# Every marker that redaction leaves in place of a value, URL-encoded forms included.
MARKER = re.compile(
    r"\[(?:secret|personal|filtered)\](?:#\d+)?|%5[Bb](?:secret|personal|filtered)%5[Dd]"
    rf"|{STAND_IN.pattern}|{re.escape(WITHHELD)}"
)
_IN_ANY_CASE = re.compile(MARKER.pattern, re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,10};?")
_ESCAPE = re.compile(r"\\{1,8}(?:u00|x)([0-9a-f]{2})", re.IGNORECASE)
_MAX_ENCODINGS = 4
# Base64 spells a text in one of three ways, by its offset. The characters at each end also depend on its neighbours.
_IN_BASE64 = {
    b64encode(bytes(offset) + marker.encode()).decode()[(0, 2, 3)[offset] : (offset + len(marker)) * 4 // 3]: marker
    for marker in ("[secret]", "[personal]", "[filtered]", "REDACTED_")
    for offset in range(3)
}
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def find_marker(text: str) -> str | None:
    """Also finds a marker in another case, in base64, or escaped for HTML, a URL or a string, even repeatedly."""
    for _ in range(_MAX_ENCODINGS + 1):
        if found := _IN_ANY_CASE.search(text):
            return found[0]
        if marker := next((marker for encoded, marker in _IN_BASE64.items() if encoded in text), None):
            return f"{marker} in base64"
        decoded = _ENTITY.sub(lambda entity: html.unescape(entity[0]), unquote_plus(text))
        decoded = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), decoded)
        if decoded == text:
            break
        text = decoded
    return None


def secret_marker(number: int) -> str:
    return "[secret]" if number == 1 else f"[secret]#{number}"


def pluralize(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def escape_controls(text: str, keep: str = "") -> str:
    """Escapes characters that could move a cursor, reorder a line or hide in it, except those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in _INVISIBLE and char not in keep
        else char
        for char in text
    )
