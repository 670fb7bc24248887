from collections import Counter
from collections.abc import Iterator

import typer

from epicd.cli.output import AsJson, fields, local_time, print_json, say
from epicd.domain.values import Json


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show whether the daemon is ready, and what needs attention."""
    now = context.obj.get("/v1/status")
    if as_json or "config" not in now:
        print_json(now)
        return
    config, model, pending = now["config"], now["model"], now["pending"]
    states = Counter(server["state"] for server in now["servers"])
    up = f"{states['ready']} of {states.total() - states['elsewhere']} up"
    up += f", {states['elsewhere']} on other nodes" if states["elsewhere"] else ""
    say(f"epicd {now['version']} is {'ready' if now['ready'] else 'not ready'}")
    fields(
        [
            ("config", f"{config['path']}, generation {config['generation']}"),
            *(("refused", line) for line in (config["error"] or "").splitlines()),
            *(("", warning) for warning in config["warnings"]),
            *(_cluster_fields(now["cluster"]) if "cluster" in now else ()),
            ("store", now.get("store", {}).get("error")),
            ("model", f"{model['model']}: {model['state']}"),
            ("", model["detail"]),
            ("servers", f"{up}, {sum(one['tools'] for one in now['servers'])} tools"),
            *(("", f"{one['name']} is {one['state']}: {one['error']}") for one in now["servers"] if one["error"]),
            *(("", f"{one['name']} has changed {one['held']} of its tools") for one in now["servers"] if one["held"]),
            *(_telemetry_fields(now["telemetry"]) if "telemetry" in now else ()),
            ("pending", f"{pending['approvals']} to approve, {pending['reviews']} to review"),
            *(("paused", _describe_pause(one)) for one in now["pauses"]),
            ("you", f"{now['you']['user']} ({now['you']['role']})"),
        ]
    )


def _describe_pause(pause: Json) -> str:
    reason = f": {pause['reason']}" if pause["reason"] else ""
    return f"{pause['agent']}, by {pause['actor']} at {local_time(pause['since'])}{reason}"


def _telemetry_fields(telemetry: Json) -> Iterator[tuple[str, str]]:
    yield "telemetry", f"failing: {telemetry['error']}" if telemetry["error"] else "on"
    if telemetry["dropped"]:
        cause = "" if telemetry["error"] else f", last because {telemetry['last_refusal']}"
        yield "", f"{telemetry['dropped']:,} dropped{cause}"


def _cluster_fields(cluster: Json) -> Iterator[tuple[str, str]]:
    for index, node in enumerate(cluster["nodes"]):
        this = " (this one)" if node["name"] == cluster["node"] else ""
        config = f", config {node['config']}" if node["config"] else ""
        yield "" if index else "nodes", f"{node['name']}{this}: {node['state']}, {node['runs']} active runs{config}"
    for warning in filter(None, (cluster["temporal"], *cluster["warnings"])):
        yield "warning", warning
