"""Checks that this host and this user can run a Server's commands."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from epicd.config import paths
from epicd.config.commands import privileged
from epicd.config.documents.commands import Command
from epicd.config.documents.server import Server
from epicd.config.permissions import access_fault, how_to_join, is_in_any_group
from epicd.config.validation import SourceDocument
from epicd.config.yaml12 import Problem
from epicd.domain.errors import UnavailableError

USE_THE_HELPER = f"if it needs root, give the Server privileged: true and move its file to {privileged.FOLDER}"
START_THE_HELPER = "install the helper's units, and run `systemctl enable --now epicd-helper.socket`"
_NEED_NET_ADMIN = {"nft", "iptables", "ip6tables", "ipset"}  # even to list


def runnable_program(server: Server, command: Command, root: Path) -> str:
    """The program of a command that the daemon runs itself. Raises UnavailableError."""
    name = command.program
    if not (found := paths.find_program(name, root, server.env)):
        folders = [""] if "/" in name else server.env.get("PATH", paths.program_path()).split(os.pathsep)
        places = [root / folder / name for folder in folders]
        denied = (access_fault(place, os.X_OK) for place in places if "/" in name or os.path.exists(place))  # noqa: PTH110
        raise UnavailableError(next(filter(None, denied), None) or privileged.no_program(name))
    if command.groups and not is_in_any_group(command.groups):
        raise UnavailableError(
            f"{name} needs the group {' or '.join(command.groups)}; {how_to_join(command.groups[0])}"
        )
    return found


def unmet_by_daemon(server: Server, command: Command, root: Path) -> str | None:
    """Also names what would make the program itself fail."""
    try:
        program = Path(runnable_program(server, command, root))
    except UnavailableError as error:
        return str(error)
    if os.geteuid() and program.name in _NEED_NET_ADMIN:
        return f"{program.name} needs CAP_NET_ADMIN, which the daemon does not have; {USE_THE_HELPER}"
    if os.geteuid() and server.hide_daemon_files and program.stat().st_mode & stat.S_ISUID:
        return f"{program} is setuid, which gives a child of the daemon no rights; {USE_THE_HELPER}"
    files = [Path(word) for word in command.fixed_words[1:] if word.startswith("/") and command.effect == "read"]
    denied = (access_fault(path, os.R_OK) for path in files if not os.path.isdir(path))  # noqa: PTH112
    return next(filter(None, denied), None)


def unmet(placed: SourceDocument, server: Server, root: Path) -> Iterator[Problem]:
    """What can be told with no daemon. The helper answers only the daemon, so its checks are repeated here."""
    for name, command in server.commands.items():
        problem = (
            privileged.program_fault(server, command) if server.privileged else unmet_by_daemon(server, command, root)
        )
        if problem:
            yield ("commands", name, "run"), f"{server.name}.{name}: {problem}"
    if not server.privileged:
        return
    if Path(placed.file).parent.name != privileged.FOLDER:
        yield ("privileged",), f"the helper reads only {privileged.FOLDER}; move this file there"
    else:
        try:
            privileged.find_server(root, server.name)
        except UnavailableError as error:
            yield ("privileged",), str(error)
    if problem := helper_socket_fault(paths.helper_socket()):
        yield ("privileged",), problem


def helper_socket_fault(socket: Path) -> str | None:
    if problem := access_fault(socket, os.W_OK):
        return problem
    return None if socket.is_socket() else f"there is no helper at {socket}; {START_THE_HELPER}"
