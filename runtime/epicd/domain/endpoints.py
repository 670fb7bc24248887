"""An endpoint is a scheme, a host, a port and whole path segments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")


@dataclass(frozen=True)
class Endpoint:
    scheme: str
    host: str
    port: int
    path: tuple[str, ...]

    @classmethod
    def parse(cls, url: str) -> "Endpoint":
        """Raises ValueError for a URL that two parsers might read differently. No error message repeats the URL."""
        if not url.isprintable() or " " in url or "\\" in url:
            raise ValueError("a URL cannot hold spaces, backslashes or control characters")
        parts = urlsplit(url)
        if parts.scheme not in _PORTS or not parts.hostname:
            raise ValueError("a URL begins with http:// or https:// and a host")
        if not _HOST.fullmatch(parts.hostname):
            raise ValueError("a URL names one host in full; wildcards are not allowed")
        if parts.username is not None:
            raise ValueError("a URL cannot hold credentials; put them under auth or api_key")
        path = tuple(filter(None, re.split(r"[/\\]", unquote(parts.path))))
        if any(segment.partition(";")[0] in (".", "..") for segment in path):
            raise ValueError('a URL cannot hold "." or ".." in its path')
        port = _PORTS[parts.scheme] if parts.port is None else parts.port
        return cls(parts.scheme, parts.hostname.encode("idna").decode(), port, path)

    def covers(self, other: "Endpoint") -> bool:
        same_origin = (self.scheme, self.host, self.port) == (other.scheme, other.host, other.port)
        return same_origin and other.path[: len(self.path)] == self.path

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}/{'/'.join(self.path)}"


def allowed(url: str, allowlist: Iterable[str]) -> bool:
    try:
        wanted = Endpoint.parse(url)
    except ValueError:
        return False
    return any(Endpoint.parse(entry).covers(wanted) for entry in allowlist)


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", host))
