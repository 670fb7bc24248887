"""The console's static files. They hold nothing secret, so they are served to anyone."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from starlette.responses import Response

from epicd.domain.errors import NotFoundError

FOLDER = Path(__file__).with_name("static")
PAGE = "index.html"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",  # an artifact is fetched with the token, and then shown from memory
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",  # with no policy allowed, no text can become markup
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def serve(name: str, known_tag: str | None) -> Response:
    """Blocks on first use. The name is a dict key and is never joined to a path, so it cannot escape the folder."""
    if (found := _files().get(name)) is None:
        raise NotFoundError("the console has no such file")
    content, media_type, tag = found
    if tag == known_tag:
        return Response(None, 304, _HEADERS | {"ETag": tag})
    return Response(content, 200, _HEADERS | {"ETag": tag}, media_type)


@cache
def _files() -> dict[str, tuple[bytes, str, str]]:
    """Reads every file at once, so that an upgrade under a running daemon cannot mix two versions."""
    contents = {path: path.read_bytes() for path in FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES}
    return {
        str(path.relative_to(FOLDER)): (content, _MEDIA_TYPES[path.suffix], f'"{sha256(content).hexdigest()[:20]}"')
        for path, content in contents.items()
    }
