"""Decides which folders built-in tools may use, and which paths they must never touch. Briefly blocking."""

import errno
import os
import stat
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from epicd.config import bubblewrap, paths
from epicd.config.documents.providers import EMBEDDED
from epicd.config.documents.server import Server
from epicd.config.references import secret_files
from epicd.config.snapshot import Snapshot
from epicd.domain import tenants
from epicd.domain.errors import ForbiddenError, NotFoundError, UnavailableError
from epicd.domain.runs import DEFAULT_WORKSPACE
from epicd.policy.active_config import CurrentConfig

_CONFIGURATION, _STATE = "the daemon's configuration", "the daemon's state"
_REFERRED = "a file that the daemon's configuration refers to"


@dataclass(frozen=True)
class PathGuard:
    current: CurrentConfig
    state: Path
    socket: Path

    @property
    def workspaces(self) -> Path:
        return self.state / "workspaces"

    def workspace(self, name: str) -> Path:
        return self.workspaces / name

    def configured_workspaces(self) -> frozenset[str]:
        """Workspaces that exist without being created, for the host and for each tenant."""
        return _named_workspaces(self.current().config)

    def check_workspace(self, stored: str) -> None:
        name = tenants.unqualified(stored)
        if name not in self.configured_workspaces() and not _is(self.workspace(stored), stat.S_IFDIR):
            raise NotFoundError(f'there is no workspace "{name}"; `epicctl workspaces create {name}` makes it')

    def root(self, server: Server, workspace: str) -> Path:
        """Return the real path of the server's root, creating it if needed. Raise an EpicdError if forbidden."""
        if not server.root:
            self.check_workspace(workspace)
        path = self.current().config.root / server.root if server.root else self.workspace(workspace)
        if link := self._changeable_link(path):
            raise ForbiddenError(
                f'the root of "{server.name}" lies behind {link}, a link that a command could redirect'
            )
        folder = real_path(path)
        if what := self._owner(folder):
            raise ForbiddenError(
                f'the root of "{server.name}" is {what}, or a part of it; give it a folder of its own, '
                "such as root: workspace, or leave root out"
            )
        try:
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = describe_os_error(error)
            raise UnavailableError(f'cannot make {folder}, the root of "{server.name}": {reason}') from None
        return folder

    def protected_paths(self, root: Path) -> list[Path]:
        """The daemon's outermost real paths inside `root`. Tools must not read, write or create them."""
        inside = {path for path, _ in self._daemon_paths() if path.is_relative_to(root)}
        return sorted(path for path in inside if inside.isdisjoint(path.parents))

    def _changeable_link(self, path: Path) -> Path | None:
        """Find a symlink on the path that a sandbox could change, as when one root is inside another."""
        config = self.current().config
        confined = [server for server in config.servers.values() if bubblewrap.is_used_by(server)]
        for link in (part for part in (path, *path.parents) if os.path.islink(part)):  # noqa: PTH114 (it never raises)
            holder = real_path(link.parent)
            roots = (real_path(config.root / server.root) for server in confined if server.root)
            if any(map(holder.is_relative_to, roots)) or real_path(self.workspaces) in holder.parents:
                return link
        return None

    def _owner(self, folder: Path) -> str | None:
        """Name the nearest daemon path that contains the folder, unless the folder is reserved for tools."""
        around = [(path, what) for path, what in self._daemon_paths() if folder.is_relative_to(path)]
        nearest = max((len(path.parts) for path, _ in around), default=0)
        for path, what in around:
            below = folder.relative_to(path).parts
            if what == _STATE:
                reserved = real_path(self.workspaces) in folder.parents
            else:
                at_top = path == real_path(self.current().config.root)
                reserved = at_top and bool(below) and not below[0].lower().endswith(".d")
            if len(path.parts) == nearest and not reserved:
                return what
        return None

    def _daemon_paths(self) -> Iterator[tuple[Path, str]]:
        """Resolve symlinks on every call, since one may have been redirected."""
        config = self.current().config
        yield from ((real_path(path), _CONFIGURATION) for path in _configuration(config.root))
        referred = (*key_files(config), *settings_files(config), *secret_files.copy(), *_servers_files(config))
        yield from ((real_path(path), _REFERRED) for path in referred)
        yield from ((real_path(path), _STATE) for path in (self.state, self.workspaces))
        yield real_path(self.socket), "the daemon's socket"
        yield real_path(paths.cache_dir()), "the daemon's model cache"
        yield from ((path, "the daemon's code") for path in code_paths())
        yield from ((Path(path), "the kernel's own folder") for path in ("/proc", "/sys"))
        if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
            yield real_path(Path(credentials)), _CONFIGURATION


def describe_os_error(error: OSError) -> str:
    if error.errno == errno.EROFS:
        return (
            "the file system is read-only. Under the systemd unit all but the state folder is, /etc/epicd too: leave "
            "root out to work in a workspace, or give a root elsewhere and add it to the unit's ReadWritePaths="
        )
    return "a file is in the way" if isinstance(error, FileExistsError) else (error.strerror or str(error)).lower()


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a symlink loop


def _is(path: Path, kind: int) -> bool:
    """`Path.is_file` raises when the name is too long, as any argument of a command may be."""
    try:
        return stat.S_IFMT(path.stat().st_mode) == kind
    except OSError:
        return False


def _configuration(root: Path) -> Iterator[Path]:
    """The configuration folder, and everything that the daemon would read through a symlink in it."""
    yield root
    yield root / "environment"  # the systemd unit's
    for folder in root.glob("*.[dD]"):
        yield folder
        yield from _links(folder, depth=2)  # a skill has a folder of its own


def _links(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield Path(entry.path)
            if depth > 1 and entry.is_dir():
                yield from _links(Path(entry.path), depth - 1)


@lru_cache(maxsize=1)
def _named_workspaces(config: Snapshot) -> frozenset[str]:
    names = {name for agent in config.agents.values() for name in (agent.workspace, *agent.other_workspaces)}
    return frozenset({DEFAULT_WORKSPACE, *(name for name in names if name.replace("-", "").replace("_", "").isalnum())})


def key_files(config: Snapshot) -> list[Path]:
    """The private keys and the checkpoints that are kept outside the state folder."""
    runtime = config.runtime
    temporal = runtime.cluster and runtime.cluster.temporal
    named = [runtime.audit.signing_key, runtime.audit.checkpoints]
    named += [item.key for item in (runtime.remote, temporal) if item]
    return [config.root / name for name in named if name]


@lru_cache(maxsize=1)
def settings_files(config: Snapshot) -> tuple[Path, ...]:
    """The other files that the daemon's settings name. They hold no secret."""
    runtime = config.runtime
    model = runtime.orchestrator.model if runtime.orchestrator.provider == EMBEDDED else None
    named = [model, runtime.remote.certificate if runtime.remote else None]
    if temporal := runtime.cluster and runtime.cluster.temporal:
        named += [temporal.ca, temporal.certificate]
    named += [item.ca_file for server in config.servers.values() for item in (server.web, server.mail) if item]
    named += [item.web.browser for item in config.servers.values() if item.web and "/" in (item.web.browser or "")]
    named += [item.smtp.ca_file for item in runtime.notifications if item.smtp]
    named += [name for server in config.servers.values() for name in (server.ca, server.themes)]
    named += [remote.ca for remote in config.remotes.values()]
    return tuple(config.root / name for name in named if name and not name.startswith("hf:"))


def _servers_files(config: Snapshot) -> Iterator[Path]:
    """The program of each stdio server and command, and the files that its arguments and environment name."""
    for server in config.servers.values():
        commands = [server.command] if server.command else [one.fixed_words for one in server.commands.values()]
        for program, *arguments in commands:
            found = paths.find_program(program, config.root, server.env)
            values = [argument.partition("=")[2] for argument in arguments]
            words = [found or program, *arguments, *values, *server.env.values()]
            yield from (config.root / word for word in words if word and _is(config.root / word, stat.S_IFREG))


@cache
def code_paths() -> frozenset[Path]:
    """Every path that Python imports from, since a new file there would run at the next start."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")]
    files = [sys.executable, *([f"{sys.prefix}/pyvenv.cfg"] if sys.prefix != sys.base_prefix else [])]
    return frozenset(map(real_path, [Path(__file__).parents[2], *map(Path, folders + files)]))
