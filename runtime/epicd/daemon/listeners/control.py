"""The control socket."""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from epicd.daemon.listeners.http import LimitedProtocol
from epicd.daemon.listeners.peers import identify
from epicd.domain.errors import ConflictError, UnavailableError

MAX_CONNECTIONS = 2000


@contextmanager
def bind_socket(path: Path) -> Iterator[socket.socket]:
    """Binds with mode 0600. uvicorn would open the socket to everyone."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as probe:
                    if probe.connect_ex(str(path)) == 0:
                        raise ConflictError(f"another program is already listening on {path}")
                path.unlink()
            os.fchmod(listener.fileno(), 0o600)
            listener.bind(str(path))
        except OSError as error:
            raise UnavailableError(f"cannot listen on {path}: {error.strerror or error}") from None
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


class PeerProtocol(LimitedProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        peer = identify(transport.get_extra_info("socket"))
        self.app_state = {"peer": peer, "on_socket": True, "hang_up": transport.abort}
        super().connection_made(transport)
