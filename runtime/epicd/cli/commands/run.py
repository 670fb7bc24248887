from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.input_files import read_value
from epicd.cli.options import Endpoints, Expires, Follow, InThread, OptionalWords, Persona, Scopes, Workspace
from epicd.cli.output import AsJson, say
from epicd.cli.run_progress import report_outcome
from epicd.cli.uploads import encode_file
from epicd.domain.decoding import parse_json

_EVENT_HELP = "A playbook's `event`: a file of JSON or YAML, `-` for stdin, or a JSON object itself."


def run(
    context: typer.Context,
    agent: str,
    request: OptionalWords = None,
    attach: Annotated[list[Path] | None, typer.Option(help="A text file, PDF or image. May be repeated.")] = None,
    event: Annotated[str | None, typer.Option(metavar="FILE", help=_EVENT_HELP)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Send only reads, and show each change.")] = False,
    thread: InThread = None,
    persona: Persona = None,
    workspace: Workspace = None,
    test: Annotated[bool, typer.Option("--test", help="Store no thread. Calls are still real.")] = False,
    follow: Follow = False,
    scopes: Scopes = None,
    endpoints: Endpoints = None,
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Send a request to an agent. Progress goes to stderr and the answer to stdout."""
    limits = {"scopes": scopes or None, "endpoints": endpoints or None, "expires": expires}
    setting = {
        "thread": thread,
        "persona": persona,
        "workspace": workspace,
        "test": test,
        "event": event
        and (parse_json(event, "--event") if event.lstrip().startswith("{") else read_value(Path(event))),
        "dry_run": dry_run or None,
        "attachments": [encode_file(file) for file in attach or ()],
    }
    if request and any(one["name"] == agent and not one["reads_input"] for one in context.obj.get("/v1/agents")):
        say(f"warning: {agent} follows a playbook that does not read the request", aside=True)
    started = context.obj.post("/v1/runs", agent=agent, input=" ".join(request or ()), **setting, **limits)
    report_outcome(context.obj, started, as_json=as_json, keep_waiting=follow)
