"""Splits blocks across slides, since PowerPoint does not flow overflowing content to the next slide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from epicd.domain.errors import InvalidError
from epicd.tools.documents import measure, pictures
from epicd.tools.documents.blocks import (
    Block,
    Code,
    Draft,
    Heading,
    Paragraph,
    Picture,
    Rule,
    Span,
    Spans,
    TableBlock,
    plain,
)

MAX_SLIDES = 500
WIDTH, HEIGHT, MARGIN = 960.0, 540.0, 56.0
ROOM = WIDTH - 2 * MARGIN
TOP, BOTTOM = 116.0, 492.0  # of the body
TEXT, CODE, CELL = 20.0, 14.0, 15.0  # font sizes
LEADING, INDENT, GAP, INSET = 1.25, 38.0, 9.0, 10.0
_LONGEST_TITLE = 120


@dataclass(frozen=True)
class PlacedBlock:
    block: Paragraph | Code | TableBlock | Picture
    top: float
    heights: Sequence[float]  # one, or one for each row of a table
    widths: Sequence[float] = ()
    size: float = TEXT


@dataclass
class Slide:
    title: str
    pieces: list[PlacedBlock] = field(default_factory=list)
    continued: bool = False

    def next_top(self, block: Block) -> float:
        if not self.pieces:
            return TOP
        last = self.pieces[-1]
        runs_on = isinstance(last.block, Paragraph) and isinstance(block, Paragraph)
        return last.top + sum(last.heights) + (GAP if runs_on else 2 * GAP)


def fit_size(text: str, size: float, height: float) -> float:
    """The largest font size, up to `size`, at which a title fits."""
    while size > 8 and len(measure.line_starts([Span(text, bold=True)], ROOM / size)) * size * LEADING > height:
        size -= 2
    return size


def paginate(draft: Draft) -> list[Slide]:
    deck = _Paginator(draft.title)
    for block in _with_short_titles(draft.blocks):
        match block:
            case Heading(level, spans) if level <= 2:
                deck.begin(Slide(plain(spans).replace("\n", " ")))
            case Heading(_, spans):
                deck.make_room(block, 4 * TEXT * LEADING)
                deck.text(Paragraph([replace(span, bold=True) for span in spans]))
            case Paragraph() | Code():
                deck.text(block)
            case TableBlock():
                deck.table(block)
            case Picture():
                deck.picture(block)
            case Rule():
                deck.closed = True
    return deck.slides


def _with_short_titles(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Heading) and block.level <= 2 and len(text := plain(block.spans)) > _LONGEST_TITLE:
            yield Heading(block.level, [Span(text[:_LONGEST_TITLE] + "…")])
            yield Paragraph(block.spans)
        else:
            yield block


class _Paginator:
    def __init__(self, title: str) -> None:
        self.slides: list[Slide] = []
        self.closed = True  # the next block starts a new slide
        self._title = title

    def begin(self, slide: Slide) -> None:
        if len(self.slides) == MAX_SLIDES:
            raise InvalidError(f"the content needs more than {MAX_SLIDES} slides; split it, or make a document")
        self.slides.append(slide)
        self.closed, self._title = False, slide.title

    def make_room(self, block: Block, height: float) -> Slide:
        # One spare point keeps rounding from leaving less room than was measured here.
        if self.closed or (self.slides[-1].pieces and self.slides[-1].next_top(block) + height + 1 > BOTTOM):
            self.begin(Slide(self._title, continued=bool(self.slides)))
        return self.slides[-1]

    def text(self, block: Paragraph | Code) -> None:
        if isinstance(block, Code):
            spans: Spans = [Span(block.text, code=True)]
            size, around, room = CODE, 2 * INSET, ROOM - 2 * INSET - block.depth * INDENT
        else:
            spans, size, around, room = block.spans, TEXT, 0, ROOM - (block.depth + block.quoted) * INDENT
        starts, line = measure.line_starts(spans, room / size), size * LEADING
        while starts:
            whole = len(starts) <= (12 if isinstance(block, Code) else 5)
            slide = self.make_room(block, around + line * (len(starts) if whole else 3))
            top = slide.next_top(block)
            count = min(len(starts), int((BOTTOM - top - around) / line))
            part = _lines(spans, starts, count)
            block = replace(block, text=plain(part)) if isinstance(block, Code) else replace(block, spans=part)
            slide.pieces.append(PlacedBlock(block, top, [around + count * line], size=size))
            block = block if isinstance(block, Code) else replace(block, item=False)
            starts = starts[count:]

    def picture(self, block: Picture) -> None:
        caption = 2 * GAP + TEXT * LEADING + 2  # room for one line below the picture
        slide = self.make_room(block, pictures.scale_to_fit(block.size, ROOM, (BOTTOM - TOP) / 2)[1] + caption)
        top = slide.next_top(block)
        width, height = pictures.scale_to_fit(block.size, ROOM, BOTTOM - top - caption)
        slide.pieces.append(PlacedBlock(block, top, [height], [width]))

    def table(self, block: TableBlock) -> None:
        widths, size = measure.columns(block, ROOM, CELL)
        rooms, line = [(width - 2 * measure.PADDING) / size for width in widths], size * LEADING
        most = int(((BOTTOM - TOP) / 2 - INSET) / line)  # lines in a row, so that the header and one row always fit
        rows: list[tuple[Sequence[Spans], float]] = []
        for cells in block.rows:
            starts = list(map(measure.line_starts, cells, rooms))
            for first in range(0, tallest := max(map(len, starts)), most):
                part = [_lines(cell, own[first:], most) for cell, own in zip(cells, starts, strict=True)]
                rows.append((part, min(most, tallest - first) * line + INSET))
        head, rows = (rows[:1], rows[1:]) if block.headed else ([], rows)
        while True:
            slide = self.make_room(block, sum(height for _, height in head + rows[:1]))
            taken, left = list(head), BOTTOM - slide.next_top(block) - sum(height for _, height in head)
            while rows and (left := left - rows[0][1]) >= 0:
                taken.append(rows.pop(0))
            table = replace(block, rows=[cells for cells, _ in taken])
            heights = [height for _, height in taken]
            slide.pieces.append(PlacedBlock(table, slide.next_top(block), heights, widths, size))
            if not rows:
                return


def _lines(spans: Spans, starts: Sequence[int], count: int) -> Spans:
    """The first `count` of the lines that begin at `starts`."""
    if not starts:
        return ()
    if len(starts) <= count:
        return measure.slice_spans(spans, starts[0])
    end = starts[count]
    return measure.slice_spans(spans, starts[0], end - (plain(measure.slice_spans(spans, end - 1, end)) == "\n"))
