from typing import Annotated, Literal

import typer

from epicd.cli.output import AsJson, print_json, table


def agents(
    context: typer.Context,
    _: Annotated[Literal["list"], typer.Argument(metavar="list", hidden=True)] = "list",
    as_json: AsJson = False,
) -> None:
    """List the agents that you may use."""
    found = context.obj.get("/v1/agents")
    if as_json:
        print_json(found)
        return
    rows = (
        (one["name"], "playbook" if one["steps"] else "planner", " ".join(one["tools"]) or "none", one["description"])
        for one in found
    )
    table(("name", "driven by", "tools", "description"), rows, empty="There are no agents.")
