import typer

from epicd.cli.calls import read_arguments, schema_of
from epicd.cli.options import Follow, FullToolName, ToolArguments, Workspace
from epicd.cli.output import AsJson
from epicd.cli.run_progress import report_outcome


def call(
    context: typer.Context,
    agent: str,
    tool: FullToolName,
    arguments: ToolArguments = None,
    workspace: Workspace = None,
    follow: Follow = False,
    as_json: AsJson = False,
) -> None:
    """Make one call as an agent, through the gate, with no model."""
    given = read_arguments(arguments or (), schema_of(context.obj, tool))
    started = context.obj.post("/v1/calls", agent=agent, tool=tool, arguments=given, workspace=workspace)
    report_outcome(context.obj, started, as_json=as_json, keep_waiting=follow)
