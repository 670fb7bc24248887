import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.options import config_folder
from epicd.cli.output import AsJson, print_json, say
from epicd.config import paths
from epicd.config.diagnostics import Diagnostic, check_state_folder
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.text import escape_controls, pluralize

_MAX_SOCKET_PATH = 107


def doctor(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(metavar="DIR", help="Checked if the daemon is down.")] = None,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="Checked if the daemon is down.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check for common set-up problems, and say how to fix each. Exits with 1 if there is a fault."""
    try:
        findings = [Diagnostic(**one) for one in context.obj.get("/v1/doctor")]
    except UnavailableError as error:
        too_long = len(os.fsencode(context.obj.path)) > _MAX_SOCKET_PATH
        fix = f"a socket's path holds {_MAX_SOCKET_PATH} bytes; choose a shorter one" if too_long else None
        findings = [
            Diagnostic("daemon", "fault", str(error), fix),
            *_check_config(config_folder(config)),
            *check_state_folder(state or paths.state_dir()),
        ]
    ok = all(one.level != "fault" for one in findings)
    if as_json:
        print_json({"ok": ok, "findings": [vars(one) for one in findings]})
    for one in () if as_json else findings:
        say(f"{one.level:<9}{one.topic:<15}{escape_controls(one.text)}")
        if one.fix:
            say(" " * 24 + escape_controls(one.fix))
    if not ok:
        raise typer.Exit(1)


def _check_config(folder: Path) -> Iterator[Diagnostic]:
    from epicd.config import bubblewrap, host_checks
    from epicd.config.files import read_files
    from epicd.policy.policy_tests import load_tested

    if not folder.is_dir():
        yield Diagnostic(
            "config", "fault", f"there is no folder {folder}", "name it with --config, or run `epicctl init`"
        )
        return
    try:
        loaded = load_tested(read_files(folder))
    except EpicdError as error:
        yield from (Diagnostic("config", "fault", line) for line in str(error).splitlines())
        return
    yield Diagnostic("config", "ok", f"{folder} has {pluralize(len(loaded.agents), 'agent')}")
    yield from (Diagnostic("config", "warning", str(warning)) for warning in loaded.warnings)
    for server in loaded.servers.values():
        if server.command and not paths.find_program(program := server.command[0], folder, server.env):
            yield Diagnostic("servers", "fault", f'{server.name}: there is no program "{program}"', "install it")
    yield from (Diagnostic("commands", "fault", str(fault)) for fault in host_checks.unmet_requirements(loaded))
    yield from (Diagnostic("triggers", "fault", str(fault)) for fault in host_checks.unreadable_logs(loaded))
    yield from bubblewrap.diagnose(loaded.servers.values())
