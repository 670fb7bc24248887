"""Estimates text direction and width. The reader's fonts are unknown, so widths err on the wide side."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate

from epicd.tools.documents.blocks import Spans, TableBlock, plain

PAPER = {"a4": (595.3, 841.9), "letter": (612.0, 792.0)}  # lengths are in points unless stated in ems
MARGIN, INDENT, PADDING = 62.0, 18.0, 5.0
HEADINGS = (1.55, 1.25, 1.1, 1, 1, 1)  # multiples of the body font size
_FULL_WIDTH = 1.05
_LANGUAGES = {
    "ja": re.compile("[\u3040-\u30ff]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "zh": re.compile("[\u4e00-\u9fff]"),
    "ar": re.compile("[\u0600-\u06ff]"),
    "he": re.compile("[\u0590-\u05ff]"),
}
LOCALES = {"ja": "ja-JP", "ko": "ko-KR", "zh": "zh-CN", "ar": "ar-SA", "he": "he-IL"}


def language(text: str) -> str | None:
    """Guess from the script. Chinese, Japanese and Korean draw some shared characters differently."""
    return None if text.isascii() else next((code for code, mark in _LANGUAGES.items() if mark.search(text)), None)


def right_to_left(text: str, default: bool = False) -> bool:
    """The first letter decides, as in Unicode's bidirectional algorithm."""
    return next((kind != "L" for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL")), default)


def is_rtl_table(table: TableBlock) -> bool:
    return right_to_left("".join(map(plain, table.rows[0])))


@cache
def ems(char: str, bold: bool = False, code: bool = False) -> float:
    if unicodedata.category(char) in ("Mn", "Cf"):
        return 0
    if unicodedata.east_asian_width(char) in "WF":
        return _FULL_WIDTH
    if code and char.isascii():
        return 0.61
    narrow, wide = char in " ijlftrI.,:;'|!()[]/-", char in "mwMW@%—…ЖШЩЮМжшщюм"
    return (0.35 if narrow else 0.98 if wide else 0.74 if char.isupper() else 0.61) * (1.07 if bold else 1)


def widths(spans: Spans) -> list[float]:
    return [ems(char, span.bold, span.code) for span in spans for char in span.text]


def words(spans: Spans) -> Iterator[tuple[int, int, float]]:
    """The start, end and width in ems of each unbreakable word."""
    offsets = [0.0, *accumulate(widths(spans))]
    for word in re.finditer("[^ \n\u3040-\u30ff\u4e00-\u9fff]+", plain(spans)):
        yield word.start(), word.end(), offsets[word.end()] - offsets[word.start()]


def line_starts(spans: Spans, room: float) -> list[int]:
    """The offset at which each line starts, for a line of `room` ems."""
    text, each = plain(spans), widths(spans)
    starts, used, word, word_used = [0], 0.0, 0, 0.0
    for at, char in enumerate(text):
        if char == "\n":
            starts.append(word := at + 1)
            used = word_used = 0
            continue
        if used + each[at] > room and at > starts[-1] and word > starts[-1]:
            starts.append(word)
            used = word_used
        if used + each[at] > room and at > starts[-1]:
            starts.append(word := at)
            used = word_used = 0
        used, word_used = used + each[at], word_used + each[at]
        if char == " " or each[at] == _FULL_WIDTH:
            word, word_used = at + 1, 0
    return starts


def slice_spans(spans: Spans, start: int, end: int | None = None) -> Spans:
    sliced, at = [], 0
    for span in spans:
        if text := span.text[max(0, start - at) : None if end is None else max(0, end - at)]:
            sliced.append(replace(span, text=text))
        at += len(span.text)
    return sliced


def columns(table: TableBlock, width: float, size: float) -> tuple[list[float], float]:
    """Return the column widths and a font size, reduced by up to a third to keep words whole."""
    cells = list(zip(*table.rows, strict=True))
    least = [min(16, max([1.5, *(word for cell in column for *_, word in words(cell))])) + 0.1 for column in cells]
    unwrapped = [max(min(60, sum(widths(cell)) + 0.1) for cell in column) for column in cells]
    most = list(map(max, least, unwrapped))
    room = width - 2 * PADDING * len(cells)
    size = max(round(size * 2 / 3), min(size, room / sum(least) * 2 // 1 / 2))
    spare = room / size - sum(least)
    if spare <= 0:
        shares = least
    elif sum(most) * size <= room:
        shares = most if table.headed else [*most[:-1], room / size - sum(most[:-1])]
    else:
        shares = _widened(least, most, spare)
    return [2 * PADDING + room * share / sum(shares) for share in shares], size


def _widened(least: list[float], most: list[float], spare: float) -> list[float]:
    """Share out the spare width, first to the columns that need least to fit on one line."""
    shares = list(least)
    for done, at in enumerate(sorted(range(len(least)), key=lambda at: most[at] - least[at])):
        gain = min(most[at] - least[at], spare / (len(least) - done))
        shares[at] += gain
        spare -= gain
    return shares
