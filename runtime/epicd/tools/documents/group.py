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
from epicd.tools.documents.request import (
    MAX_CHARACTERS,
    MAX_PICTURE_BYTES,
    MEDIA_TYPES,
    DocumentFormat,
    RenderRequest,
    ReportFormat,
)
from epicd.tools.run_files import list_files, read_file

_ADDRESS = re.compile(r"\]\(\s?(<[^<>\n]{1,600}>|[^\s()]{1,600})")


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
        [
            tool("create_document", "Create a Word document (docx).", CreateDocument, "docx"),
            tool(
                "create_presentation", "Create a PowerPoint presentation (pptx) of slides.", CreatePresentation, "pptx"
            ),
            tool("create_pdf", "Create a PDF file.", CreateDocument, "pdf"),
            tool("create_report", "Create a dated report with a summary and a table of contents.", CreateReport, "pdf"),
        ]
    )


async def _check_theme(use: ToolContext, given: CreateDocument) -> None:
    """Fail early, so that nobody is asked to approve a call that cannot work."""
    await _theme(use, given)


async def _theme(use: ToolContext, given: CreateDocument) -> tuple[themes.Theme, bytes]:
    folders = [use.host.current().config.root / use.server.themes] if use.server.themes else []
    return await asyncio.to_thread(themes.find, folders, given.theme)


async def _create(renderer: Renderer, format_: DocumentFormat, use: ToolContext, given: CreateDocument) -> Json:
    theme, logo = await _theme(use, given)
    order = RenderRequest(
        format=format_, title=given.title, subtitle=given.subtitle or "", content=given.content, theme=theme, logo=logo
    )
    if isinstance(given, CreateReport):
        dated = " · ".join(filter(None, (order.subtitle, times.now()[:10])))
        more = {"format": given.format, "subtitle": dated, "summary": given.summary or "", "contents": True}
        order = order.model_copy(update=more)
    if order.format != "md":
        order = order.model_copy(update={"pictures": await _pictures(use, f"{order.summary}\n{order.content}")})
    printed = await renderer.render(order, use.server.timeout)
    kept = await use.host.keep(use.run, _file_name(given, order.format), MEDIA_TYPES[order.format], printed.data)
    return kept | ({"warnings": printed.warnings} if printed.warnings else {})


async def _pictures(use: ToolContext, text: str) -> dict[str, bytes]:
    """Load the run's pictures that the text may refer to. The subprocess that parses it has no store."""
    if "![" not in text:
        return {}
    addresses = {unquote(one.strip("<>")).removeprefix("./") for one in _ADDRESS.findall(text)}
    named = {name: one for name, one in (await list_files(use)).items() if name in addresses}
    files = {name: one for name, one in named.items() if one.media_type in ("image/png", "image/jpeg")}
    if sum(one.size for one in files.values()) > MAX_PICTURE_BYTES:
        raise TooLargeError(f"the pictures are larger than {MAX_PICTURE_BYTES >> 20} MiB together")
    return {name: await read_file(use, one) for name, one in files.items()}


def _file_name(given: CreateDocument, format_: DocumentFormat) -> str:
    """A safe file name: no folders, no leading dot or dash, and at most 255 bytes."""
    wanted = re.sub(rf"(?i)\.{format_}$", "", given.filename) if given.filename else given.title.lower()
    stem = re.sub(r"[^\w.]+", "-", wanted)[:60].strip("-.")
    return f"{stem or 'document'}.{format_}"
