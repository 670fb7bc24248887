"""Writes a PDF with Typst. Content reaches page.typ as JSON strings, so it never runs as Typst code."""

import json
import re
import unicodedata
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import typst

from epicd.domain.errors import InvalidError
from epicd.domain.values import Json, map_strings, shorten
from epicd.tools.documents import measure, pictures
from epicd.tools.documents.blocks import (
    Block,
    Code,
    Draft,
    Heading,
    Paragraph,
    Picture,
    Span,
    Spans,
    TableBlock,
    plain,
)
from epicd.tools.documents.colors import Colors

# Typst falls back to any other font for a character that these lack.
_FONTS = ("Noto Sans", "DejaVu Sans", "Liberation Sans")
_FOR_SCRIPTS = ("Noto Sans Arabic", "Noto Sans Hebrew", "Noto Sans CJK SC")
_CODE_FONT = "DejaVu Sans Mono"  # comes with Typst
_MISSING_GLYPH = re.compile(r'the text `"(.*)"` could not be displayed')
_TRIES = 4


def write(draft: Draft) -> bytes:
    """PDF/A forbids the missing-glyph box, so retry with each character that Typst reports as its code point."""
    fonts = typst.Fonts()
    installed = {family.casefold() for family in fonts.families()}
    for family in filter(None, (draft.theme.font, draft.theme.code_font)):
        if family.casefold() not in installed:
            draft.warnings.append(f'the theme\'s font "{family}" is not installed, so the default was used')
    template = files(__package__).joinpath("page.typ").read_bytes()
    shown = {_name(block.data): block for block in draft.blocks if isinstance(block, Picture)}
    wrapped = {name: _as_svg(picture) for name, picture in shown.items()}
    missing: set[str] = set()
    for _ in range(_TRIES):
        inputs = {"document": json.dumps(_document(draft, {ord(char): f"[{_code(char)}]" for char in missing}))}
        inputs |= wrapped
        try:
            data = typst.Compiler(template, font_paths=fonts, sys_inputs=inputs).compile(pdf_standards="a-2b")
        except typst.TypstError as error:
            problem = error.message
            if not (more := _missing_glyphs(error.diagnostic) - missing):
                break
            missing |= more
        else:
            assert isinstance(data, bytes)
            draft.warnings.extend([_font_warning(missing)] if missing else [])
            return data
    raise InvalidError(f"cannot make the pdf: {shorten(problem, 300)}")


def _name(picture: bytes) -> str:
    return sha256(picture).hexdigest()


def _as_svg(picture: Picture) -> str:
    """Typst's inputs are text, and a list of bytes would take tens of times the memory."""
    size = 'width="{}" height="{}"'.format(*picture.size)
    kind = "png" if picture.data.startswith(b"\x89PNG") else "jpeg"
    address = f"data:image/{kind};base64,{b64encode(picture.data).decode()}"
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{address}"/></svg>'


def _missing_glyphs(diagnostic: str) -> set[str]:
    text = re.sub(r"\\u\{(\w+)\}", lambda code: chr(int(code[1], 16)), "".join(_MISSING_GLYPH.findall(diagnostic)))
    found = {char for char in text if not char.isascii()}
    # An accent that no font can put on its letter makes the letter fail too.
    return {char for char in found if unicodedata.category(char)[0] == "M"} or found


def _code(char: str) -> str:
    return f"U+{ord(char):04X}"


def _font_warning(missing: set[str]) -> str:
    def package(char: str) -> str:
        if unicodedata.category(char) == "So" and ord(char) > 0x2300:
            return "fonts-noto-color-emoji"
        return "fonts-noto-cjk" if unicodedata.east_asian_width(char) in "WFH" else "fonts-noto-core"

    known = [char for char in missing if unicodedata.category(char) != "Co"]
    codes = ", ".join(map(_code, sorted(missing)[:5])) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
    fix = f"; install {' and '.join(sorted(set(map(package, known))))}" if known else ""
    return f"no installed font has {codes}, so each is written as its number{fix}"


def _document(draft: Draft, replacements: dict[int, str]) -> Json:
    theme, (width, height) = draft.theme, measure.PAPER[draft.theme.paper]
    room, size = width - 2 * measure.MARGIN, theme.font_size
    text = {
        "title": _line([Span(draft.title, bold=True)], room / (2.4 * size)),
        "subtitle": _line([Span(draft.subtitle)], room / (1.2 * size)),
        "header": _line([Span(theme.header)], room / size),
        "footer": _line([Span(theme.footer or shorten(draft.title, 80))], 30),
        "blocks": [_block(block, room, size) for block in draft.blocks],
    }
    faces = [_FONTS[0], *_FOR_SCRIPTS, *_FONTS[1:]]
    return dict(map_strings(text, lambda string: string.translate(replacements)) if replacements else text) | {
        "name": draft.title,
        "contents": draft.contents,
        "page": {"width": width, "height": height, "margin": measure.MARGIN},
        "indent": measure.INDENT,
        "padding": measure.PADDING,
        "size": size,
        "headings": measure.HEADINGS,
        "fonts": list(filter(None, (theme.font, *faces))),
        "code_fonts": list(filter(None, (theme.code_font, _CODE_FONT, *faces))),
        "colors": vars(Colors.of(theme)),
        "logo": {"bytes": list(draft.logo), "width": pictures.logo_size(draft.logo)[0]} if draft.logo else None,
    }


def _block(block: Block, room: float, size: float) -> Json:
    match block:
        case Heading(level, spans):
            line = _line(spans, 0.9 * room / (size * measure.HEADINGS[level - 1]))
            return {"kind": "heading", "level": level, "line": line}
        case Paragraph(spans, depth):
            line = _line(spans, (room - (depth + 2) * measure.INDENT) / size)
            return vars(block) | {"kind": "paragraph", "spans": None, "line": line, "leads": block.leads}
        case Code(text, depth):
            ems = (room - (depth + 1) * measure.INDENT) / (0.85 * size)
            line = _line([Span(_with_hard_indents(text), code=True)], ems)
            return {"kind": "code", "depth": depth, "line": line | {"rtl": False}}
        case TableBlock(rows, aligns, headed):
            widths, size = measure.columns(block, room, 0.9 * size)
            each = [(width - 2 * measure.PADDING) / size for width in widths]
            mirrored = measure.is_rtl_table(block)
            cells = [[_line(cell, ems, mirrored) for cell, ems in zip(row, each, strict=True)] for row in rows]
            shape = {"widths": widths, "size": size, "aligns": list(aligns), "headed": headed}
            shape["short_head"] = all(len(lines) < 9 for lines in map(measure.line_starts, rows[0], each))
            return {"kind": "table", "rows": cells, "rtl": mirrored, **shape}
        case Picture(data, natural):
            return {"kind": "picture", "input": _name(data), "width": pictures.scale_to_fit(natural, room, room)[0]}
    return {"kind": "rule"}


def _with_hard_indents(code: str) -> str:
    """Use no-break spaces: a line must not break after its indent, nor spaces push text off the page."""
    return re.sub("(?m)^ +| {8,}", lambda spaces: "\xa0" * len(spaces[0]), code)


def _line(spans: Spans, room: float, mirrored: bool = False) -> Json:
    """Typst lets an overlong word run off the edge, so split such a word into pieces."""
    text, each = plain(spans), measure.widths(spans)
    breaks = set()
    for start, end, ems in measure.words(spans):
        # Small pieces fill lines well, but many thousands are slow to typeset.
        used, piece = 0.0, min(4, room / 2) if ems < 50 * room else 0.85 * room
        for at in range(start, end) if ems > room else ():
            if each[at] and (used := used + each[at]) > piece:
                breaks.add(at)
                used = each[at]
    runs = []
    offset = 0
    for span in spans:
        cuts = [0, *(at for at in range(len(span.text)) if offset + at in breaks)] if breaks else [0]
        pieces = [span.text[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
        runs.append([pieces, [name for name, on in vars(span).items() if on is True]])
        offset += len(span.text)
    return {"runs": runs, "rtl": measure.right_to_left(text, mirrored), "language": measure.language(text) or "en"}
