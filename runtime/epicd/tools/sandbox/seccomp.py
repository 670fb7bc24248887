"""Builds the seccomp filter, which blocks what namespaces leave open and what the limits cannot count."""

import errno
import os
import socket
import stat
import struct
from functools import cache

from epicd.domain.errors import UnavailableError

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column below, and AUDIT_ARCH
_Numbers = tuple[int, int | None]

# ENOSYS and EOPNOTSUPP make a program fall back to an older call, which the limits do count.
_REFUSED: dict[str, tuple[_Numbers, int]] = {
    "add_key": ((248, 217), errno.ENOSYS),  # the daemon's keyrings are inherited
    "request_key": ((249, 218), errno.ENOSYS),
    "keyctl": ((250, 219), errno.ENOSYS),
    "syslog": ((103, 116), errno.EPERM),
    "ptrace": ((101, 117), errno.EPERM),  # the sandbox's init ends it when the daemon dies
    "process_vm_writev": ((311, 271), errno.EPERM),
    "bpf": ((321, 280), errno.EPERM),
    "perf_event_open": ((298, 241), errno.EPERM),
    "userfaultfd": ((323, 282), errno.EPERM),
    "io_uring_setup": ((425, 425), errno.ENOSYS),  # this filter cannot see into these two
    "openat2": ((437, 437), errno.ENOSYS),
    "memfd_create": ((319, 279), errno.ENOSYS),  # memory that belongs to no process
    "memfd_secret": ((447, 447), errno.ENOSYS),
    "shmget": ((29, 194), errno.ENOSYS),
    "msgget": ((68, 186), errno.ENOSYS),
    "semget": ((64, 190), errno.ENOSYS),
    "fallocate": ((285, 47), errno.EOPNOTSUPP),  # uses disk space without writing
}
# A setuid file in the workspace would run as the daemon's user. Each call has the index of its mode argument.
_MODE_CALLS: dict[str, tuple[_Numbers, int]] = {
    "chmod": ((90, None), 1),
    "fchmod": ((91, 52), 1),
    "fchmodat": ((268, 53), 2),
    "fchmodat2": ((452, 452), 2),
    "creat": ((85, None), 1),
    "open": ((2, None), 2),
    "openat": ((257, 56), 3),
    "mknod": ((133, None), 1),
    "mknodat": ((259, 33), 2),
}
# The calls that can give a folder or a link a new name. Each name's arguments: its folder's descriptor, and its path.
_Paths = tuple[tuple[int | None, int], ...]
_NAMING_CALLS: dict[str, tuple[_Numbers, _Paths]] = {
    "mkdir": ((83, None), ((None, 0),)),
    "mkdirat": ((258, 34), ((0, 1),)),
    "rename": ((82, None), ((None, 1),)),
    "renameat": ((264, 38), ((2, 3),)),
    "renameat2": ((316, 276), ((0, 1), (2, 3))),  # it can exchange its two names
    "link": ((86, None), ((None, 1),)),
    "linkat": ((265, 37), ((2, 3),)),
    "symlink": ((88, None), ((None, 1),)),
    "symlinkat": ((266, 36), ((1, 2),)),
}
_SOCKET = (41, 198)
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)  # vsock, for one, has no namespace

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _NOTIFY, _ERRNO, _X32 = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x40000000


@cache
def program() -> bytes:
    """Classic BPF, as `bwrap --seccomp` reads it."""
    column, arch = _machine()
    allow, absent = _op(_RETURN, _ALLOW), _op(_RETURN, _ERRNO | errno.ENOSYS)
    code = [_op(_LOAD, _ARCH), _op(_IF_EQUAL, arch, yes=1), absent]
    code += [_op(_LOAD, _NUMBER), _op(_IF_AT_LEAST, _X32, no=1), absent]

    def on(number: int | None, *body: bytes) -> None:
        if number is not None:
            code.extend([_op(_IF_EQUAL, number, no=len(body)), *body])

    for numbers, error in _REFUSED.values():
        on(numbers[column], _op(_RETURN, _ERRNO | error))
    for numbers, index in _MODE_CALLS.values():
        test = _op(_LOAD, _ARGUMENTS + 8 * index), _op(_IF_ANY_BIT, stat.S_ISUID | stat.S_ISGID, no=1)
        on(numbers[column], *test, _op(_RETURN, _ERRNO | errno.EPERM), allow)
    known = [_op(_IF_EQUAL, family, yes=len(_FAMILIES) - index) for index, family in enumerate(_FAMILIES)]
    on(_SOCKET[column], _op(_LOAD, _ARGUMENTS), *known, _op(_RETURN, _ERRNO | errno.EAFNOSUPPORT), allow)
    return b"".join([*code, allow])


def naming_filter() -> bytes:
    """Hands each of `_NAMING_CALLS` to a supervisor, and turns io_uring off, whose calls no filter sees."""
    column, arch = _machine()
    allow = _op(_RETURN, _ALLOW)
    code = [_op(_LOAD, _ARCH), _op(_IF_EQUAL, arch, yes=1), allow, _op(_LOAD, _NUMBER)]
    actions = {numbers[column]: _NOTIFY for numbers, _ in _NAMING_CALLS.values()}
    for number, action in (actions | {_REFUSED["io_uring_setup"][0][column]: _ERRNO | errno.ENOSYS}).items():
        code += [] if number is None else [_op(_IF_EQUAL, number, no=1), _op(_RETURN, action)]
    return b"".join([*code, allow])


def path_arguments(number: int) -> _Paths:
    column, _ = _machine()
    return next(paths for numbers, paths in _NAMING_CALLS.values() if numbers[column] == number)


def _machine() -> tuple[int, int]:
    if (machine := os.uname().machine) not in _MACHINES:
        raise UnavailableError(f"the sandbox runs on {' and '.join(_MACHINES)}, and this machine is {machine}")
    return _MACHINES[machine]


def _op(code: int, value: int, *, yes: int = 0, no: int = 0) -> bytes:
    """`yes` and `no` are the numbers of instructions that a conditional jump skips."""
    return struct.pack("HBBI", code, yes, no, value)
