"""Converts HTML to Markdown. Runs in a subprocess."""

import re
from base64 import b64decode
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter

_SKIPPED = ["head", "title", "script", "style", "template", "svg", "iframe", "object", "canvas"]


def convert(html: str, charset: str | None, url: str) -> str:
    """`html` is base64-encoded bytes, since the page itself may declare its encoding."""
    soup = BeautifulSoup(b64decode(html), "lxml", from_encoding=charset)
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    base = _absolute(url, str(soup.base.get("href", ""))) if soup.base else url
    for tag in soup.find_all(True):
        if tag.name in _SKIPPED or tag.has_attr("hidden"):
            tag.extract()
        for key in {"href", "src"} & tag.attrs.keys():
            tag[key] = _absolute(base, str(tag[key]))
        for key in {"start", "colspan"} & tag.attrs.keys():
            if not re.fullmatch("[0-9]{1,9}", str(tag[key])):  # markdownify raises on such digits as "²"
                del tag[key]
    # Escapes would change names such as `svc_backup`, which a later call may need as they are.
    converter = MarkdownConverter(heading_style=ATX, bullets="-", escape_underscores=False, escape_asterisks=False)
    text = converter.convert_soup(soup).strip()
    return text if title in text[: len(title) + 10] else f"# {title}\n\n{text}".strip()


def _absolute(base: str, link: str) -> str:
    """Return an absolute URL, or "" for a link such as a script or an inline image."""
    with suppress(ValueError):
        if (url := urljoin(base, link.strip())).startswith(("http:", "https:", "mailto:")):
            return url
    return ""
