"""Builds a blank themed presentation. The master and layouts hold the styling, so added slides match."""

from typing import Any

import pptx
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.opc.oxml import serialize_part_xml
from pptx.oxml import parse_xml
from pptx.util import Pt

from epicd.config.themes import Theme
from epicd.tools.documents.colors import Colors
from epicd.tools.documents.office import FONT, add, drop, qualified
from epicd.tools.documents.slides import BOTTOM, HEIGHT, MARGIN, ROOM, TEXT, TOP, WIDTH

COVER, CONTENT, SECTION, TITLE_ONLY = "Title Slide", "Title and Content", "Section Header", "Title Only"
FOOTER, NUMBER = 11, 12  # placeholders of each layout
TITLES = {COVER: (44, 150), SECTION: (36, 120), CONTENT: (30, 68), TITLE_ONLY: (30, 68)}  # font size, height
SUBTITLE = (22, 90)


def blank(theme: Theme) -> Any:
    presentation: Any = pptx.Presentation()
    presentation.slide_width, presentation.slide_height = Pt(WIDTH), Pt(HEIGHT)
    presentation.element.sldSz.attrib.pop("type", None)
    master = presentation.slide_master
    _recolor(master.part.part_related_by(RELATIONSHIP_TYPE.THEME), theme)
    title, body, date, footer, number = master.placeholders
    _style(title, (MARGIN, 32, ROOM, 68), 30, "accent1", anchor="b", bold=True)
    _style(body, (MARGIN, TOP, ROOM, BOTTOM - TOP), TEXT, "tx1")
    _style(footer, (MARGIN, 504, ROOM - 160, 20), 10, "tx2", anchor="ctr")
    _style(date, (WIDTH - MARGIN - 150, 504, 90, 20), 10, "tx2", anchor="ctr")
    _style(number, (WIDTH - MARGIN - 60, 504, 60, 20), 10, "tx2", anchor="ctr", align="r")
    for layout in list(presentation.slide_layouts):
        if layout.name not in TITLES:
            presentation.slide_layouts.remove(layout)
        elif layout.name in (COVER, SECTION):
            is_cover, (size, room) = layout.name == COVER, TITLES[layout.name]
            fill = layout.background.fill
            fill.solid()
            fill.fore_color.theme_color = MSO_THEME_COLOR.ACCENT_1 if is_cover else MSO_THEME_COLOR.BACKGROUND_2
            first, second, *_ = layout.placeholders
            ink = "accent2" if is_cover else "accent1"
            _style(first, (MARGIN, 300 - room, ROOM, room), size, ink, anchor="b", bold=True)
            _style(second, (MARGIN, 316, ROOM, SUBTITLE[1]), SUBTITLE[0], ink, bulleted=False)
    return presentation


def _recolor(part: Any, theme: Theme) -> None:
    colors = Colors.of(theme)
    root: Any = parse_xml(part.blob)
    slots = {"dk1": colors.text, "dk2": colors.muted, "lt2": colors.tint}
    for slot, color in (slots | {"accent1": colors.accent, "accent2": colors.on_accent}).items():
        element = next(root.iter(qualified(f"a:{slot}")))
        element.clear()
        add(element, "a:srgbClr", val=color)
    for kind in ("a:majorFont", "a:minorFont"):
        next(root.iter(qualified(kind)))[0].set("typeface", theme.font or FONT)
    part.blob = serialize_part_xml(root)


def _style(
    shape: Any,
    box: tuple[float, float, float, float],
    size: float,
    color: str,
    *,
    anchor: str = "t",
    align: str = "l",
    bold: bool = False,
    bulleted: bool = True,
) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Pt, box)
    body, styles = shape.element.txBody[:2]
    body.attrib.update({"lIns": "0", "rIns": "0", "tIns": "0", "bIns": "0", "anchor": anchor})
    drop(styles, "a:lvl1pPr")
    level = add(styles, "a:lvl1pPr", algn=align)
    styles.insert(0, level)
    if not bulleted:
        level.attrib.update({"marL": "0", "indent": "0"})
        add(level, "a:buNone")
    font = add(level, "a:defRPr", sz=round(size * 100), b=int(bold), cap="none")
    add(add(font, "a:solidFill"), "a:schemeClr", val=color)
