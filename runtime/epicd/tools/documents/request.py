"""The request that the daemon sends to the rendering subprocess."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from epicd.config.themes import Theme

MAX_CHARACTERS = 500_000
DocumentFormat = Literal["pdf", "docx", "pptx", "md"]
MEDIA_TYPES: dict[DocumentFormat, str] = {
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "md": "text/markdown",
}


def _usual_spelling(value: object) -> object:
    return {"markdown": "md", "word": "docx"}.get(value.lower(), value.lower()) if isinstance(value, str) else value


ReportFormat = Annotated[Literal["pdf", "docx", "md"], BeforeValidator(_usual_spelling)]


class RenderRequest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")

    format: DocumentFormat
    title: str
    subtitle: str = ""
    summary: str = ""  # Markdown, placed before the content
    content: str
    contents: bool = False  # whether to add a table of contents
    theme: Theme
    logo: bytes = b""
    pictures: dict[str, bytes] = {}  # keyed by the image URL in the Markdown
