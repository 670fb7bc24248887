"""Parses Markdown into a flat list of styled blocks. A link becomes its text and its URL."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from epicd.config.themes import Theme
from epicd.domain.errors import InvalidError
from epicd.domain.markdown import escape_invisible
from epicd.domain.values import changed
from epicd.tools.documents.pictures import natural_size
from epicd.tools.documents.request import RenderRequest

MAX_NESTING, MAX_COLUMNS, MAX_CELLS, MAX_PICTURES = 20, 20, 20_000, 100
_DEEPEST_INDENT = 6
_PARSER_NESTING = 2 * MAX_NESTING + 10  # a list takes two levels; past this the parser silently drops text
_STYLES = {"strong": {"bold": True}, "em": {"italic": True}, "s": {"struck": True}}


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False


Spans = Sequence[Span]


@dataclass(frozen=True)
class Heading:
    level: int
    spans: Spans


@dataclass(frozen=True)
class Paragraph:
    spans: Spans
    depth: int = 0  # list nesting level
    item: bool = False  # starts a list item
    number: int | None = None  # set in an ordered list
    quoted: bool = False

    @property
    def leads(self) -> bool:
        """Whether this short line introduces the next block, and so belongs on the same page."""
        return len(text := plain(self.spans)) < 200 and text.endswith(":")


@dataclass(frozen=True)
class Code:
    text: str
    depth: int = 0


@dataclass(frozen=True)
class TableBlock:
    rows: Sequence[Sequence[Spans]]
    aligns: Sequence[str]  # "left", "center", "right", or "" to follow the text direction
    headed: bool  # without a header row, the first column holds labels


@dataclass(frozen=True)
class Rule:
    pass


@dataclass(frozen=True)
class Picture:
    data: bytes
    size: tuple[float, float]


Block = Heading | Paragraph | Code | TableBlock | Rule | Picture
Pictures = Mapping[str, Picture]


@dataclass(frozen=True)
class Draft:
    """A parsed document, ready for a writer."""

    title: str
    subtitle: str
    blocks: Sequence[Block]
    contents: bool
    theme: Theme
    logo: bytes
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, request: RenderRequest) -> Self:
        title, subtitle = (" ".join(escape_invisible(text).split()) for text in (request.title, request.subtitle))
        pictures = {name: Picture(data, natural_size(data, name)) for name, data in request.pictures.items()}
        blocks = parse(request.content, pictures)
        if blocks and isinstance(first := blocks[0], Heading) and first.level == 1 and plain(first.spans) == title:
            del blocks[0]
        levels = [block.level for block in blocks if isinstance(block, Heading)]
        above = min(levels, default=1) - 1
        blocks = [replace(item, level=item.level - above) if isinstance(item, Heading) else item for item in blocks]
        if request.summary:
            blocks[:0] = [Heading(1, [Span("Summary")]), *parse(request.summary, pictures)]
        if sum(isinstance(block, Picture) for block in blocks) > MAX_PICTURES:
            raise InvalidError(f"the content shows more than {MAX_PICTURES} pictures; split it")
        return cls(title, subtitle, blocks, request.contents and len(levels) > 1, request.theme, request.logo)


def plain(spans: Spans) -> str:
    return "".join(span.text for span in spans)


def parse(content: str, pictures: Pictures | None = None) -> list[Block]:
    # Disable `reference`, so that a log line such as "[error]: timeout" is not taken for a link definition.
    parser = MarkdownIt("js-default", {"maxNesting": _PARSER_NESTING}).disable("reference")
    tokens = parser.parse(content.removeprefix("\ufeff"))
    if any(token.level > 2 * MAX_NESTING + 1 for token in tokens):
        raise InvalidError(f"the content has lists or quotations nested more than {MAX_NESTING} deep")
    if sum(token.type == "td_open" for token in tokens) > MAX_CELLS:
        raise InvalidError(f"the content's tables have more than {MAX_CELLS:,} cells; split it, or ask for Markdown")
    try:
        return list(_blocks(SyntaxTreeNode(tokens), pictures or {}, 0, quoted=False))
    except RecursionError:
        raise InvalidError("the content has emphasis nested hundreds deep; put such text in a code block") from None


def _blocks(parent: SyntaxTreeNode, pictures: Pictures, depth: int, *, quoted: bool) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield Heading(int(node.tag[1]), list(_spans(node.children, Span(""))))
            case "paragraph":
                yield from _paragraph(node, pictures, Paragraph((), depth, quoted=quoted))
            case "fence" | "code_block":
                yield Code(escape_invisible(node.content).removesuffix("\n").expandtabs(4), depth)
            case "blockquote":
                yield from _blocks(node, pictures, depth, quoted=True)
            case "bullet_list" | "ordered_list":
                yield from _items(node, pictures, min(depth + 1, _DEEPEST_INDENT), quoted=quoted)
            case "table":
                yield _table(node)
            case "hr":
                yield Rule()


def _paragraph(node: SyntaxTreeNode, pictures: Pictures, blank: Paragraph) -> Iterator[Block]:
    """A known picture becomes its own block with a caption. Any other image is shown as a link."""
    words: list[SyntaxTreeNode] = []

    def so_far() -> Iterator[Paragraph]:
        spans = list(_spans(words, Span("")))
        words.clear()
        if filled := [at for at, span in enumerate(spans) if span.text.strip()]:
            yield replace(blank, spans=spans[filled[0] : filled[-1] + 1])

    for part in node.children[0].children:
        if part.type == "image" and (picture := pictures.get(unquote(str(part.attrs["src"])).removeprefix("./"))):
            yield from so_far()
            yield picture
            if caption := list(_spans(part.children, Span("", italic=True))):
                yield replace(blank, spans=caption)
        else:
            words.append(part)
    yield from so_far()


def _items(node: SyntaxTreeNode, pictures: Pictures, depth: int, *, quoted: bool) -> Iterator[Block]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        inner = list(_blocks(item, pictures, depth, quoted=quoted))
        opens_with_text = inner and item.children[0].type == "paragraph" and isinstance(inner[0], Paragraph)
        first = inner.pop(0) if opens_with_text else Paragraph((), depth, quoted=quoted)
        assert isinstance(first, Paragraph)
        yield replace(first, item=True, number=number if node.type == "ordered_list" else None)
        yield from inner


def _table(node: SyntaxTreeNode) -> TableBlock:
    head, *body = (row for part in node.children for row in part.children)
    if len(head.children) > MAX_COLUMNS:
        raise InvalidError(f"a table has {len(head.children)} columns, and a page has room for {MAX_COLUMNS}")
    aligns = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in head.children]
    headed = not body or any(cell.children[0].content for cell in head.children)
    rows = [
        [
            list(_spans(cell.children, Span("", bold=row is head or not (headed or at))))
            for at, cell in enumerate(row.children)
        ]
        for row in ([head, *body] if headed else body)
    ]
    return TableBlock(rows, aligns, headed)


def _spans(nodes: Sequence[SyntaxTreeNode], style: Span) -> Iterator[Span]:
    for node in nodes:
        if node.type in ("softbreak", "hardbreak"):
            yield replace(style, text="\n")
        elif node.type in ("text", "text_special", "code_inline"):
            if node.content:
                text = escape_invisible(node.content).replace("\t", " ")
                yield replace(style, text=text, code=node.type == "code_inline")
        elif node.type in ("link", "image"):
            yield from (words := list(_spans(node.children, style)))
            address = str(node.attrs.get("href") or node.attrs.get("src") or "")
            if node.markup != "autolink" and address not in ("", plain(words)):
                yield replace(style, text=f" ({escape_invisible(address)})" if words else escape_invisible(address))
        else:
            yield from _spans(node.children, changed(style, **_STYLES.get(node.type, {})))
