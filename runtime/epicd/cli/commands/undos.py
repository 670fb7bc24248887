from typing import Annotated

import typer

from epicd.cli.options import Limit
from epicd.cli.output import AsJson, say
from epicd.cli.run_details import show_undos


def undos(
    context: typer.Context,
    state: Annotated[str | None, typer.Option(help="Filter by state, such as failed or done.")] = None,
    limit: Limit = 50,
    before: Annotated[str | None, typer.Option(metavar="ID", help="List those older than this undo.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the changes that still stand, each with its undo and when that is due."""
    found = context.obj.get("/v1/undos", state=state and state.lower(), limit=limit, before=before)
    show_undos(found, f"No undo is {state.lower() if state else 'outstanding'}.", as_json=as_json)
    if len(found) == limit and not as_json:
        say(f"For older ones, add --before {found[-1]['id']}", aside=True)
