"""The entry point of the subprocess that renders a document."""

from base64 import b64encode
from importlib import import_module

from epicd.domain.values import Json
from epicd.tools.documents.blocks import ParsedDocument
from epicd.tools.documents.request import RenderRequest

_WRITERS = {"pdf": "pdf", "docx": "word", "pptx": "deck"}


def make(order: str) -> Json:
    given = RenderRequest.model_validate_json(order)
    draft = ParsedDocument.of(given)
    data = import_module(f"{__package__}.{_WRITERS[given.format]}").write(draft)
    return {"data": b64encode(data).decode(), "warnings": draft.warnings}
