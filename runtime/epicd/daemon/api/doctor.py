"""The usual faults of a set-up, as the running daemon sees them."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from epicd.config import bubblewrap, links
from epicd.config.files import misplaced, read_files
from epicd.config.findings import Finding, of_state_folder
from epicd.daemon.api import overview
from epicd.daemon.api.exchange import Exchange
from epicd.daemon.parts import Parts
from epicd.domain.names import did_you_mean, glob_matches
from epicd.domain.text import counted
from epicd.domain.values import Json
from epicd.store.database import Transaction


async def examine(x: Exchange) -> list[Json]:
    parts = x.parts
    findings = [
        *_of_configuration(parts),
        *await asyncio.to_thread(lambda: [*_of_files(parts), *of_state_folder(parts.state), _of_the_log(parts)]),
        *_of_servers(await overview.servers(x)),
        *await asyncio.to_thread(lambda: list(bubblewrap.findings(parts.live.regime.config.servers.values()))),
        *(_of_cluster(await parts.node.roll.view()) if parts.node else ()),
        *await asyncio.to_thread(lambda: list(islice(_of_names(parts), 20))),
        *_of_work(parts),
        *await parts.store.read(lambda tx: list(_of_what_waits(tx))),
    ]
    return [x.without_secrets(vars(one)) for one in findings]


def _of_configuration(parts: Parts) -> Iterator[Finding]:
    config, model = parts.live.regime.config, parts.planning.status
    if parts.live.error:
        yield from (Finding("config", "fault", f"a reload was refused: {one}") for one in parts.live.error.splitlines())
    else:
        yield Finding("config", "ok", f"{config.root} has {counted(len(config.agents), 'agent')}")
    yield from (Finding("config", "warning", str(warning)) for warning in config.warnings[:20])
    for server in config.servers.values():
        if not server.hide_daemon_files:
            text = f"{server.name} can read the daemon's keys and forge the audit log"
            yield Finding("servers", "warning", text, "remove its hide_daemon_files: false")
    if model.state == "failed":
        yield Finding("model", "fault", f"{model.model}: {model.detail}", "`epicctl models pull` fetches and checks it")
    else:
        yield Finding("model", "ok" if model.state == "ready" else "warning", f"{model.model} is {model.state}")


def _of_files(parts: Parts) -> Iterator[Finding]:
    root = parts.live.regime.config.root
    files = [root / name for name in read_files(root).contents]
    for path in sorted({root, *files, *(file.parent for file in files)}):
        if path.exists() and path.stat().st_mode & 0o002:
            yield Finding("config", "fault", f"any user can write to {path}, and so run programs", f"chmod o-w {path}")
    yield from (Finding("config", "warning", str(warning)) for warning in misplaced(root))


def _of_the_log(parts: Parts) -> Finding:
    if (report := parts.audit.verify()).ok:
        return Finding("audit", "ok", "the log verifies")
    return Finding("audit", "fault", f"the log does not verify: {report.error}", "see `epicctl audit verify`")


def _of_servers(servers: list[Json]) -> Iterator[Finding]:
    for one in servers:
        if one["state"] == "elsewhere":
            yield Finding("servers", "ok", f"{one['name']} is for the node {one['node']} to run")
        elif one["state"] != "ready":
            yield Finding("servers", "fault", f"{one['name']} is {one['state']}: {one['error'] or 'no answer yet'}")
        elif one["held"]:
            text = f"{one['name']} has changed {one['held']} of its tools, which are refused"
            yield Finding("servers", "fault", text, "look at them with `epicctl tools accept`")
        else:
            yield Finding("servers", "ok", f"{one['name']} offers {one['tools']} tools")


def _of_cluster(cluster: Json) -> Iterator[Finding]:
    if cluster["temporal"]:
        yield Finding("cluster", "fault", cluster["temporal"])
    for node in cluster["nodes"]:
        yield Finding("cluster", "ok" if node["state"] == "up" else "warning", f"{node['name']} is {node['state']}")
    yield from (Finding("cluster", "warning", warning) for warning in cluster["warnings"])


def _of_names(parts: Parts) -> Iterator[Finding]:
    """A misspelt tool under `deny` denies nothing. Only a daemon can tell, since it knows what each server offers."""
    for placed in parts.live.regime.config.placed:
        for path, glob in links.tools_named(placed.document):
            server, dot, _ = glob.partition(".")
            names = [offer.tool.name for offer in parts.catalog.offers(server)] if dot else []
            if names and not any(glob_matches(glob.casefold(), name.casefold()) for name in names):
                text = f'{server} offers no tool "{glob}"{did_you_mean(glob, names)}'
                yield Finding("config", "warning", str(placed.fault(path, text)))


def _of_work(parts: Parts) -> Iterator[Finding]:
    config = parts.live.regime.config
    for agent in config.agents.values():
        for tool in sorted({step.call for step in agent.steps if step.call}):
            if not parts.catalog.granted((tool,)):
                yield Finding("agents", "fault", f"{agent.name} calls {tool}, which no server offers now")
    for armed in parts.triggers.armed.values():
        if trouble := parts.triggers.trouble(armed):
            yield Finding("triggers", "fault", f"{armed.id} cannot fire: {trouble}")
        elif armed.agent not in config.agents:
            yield Finding("triggers", "fault", f"the agent of {armed.id} is gone", "`epicctl automations delete`")
        elif armed.trigger.file and not (folder := (config.root / armed.trigger.file).parent).is_dir():
            yield Finding("triggers", "warning", f"{armed.id} watches {folder}, which is not there")
        elif armed.trigger.webhook and not config.runtime.webhooks.listen:
            yield Finding("triggers", "warning", f"{armed.id} is reached only on the socket", "set webhooks.listen")
    if parts.triggers.armed and not config.runtime.notifications:
        text = "agents run by themselves, and nobody is told when one needs a person"
        yield Finding("notifications", "warning", text, "add notifications to the Runtime")
    for name, trouble in parts.post.trouble.items():
        yield Finding("notifications", "fault", f"cannot notify {name}: {trouble}", "`epicctl notifications test`")
    for name, trouble in parts.upkeep.sinks.trouble.items():
        yield Finding("audit", "fault", f"the sink {name} is behind, and the log is not pruned past it: {trouble}")
    if trouble := parts.upkeep.exporter.trouble:
        yield Finding("telemetry", "fault", f"cannot send telemetry: {trouble}")


def _of_what_waits(tx: Transaction) -> Iterator[Finding]:
    for pause in tx.pauses.all():
        yield Finding("pauses", "warning", f"{pause.actor} has paused {pause.agent}", "`epicctl resume`")
    for run in tx.calls.in_doubt()[:20]:
        yield Finding("runs", "warning", f"{run} has a call whose outcome is unknown", "`epicctl runs resolve`")
