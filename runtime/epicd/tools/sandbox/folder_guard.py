"""Stops a stdio server from adding a `*.d` folder to the configuration folder, where it may create anything else.

Neither mounts nor Landlock can refuse a name that does not exist yet. So a seccomp filter pauses each system call
that could make the name, and a thread of the daemon answers it.
"""

import ctypes
import errno
import fcntl
import os
import secrets
import select
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path

from epicd.tools.sandbox import seccomp

_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1  # SECCOMP_IOCTL_NOTIF_*, and the flag that lets a call run
_REQUEST, _REPLY = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_OPENAT2, _NO_MAGIC_LINKS, _IN_ROOT, _AT_FDCWD = 437, 0x02, 0x10, -100
_PATH_MAX = 4096
_START_SECONDS = 60

_libc = ctypes.CDLL(None, use_errno=True)


def start(root: Path) -> str:
    """Returns the launcher's option. The thread ends with the last process under the filter."""
    name, program = f"epicd-{secrets.token_hex(16)}", seccomp.naming_filter()
    handover = socket.socket(socket.AF_UNIX)
    handover.bind(f"\0{name}")
    handover.listen()
    handover.settimeout(_START_SECONDS)
    threading.Thread(target=_serve, args=(handover, root), name="folder guard", daemon=True).start()
    return f"guard={name}:{program.hex()}"


def _serve(handover: socket.socket, root: Path) -> None:
    """If this thread ends early, the kernel fails the paused calls."""
    try:
        with handover, handover.accept()[0] as launcher:
            (listener,) = socket.recv_fds(launcher, 1, 1)[1]
    except (OSError, ValueError):  # the launcher failed, and reports why
        return
    with os.fdopen(listener, "rb", buffering=0):
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        while poll.poll()[0][1] & select.POLLIN:
            with suppress(FileNotFoundError, InterruptedError):  # a signal took the caller out of its call
                request, pid, _, number, _, _, *arguments = _REQUEST.unpack(
                    fcntl.ioctl(listener, _RECEIVE, bytes(_REQUEST.size))
                )
                error = _refusal(root, pid, number, arguments)
                fcntl.ioctl(listener, _SEND, _REPLY.pack(request, 0, -error, 0 if error else _CONTINUE))


def _refusal(root: Path, pid: int, number: int, arguments: list[int]) -> int:
    """An errno, or 0. A call that cannot be inspected is refused."""
    try:
        for folder, path in seccomp.path_arguments(number):
            parent, name = os.path.split(_read_path(pid, arguments[path]).rstrip(b"/"))
            descriptor = _AT_FDCWD if folder is None else ctypes.c_int(arguments[folder]).value
            if name.lower().endswith(b".d") and os.path.samestat(_stat_as(pid, descriptor, parent), root.stat()):
                return errno.EACCES
    except OSError as error:
        return error.errno or errno.EACCES
    return 0


def _read_path(pid: int, address: int) -> bytes:
    buffer = ctypes.create_string_buffer(_PATH_MAX)
    local, remote = (struct.pack("PN", start, _PATH_MAX) for start in (ctypes.addressof(buffer), address))
    one = ctypes.c_ulong(1)
    _checked(_libc.process_vm_readv(pid, local, one, remote, one, ctypes.c_ulong(0)))
    return buffer.value


def _stat_as(pid: int, descriptor: int, path: bytes) -> os.stat_result:
    """Resolves the path as that process would. A link in /proc fails, since here it would lead somewhere else."""
    start = Path(f"/proc/{pid}", "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}")
    whole = path if path.startswith(b"/") else bytes(start.readlink()) + b"/" + path
    how = struct.pack("QQQ", os.O_PATH | os.O_CLOEXEC, 0, _IN_ROOT | _NO_MAGIC_LINKS)
    top = os.open(f"/proc/{pid}/root", os.O_PATH)
    try:
        found = _checked(_libc.syscall(ctypes.c_long(_OPENAT2), top, whole, how, ctypes.c_size_t(len(how))))
    finally:
        os.close(top)
    try:
        return os.fstat(found)
    finally:
        os.close(found)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
