"""Loopback HTTP servers: a recording one, and the wire MCP server over streamable HTTP."""

import itertools
import json
import os
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.wire_server import Wire

# Below the ports that the kernel gives out, and apart for each worker, so that nothing takes one before it is used.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw11")[2:]) % 12)
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000))


def free_port():
    for port in itertools.islice(_ports, 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


class Web:
    """Records each request. `override(request)` may give (status, headers, body or its pieces) as the reply."""

    def __init__(self):
        self.requests = []
        self.override = lambda request: None
        web = self

        class Exchange(BaseHTTPRequestHandler):
            def serve(self):
                self.body = self.rfile.read(int(self.headers.get("content-length") or 0))
                self.json = json.loads(self.body) if self.body.startswith(b"{") else {}
                if not (aside := web.unrecorded(self)):
                    web.requests.append(self)
                status, headers, body = aside or web.override(self) or web.reply(self)
                length = {"content-length": len(body)} if isinstance(body, bytes) else {}
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in ({"content-type": "application/json"} | length | headers).items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.writelines([body] if length else body)

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def unrecorded(self, request):
        """The reply to a request that carries no data, and that no test counts."""

    def reply(self, request):
        return 404, {}, b""


class WireOverHttp(Web):
    def __init__(self, spec):
        self.wire = Wire(spec)
        self.session = "first"
        super().__init__()

    def reply(self, request):
        if request.command != "POST":
            return 405, {}, b""
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return 404, {}, b""
        body = self.wire.answer(request.json)
        return (200, {"mcp-session-id": self.session}, body) if body else (202, {}, b"")
