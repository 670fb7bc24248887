"""A real journald, in namespaces of its own, so that it touches nothing of the host's."""

import fcntl
import os
import socket
import struct
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

from tests.support import needs
from tests.support.daemon import eventually

_ALL_SEALS = fcntl.F_SEAL_SEAL | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_WRITE
_SETTINGS = (
    "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=no\nRateLimitBurst=0\nRuntimeMaxUse=256M\nForwardToWall=no\n"
)


@contextmanager
def journald(run):
    """`run` becomes its /run. Gives its `directory`, its `process`, and `log(MESSAGE, FIELD=VALUE...)`."""
    needs.program("journalctl")
    (run / "systemd/journald.conf.d").mkdir(parents=True)
    (run / "systemd/journald.conf.d/test.conf").write_text(_SETTINGS)
    script = 'mount --bind "$0" /run && exec /lib/systemd/systemd-journald'
    command = [needs.program("unshare"), "--user", "--map-root-user", "--mount", "--net", "sh", "-c", script, run]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as process,
        closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as sender,
    ):

        def log(message, **fields):
            """An entry that is too large for a datagram goes as a file."""
            values = {"MESSAGE": message, **fields}
            encoded = ((name.encode(), one if isinstance(one, bytes) else one.encode()) for name, one in values.items())
            entry = b"".join(b"%s\n%s%s\n" % (name, struct.pack("<Q", len(one)), one) for name, one in encoded)
            if len(entry) < 100_000:
                sender.send(entry)
                return
            with os.fdopen(os.memfd_create("entry", os.MFD_ALLOW_SEALING), "wb", buffering=0) as file:
                file.write(entry)
                fcntl.fcntl(file, fcntl.F_ADD_SEALS, _ALL_SEALS)
                socket.send_fds(sender, [], [file.fileno()])

        try:
            eventually(lambda: process.poll() is not None or any(run.glob("log/journal/*/system.journal")))
            if process.poll() is not None:
                needs.lacking("journald cannot start in a user namespace here")
            folder = os.open(run / "systemd/journal", os.O_PATH)  # a socket's path holds about 100 bytes
            sender.connect(f"/proc/self/fd/{folder}/socket")
            os.close(folder)
            yield SimpleNamespace(directory=run / "log/journal", process=process, log=log)
        finally:
            process.kill()
