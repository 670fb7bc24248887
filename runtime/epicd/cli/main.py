"""The entry point of `epicctl`, and its list of commands."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import ControlClient, default_socket
from epicd.cli.output import print_json, say
from epicd.domain.errors import EpicdError

# In the order of `epicctl --help`. Each is in the file of its name under commands/, unless _FILES names another.
_COMMANDS = (
    "init packs check test demo status wait reload run chat call research mcp console plan eval approvals approve deny "
    "correct pause resume usage doctor backup restore agents runs undos threads triggers automations jobs reviews "
    "notifications batch files knowledge memory state skills ledger workspaces artifacts calendar servers adapters "
    "tools policy tokens audit store models sample-server"
).split()
_FILES = {
    "eval": "evaluate",
    "approve": "approvals",
    "deny": "approvals",
    "correct": "approvals",
    "resume": "pause",
    "restore": "backup",
}


def build_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    """A file defines `app` for a group of subcommands, or else a function named for the command or the file."""
    app = typer.Typer(name="epicctl", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in commands:
        file = _FILES.get(name, name.replace("-", "_"))
        defined = vars(import_module(f"epicd.cli.commands.{file}"))
        if "app" in defined:
            app.add_typer(defined["app"])
        else:
            app.command(name)(defined.get(name) or defined[file])
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"epicctl {version('epicd')}")
        raise typer.Exit


def _options(
    context: typer.Context,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The daemon's socket; or set EPICD_SOCKET.")
    ] = None,
    _: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Control epicd: run agents, approve their calls, and check the audit log."""
    context.obj = ControlClient(socket or default_socket())


def main() -> None:
    # Build only the command that was asked for: building them all takes a third of a short command's time.
    words = sys.argv[3:] if sys.argv[1:2] == ["--socket"] else sys.argv[1:]
    app = build_app(words[:1] if words and words[0] in _COMMANDS else _COMMANDS)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (EpicdError, OSError) as error:
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        if "--json" in sys.argv:
            print_json({"error": {"message": message}})
        say(f"epicctl: {message}", aside=True)
        sys.exit(1)
