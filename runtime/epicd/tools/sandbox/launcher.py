"""Starts a program in a mount namespace in which the daemon's own files are hidden. `hiding.py` says which they are.

    launcher.py [OPTION=PATH...] -- PROGRAM [ARGUMENT...]
    launcher.py enter=PID [OPTION=PATH...] --              hides more from a program that is running
    launcher.py [read=PATH...] [write=PATH...] -- ...      uses Landlock alone, and allows only these paths

It is a script of its own, since code between fork and exec is unsafe in a process with threads. Each server's start
waits for it, so it imports next to nothing.
"""

# pathlib is slow to import.
# ruff: noqa: PTH102, PTH103, PTH109, PTH112, PTH116, PTH120, PTH123

import _socket
import ctypes
import os
import stat
import sys

PREFIX = "SERVER_"  # on each of the program's variables, so that an LD_PRELOAD does not act on the launcher
SUBSTITUTE = "servers"  # the folder in the state folder that servers see in its place
OPT_OUT = "set hide_daemon_files: false to accept that this server can read the keys and forge the audit log"

_NEWNS, _NEWUSER = 0x20000, 0x10000000
_RDONLY, _NODEV, _REMOUNT, _BIND, _REC, _PRIVATE, _SLAVE = 1, 4, 32, 1 << 12, 1 << 14, 1 << 18, 1 << 19
_UNBINDABLE = 1 << 17
_PR_CAPBSET_READ, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 23, 24, 38, 0x20080522
# Each would let root undo a mount or reach past it: DAC_READ_SEARCH opens a file by its handle, SYS_RAWIO reads
# /proc/kcore, and SYS_PTRACE and PERFMON read the daemon's /proc entries. DAC_OVERRIDE still opens any other file.
_DROPPED = {"DAC_READ_SEARCH": 2, "SYS_RAWIO": 17, "SYS_PTRACE": 19, "SYS_ADMIN": 21, "PERFMON": 38}
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_BLOCK, _REFER, _TRUNCATE = (
    1 << n for n in (0, 1, 2, 3, 11, 13, 14)
)
_HANDLED = (2 * _TRUNCATE - 1) & ~_READ_DIR  # every right of version 3 except listing, which parent folders need
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_EBADFD = 77  # a file of the kernel's own, such as a mounted namespace, takes no rule
_SECCOMP = 277 if os.uname().machine == "aarch64" else 317
_SET_FILTER, _SPEC_ALLOW, _NEW_LISTENER = 1, 4, 8
_SIGPIPE, _SIGXFSZ = 13, 25

_libc = ctypes.CDLL(None, use_errno=True)


def main(words: list[str]) -> None:
    end = words.index("--")
    options = ("enter", "state", "hide", "show", "read_only", "pin", "guard", "read", "write")
    paths: dict[str, list[str]] = {name: [] for name in options}
    for word in words[:end]:
        name, _, path = word.partition("=")
        paths[name].append(path)
    try:
        if paths["enter"]:
            _enter(paths["enter"][0])
            _cover(paths)
            return
        if paths["read"] or paths["write"]:
            _allow_only(paths["read"], paths["write"])
            _drop_capabilities(bounding=False)
        else:
            folder = os.getcwd()
            _unshare()
            _cover(paths)
            os.chdir(folder)  # through the new mounts
            for guard in paths["guard"]:
                _install_guard(*guard.split(":"))
            _apply_landlock()
            _drop_capabilities(bounding=True)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = f"allow user and mount namespaces, or {OPT_OUT}"
        _fail(f"cannot hide the daemon's files: {remedy} ({place}{error.strerror})")
    if command := words[end + 1 :]:
        _execute(command)


def _unshare() -> None:
    """Root avoids a user namespace where it can, since its capabilities over the host would not apply there."""
    uid, gid = os.geteuid(), os.getegid()
    if uid or _libc.unshare(_NEWNS):
        _check(_libc.unshare(_NEWUSER | _NEWNS), "unshare")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    _mount(None, "/", _REC | _SLAVE)  # later mounts propagate from the host, and none propagates back


def _enter(pid: str) -> None:
    user, mounts = (os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in ("user", "mnt"))
    if os.path.samestat(os.fstat(mounts), os.stat("/proc/self/ns/mnt")):
        raise OSError(0, "the server has no mount namespace of its own")
    if not os.path.samestat(os.fstat(user), os.stat("/proc/self/ns/user")):
        _check(_libc.setns(user, _NEWUSER), "setns")
    _check(_libc.setns(mounts, _NEWNS), "setns")


def _cover(paths: dict[str, list[str]]) -> None:
    shown = {path: os.open(path, os.O_PATH) for path in paths["show"]}
    for state in paths["state"]:
        substitute = os.open(f"{state}/{SUBSTITUTE}", os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
        _pin(paths["pin"], state)
        _mount(f"/proc/self/fd/{substitute}", state, _BIND | _REC)
        _show(shown, state)
    for path in filter(os.path.exists, paths["read_only"]):
        if not os.statvfs(path).f_flag & os.ST_RDONLY:
            _mount(path, path, _BIND | _REC)
            _restrict(path, _RDONLY)
    for path in filter(os.path.exists, paths["hide"]):
        if os.path.isdir(path):
            _mount("tmpfs", path, 0, b"tmpfs")
            _show(shown, path)
            _restrict(path, _RDONLY)
        else:  # a device on a nodev mount cannot be opened, even by root
            _mount("/dev/null", path, _BIND)
            _restrict(path, _RDONLY | _NODEV)


def _pin(paths: list[str], scratch: str) -> None:
    """Keeps each folder or link from being renamed, which would put what it holds outside the next server's mounts.

    The kernel renames no mount point. These mounts are made in a copy of the tree that is then covered, since in the
    tree itself they would stop files from being moved from one folder to another.
    """
    _mount("tmpfs", scratch, 0, b"tmpfs")
    _mount(None, scratch, _UNBINDABLE)
    for name in ("tree", "empty"):
        os.mkdir(f"{scratch}/{name}")
    _mount("/", f"{scratch}/tree", _BIND | _REC)
    _mount(None, scratch, _PRIVATE)
    for path in sorted(paths, reverse=True):  # children before their parents
        try:
            place = os.open(f"{scratch}/tree{path}", os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        is_folder = stat.S_ISDIR(os.fstat(place).st_mode)
        _mount(f"{scratch}/empty" if is_folder else "/dev/null", f"/proc/self/fd/{place}", _BIND)
        os.close(place)


def _show(shown: dict[str, int], cover: str) -> None:
    for path, source in sorted(shown.items()):
        if path.startswith(f"{cover}/"):
            is_folder = stat.S_ISDIR(os.fstat(source).st_mode)
            os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
            try:  # noqa: SIM105 (contextlib is slow to import)
                os.mknod(path)
            except FileExistsError:
                pass
            _mount(f"/proc/self/fd/{source}", path, _BIND | _REC)


def _restrict(path: str, flags: int) -> None:
    kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)  # a user namespace may not clear them
    _mount(None, path, _REMOUNT | _BIND | kept | flags)


def _install_guard(address: str, program: str) -> None:
    """Installs the seccomp filter of `folder_guard.py`, and hands its listener to the daemon."""
    code = ctypes.create_string_buffer(bytes.fromhex(program))
    header = bytes((ctypes.c_uint64 * 2)(len(code) // 8, ctypes.addressof(code)))
    listener = _check(_syscall(_SECCOMP, _SET_FILTER, _SPEC_ALLOW | _NEW_LISTENER, header), "seccomp")
    daemon = _socket.socket(_socket.AF_UNIX)
    daemon.connect(f"\0{address}")
    daemon.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, bytes(ctypes.c_int(listener)))])
    os.close(listener)
    try:  # noqa: SIM105
        os.mkdir("/")  # any other error shows that the daemon cannot inspect this process
    except FileExistsError:
        pass


def _apply_landlock() -> None:
    """Any Landlock domain refuses mounts, and /proc/PID/root of each process outside it, which shows the host's tree.

    This domain refuses nothing else but new block devices. Version 1 would also refuse moves between folders.
    """
    if _syscall(_LANDLOCK_CREATE, None, 0, 1) < 2:
        return
    _enforce(_MAKE_BLOCK | _REFER, {"/": _REFER})


def _allow_only(read: list[str], write: list[str]) -> None:
    if _check(_syscall(_LANDLOCK_CREATE, None, 0, 1), "Landlock") < 3:
        raise OSError(0, "before Linux 6.2, Landlock lets any file be truncated")
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))), "no_new_privs")
    _enforce(_HANDLED, dict.fromkeys(read, _EXECUTE | _READ_FILE) | dict.fromkeys(write, _HANDLED & ~_MAKE_BLOCK))


def _enforce(handled: int, rules: dict[str, int]) -> None:
    ruleset = _check(_syscall(_LANDLOCK_CREATE, bytes(ctypes.c_uint64(handled)), 8, 0), "Landlock")
    for path, rights in rules.items():
        try:
            place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # removed since it was listed, so it gets no rule
            continue
        valid = rights if stat.S_ISDIR(os.fstat(place).st_mode) else rights & _OF_A_FILE
        rule = bytes(ctypes.c_uint64(valid)) + bytes(ctypes.c_int32(place))
        if _syscall(_LANDLOCK_ADD_RULE, ruleset, 1, rule, 0) and ctypes.get_errno() != _EBADFD:
            _check(-1, f"Landlock on {path}")
        os.close(place)
    _check(_syscall(_LANDLOCK_RESTRICT, ruleset, 0), "Landlock")


def _drop_capabilities(*, bounding: bool) -> None:
    """Root's next program regains what is in the bounding set, unless no_new_privs is set."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, sets), "capget")
    for name, number in _DROPPED.items():
        if bounding and _libc.prctl(_PR_CAPBSET_READ, ctypes.c_ulong(number)) > 0:
            _check(_libc.prctl(_PR_CAPBSET_DROP, ctypes.c_ulong(number)), f"CAP_{name}")
        for kind in range(3):  # effective, permitted and inheritable
            sets[3 * (number // 32) + kind] &= ~(1 << number % 32)
    _check(_libc.capset(header, sets), "capset")


def _execute(command: list[str]) -> None:
    for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores them, and the program would inherit that
        _libc.signal(number, None)
    environment = {name.removeprefix(PREFIX): value for name, value in os.environ.items() if name.startswith(PREFIX)}
    try:
        os.execve(command[0], command, environment)
    except OSError as error:
        _fail(f"cannot run {command[0]}: {error.strerror}")


def _fail(message: str) -> None:
    """Exits with 126, as a shell does, since a command may count a lower status as its own success."""
    print(message, file=sys.stderr)
    sys.exit(126)


def _mount(source: str | None, target: str, flags: int, kind: bytes | None = None) -> None:
    done = _libc.mount(source and os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None)
    _check(done, f"mount on {target}")


def _syscall(*arguments: int | bytes | None) -> int:
    return int(_libc.syscall(*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)))


def _check(result: int, what: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)
    return result


if __name__ == "__main__":
    main(sys.argv[1:])
