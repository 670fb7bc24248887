"""Options and arguments that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from epicd.config import paths
from epicd.domain import times


def config_folder(given: Path | None) -> Path:
    """By default the user's own folder if there is one, else the service's."""
    own = paths.config_dir()
    return (given or (paths.SERVICE_CONFIG if not own.exists() and paths.SERVICE_CONFIG.exists() else own)).absolute()


def parse_time(text: str | None) -> str | None:
    """`2h` means two hours ago. A date or time with no offset is local."""
    if text is None:
        return None
    try:
        return times.after(-times.parse_duration(text))
    except ValueError:
        pass
    try:
        return times.stamp(datetime.fromisoformat(text.upper()))
    except (ValueError, OverflowError):
        raise BadParameter(f"{text!r} is neither an age, such as 2h, nor a time, such as 2026-03-02T09:00") from None


Id = Annotated[str, Argument(metavar="ID")]
Folder = Annotated[Path | None, Argument(metavar="DIR", help="A configuration folder. The default is the daemon's.")]
Words = Annotated[list[str], Argument(help="The request, in plain words.")]
OptionalWords = Annotated[list[str] | None, Argument(help="The request, in plain words. A playbook may not need one.")]
FullToolName = Annotated[str, Argument(help="The tool's full name, as SERVER.TOOL.")]
ToolArguments = Annotated[list[str] | None, Argument(help="NAME=VALUE pairs, or one JSON object.")]
Reason = Annotated[str | None, Option("--reason", "-r", help="A reason to record in the audit log.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file, not to stdout.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]

# For lists.
ByAgent = Annotated[str | None, Option(help="Filter by agent.")]
ByState = Annotated[str | None, Option(help="Filter by state, such as completed.")]
Limit = Annotated[int, Option(min=1, help="How many to list, newest first.")]
Since = Annotated[str | None, Option(callback=parse_time, help="The start: an age such as 2h, or a date or time.")]
Until = Annotated[str | None, Option(callback=parse_time, help="The end, in the same form.")]

# For commands that start a run.
Follow = Annotated[bool, Option("--follow", "-f", help="Keep waiting while the run waits for a person.")]
Scopes = Annotated[list[str] | None, Option("--scope", help="Limit the run to these tools. May be repeated.")]
Endpoints = Annotated[list[str] | None, Option("--endpoint", help="Limit the run to these URLs. May be repeated.")]
Expires = Annotated[str | None, Option(help="How long after its start the run may make calls, such as 10m.")]
InThread = Annotated[str | None, Option(metavar="ID", help="Continue this thread.")]
Persona = Annotated[str | None, Option(help="Write the answer as this persona instead of the agent's own.")]
Workspace = Annotated[str | None, Option(metavar="NAME", help="Use one of the agent's `other_workspaces`.")]
