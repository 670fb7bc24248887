"""What each writing tool makes of a file's text."""

import re
from typing import ClassVar

from pydantic import Field

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tools.files.confined import quoted
from epicd.tools.files.text import BOM, MAX_FILE_BYTES, Text, lines_of, with_lf
from epicd.tools.kit import Arguments


class Change(Arguments):
    creates: ClassVar[bool] = True  # a file that is not there

    path: str = Field(min_length=1)
    """The file's path."""


class Delete(Change):
    creates: ClassVar[bool] = False


class Revision(Change):
    def revised(self, old: Text) -> Text:
        raise NotImplementedError


class Write(Revision):
    content: str
    """The text to write."""

    def revised(self, old: Text) -> Text:
        body = self.content.removeprefix(BOM)
        bom = old.bom if old.body or old.bom else BOM * self.content.startswith(BOM)
        if 0 < old.body.count("\r\n") < old.body.count("\n"):  # mixed, so a line that stays keeps its own end
            ends = {with_lf(line): line for line in lines_of(old.body)}
            return Text("".join(ends.get(with_lf(line), line) for line in lines_of(old.fitted(body))), bom)
        return Text(old.fitted(body), bom)


class Append(Revision):
    content: str
    """The text to add."""

    def revised(self, old: Text) -> Text:
        return Text(old.body + old.fitted(self.content), old.bom)


class Edit(Revision):
    creates: ClassVar[bool] = False

    old_text: str = Field(min_length=1)
    """The exact text to replace."""
    new_text: str
    """The text to put in its place."""
    replace_all: bool = False
    """Replace every occurrence."""

    def revised(self, old: Text) -> Text:
        plain, wanted, new = with_lf(old.body), with_lf(self.old_text), old.fitted(self.new_text)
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
        # The text was found with plain line ends, and what lies between gets back those that it had.
        ends = iter(re.findall(r"\r?\n", old.body))
        kept = []
        for part in plain.split(wanted):
            kept.append(re.sub("\n", lambda _: next(ends), part))
            for _ in range(wanted.count("\n")):
                next(ends, None)
        return Text(new.join(kept), old.bom)
