import typer

from epicd.cli.options import Folder
from epicd.cli.output import AsJson, print_json, say
from epicd.config import paths
from epicd.domain.text import escape_controls, pluralize


def check(folder: Folder = None, as_json: AsJson = False) -> None:
    """Report every fault in a configuration, and anything it needs that this machine lacks. Needs no daemon."""
    from epicd.config import host_checks
    from epicd.config.faults import ConfigError, Fault
    from epicd.config.files import misplaced_files, read_files
    from epicd.policy.policy_tests import load_tested

    files = read_files((folder or paths.config_dir()).absolute())
    try:
        if not files.contents and not files.faults:
            raise ConfigError([Fault(str(files.root), 1, "no *.d/*.yaml is here; name the folder that holds agents.d")])
        config = load_tested(files)
    except ConfigError as error:
        faults, warnings, summary = error.faults, [], []
    else:
        agents, servers = pluralize(len(config.agents), "agent"), pluralize(len(config.servers), "server")
        counts = f"{agents}, {servers}, {pluralize(len(config.policies), 'policy', 'policies')}"
        faults = list(host_checks.check_themes(config))
        warnings = [*config.warnings, *host_checks.warnings(config), *misplaced_files(files.root)]
        summary = [] if faults else [f"The configuration is good: {counts}."]
    if as_json:
        print_json({"ok": not faults, "faults": list(map(vars, faults)), "warnings": list(map(vars, warnings))})
    else:
        say("\n".join(escape_controls(str(line)) for line in (*faults, *warnings, *summary)))
    if faults:
        raise typer.Exit(1)
