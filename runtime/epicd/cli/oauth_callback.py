"""Waits for an OAuth redirect URL, sent by a local browser or pasted from a remote one."""

import os
import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from epicd.domain.errors import InvalidError

_TIMEOUT_SECONDS = 600


class OAuthCallback:
    def __init__(self, url: str, redirect_uri: str) -> None:
        self._state = parse_qs(urlsplit(url).query)["state"]
        self._redirect = urlsplit(redirect_uri)
        self._addresses: queue.Queue[str] = queue.Queue()

    @contextmanager
    def listening(self) -> Iterator[bool]:
        """Yield whether a local browser can deliver the URL. False if the port is taken or the URI is not loopback."""
        with ExitStack() as stack:
            server = None
            if self._redirect.scheme == "http" and self._redirect.hostname in ("127.0.0.1", "localhost"):
                with suppress(OSError):
                    server = stack.enter_context(
                        ThreadingHTTPServer(("127.0.0.1", self._redirect.port or 80), self._page())
                    )
                    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
                    stack.callback(server.shutdown)
            yield server is not None

    def wait(self, *, listening: bool) -> str:
        threading.Thread(target=self._read_pasted, args=[listening], daemon=True).start()
        with suppress(queue.Empty):
            if address := self._addresses.get(timeout=_TIMEOUT_SECONDS):
                return address
        raise InvalidError("cannot finish the login: no address came; give it with --callback, or begin again")

    def _read_pasted(self, listening: bool) -> None:
        # Not through sys.stdin, whose lock this thread would still hold when the program ends.
        with suppress(OSError), os.fdopen(0, "rb", buffering=0, closefd=False) as source:
            for line in source:
                if address := line.decode(errors="replace").strip():
                    self._addresses.put(address)
                    return
        if not listening:
            self._addresses.put("")

    def _page(self) -> type[BaseHTTPRequestHandler]:
        callback = self

        class Page(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                is_ours = parse_qs(self.path.partition("?")[2]).get("state") == callback._state
                text = b"Go back to the terminal.\n" if is_ours else b"This is not the login that was begun.\n"
                self.send_response(200 if is_ours else 404)
                self.send_header("Content-Type", "text/plain")
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)
                if is_ours:
                    callback._addresses.put(f"http://{callback._redirect.netloc}{self.path}")

            def log_message(self, format: str, *args: object) -> None:
                """Log nothing: the request line contains the authorization code."""

        return Page
