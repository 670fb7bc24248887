import sys
from contextlib import suppress

import typer

from epicd.cli.options import InThread, Persona, Workspace
from epicd.cli.output import say
from epicd.cli.run_progress import report_outcome
from epicd.domain.errors import EpicdError, UnavailableError


def chat(
    context: typer.Context, agent: str, thread: InThread = None, persona: Persona = None, workspace: Workspace = None
) -> None:
    """Chat with an agent, one line per turn. A turn may refer to earlier turns. Ctrl-D ends the chat."""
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
