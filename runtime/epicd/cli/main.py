"""`epicctl`."""

import os
import sys
from collections.abc import Callable
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import ControlClient, default_socket
from epicd.cli.commands import (
    adapters,
    agents,
    approvals,
    artifacts,
    audit,
    automations,
    backup,
    batch,
    calendar,
    call,
    chat,
    check,
    console,
    demo,
    doctor,
    evaluate,
    files,
    init,
    jobs,
    knowledge,
    ledger,
    mcp,
    memory,
    models,
    notifications,
    pause,
    plan,
    policy,
    reload,
    research,
    reviews,
    run,
    runs,
    sample_server,
    servers,
    skills,
    status,
    store,
    threads,
    tokens,
    tools,
    triggers,
    usage,
    wait,
    workspaces,
)
from epicd.cli.output import print_json, say
from epicd.domain.errors import EpicdError

app = typer.Typer(name="epicctl", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS: dict[str, Callable[..., None]] = {
    "init": init.init,
    "check": check.check,
    "demo": demo.demo,
    "status": status.status,
    "wait": wait.wait,
    "reload": reload.reload,
    "run": run.run,
    "chat": chat.chat,
    "call": call.call,
    "research": research.research,
    "mcp": mcp.mcp,
    "console": console.console,
    "plan": plan.plan,
    "eval": evaluate.evaluate,
    "approvals": approvals.approvals,
    "approve": approvals.approve,
    "deny": approvals.deny,
    "pause": pause.pause,
    "resume": pause.resume,
    "usage": usage.usage,
    "doctor": doctor.doctor,
    "backup": backup.backup,
    "restore": backup.restore,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
_WORK = (agents, runs, threads, triggers, automations, jobs, reviews, notifications, batch, files)
_KEPT = (knowledge, memory, skills, ledger, workspaces, artifacts, calendar)
for group in (*_WORK, *_KEPT, servers, adapters, tools, policy, tokens, audit, store, models, sample_server):
    app.add_typer(group.app)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"epicctl {version('epicd')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The daemon's socket; or set EPICD_SOCKET.")
    ] = None,
    _: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Drive epicd: run agents, approve their calls, and check the audit log."""
    context.obj = ControlClient(socket or default_socket())


def _keep_only_what_is_asked(words: list[str]) -> None:
    """Typer would otherwise build every command's parser at each start, which is a third of a short command's time."""
    name = next(iter(words[2:] if words[:1] == ["--socket"] else words), None)
    commands = [one for one in app.registered_commands if one.name == name]
    groups = [one for one in app.registered_groups if one.typer_instance and one.typer_instance.info.name == name]
    if commands or groups:
        app.registered_commands, app.registered_groups = commands, groups


def main() -> None:
    _keep_only_what_is_asked(sys.argv[1:])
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
