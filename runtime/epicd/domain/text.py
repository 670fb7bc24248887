"""Text from tools, models and other people, made safe to show."""

import re
import unicodedata

STAND_IN = re.compile(r"REDACTED_[0-9a-f]{8}")  # replaces a secret that was taken out of a request
SECRET_MARK = re.compile(r"\[secret\](?:#(\d{1,9}))?")  # the first secret of a text has no number
WITHHELD = "[withheld: it could not be redacted]"
# Every marker that redaction leaves in place of a value, URL-encoded forms included.
MARKER = re.compile(
    r"\[(?:secret|personal|filtered)\](?:#\d+)?|%5[Bb](?:secret|personal|filtered)%5[Dd]"
    rf"|{STAND_IN.pattern}|{re.escape(WITHHELD)}"
)
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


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
