"""A TCP relay on loopback that lengthens each round trip: `python relay.py PORT TARGET_PORT MILLISECONDS`.

The whole delay is on the way to the server, which costs one timer for each round trip instead of two. Relaying
itself adds about 0.2 ms more.
"""

import select
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import contextmanager, suppress
from threading import Thread
from types import SimpleNamespace

_HOST, _CHUNK = "127.0.0.1", 1 << 16


@contextmanager
def delayed(target_port, milliseconds=1):
    """Runs the relay in a process of its own. Gives its `host`, `port` and `pid`."""
    command = [sys.executable, "-I", "-S", __file__, "0", str(target_port), str(milliseconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield SimpleNamespace(host=_HOST, port=int(process.stdout.readline()), pid=process.pid)
        finally:
            process.kill()


def _forward(source, target):
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            target.sendall(data)
    _hang_up(target)


def _forward_late(source, target, seconds):
    """Keeps reading while data waits, so pipelined messages share one delay, as on a real network."""
    waiting = deque()
    with suppress(OSError):
        while True:
            # Unlike poll and epoll, select does not round its time-out up to a millisecond.
            if not waiting or select.select([source], [], [], max(0, waiting[0][0] - time.monotonic()))[0]:
                if not (data := source.recv(_CHUNK)):
                    break
                waiting.append((time.monotonic() + seconds, data))
            while waiting and waiting[0][0] <= time.monotonic():
                target.sendall(waiting.popleft()[1])
        time.sleep(seconds)
        target.sendall(b"".join(data for _, data in waiting))
    _hang_up(target)


def _hang_up(peer):
    with suppress(OSError):
        peer.shutdown(socket.SHUT_WR)


def _relay(client, target_port, seconds):
    with client, suppress(ConnectionError), socket.create_connection((_HOST, target_port)) as server:
        for one in (client, server):
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = Thread(target=_forward, args=(server, client), daemon=True)
        replies.start()
        _forward_late(client, server, seconds)
        replies.join()


def main(port, target_port, milliseconds):
    with socket.create_server((_HOST, int(port))) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            arguments = listener.accept()[0], int(target_port), float(milliseconds) / 1000
            Thread(target=_relay, args=arguments, daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
