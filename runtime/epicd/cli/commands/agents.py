import typer

from epicd.cli.groups import list_command
from epicd.cli.output import AsJson, Column, show_table

app = typer.Typer(name="agents", help="List the agents that you may use.")


@list_command(app)
def agents(context: typer.Context, as_json: AsJson = False) -> None:
    """List the agents that you may use."""
    found = context.obj.get("/v1/agents")
    columns: list[Column] = [
        "name",
        ("driven by", lambda agent: "playbook" if agent["steps"] else "planner"),
        ("tools", lambda agent: " ".join(agent["tools"]) or "none"),
        "description",
    ]
    show_table(found, columns, "There are no agents.", as_json=as_json)
