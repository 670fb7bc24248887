"""Builds a blank themed Word document. Named styles hold the styling, so an editor can change it."""

from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.shared import Pt, RGBColor

from epicd.config.themes import Theme
from epicd.tools.documents import measure
from epicd.tools.documents.colors import Colors
from epicd.tools.documents.office import CODE_FONT, FONT, add, drop, qualified

AFTER_BORDERS = ("w:tabs", "w:bidi", "w:spacing", "w:ind", "w:contextualSpacing", "w:jc", "w:outlineLvl")


def blank(theme: Theme) -> Any:
    document, colors, size = docx.Document(), Colors.of(theme), theme.font_size
    section = document.sections[0]
    section.page_width, section.page_height = map(Pt, measure.PAPER[theme.paper])
    section.left_margin = section.right_margin = Pt(measure.MARGIN)
    section.top_margin = section.bottom_margin = Pt(measure.MARGIN + 6)
    for setting in document.settings.element.xpath("w:compat/*[@w:name='compatibilityMode']"):
        setting.set(qualified("w:val"), "15")

    def style(name: str, scale: float, color: str, before: float = 0, after: float = 0, *, bold: bool = False) -> Any:
        styles: Any = document.styles
        named = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, "toc" in name)
        named.base_style = None if name == "Normal" else styles["Normal"]
        drop(named.element, "w:rPr", "w:pPr")
        named.font.name = (theme.code_font or CODE_FONT) if name == "Code" else (theme.font or FONT)
        named.element.rPr.rFonts.attrib.update({qualified(kind): named.font.name for kind in ("w:cs", "w:eastAsia")})
        named.font.bold = named.font.cs_bold = bold
        named.font.color.rgb = RGBColor.from_string(color)
        named.font.size = Pt(round(2 * scale * size) / 2)
        add(named.element.rPr, "w:szCs", val=round(2 * scale * size))
        named.paragraph_format.space_before, named.paragraph_format.space_after = Pt(before), Pt(after)
        named.paragraph_format.line_spacing = 1.15 if name in ("Normal", "List Paragraph", "Quote") else 1
        return named

    style("Normal", 1, colors.text, 0, 7)
    style("List Paragraph", 1, colors.text, 0, 4)
    style("Table Text", 0.9, colors.text, 3, 3)
    style("Title", 2.4, colors.accent, 0, 6, bold=True)
    style("Subtitle", 1.2, colors.muted, 0, 6)
    style("toc 1", 1, colors.text, 3, 2)
    style("toc 2", 0.92, colors.text, 0, 2).paragraph_format.left_indent = Pt(measure.INDENT)
    style("Header", 8 / size, colors.muted, bold=True).paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    tabs = style("Footer", 8 / size, colors.muted).paragraph_format.tab_stops
    tabs.add_tab_stop(Pt(measure.PAPER[theme.paper][0] - 2 * measure.MARGIN), WD_TAB_ALIGNMENT.RIGHT)
    for level, scale in enumerate(measure.HEADINGS, 1):
        color = colors.accent if level < 4 else colors.text
        heading = style(f"Heading {level}", scale, color, 12 * scale, 6, bold=True)
        heading.paragraph_format.keep_with_next = True
        add(heading.element.pPr, "w:outlineLvl", val=level - 1)
    quote = style("Quote", 1, colors.text, 7, 7)
    quote.paragraph_format.left_indent = Pt(12)
    border(quote.element.pPr, ("left",), colors.line, 20, 8)
    code = style("Code", 0.85, colors.text, 6, 10)
    code.paragraph_format.left_indent = code.paragraph_format.right_indent = Pt(6)
    border(code.element.pPr, ("top", "left", "bottom", "right"), colors.shade, 4, 5)
    add(code.element.pPr, "w:shd", before=AFTER_BORDERS, val="clear", color="auto", fill=colors.shade)
    return document


def border(properties: Any, sides: tuple[str, ...], color: str, eighths: int, space: int) -> None:
    borders = add(properties, "w:pBdr", before=AFTER_BORDERS)
    for side in sides:
        add(borders, f"w:{side}", val="single", sz=eighths, space=space, color=color)
