"""Forwards records and checkpoints to a syslog collector. An outage delays them and loses none."""

import asyncio
import logging
import select
import socket
from urllib.parse import urlsplit

from epicd.audit import chain
from epicd.audit.formats import syslog_message
from epicd.audit.log import PAGE, AuditLog
from epicd.domain import times
from epicd.domain.errors import StoreError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_LARGEST_DATAGRAM = 60_000


class SyslogForwarder:
    def __init__(self, audit: AuditLog, address: str) -> None:
        self._audit = audit
        self.address = address
        self._socket: socket.socket | None = None
        self._sent = -1
        self._checkpoint = b""
        self._failing = False

    async def flush(self) -> None:
        """Must not be called concurrently."""
        try:
            while self._sent < self._audit.head[0] or self._checkpoint != self._audit.newest_checkpoint:
                await asyncio.to_thread(self._send_page)
            self._failing = False
        except (OSError, StoreError) as error:
            if not self._failing:
                log.warning("cannot send the audit log to %s, and will keep trying: %s", self.address, error)
            self._failing = True
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _send_page(self) -> None:
        store, checkpoint = self._audit.store, self._audit.newest_checkpoint
        sent = max(store.read_blocking(lambda tx: tx.records.cursor(self.address)), self._audit.first() - 1)
        through = min(sent + PAGE, self._audit.head[0])
        for record in self._audit.records(sent, through):
            self._send(syslog_message(record.time, record.type, chain.line(record)))
        if checkpoint != self._checkpoint:
            self._send(syslog_message(times.now(), "checkpoint", checkpoint))
        store.transact_blocking(lambda tx: tx.records.move_cursor(self.address, through), lock=self.address)
        self._sent, self._checkpoint = through, checkpoint

    def _send(self, message: bytes) -> None:
        # A collector never writes, so a readable socket has been closed, and a write to it would be lost.
        if self._socket and _readable(self._socket):
            self.close()
        self._socket = self._socket or self._connect()
        if self._socket.type == socket.SOCK_STREAM:
            self._socket.sendall(b"%d %b" % (len(message), message))  # RFC 6587's octet counting
        else:
            self._socket.send(message[:_LARGEST_DATAGRAM])

    def _connect(self) -> socket.socket:
        place = urlsplit(self.address)
        if place.scheme == "tcp":
            return socket.create_connection((place.hostname, place.port or 0), _TIMEOUT_SECONDS)
        family, target = socket.AF_UNIX, place.path
        if place.scheme == "udp":
            family, _, _, _, target = socket.getaddrinfo(place.hostname, place.port, type=socket.SOCK_DGRAM)[0]  # type: ignore[assignment]
        datagrams = socket.socket(family, socket.SOCK_DGRAM)
        datagrams.settimeout(_TIMEOUT_SECONDS)
        try:
            datagrams.connect(target)
        except OSError:
            datagrams.close()
            raise
        return datagrams


def _readable(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))
