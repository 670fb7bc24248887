"""The manual, taken apart."""

import re
from typing import NamedTuple

from tests.support.daemon import ROOT
from tests.support.generated import NOTICE

_WRITTEN = [path for path in ROOT.glob("docs/**/*.md") if not path.read_text().startswith(NOTICE)]
PAGES = ["README.md", "systemd/README.md", *sorted(str(path.relative_to(ROOT)) for path in _WRITTEN)]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    place: str  # as PAGE:LINE
    language: str
    text: str


def read(page):
    return (ROOT / page).read_text()


def blocks(*languages, pages=PAGES):
    return [
        Block(f"{page}:{len(one.string[: one.start()].splitlines()) + 1}", one[1], one[2])
        for page in pages
        for one in _FENCED.finditer(read(page))
        if one[1] in languages
    ]


def prose(page):
    return _FENCED.sub("", read(page))


def quoted(text):
    """What stands in backticks."""
    return [" ".join(one.split()) for one in re.findall(r"`([^`]+)`", text)]


def rows(page, heading):
    """The cells of each row, in each table whose first heading begins so."""
    tables = re.findall(rf"^\| {re.escape(heading)}.*\n\|---.*\n((?:\|.*\n)+)", read(page), re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()]
