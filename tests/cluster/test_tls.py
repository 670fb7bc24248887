"""Temporal's development server has no TLS, so a loopback proxy in front of it provides that."""

import select
import socket
import ssl
import threading
from contextlib import suppress

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from tests.support.certificates import certify, serving
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy


class Proxy:
    """It lets in only those with the certificate in `trusted`, and keeps what each of them sent."""

    def __init__(self, folder, trusted, port):
        self._context, self._port, self.sent = serving(folder), port, []
        self._context.set_alpn_protocols(["h2"])
        self._context.verify_mode = ssl.CERT_REQUIRED
        self._context.load_verify_locations(trusted)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self.listener.accept()[0]], daemon=True).start()

    def _serve(self, plain):
        with (
            suppress(OSError),
            self._context.wrap_socket(plain, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", self._port)) as inner,
        ):
            self.sent.append(sent := [])
            while True:
                for source in [outer] if outer.pending() else select.select([outer, inner], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    sent += [data] * (source is outer)
                    (inner if source is outer else outer).sendall(data)

    def first_headers(self):
        reader = H2Connection(H2Configuration(client_side=False))
        events = (event for data in self.sent[0] for event in reader.receive_data(data))
        return next(dict(event.headers) for event in events if hasattr(event, "headers"))


@pytest.fixture
def proxy(cluster, temporal, tmp_path):
    certify(cluster["a"].config)
    proxy = Proxy(tmp_path, cluster["a"].config / "cert.pem", temporal.port)
    with proxy.listener:
        yield proxy


def test_temporal_is_reached_with_tls_a_certificate_and_an_api_key_or_not_at_all(cluster, proxy, tmp_path):
    settings = cluster.settings["temporal"]
    settings |= {"address": proxy.address, "certificate": "cert.pem", "key": "key.pem", "api_key": "a-key-of-ours"}
    a = cluster.write(cluster.wire(tools=TOOLS), policy(), agent())["a"].start(ready=False)
    eventually(lambda: "cannot be used" in a.get("/v1/status")["cluster"]["temporal"])  # no system authority knows it
    assert proxy.sent == []

    settings["ca"] = str(tmp_path / "cert.pem")
    cluster.write(cluster.wire(tools=TOOLS), policy(), agent())
    assert a.stop().start().call("s.read")["state"] == "completed"
    assert proxy.first_headers()[b"authorization"] == b"Bearer a-key-of-ours"
