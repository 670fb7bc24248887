"""Themes, Markdown and layout, with no daemon."""

import re
from io import BytesIO

import docx
import pypdf
import pytest
import typst
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support import needs
from tests.support.daemon import ROOT
from tests.tools.readers import slides as slides_in
from tests.tools.readers import text_of

from epicd.config import themes
from epicd.domain import markdown
from epicd.domain.errors import InvalidError
from epicd.tools.documents import deck, measure, pdf, slides, word
from epicd.tools.documents.blocks import Code, Draft, Paragraph, Span, TableBlock, parse, plain
from epicd.tools.documents.request import RenderRequest

MARKUP = st.lists(st.sampled_from([*"\\`*_[]()<>|~#&!-+=.:;$ \t\n\r1aé\x1b\u202e", "```", "&amp;", "http://x", "    "]))
TEXT = MARKUP.map("".join) | st.text()
SCRIPTS = ["防火墙已经阻止", "ファイアウォール", "방화벽이", "брандмауэр", "τείχος", "الحماية", "חומת"]


def draft(content, title="T", **theme):
    return Draft.of(RenderRequest(format="pdf", title=title, content=content, theme=themes.Theme(**theme)))


def squeezed(text):
    return "".join(text.split())


@settings(max_examples=100, deadline=None)
@given(TEXT)
def test_text_put_into_markdown_reads_back_as_that_text(text):
    expected = squeezed(markdown.escape_invisible(text))
    [table] = parse(markdown.table(("a", "b"), [(text, "end")]))
    [code] = parse(markdown.fenced(text))
    quoted = parse(markdown.quoted(text))
    spans = [span for one in quoted for span in one.spans]
    assert [squeezed(plain(cell)) for cell in table.rows[1]] == [expected, "end"]
    assert squeezed(code.text) == squeezed(plain(spans)) == expected
    assert all(isinstance(one, Paragraph) and one.quoted and not one.depth for one in quoted)
    assert all(span == Span(span.text) for span in (*spans, *table.rows[1][0]))


@settings(max_examples=4, deadline=None)
@given(st.lists(TEXT, min_size=8, max_size=12).map("\n\n".join), TEXT)
def test_any_text_makes_a_file_that_opens(content, title):
    for kind, writer in (("docx", word), ("pptx", deck), ("pdf", pdf)):
        assert "opening" in text_of(writer.write(draft(f"opening\n\n{content}", title)), kind)


WORDS = st.tuples(st.sampled_from(["x ", "W", "漢", "some words ", "a\n"]), st.integers(1, 400)).map(
    lambda pair: pair[0] * pair[1]
)
BLOCKS = st.one_of(
    WORDS.map(lambda text: Paragraph([Span(text), Span("!", bold=True)], depth=2, item=True)),
    WORDS.map(Code),
    st.lists(st.lists(WORDS.map(lambda text: [Span(text)]), min_size=3, max_size=3), min_size=1, max_size=3).map(
        lambda rows: TableBlock([[[Span("-")]] * 3, *rows], [""] * 3, headed=True)
    ),
)


@settings(max_examples=20, deadline=None)
@given(st.lists(BLOCKS, max_size=4))
def test_slides_lose_no_text_and_hold_no_more_than_fits(blocks):
    def letters(block):
        if isinstance(block, TableBlock):
            return squeezed("".join(plain(cell) for row in block.rows[1:] for cell in row))
        return squeezed(block.text if isinstance(block, Code) else plain(block.spans))

    deck = slides.paginate(Draft("T", "", blocks, False, themes.Theme(), b""))
    pieces = [piece for slide in deck for piece in slide.pieces]
    assert sorted("".join(letters(one.block) for one in pieces)) == sorted("".join(map(letters, blocks)))
    assert all(one.top + sum(one.heights) <= slides.BOTTOM and sum(one.widths) < slides.ROOM + 1 for one in pieces)


def test_nothing_in_a_pdf_starts_outside_the_margins_and_a_long_word_survives():
    long = "".join(f"{n:03x}" for n in range(300))
    table = "| a | b |\n|-|-|\n" + f"| {long} | {'tall ' * 1500}end |"
    data = pdf.write(draft(f"# {long[:200]}\n\n{long}\n\n```\n{' ' * 300}{long}\n```\n\n{table}"))
    places = []

    def note(text, outer, inner, font, size):
        if text.strip():
            x, y = pypdf.mult(inner, outer)[4:]
            places.append((x + 0.3 * size * len(text.strip().split("\n")[0]), y))

    for page in pypdf.PdfReader(BytesIO(data)).pages:
        page.extract_text(visitor_text=note)
    width, height = measure.PAPER["a4"]
    assert places
    assert all(x < width - measure.MARGIN and 0 < y < height for x, y in places)
    text = text_of(data, "pdf")
    assert (squeezed(text).count(long) >= 2, text.count("tall"), "end" in text) == (True, 1500, True)


def test_a_pdf_shows_other_scripts_from_the_systems_fonts():
    if not {"Noto Sans CJK SC", "Noto Sans Arabic"} <= set(typst.Fonts().families()):
        needs.lacking("fonts-noto-cjk and fonts-noto-core are not installed")
    given = draft("\n\n".join(SCRIPTS))
    text = text_of(pdf.write(given), "pdf")
    assert ([one for one in SCRIPTS if one not in text], given.warnings) == ([], [])


def test_a_character_with_no_font_is_spelled_out_and_its_package_named(monkeypatch):
    only_its_own = typst.Fonts(include_system_fonts=False)
    monkeypatch.setattr(typst, "Fonts", lambda: only_its_own)
    given = draft("a 墙 b ไ c", title="防")
    assert "[U+9632] a [U+5899] b [U+0E44] c" in text_of(pdf.write(given), "pdf")
    assert given.warnings[0].endswith("written as its number; install fonts-noto-cjk and fonts-noto-core")


def test_office_files_mark_the_direction_and_the_language():
    given = draft("חומת האש SSH\n\nファイア")
    hebrew, japanese = docx.Document(BytesIO(word.write(given))).paragraphs[1:]
    assert [(run.text, run.font.rtl) for run in hebrew.runs] == [("חומת האש ", True), ("SSH", None)]
    assert ("<w:bidi/>" in hebrew._p.xml, "<w:bidi/>" in japanese._p.xml) == (True, False)
    hebrew, japanese = slides_in(deck.write(given))[1].placeholders[1].text_frame.paragraphs
    assert (hebrew._p.pPr.get("rtl"), japanese.runs[0].font._rPr.get("lang")) == ("1", "ja-JP")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("|a" * 21 + "|\n" + "|-" * 21 + "|", "21 columns"),
        ("".join(f"{'  ' * n}- x\n" for n in range(21)), "nested more than 20 deep"),
        ("*" * 3000 + "x" + "*" * 3000, "emphasis nested"),
        ("# x\n" * 501, "more than 500 slides"),
    ],
    ids=["wide", "deep", "emphatic", "long"],
)
def test_content_past_a_limit_is_refused(content, message):
    with pytest.raises(InvalidError, match=message):
        slides.paginate(draft(content))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("acent: red", ':1: unknown key "acent" in a theme; did you mean "accent"'),
        ("paper: a4\naccent: red", ':2: accent: "red" is not a colour'),
        ("font_size: 99", ":1: font_size: "),
        ("font: [a, b]", "font takes one value"),
        ("- a", "a theme is one mapping"),
        ("logo: gone.png", "logo: gone.png is not a file"),
        ("logo: default.yaml", "is not a PNG or a JPEG"),
        ('footer: "\\a"', "control character"),
        ("#" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_theme_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "default.yaml").write_text(text)
    with pytest.raises(InvalidError, match=message):
        themes.find([tmp_path], None)


def test_a_blank_theme_is_the_default_and_the_manuals_example_loads(tmp_path):
    (tmp_path / "default.yml").write_text("# nothing yet\n")
    (tmp_path / "acme.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    example = re.search(r"```yaml\n(# themes/.*?)```", (ROOT / "docs/how-to/documents.md").read_text(), re.DOTALL)[1]
    (tmp_path / "acme.yaml").write_text(example)
    assert themes.find([tmp_path], None) == (themes.Theme(), b"")
    theme, logo = themes.find([tmp_path], "ACME")
    assert theme.model_fields_set == set(themes.Theme.model_fields)
    with pytest.raises(InvalidError, match="logo cannot be read"):
        word.write(Draft("T", "", [], False, theme, logo))
