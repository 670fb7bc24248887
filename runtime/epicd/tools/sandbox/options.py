"""Translates a sandbox specification into bubblewrap options."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from epicd.config.bubblewrap import ISOLATION
from epicd.config.documents.sandbox import SandboxConfig
from epicd.tools.sandbox import seccomp
from epicd.tools.sandbox.view import SandboxView, links, search_path

SCRATCH = ("/tmp", "/dev/shm")
_USER = "1000"
_ENVIRONMENT = {
    "HOME": "/tmp",
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Otherwise NumPy starts a thread for each core, and each counts as a process.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
_FILES = {
    "/etc/passwd": f"sandbox:x:{_USER}:{_USER}::/tmp:/bin/bash\n",
    "/etc/group": f"sandbox:x:{_USER}:\n",
    "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
}


@dataclass(frozen=True)
class SandboxSpec:
    command: Sequence[str]
    view: SandboxView
    limits: SandboxConfig
    writes: bool = True  # whether the root is writable
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # read-only files to create, by path
    longest_line: int = 1 << 16  # buffer limit for reading the output


def options(spec: SandboxSpec, hold: Callable[[bytes], str]) -> Iterator[str]:
    """`hold` returns a descriptor number from which bubblewrap can read the given bytes."""
    yield from (*ISOLATION, "--uid", _USER, "--gid", _USER, "--die-with-parent", "--seccomp", hold(seccomp.program()))
    yield from () if spec.limits.network else ("--unshare-net",)
    for name, value in {"PATH": search_path(), **_ENVIRONMENT, **spec.env}.items():
        yield from ("--setenv", name, value)
    for link, target in links().items():
        yield from ("--symlink", str(target), str(link))
    for name, text in {**_FILES, **spec.files}.items():
        yield from ("--file", hold(text.encode()), name)
    yield from ("--proc", "/proc", "--dev", "/dev")
    for name in SCRATCH:
        yield from ("--size", str(int(spec.limits.memory)), "--tmpfs", name)
    yield from _mounts(spec, hold)
    # Root owns the kernel's settings in /proc, and needs no capability to write them.
    yield from ("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(spec.view.root))


def _mounts(spec: SandboxSpec, hold: Callable[[bytes], str]) -> Iterator[str]:
    root, shown, masked = spec.view.root, spec.view.shown, spec.view.masked
    bind = "--bind" if spec.writes else "--ro-bind"
    # The ancestors of a root under /tmp would otherwise accept writes, and lose them.
    how = {Path(*path.parts[:3]): "--tmpfs" for path in (root, *shown) if path.parts[1:2] == ("tmp",)}
    # A mount point cannot be renamed, so a protected path cannot be replaced by moving its folder aside.
    for path in (*shown, *masked):
        if path.parts[: len(root.parts)] == root.parts:
            leading = [parent for parent in path.parents if root in parent.parents]
            how |= {parent: bind for parent in leading if {parent, *parent.parents}.isdisjoint((*shown, *masked))}
    how |= dict.fromkeys(shown, "--ro-bind")
    how |= {path: "--tmpfs" if path.is_dir() else "--ro-bind-data" for path in masked}
    how[root] = "--ro-bind" if root in shown else bind
    for path, option in sorted(how.items(), key=lambda item: len(item[0].parts)):
        sources = () if option == "--tmpfs" else (hold(b""),) if option == "--ro-bind-data" else (os.fspath(path),)
        yield from (option, *sources, os.fspath(path))
    for path, option in how.items():
        yield from ("--remount-ro", os.fspath(path)) if option == "--tmpfs" else ()
