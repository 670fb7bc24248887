"""Writes a Word document."""

import re
from io import BytesIO
from typing import Any

from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph as Line

from epicd.domain.values import shorten
from epicd.tools.documents import measure, office, pictures
from epicd.tools.documents.blocks import Code, Draft, Heading, Paragraph, Picture, Span, Spans, TableBlock, plain
from epicd.tools.documents.colors import Colors
from epicd.tools.documents.office import add
from epicd.tools.documents.word_styles import AFTER_BORDERS, blank, border

_SHORT_CELL = 120  # characters; Word cuts off a row that may not split and is taller than a page
# Word takes the direction from the run, and not from the letters.
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT = re.compile(rf"({_LETTER}(?:\W*?{_LETTER})*[ .,:;!?]*)")


def write(draft: Draft) -> bytes:
    writer = _DocxWriter(draft)
    writer.front()
    for index, block in enumerate(draft.blocks):
        match block:
            case Heading():
                writer.heading(block, index)
            case Paragraph():
                writer.paragraph(block)
            case Code():
                line = writer.line("Code", [Span(block.text)], directed=False)
                line.paragraph_format.left_indent = Pt(6 + block.depth * measure.INDENT)
            case TableBlock():
                writer.table(block)
            case Picture():
                writer.picture(block)
            case _:
                border(writer.line("Normal", ())._p.pPr, ("bottom",), writer.colors.line, 4, 1)
    writer.document.save(file := BytesIO())
    return file.getvalue()


class _DocxWriter:
    def __init__(self, draft: Draft) -> None:
        self.document, self.colors = blank(draft.theme), Colors.of(draft.theme)
        self._draft = draft
        self._room = measure.PAPER[draft.theme.paper][0] - 2 * measure.MARGIN
        # Cached: the library looks these up for every paragraph, which takes quadratic time.
        self._styles = {style.name: style.style_id for style in self.document.styles}
        self._end = self.document.element.body.sectPr
        self._numbering = self.document.part.numbering_part.element
        self._numbering.clear()
        self._first_list: Any = None
        self._lists: dict[tuple[int, int | None], int] = {}  # by depth, and the number that would come next
        self._list_count = 0

    def front(self) -> None:
        draft, section = self._draft, self.document.sections[0]
        office.set_metadata(self.document, draft.title)
        self._fill(section.header.paragraphs[0], [Span(draft.theme.header)], directed=False)
        footer = section.footer.paragraphs[0]
        self._fill(footer, [Span(draft.theme.footer or shorten(draft.title, 80)), Span("\t")], directed=False)
        add(add(add(footer._p, "w:fldSimple", instr="PAGE"), "w:r"), "w:t").text = "1"
        if draft.logo:
            self.document.add_picture(BytesIO(draft.logo), *map(Pt, pictures.logo_size(draft.logo)))
        last = self.line("Title", [Span(draft.title)])
        last = self.line("Subtitle", [Span(draft.subtitle)]) if draft.subtitle else last
        last.paragraph_format.space_after = Pt(14)
        border(last._p.pPr, ("bottom",), self.colors.accent, 12, 8)
        for index, block in enumerate(draft.blocks if draft.contents else ()):
            if isinstance(block, Heading) and block.level <= 2:
                entry = self.line(f"toc {block.level}", block.spans)._p
                add(entry, "w:hyperlink", anchor=f"_Toc{index}").extend(entry.r_lst)

    def line(self, style: str, spans: Spans, *, directed: bool = True) -> Any:
        element = self._end.makeelement(office.qualified("w:p"))
        self._end.addprevious(element)
        element.style = self._styles[style]
        return self._fill(Line(element, self.document), spans, directed=directed)

    def heading(self, block: Heading, index: int) -> None:
        element = self.line(f"Heading {block.level}", block.spans)._p
        add(element, "w:bookmarkStart", before=("w:r",), id=index, name=f"_Toc{index}")
        add(element, "w:bookmarkEnd", id=index)

    def paragraph(self, block: Paragraph) -> None:
        line = self.line("Quote" if block.quoted else "List Paragraph" if block.depth else "Normal", block.spans)
        if block.leads:
            line.paragraph_format.keep_with_next = True
        if block.item:
            numbering = line._p.pPr.get_or_add_numPr()
            numbering.get_or_add_ilvl().val = 0
            numbering.get_or_add_numId().val = self._list_of(block)
        elif block.depth:
            line.paragraph_format.left_indent = Pt(block.depth * measure.INDENT)

    def picture(self, block: Picture) -> None:
        line = self.line("Normal", ())
        line.paragraph_format.line_spacing = 1  # an exact spacing would cut it off
        size = pictures.scale_to_fit(block.size, self._room, self._room)
        line.add_run().add_picture(BytesIO(block.data), *map(Pt, size))

    def table(self, block: TableBlock) -> None:
        widths, size = measure.columns(block, self._room, 0.9 * self._draft.theme.font_size)
        table = self.document.add_table(len(block.rows), len(widths))
        table.autofit = False
        properties, later = table._tbl.tblPr, ("w:tblLayout", "w:tblLook")
        if mirrored := measure.is_rtl_table(block):
            add(properties, "w:bidiVisual", before=("w:tblW",))
        borders = add(properties, "w:tblBorders", before=later)
        for side in ("top", "bottom", "insideH"):
            add(borders, f"w:{side}", val="single", sz=4, space=0, color=self.colors.line)
        margins = add(properties, "w:tblCellMar", before=later[1:])
        for side in ("left", "right"):
            add(margins, f"w:{side}", w=Pt(measure.PADDING).twips, type="dxa")
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Pt(width)
        for number, (row, cells) in enumerate(zip(table._tbl.tr_lst, block.rows, strict=True)):
            is_head = block.headed and not number
            if max(len(plain(spans)) for spans in cells) < _SHORT_CELL:
                add(row.get_or_add_trPr(), "w:cantSplit")
            if is_head:
                add(row.get_or_add_trPr(), "w:tblHeader")
            for at, (element, spans) in enumerate(zip(row.tc_lst, cells, strict=True)):
                cell = _Cell(element, table)
                cell.width = Pt(widths[at])
                if is_head or not (block.headed or at):
                    fill = self.colors.accent if is_head else self.colors.tint
                    add(element.tcPr, "w:shd", val="clear", color="auto", fill=fill)
                cell.paragraphs[0]._p.style = self._styles["Table Text"]
                line = self._fill(cell.paragraphs[0], spans, mirrored=mirrored)
                self._cell(line, block.aligns[at], size, is_head=is_head)
        gap = self.line("Table Text", ()).paragraph_format  # without it, Word joins two tables into one
        gap.line_spacing = Pt(3)

    def _cell(self, line: Any, align: str, size: float, *, is_head: bool) -> None:
        if align:
            line.alignment = getattr(WD_ALIGN_PARAGRAPH, align.upper())
        if is_head:
            line.paragraph_format.keep_with_next = True
        for run in line.runs:
            if size < 0.9 * self._draft.theme.font_size:
                run.font.size = Pt(size)
            if is_head:
                run.font.color.rgb = RGBColor.from_string(self.colors.on_accent)

    def _fill(self, line: Any, spans: Spans, *, directed: bool = True, mirrored: bool = False) -> Any:
        text = plain(spans)
        if directed and measure.right_to_left(text, mirrored):
            add(line._p.get_or_add_pPr(), "w:bidi", before=AFTER_BORDERS[2:])
        language = measure.language(text)
        for span in spans:
            for index, piece in enumerate(_RIGHT_TO_LEFT.split(span.text)):
                if piece:
                    self._style(line.add_run(piece).font, span, language, right_to_left=index % 2 == 1)
        return line

    def _style(self, font: Any, span: Span, language: str | None, *, right_to_left: bool) -> None:
        if span.bold:
            font.bold = font.cs_bold = True
        if span.italic:
            font.italic = font.cs_italic = True
        if span.struck:
            font.strike = True
        if span.code:
            font.name = self._draft.theme.code_font or office.CODE_FONT
        if right_to_left:
            font.rtl = True
        if language:
            kind = "bidi" if language in ("ar", "he") else "eastAsia"
            add(font.element.get_or_add_rPr(), "w:lang", **{kind: measure.LOCALES[language]}, before=())

    def _list_of(self, item: Paragraph) -> int:
        """The list that this item continues, or a new one that starts at its number."""
        if (found := self._lists.pop((item.depth, item.number), None)) is None:
            found = self._list_count = self._list_count + 1
            definition = add(self._numbering, "w:abstractNum", abstractNumId=found)
            level = add(definition, "w:lvl", ilvl=0)
            add(level, "w:start", val=item.number or 0)
            add(level, "w:numFmt", val="bullet" if item.number is None else "decimal")
            add(level, "w:lvlText", val="–•"[item.depth % 2] if item.number is None else "%1.")
            indent = Pt(measure.INDENT).twips
            add(add(level, "w:pPr"), "w:ind", left=item.depth * indent, hanging=indent)
            add(add(level, "w:rPr"), "w:color", val=self.colors.accent)
            instance = add(self._numbering, "w:num", numId=found)
            add(instance, "w:abstractNumId", val=found)
            self._first_list = instance if self._first_list is None else self._first_list
            self._first_list.addprevious(definition)
        self._lists[item.depth, None if item.number is None else item.number + 1] = found
        return found
