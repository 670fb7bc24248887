from typing import Annotated

import typer

from epicd.cli.calls import read_arguments, schema_of
from epicd.cli.output import AsJson
from epicd.cli.run_progress import Follow, Workspace, report_outcome


def call(
    context: typer.Context,
    agent: str,
    tool: Annotated[str, typer.Argument(help="Its full name, as SERVER.TOOL.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="NAME=VALUE pairs, or one JSON object.")] = None,
    workspace: Workspace = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Make one call as an agent, through the gate, with no model."""
    given = read_arguments(arguments or (), schema_of(context.obj, tool))
    started = context.obj.post("/v1/calls", agent=agent, tool=tool, arguments=given, workspace=workspace)
    report_outcome(context.obj, started, as_json=as_json, keep_waiting=follow)
