"""Writes a PowerPoint presentation."""

from collections.abc import Sequence
from copy import deepcopy
from io import BytesIO
from itertools import groupby
from typing import Any

from pptx.dml.color import RGBColor
from pptx.enum.text import MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Pt

from epicd.domain.values import shorten
from epicd.tools.documents import deck_master as master
from epicd.tools.documents import measure, office, pictures, slides
from epicd.tools.documents.blocks import Code, Draft, Paragraph, Picture, Span, Spans, TableBlock, plain
from epicd.tools.documents.colors import Colors
from epicd.tools.documents.office import add, qualified
from epicd.tools.documents.slides import GAP, INDENT, INSET, LEADING, MARGIN, ROOM, PlacedBlock, Slide

_NO_STYLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"  # the id of the plain table style
_HIGHEST_NUMBER = 32767  # the highest number that a list may start at


def write(draft: Draft) -> bytes:
    deck = _PptxWriter(draft)
    deck.cover()
    for number, slide in enumerate(slides.paginate(draft), 2):
        deck.slide(slide, number)
    deck.presentation.save(file := BytesIO())
    return file.getvalue()


class _PptxWriter:
    def __init__(self, draft: Draft) -> None:
        self.presentation = master.blank(draft.theme)
        self._draft, self._colors = draft, Colors.of(draft.theme)
        office.set_metadata(self.presentation, draft.title)

    def cover(self) -> None:
        draft = self._draft
        page = self._page(master.COVER, draft.title)
        if draft.subtitle:
            line = page.placeholders[1].text_frame.paragraphs[0]
            self._fill(line, [Span(draft.subtitle)], slides.fit_size(draft.subtitle, *master.SUBTITLE))
        else:
            _remove(page.placeholders[1])
        if draft.logo:
            width, height = pictures.logo_size(draft.logo)
            plate = page.shapes.add_textbox(*map(Pt, (MARGIN, 48, width + 2 * INSET, height + 2 * INSET)))
            _paint(plate.fill, "FFFFFF")  # logos assume a white background
            page.shapes.add_picture(BytesIO(draft.logo), *map(Pt, (MARGIN + INSET, 48 + INSET, width, height)))

    def slide(self, slide: Slide, number: int) -> None:
        has_text = any(isinstance(piece.block, Paragraph) for piece in slide.pieces)
        layout = master.CONTENT if has_text else master.TITLE_ONLY if slide.pieces else master.SECTION
        page = self._page(layout, slide.title + " …" * slide.continued)
        body = page.placeholders[1] if has_text else None
        if layout == master.SECTION:
            _remove(page.placeholders[1])
        for is_text, group in groupby(slide.pieces, lambda piece: isinstance(piece.block, Paragraph)):
            pieces = list(group)
            if is_text:
                self._text(body or page.shapes.add_textbox(0, 0, 0, 0), pieces)
                body = None
            for piece in pieces:
                if isinstance(piece.block, Code):
                    self._code(page, piece, piece.block)
                elif isinstance(piece.block, TableBlock):
                    self._table(page, piece, piece.block)
                elif isinstance(piece.block, Picture):
                    box = map(Pt, (MARGIN, piece.top, *piece.widths, *piece.heights))
                    page.shapes.add_picture(BytesIO(piece.block.data), *box)
        self._add_footer(page, number)

    def _page(self, layout: str, title: str) -> Any:
        page = self.presentation.slides.add_slide(self.presentation.slide_layouts.get_by_name(layout))
        size = slides.fit_size(title, *master.TITLES[layout])
        self._fill(page.shapes.title.text_frame.paragraphs[0], [Span(title)], size)
        if header := self._draft.theme.header:
            frame = _position(page.shapes.add_textbox(0, 0, 0, 0), MARGIN, 14, ROOM, 16, 0)
            color = self._colors.on_accent if layout == master.COVER else self._colors.muted
            self._fill(frame.paragraphs[0], [Span(header, bold=True)], 10, color).alignment = PP_ALIGN.RIGHT
        return page

    def _add_footer(self, page: Any, number: int) -> None:
        for index in (master.FOOTER, master.NUMBER):
            element = deepcopy(page.slide_layout.placeholders.get(idx=index).element)
            element.nvSpPr.cNvPr.set("id", str(page.shapes._next_shape_id))
            page.shapes._spTree.append(element)
        # LibreOffice drops the master's style from a footer that has no position of its own.
        footer = page.placeholders[master.FOOTER]
        frame = _position(footer, footer.left.pt, footer.top.pt, footer.width.pt, footer.height.pt, 0)
        frame.text = self._draft.theme.footer or shorten(self._draft.title, 65)
        next(element.iter(qualified("a:t"))).text = str(number)

    def _text(self, shape: Any, pieces: Sequence[PlacedBlock]) -> None:
        height = pieces[-1].top + pieces[-1].heights[0] - pieces[0].top
        frame = _position(shape, MARGIN, pieces[0].top, ROOM, height, 0)
        starts: dict[tuple[int, int], int] = {}  # each list's first number on this slide, by depth and next number
        for piece in pieces:
            block = piece.block
            assert isinstance(block, Paragraph)
            line = frame.paragraphs[0] if piece is pieces[0] else frame.add_paragraph()
            self._fill(line, block.spans, piece.size, self._colors.muted if block.quoted else None)
            line.space_before, line.level = Pt(0 if piece is pieces[0] else GAP), max(0, block.depth - 1)
            properties = line._p.pPr
            properties.set("marL", str(Pt((block.depth + block.quoted) * INDENT)))
            properties.set("indent", str(Pt(-INDENT * block.item)))
            if not block.item:
                add(properties, "a:buNone")
                continue
            add(add(properties, "a:buClr"), "a:schemeClr", val="accent1")
            if block.number is None:
                add(properties, "a:buChar", char="–•"[block.depth % 2])
            else:
                start = starts[block.depth, block.number + 1] = starts.pop((block.depth, block.number), block.number)
                add(properties, "a:buAutoNum", type="arabicPeriod", startAt=min(max(start, 1), _HIGHEST_NUMBER))

    def _code(self, page: Any, piece: PlacedBlock, block: Code) -> None:
        shape, indent = page.shapes.add_textbox(0, 0, 0, 0), block.depth * INDENT
        _paint(shape.fill, self._colors.shade)
        frame = _position(shape, MARGIN + indent, piece.top, ROOM - indent, piece.heights[0], INSET)
        self._fill(frame.paragraphs[0], [Span(block.text, code=True)], piece.size, directed=False)

    def _table(self, page: Any, piece: PlacedBlock, block: TableBlock) -> None:
        box = map(Pt, (MARGIN, piece.top, ROOM, sum(piece.heights)))
        table = page.shapes.add_table(len(block.rows), len(piece.widths), *box).table
        table.first_row, table.horz_banding = block.headed, False
        table._tbl.tblPr[0].text = _NO_STYLE
        mirrored = measure.is_rtl_table(block)
        step = -1 if mirrored else 1  # LibreOffice ignores a table's own direction
        for column, width in zip(table.columns, piece.widths[::step], strict=True):
            column.width = Pt(width)
        for number, (row, cells, height) in enumerate(zip(table.rows, block.rows, piece.heights, strict=True)):
            row.height, is_head = Pt(height), block.headed and not number
            for at, (cell, spans) in enumerate(zip(list(row.cells)[::step], cells, strict=True)):
                cell.margin_left = cell.margin_right = Pt(measure.PADDING)
                cell.margin_top = cell.margin_bottom = Pt(INSET / 2)
                rule = add(cell._tc.get_or_add_tcPr(), "a:lnB", w=Pt(0.75))
                add(add(rule, "a:solidFill"), "a:srgbClr", val=self._colors.line)
                if is_head or not (block.headed or at):
                    _paint(cell.fill, self._colors.accent if is_head else self._colors.tint)
                line = cell.text_frame.paragraphs[0]
                self._fill(line, spans, piece.size, self._colors.on_accent if is_head else None)
                if align := block.aligns[at] or "right" * mirrored:
                    line.alignment = getattr(PP_ALIGN, align.upper())

    def _fill(self, line: Any, spans: Spans, size: float, color: str | None = None, *, directed: bool = True) -> Any:
        text = plain(spans)
        line.line_spacing = Pt(size * LEADING)  # exact, since a fallback font may be taller
        is_mirrored, language = directed and measure.right_to_left(text), measure.language(text)
        if is_mirrored:
            line._p.pPr.set("rtl", "1")
            line.alignment = PP_ALIGN.RIGHT
        for span in spans:
            for index, words in enumerate(span.text.split("\n")):
                if index:
                    add(add(line._p, "a:br"), "a:rPr", sz=round(size * 100))
                if words:
                    run = line.add_run()
                    run.text = words
                    self._style(run.font, span, size, color, language)
        add(line._p, "a:endParaRPr", sz=round(size * 100))
        return line

    def _style(self, font: Any, span: Span, size: float, color: str | None, language: str | None) -> None:
        font.size, font.bold, font.italic = Pt(size), span.bold or None, span.italic or None
        if color:
            _paint(font.fill, color)
        if span.code:
            font.name = self._draft.theme.code_font or office.CODE_FONT
        if span.struck:
            font._rPr.set("strike", "sngStrike")
        if language:
            font._rPr.set("lang", measure.LOCALES[language])


def _position(shape: Any, left: float, top: float, width: float, height: float, inset: float) -> Any:
    shape.left, shape.top, shape.width, shape.height = map(Pt, (left, top, width, height))
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(inset)
    return frame


def _paint(fill: Any, color: str) -> None:
    fill.solid()
    fill.fore_color.rgb = RGBColor.from_string(color)  # type: ignore[no-untyped-call]


def _remove(shape: Any) -> None:
    shape.element.getparent().remove(shape.element)
