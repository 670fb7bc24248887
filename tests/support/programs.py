"""Runs servers that are programs of their own."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support import needs
from tests.support.daemon import eventually


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def everything(folder, transport, port):
    """npm's server-everything. It takes no host to listen on, so it is made to keep to loopback."""
    loopback = folder / f"loopback-{port}.cjs"
    loopback.write_text(
        "const {Server} = require('net'), listen = Server.prototype.listen;"
        "Server.prototype.listen = function (port, then) { return listen.call(this, port, '127.0.0.1', then) };"
    )
    command = needs.program("node"), "-r", loopback, needs.program("mcp-server-everything"), transport
    with running(*command, env={"PORT": str(port)}) as process:
        eventually(lambda: is_listening(port))
        yield process
