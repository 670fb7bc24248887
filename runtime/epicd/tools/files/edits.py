"""The arguments of the writing tools, and the change that each makes to a file's text."""

import re
from typing import ClassVar

from pydantic import Field

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tools.base import Arguments
from epicd.tools.files.confinement import quoted
from epicd.tools.files.text import BOM, MAX_FILE_BYTES, FileText, lines_of, with_lf


class FileChange(Arguments):
    creates: ClassVar[bool] = True  # whether a missing file is created

    path: str = Field(min_length=1)
    """The file's path."""


class DeleteFile(FileChange):
    creates: ClassVar[bool] = False


class TextChange(FileChange):
    def apply(self, old: FileText) -> FileText:
        raise NotImplementedError


class WriteFile(TextChange):
    content: str
    """The text to write."""

    def apply(self, old: FileText) -> FileText:
        body = self.content.removeprefix(BOM)
        bom = old.bom if old.body or old.bom else BOM * self.content.startswith(BOM)
        if 0 < old.body.count("\r\n") < old.body.count("\n"):  # mixed endings: unchanged lines keep theirs
            ends = {with_lf(line): line for line in lines_of(old.body)}
            return FileText("".join(ends.get(with_lf(line), line) for line in lines_of(old.match_newlines(body))), bom)
        return FileText(old.match_newlines(body), bom)


class AppendFile(TextChange):
    content: str
    """The text to add."""

    def apply(self, old: FileText) -> FileText:
        return FileText(old.body + old.match_newlines(self.content), old.bom)


class EditFile(TextChange):
    creates: ClassVar[bool] = False

    old_text: str = Field(min_length=1)
    """The exact text to replace."""
    new_text: str
    """The text to put in its place."""
    replace_all: bool = False
    """Replace every occurrence."""

    def apply(self, old: FileText) -> FileText:
        plain, wanted, new = with_lf(old.body), with_lf(self.old_text), old.match_newlines(self.new_text)
        first, count = plain.find(wanted), plain.count(wanted)
        if not count:
            raise InvalidError(f"old_text is not in {quoted(self.path)}; read it again")
        if not self.replace_all and plain.find(wanted, first + 1) >= 0:
            raise InvalidError(
                f"old_text is in {quoted(self.path)} {max(count, 2)} times; give more of the text around it, "
                "or set replace_all"
            )
        if len(plain) + count * (len(new) - len(wanted)) > MAX_FILE_BYTES:
            raise TooLargeError(f"{quoted(self.path)} would be too large: the limit is {MAX_FILE_BYTES >> 20} MiB")
        # The match ignored line endings, so restore the original endings in the unchanged parts.
        ends = iter(re.findall(r"\r?\n", old.body))
        parts = []
        for part in plain.split(wanted):
            parts.append(re.sub("\n", lambda _: next(ends), part))
            for _ in range(wanted.count("\n")):
                next(ends, None)
        return FileText(new.join(parts), old.bom)
