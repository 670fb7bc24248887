"""Builds the sandbox specification for a stdio MCP server. This blocks briefly."""

import os
import shutil
from pathlib import Path

from epicd.config.documents.server import Server
from epicd.config.paths import program_path
from epicd.domain.runs import DEFAULT_WORKSPACE
from epicd.tools.path_guard import PathGuard
from epicd.tools.sandbox.options import SandboxSpec
from epicd.tools.sandbox.view import python_parts, view_of


def sandbox_spec(places: PathGuard, server: Server, found: Path, longest_line: int) -> SandboxSpec:
    """`found` is the program as resolved outside the sandbox. The server sees the files that its settings name."""
    assert server.command and server.sandbox
    folder, root = places.current().config.root, places.root(server, DEFAULT_WORKSPACE)
    plain = view_of(places, root, server.sandbox)
    needed: list[Path] = []

    def placed(word: str) -> str:
        """The server starts in its root, so a path relative to the configuration folder is made absolute."""
        option, sign, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not os.path.isfile(path := os.path.normpath(folder / value)):  # noqa: PTH113
            return word
        needed.append(Path(path))
        return f"{option}{sign}{path}"

    # A version manager's shim, early on PATH, would need all of its home folder.
    seen = os.pathsep.join(one for one in server.env.get("PATH", program_path()).split(":") if plain.sees(Path(one)))
    name, *arguments = server.command
    program = Path(os.path.normpath(("/" not in name and shutil.which(name, path=seen)) or found))
    if not plain.sees(program) or program in plain.masked:
        environment = program.parent.parent
        needed += python_parts(environment) if (environment / "pyvenv.cfg").exists() else [program]
    command = [str(program), *map(placed, arguments)]
    env = {name: placed(value) for name, value in server.env.items()}
    unseen = [path for path in needed if path in plain.masked or not plain.sees(path)]
    view = view_of(places, root, server.sandbox, unseen)
    return SandboxSpec(command, view, server.sandbox, env=env, longest_line=longest_line)
