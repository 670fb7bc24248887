"""Decodes a file as text, and handles its byte order mark and line endings."""

from dataclasses import dataclass

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tools.files.confinement import quoted

MAX_FILE_BYTES = 16 << 20
MAX_LINES = 1_000_000
BOM = "\ufeff"


@dataclass(frozen=True)
class FileText:
    body: str = ""
    bom: str = ""

    @classmethod
    def of(cls, data: bytes, path: str) -> "FileText":
        fault = InvalidError(f"{quoted(path)} is binary, or text that is not UTF-8; these tools take only UTF-8 text")
        if b"\0" in data:
            raise fault
        if data.count(b"\n") > MAX_LINES:
            raise TooLargeError(f"{quoted(path)} is too large: the limit is {MAX_LINES:,} lines")
        try:
            text = data.decode()
        except UnicodeDecodeError:
            raise fault from None
        return cls(text.removeprefix(BOM), BOM if text.startswith(BOM) else "")

    def encode(self) -> bytes:
        return (self.bom + self.body).encode()

    def match_newlines(self, text: str) -> str:
        """Convert `text` to this file's most common line ending, if it has any."""
        ends = self.body.count("\n")
        if not ends:
            return text
        return with_lf(text).replace("\n", "\r\n") if 2 * self.body.count("\r\n") > ends else with_lf(text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def lines_of(text: str) -> list[str]:
    """Split, keeping line endings. `splitlines` would also break at a lone CR or form feed; no shell does."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])
