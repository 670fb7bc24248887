"""Chooses the host files that a sandbox sees. Each keeps its path, and all others are absent. Briefly blocking."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from epicd.config.documents.sandbox import SandboxConfig
from epicd.domain.errors import ForbiddenError, NotFoundError
from epicd.tools.path_guard import PathGuard

_USR = Path("/usr")
_BESIDE_USR = "/bin /sbin /lib /lib32 /lib64".split()
_OF_ETC = "alternatives fonts java-* ld.so.cache localtime magic matplotlibrc mime.types protocols services".split()
_FOR_NETWORK = "hosts resolv.conf nsswitch.conf ssl/certs ssl/cert.pem pki/tls/certs pki/ca-trust".split()
_KERNEL_PATHS = tuple(map(Path, ("/proc", "/dev", "/sys")))


@dataclass(frozen=True)
class SandboxView:
    root: Path
    shown: tuple[Path, ...]  # read-only
    masked: tuple[Path, ...]  # the daemon's own paths inside `root` or `shown`

    def sees(self, path: Path) -> bool:
        return _within(path, (self.root, *self.shown, *links()))


def view_of(places: PathGuard, root: Path, settings: SandboxConfig, needed: Sequence[Path] = ()) -> SandboxView:
    """`needed` lists the paths that a server's own command names."""
    folder = places.current().config.root
    for path in (folder, places.state, places.socket.absolute()):
        _check_links(path, root)
    asked = [_readable(places, folder / name, root) for name in settings.read_only]
    extra = [*asked, *(_readable(places, path, root) for path in needed)]
    standard = [*_system(), *(_of_etc(_FOR_NETWORK) if settings.network else ())]
    # Skip symlinks in the root, such as a virtual environment's lib64. Their targets are visible anyway.
    standard = [path for path in standard if not (_within(path, [root]) and path.resolve() != path)]
    inside = places.protected_paths(root)
    for path in inside:
        if not path.exists():
            raise ForbiddenError(f"the daemon keeps {path} for itself, inside the root; create it, or move the root")
    elsewhere = [path for path in places.protected_paths(Path("/")) if _within(path, standard)]
    for path in filter(Path.is_dir, extra):
        if (real := path.resolve()) in (own := places.protected_paths(real)) and not _within(real, _python()):
            raise ForbiddenError(f"{path} is the daemon's own; under sandbox.read_only, name only what is needed in it")
        elsewhere += [path / inner.relative_to(real) for inner in own]
    changeable = [path for path in inside if not _within(path, _python())]
    masked = {path for path in (*changeable, *filter(is_secret, elsewhere)) if path not in extra}
    return SandboxView(root, (*standard, *extra), tuple(sorted(masked)))


def is_secret(own: Path) -> bool:
    """The daemon's code and the programs that it runs are write-protected, but hold no secret."""
    return not _within(own, _python()) and (own.is_dir() or (own.exists() and not os.access(own, os.X_OK)))


def search_path() -> str:
    """The daemon's own Python comes first, so that scripts have its packages."""
    return os.pathsep.join(dict.fromkeys([str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"]))


def python_parts(prefix: Path) -> list[Path]:
    """Not the whole prefix, which may be a home folder, or hold a pip.conf with a password."""
    names = ("bin", "lib", "lib64", "pyvenv.cfg")
    return [path for folder in {prefix, prefix.resolve()} for name in names if (path := folder / name).exists()]


@cache
def links() -> dict[Path, Path]:
    """Symlinks such as /bin, on a system with a merged /usr."""
    return {path: path.readlink() for path in map(Path, _BESIDE_USR) if path.is_symlink()}


@cache
def _python() -> tuple[Path, ...]:
    return tuple(part for prefix in {sys.prefix, sys.base_prefix} for part in python_parts(Path(prefix)))


@cache
def _system() -> tuple[Path, ...]:
    beside = [path for path in map(Path, _BESIDE_USR) if path.exists() and path not in links()]
    return (_USR, *beside, *_of_etc(_OF_ETC), *(part for part in _python() if not part.is_relative_to(_USR)))


def _of_etc(patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/etc").glob(pattern) if path.exists()]


def _readable(places: PathGuard, path: Path, root: Path) -> Path:
    path = Path(os.path.normpath(path))
    _check_links(path, root)
    if not os.path.exists(path):  # noqa: PTH110
        raise NotFoundError(f"there is no {path}, which sandbox.read_only names, or the daemon may not read it")
    real = path.resolve()
    if real == Path("/") or _within(real, _KERNEL_PATHS) or path == Path("/tmp"):
        raise ForbiddenError(f"a sandbox cannot be shown {path}; name only the files and folders that it needs")
    if real.is_relative_to(places.state.resolve()) and not real.is_relative_to(places.workspaces.resolve()):
        raise ForbiddenError(f"{path} is a part of the daemon's state, which no sandbox is shown")
    return path


def _check_links(path: Path, root: Path) -> None:
    """A mount cannot pin a symlink, so a command could redirect it to any file."""
    for part in (path, *path.parents):
        if os.path.islink(part) and part.parent.resolve().is_relative_to(root):  # noqa: PTH114
            raise ForbiddenError(f"{part} is a link inside the root, which a command could change; use the real path")


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
