"""Hides the daemon's files from an unsandboxed stdio server, which keeps its access to the rest of the host."""

import asyncio
import os
import stat
import subprocess
import sys
import threading
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from epicd.config import paths
from epicd.config.documents.server import Server
from epicd.config.files import read_files
from epicd.config.references import secret_files
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import UnavailableError
from epicd.tools.path_guard import PathGuard, code_paths, key_files, real_path, settings_files
from epicd.tools.sandbox import folder_guard, launcher
from epicd.tools.sandbox.landlock import Access, LandlockRules

_LAUNCHER = (sys.executable, "-I", "-S", launcher.__file__)
# Prefixes and names of the daemon's entries in the state folder. No server sees these, whatever its settings.
_STATE_PREFIXES = ("epicd.", "audit.key", "seal.key", "checkpoints.jsonl", "oauth.sqlite3", ".backup-", ".restore-")
_STATE_NAMES = ("lock", "knowledge", "restored", "moved", "cluster.id", launcher.SUBSTITUTE)
_probing = threading.Lock()  # servers start together, each in a thread


@dataclass(frozen=True)
class _Guarded:
    """Paths as configured. Links are resolved at each use, since their targets may change."""

    hidden: tuple[Path, ...]
    read_only: tuple[Path, ...]  # a change to one would give a server the daemon's own rights


class DaemonFileHider:
    """Hides the files for one start of one server."""

    def __init__(self, places: PathGuard, server: Server) -> None:
        self._places = places
        self._server = server
        self._renewing = asyncio.Lock()
        self._config: Snapshot | None = None
        self._folders: list[str] = []
        self._named: set[Path] = set()
        self._hidden: Sequence[Path] = ()
        self._read_only: Sequence[str] = ()
        self._grants: LandlockRules | None = None  # with Landlock alone

    def wrap(self, command: Sequence[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """The launcher's command and environment. It blocks, briefly."""
        _check_is_not_setuid(Path(command[0]))
        places, config = self._places, self._places.current().config
        self._named = set(_named_by(self._server, config.root))
        self._load(config)
        state, hidden, guarded = real_path(places.state), self._hidden_now(), _guarded(config)
        try:
            for folder in (state / launcher.SUBSTITUTE, places.workspaces):
                folder.mkdir(exist_ok=True)
            own_entries = list(self._entries_in(state))
        except OSError as error:
            raise UnavailableError(f"cannot make {error.filename}: {error.strerror}") from None
        handed = [real_path(path) for path in self._named if path.parent == _credentials()]
        needed = [real_path(path) for path in (places.socket, config.root, *code_paths())]
        pinned = _steps_to([places.state, places.socket, config.root, *self._hidden, *guarded.read_only])
        writable_root = config.root if _could_write(config.root) else None
        with _probing:
            landlock_alone = _needs_landlock_alone(writable_root)
        if landlock_alone:
            shared, root = state / launcher.SUBSTITUTE, real_path(config.root)
            self._link_new_files(root, shared)
            access: dict[Path, Access] = dict.fromkeys([shared, *own_entries, root], "write")
            access |= dict.fromkeys([*map(Path, self._read_only), *handed], "read")
            access |= dict.fromkeys([state, *map(real_path, self._hidden)], "none")  # even if they do not exist yet
            grants = self._grants = LandlockRules(access, pinned)
            options = _options(read=grants.read, write=grants.write)
            if "HOME" in environment and real_path(root / environment["HOME"]) == state:
                environment = {**environment, "HOME": str(shared)}
            if Path("/tmp") in grants.on_the_way:
                environment = {"TMPDIR": str(shared), **environment}
        else:
            shown = [path for path in (*own_entries, *handed, *needed) if os.path.exists(path)]  # noqa: PTH110
            options = _options(state=[state], hide=hidden, read_only=self._read_only, show=shown, pin=pinned)
            options += _guard_options(writable_root)
        prefixed = {launcher.PREFIX + name: value for name, value in environment.items()}
        return [*_LAUNCHER, *options, "--", *command], prefixed

    async def renew(self, pid: int) -> None:
        """Hides new files before a call. A file that an editor has replaced has lost its mount, so it is new too."""
        async with self._renewing:
            config = self._places.current().config
            if config is not self._config or _document_folders(config) != self._folders:
                await asyncio.to_thread(self._load, config)
            if self._grants:
                if self._grants.expose(self._hidden_now(), self._read_only):
                    raise UnavailableError("the server must restart, so that a new file of the daemon's is hidden")
                return
            hide = [path for path in self._hidden_now() if _is_visible(pid, path)]
            read_only = [path for path in self._read_only if _is_writable(pid, path)]
            if not (hide or read_only):
                return
            options = _options(enter=[str(pid)], hide=hide, read_only=read_only)
            process = await asyncio.create_subprocess_exec(
                *_LAUNCHER, *options, "--", stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, env={}
            )
            _, complaint = await process.communicate()
            if process.returncode:
                raise UnavailableError(complaint.decode(errors="replace").strip() or "cannot hide the daemon's files")

    def _load(self, config: Snapshot) -> None:
        guarded = _guarded(config)
        # A file of `${file:}` that the server's own settings name is meant for the server too. No link is followed
        # to decide that, since the server could have made the link.
        referred = [path for path in secret_files.copy() if Path(os.path.normpath(path)) not in self._named]
        self._hidden = (*guarded.hidden, *referred)
        self._folders, root = _document_folders(config), real_path(config.root)
        folders = {*map(real_path, guarded.read_only), *(real_path(root / one) for one in self._folders)}
        folders -= {root, *root.parents}
        self._read_only = sorted(str(path) for path in folders if folders.isdisjoint(path.parents))
        self._config = config

    def _hidden_now(self) -> list[str]:
        return sorted({os.path.realpath(path) for path in self._hidden if os.path.exists(path)})  # noqa: PTH110

    def _link_new_files(self, root: Path, shared: Path) -> None:
        """Landlock lets no file be made in the configuration folder, so a missing `./NAME` becomes a link."""
        for word in (*(self._server.command or ())[1:], *self._server.env.values()):
            value = word.partition("=")[2] if word.startswith("-") else word
            path = Path(os.path.normpath(root / value))
            is_the_daemons = path in map(real_path, self._hidden) or path.suffix.lower() == ".d"
            if value.startswith(("./", "/")) and path.parent == root and not is_the_daemons:
                with suppress(OSError):  # it exists, or the folder is read-only for the daemon too
                    path.symlink_to(shared / path.name)

    def _entries_in(self, state: Path) -> Iterator[Path]:
        """The workspaces, and what the server's settings name in the state folder."""
        for path in (self._places.workspaces, *self._named):
            for folder in {self._places.state, state}.intersection(path.parents):
                name = path.relative_to(folder).parts[0]
                if name.startswith(_STATE_PREFIXES) or name in _STATE_NAMES:
                    continue
                entry, substitute = state / name, Path(launcher.SUBSTITUTE, name)
                with suppress(FileExistsError):  # so that the operator finds the server's file at the configured path
                    entry.symlink_to(substitute)
                if not entry.is_symlink():
                    yield entry
                elif (target := entry.readlink()) != substitute:  # the operator's own link
                    with suppress(FileExistsError):
                        (state / substitute).symlink_to(target)


@cache
def _needs_landlock_alone(writable_root: Path | None) -> bool:
    """Tried in a process of its own, since a namespace that fails halfway cannot be left.

    If neither works, each server's launcher is left to say why the namespace does not.
    """

    def works(*options: str) -> bool:
        command = [*_LAUNCHER, *options, "--"]
        return not subprocess.run(command, stdin=DEVNULL, capture_output=True, env={}, check=False).returncode

    return not works(*_guard_options(writable_root)) and works("read=/")


def _guard_options(writable_root: Path | None) -> list[str]:
    return [folder_guard.start(writable_root)] if writable_root else []


def _could_write(folder: Path) -> bool:
    """An owner can change the folder's mode first."""
    is_allowed = os.access(folder, os.W_OK) or folder.stat().st_uid == os.geteuid()
    return is_allowed and not os.statvfs(folder).f_flag & os.ST_RDONLY


@lru_cache(maxsize=1)
def _guarded(config: Snapshot) -> _Guarded:
    root, contents = config.root, read_files(config.root).contents
    secrets = [secret.encode() for secret in config.secrets]
    hidden = [root / "environment", *key_files(config)]
    hidden += [root / name for name, content in contents.items() if any(secret in content for secret in secrets)]
    if credentials := _credentials():
        hidden.append(credentials)
    documents = [*root.glob("*.[dD]"), *(root / name for name in contents if (root / name).is_symlink())]
    return _Guarded(tuple(hidden), (*documents, *settings_files(config), paths.cache_dir(), *code_paths()))


def _document_folders(config: Snapshot) -> list[str]:
    """Listed before each call, since an empty folder that the operator adds causes no reload."""
    try:
        names = os.listdir(config.root)  # noqa: PTH208 (pathlib and glob are slower)
    except OSError:
        return []
    return [name for name in names if name.endswith((".d", ".D")) and not name.startswith(".")]


def _credentials() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder) if folder else None


def _named_by(server: Server, folder: Path) -> Iterator[Path]:
    """Each word of the server's command and environment, read as a path."""
    words = [*(server.command or ()), *server.env.values()]
    words += [word.partition("=")[2] for word in server.command or () if word.startswith("-")]
    return (Path(os.path.normpath(folder / word)) for word in words if word and len(word) < 4096)


def _steps_to(targets: Iterable[Path]) -> set[Path]:
    """Each folder and link on the way to the targets."""
    ways = {way for path in targets for way in (path.absolute(), real_path(path))}
    steps = {step for way in ways for step in (way, *way.parents) if step.name not in ("", "..")}
    return {real_path(step.parent) / step.name for step in steps}


def _options(**given: Iterable[Path | str]) -> list[str]:
    return [f"{name}={path}" for name, values in given.items() for path in dict.fromkeys(values)]


def _is_visible(pid: int, path: str) -> bool:
    """True if the server cannot be inspected, so that the launcher runs and reports why."""
    try:
        return os.path.samefile(path, f"/proc/{pid}/root{path}")  # noqa: PTH121
    except OSError as error:
        return isinstance(error, PermissionError)


def _is_writable(pid: int, path: str) -> bool:
    try:
        return not os.statvfs(f"/proc/{pid}/root{path}").f_flag & os.ST_RDONLY
    except OSError:
        return False


def _check_is_not_setuid(program: Path) -> None:
    """In a user namespace, a setuid program would start without its rights and fail with a misleading message."""
    about = program.stat()
    if os.geteuid() not in (0, about.st_uid) and about.st_mode & stat.S_ISUID:
        raise UnavailableError(
            f"{program} is setuid, which Linux ignores once an ordinary user hides files from it; {launcher.OPT_OUT}"
        )
