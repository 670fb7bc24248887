"""Extracts the text of a text file or a PDF."""

import io

from epicd.domain.decoding import decode_text
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.values import storable

MAX_PDF_PAGES = 300
MAX_PDF_TEXT = 10 << 20
PDF = b"%PDF-"


def text_of(name: str, data: bytes) -> str:
    if data.startswith(PDF):
        return "\n\n".join(pdf_pages(name, data))
    if "\0" in (text := decode_text(data, name)):
        raise InvalidError(f"{name} is neither text nor a PDF, since it holds a NUL")
    return text


def pdf_pages(name: str, data: bytes) -> list[str]:
    try:
        from pypdf import PdfReader
    except ImportError:
        raise InvalidError('reading a PDF needs pypdf; in a checkout, run: pip install ".[pdf]"') from None
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        texts = [page.extract_text() for page in pages] if len(pages) <= MAX_PDF_PAGES else None
    except Exception as error:  # pypdf raises many kinds for a damaged file
        raise InvalidError(f"{name} cannot be read as a PDF: {error}") from None
    if texts is None or sum(map(len, texts)) > MAX_PDF_TEXT:
        raise TooLargeError(f"{name} has more than {MAX_PDF_PAGES} pages or {MAX_PDF_TEXT >> 20} MiB of text")
    if not any(map(str.strip, texts)):
        raise InvalidError(f"{name} has no text; a scan would have to be attached as an image")
    return [storable(text) for text in texts]
