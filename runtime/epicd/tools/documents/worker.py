"""The entry point of the subprocess that renders a document."""

from base64 import b64encode
from importlib import import_module

from epicd.domain.values import Json
from epicd.tools.documents.blocks import Draft
from epicd.tools.documents.request import RenderRequest

_WRITERS = {"pdf": "pdf", "docx": "word", "pptx": "deck"}


def make(payload: str) -> Json:
    request = RenderRequest.model_validate_json(payload)
    draft = Draft.of(request)
    data = import_module(f"{__package__}.{_WRITERS[request.format]}").write(draft)
    return {"data": b64encode(data).decode(), "warnings": draft.warnings}
