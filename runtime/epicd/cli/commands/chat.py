import sys
from contextlib import suppress
from typing import Annotated

import typer

from epicd.cli.output import say
from epicd.cli.run_progress import Persona, Workspace, report_outcome
from epicd.domain.errors import EpicdError, UnavailableError


def chat(
    context: typer.Context,
    agent: str,
    thread: Annotated[str | None, typer.Option(metavar="ID", help="Go on with this thread.")] = None,
    persona: Persona = None,
    workspace: Workspace = None,
) -> None:
    """Talk to an agent, a line a turn. A turn may refer to earlier ones. Ctrl-D ends it."""
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            break
        if not line.strip():
            continue
        try:
            started = context.obj.post(
                "/v1/runs", agent=agent, input=line.strip(), thread=thread, persona=persona, workspace=workspace
            )
        except EpicdError as error:
            if thread is None or isinstance(error, UnavailableError) or not sys.stdin.isatty():
                raise
            say(str(error), aside=True)
            continue
        thread = started["thread"]
        with suppress(typer.Exit):
            report_outcome(context.obj, started, as_json=False, keep_waiting=False)
    if thread:
        where = f" --workspace {workspace}" if workspace else ""
        say(f"\nTo go on: epicctl chat {agent} --thread {thread}{where}", aside=True)
