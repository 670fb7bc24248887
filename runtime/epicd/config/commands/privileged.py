"""Reads the commands that may run as root. Only root may be able to change their file, or their program."""

import re
import shutil
import stat
from functools import lru_cache
from pathlib import Path

from epicd.config import yaml12
from epicd.config.commands.checks import check_commands
from epicd.config.documents.commands import Command
from epicd.config.documents.server import Server
from epicd.config.faults import ConfigError
from epicd.config.files import read_file, yaml_files
from epicd.config.references import References
from epicd.config.validation import kind_of, validate
from epicd.domain.errors import UnavailableError

FOLDER = "privileged.d"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class _NoReferences(References):
    """A reference could bring in text that another user wrote."""

    def _replace(self, match: re.Match[str]) -> str:
        if match[1] is not None:
            raise ValueError("a privileged Server cannot use ${...}; write the value itself")
        return super()._replace(match)


def find_server(root: Path, name: str) -> Server:
    """Raises UnavailableError. A faulty file does not affect the Servers in other files."""
    folder, problems = root / FOLDER, []
    try:
        files = yaml_files(folder)
    except OSError as error:
        raise UnavailableError(f"the helper cannot read {folder}: {error.strerror}") from None
    for path in files:
        try:
            require_only_root_can_change(path)
            if server := _servers_in(str(path), read_file(path)).get(name):
                return server
        except OSError as error:
            problems.append(f"cannot read {path}: {error.strerror or error}")
        except (ConfigError, UnavailableError) as error:
            problems.append(str(error).partition("\n")[0])
    because = f": {'; '.join(problems[:3])}" if problems else ""
    raise UnavailableError(f'the helper finds no privileged Server "{name}" in {folder}{because}')


def environment_of(server: Server) -> dict[str, str]:
    return {"PATH": _PATH, **server.env}


def trusted_program(server: Server, command: Command) -> str:
    """Raises UnavailableError."""
    if not (found := shutil.which(command.program, path=environment_of(server)["PATH"])):
        raise UnavailableError(no_program(command.program))
    require_only_root_can_change(program := Path(found).absolute())
    return str(program)


def program_fault(server: Server, command: Command) -> str | None:
    try:
        trusted_program(server, command)
    except UnavailableError as error:
        return str(error)
    return None


def no_program(name: str) -> str:
    fix = "write each argument as an item of its own" if " " in name else "install it, or give its full path"
    return f'there is no program "{name}"; {fix}'


def require_only_root_can_change(path: Path) -> None:
    """Checks each folder and link on the way too, since their owner could put another file in the path's place."""
    path.stat()  # a loop of links ends here
    for step in (*reversed(path.parents), path):
        about = step.lstat()
        if about.st_uid:
            raise UnavailableError(f"{step} must belong to root; run `chown -h root {step}`, or use another place")
        if stat.S_ISLNK(about.st_mode):
            require_only_root_can_change(step.parent / step.readlink())
        # In a sticky folder, such as /tmp, nobody else can replace an entry of root's.
        elif about.st_mode & 0o022 and not (stat.S_ISDIR(about.st_mode) and about.st_mode & stat.S_ISVTX):
            raise UnavailableError(f"only root may be able to write to {step}; run `chmod go-w {step}`")


@lru_cache(maxsize=64)
def _servers_in(file: str, content: bytes) -> dict[str, Server]:
    """Other documents are the daemon's, and are skipped."""
    servers: dict[str, Server] = {}
    for node in yaml12.parse(file, content):
        if kind_of(file, node) == "Server" and isinstance(node.value, dict) and "privileged" in node.value:
            placed = validate(file, node, "Server", _NoReferences(Path("/"), {}))
            if isinstance(server := placed.document, Server) and server.privileged:
                if faults := [placed.fault(*problem) for problem in check_commands(server)]:
                    raise ConfigError(faults)
                servers[server.name] = server
    return servers
