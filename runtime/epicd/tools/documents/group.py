"""The `documents` group: creates Word, PowerPoint and PDF files and reports."""

import asyncio
import re
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import Field

from epicd.config import themes
from epicd.domain import times
from epicd.domain.errors import TooLargeError
from epicd.domain.values import Json
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.documents.renderer import Renderer
from epicd.tools.documents.request import MAX_CHARACTERS, MEDIA_TYPES, DocumentFormat, RenderRequest, ReportFormat
from epicd.tools.run_files import list_files, read_file

MAX_PICTURE_BYTES = 12 << 20
_IMAGE_URL = re.compile(r"\]\(\s?(<[^<>\n]{1,600}>|[^\s()]{1,600})")


class CreateDocument(Arguments):
    title: Annotated[str, Field(pattern=r"\S", max_length=200)]
    """The title."""
    content: Annotated[str, Field(max_length=MAX_CHARACTERS)]
    """The text, in Markdown."""
    subtitle: Annotated[str, Field(max_length=200)] | None = None
    """A subtitle."""
    filename: Annotated[str, Field(max_length=100)] | None = None
    """The file's name."""
    theme: Annotated[str, Field(max_length=100)] | None = None
    """The name of a theme."""


class CreatePresentation(CreateDocument):
    content: Annotated[str, Field(max_length=MAX_CHARACTERS)]
    """The text, in Markdown. Each heading begins a slide."""


class CreateReport(CreateDocument):
    summary: Annotated[str, Field(max_length=10_000)] | None = None
    """A short summary, to go first."""
    format: ReportFormat = "pdf"
    """The kind of file."""


def group(renderer: Renderer) -> ToolGroup:
    def tool(name: str, description: str, arguments: type[CreateDocument], format_: DocumentFormat) -> Builtin[Any]:
        return Builtin(name, description, arguments, partial(_create, renderer, format_), _check_theme)

    return ToolGroup(
        tool("create_document", "Create a Word document (docx).", CreateDocument, "docx"),
        tool("create_presentation", "Create a PowerPoint presentation (pptx) of slides.", CreatePresentation, "pptx"),
        tool("create_pdf", "Create a PDF file.", CreateDocument, "pdf"),
        tool("create_report", "Create a dated report with a summary and a table of contents.", CreateReport, "pdf"),
    )


async def _check_theme(ctx: ToolContext, args: CreateDocument) -> None:
    """Fail early, so that nobody is asked to approve a call that cannot work."""
    await _theme(ctx, args)


async def _theme(ctx: ToolContext, args: CreateDocument) -> tuple[themes.Theme, bytes]:
    folders = [ctx.host.current().config.root / ctx.server.themes] if ctx.server.themes else []
    return await asyncio.to_thread(themes.find, folders, args.theme)


async def _create(renderer: Renderer, format_: DocumentFormat, ctx: ToolContext, args: CreateDocument) -> Json:
    theme, logo = await _theme(ctx, args)
    request = RenderRequest(
        format=format_, title=args.title, subtitle=args.subtitle or "", content=args.content, theme=theme, logo=logo
    )
    if isinstance(args, CreateReport):
        dated = " · ".join(filter(None, (request.subtitle, times.now()[:10])))
        more = {"format": args.format, "subtitle": dated, "summary": args.summary or "", "contents": True}
        request = request.model_copy(update=more)
    if request.format != "md":
        request = request.model_copy(update={"pictures": await _pictures(ctx, f"{request.summary}\n{request.content}")})
    rendered = await renderer.render(request, ctx.server.timeout)
    name = _file_name(args, request.format)
    saved = await ctx.host.save_file(ctx.run, name, MEDIA_TYPES[request.format], rendered.data)
    return saved | ({"warnings": rendered.warnings} if rendered.warnings else {})


async def _pictures(ctx: ToolContext, text: str) -> dict[str, bytes]:
    """Load the run's pictures that the text may refer to. The subprocess that parses it has no store."""
    if "![" not in text:
        return {}
    urls = {unquote(url.strip("<>")).removeprefix("./") for url in _IMAGE_URL.findall(text)}
    named = {name: file for name, file in (await list_files(ctx)).items() if name in urls}
    files = {name: file for name, file in named.items() if file.media_type in ("image/png", "image/jpeg")}
    if sum(file.size for file in files.values()) > MAX_PICTURE_BYTES:
        raise TooLargeError(f"the pictures are larger than {MAX_PICTURE_BYTES >> 20} MiB together")
    return {name: await read_file(ctx, file) for name, file in files.items()}


def _file_name(args: CreateDocument, format_: DocumentFormat) -> str:
    """A safe file name: no folders, no leading dot or dash, and at most 255 bytes."""
    wanted = re.sub(rf"(?i)\.{format_}$", "", args.filename) if args.filename else args.title.lower()
    stem = re.sub(r"[^\w.]+", "-", wanted)[:60].strip("-.")
    return f"{stem or 'document'}.{format_}"
