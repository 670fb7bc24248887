from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from epicd.cli.client import ControlClient
from epicd.cli.options import Folder, config_folder
from epicd.cli.output import AsJson, print_json, say
from epicd.domain.errors import EpicdError
from epicd.domain.text import escape_controls, pluralize

if TYPE_CHECKING:
    from epicd.config.faults import Fault
    from epicd.config.snapshot import Snapshot

_DAEMON_SECONDS = 5


def check(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Report every fault in a configuration, and anything it needs that this machine lacks. Needs no daemon."""
    from epicd.config import host_checks
    from epicd.config.faults import ConfigError, Fault
    from epicd.config.files import misplaced_files, read_files
    from epicd.policy.policy_tests import load_tested

    files = read_files(config_folder(folder))
    try:
        if not files.contents and not files.faults:
            raise ConfigError([Fault(str(files.root), 1, "no *.d/*.yaml is here; name the folder that holds agents.d")])
        config = load_tested(files)
    except ConfigError as error:
        faults, warnings, summary, unchecked = error.faults, [], [], list[str]()
    else:
        agents, servers = pluralize(len(config.agents), "agent"), pluralize(len(config.servers), "server")
        counts = f"{agents}, {servers}, {pluralize(len(config.policies), 'policy', 'policies')}"
        listed, unchecked = _check_listed_tools(context.obj, config)
        faults = [*host_checks.check_themes(config), *(one for one in listed if not one.is_warning)]
        warnings = [*config.warnings, *host_checks.warnings(config), *misplaced_files(files.root)]
        warnings += [one for one in listed if one.is_warning]
        summary = [] if faults else [f"The configuration is good: {counts}."]
    if as_json:
        found = {"faults": list(map(vars, faults)), "warnings": list(map(vars, warnings))}
        print_json({"ok": not faults, **found, "unchecked_servers": unchecked})
    else:
        say("\n".join(escape_controls(str(line)) for line in (*faults, *warnings, *summary)))
        if unchecked:
            say(f"Calls to {', '.join(unchecked)} are checked once a running daemon has listed the tools.", aside=True)
    if faults:
        raise typer.Exit(1)


def _check_listed_tools(client: ControlClient, config: "Snapshot") -> tuple[list["Fault"], list[str]]:
    """Returns the faults, and the servers whose tools are not known. Asks a daemon if there is one."""
    from epicd.config.call_checks import listed_faults, unchecked_servers
    from epicd.config.snapshot import without_secrets

    listings = {}
    if unchecked_servers(config.placed, {}):
        with suppress(EpicdError):
            listings = ControlClient(client.path, _DAEMON_SECONDS).get("/v1/tools/listings")
    faults = [without_secrets(config.secrets, one) for one in listed_faults(config.placed, listings)]
    return sorted(faults), unchecked_servers(config.placed, listings)
