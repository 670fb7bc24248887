import typer

from epicd.cli.output import AsJson, print_json, table

app = typer.Typer(name="agents")


@app.callback(invoke_without_command=True)
def agents(context: typer.Context, as_json: AsJson = False) -> None:
    """List the agents that you may use."""
    if context.invoked_subcommand:
        return
    found = context.obj.get("/v1/agents")
    if as_json:
        print_json(found)
        return
    rows = (
        (one["name"], "playbook" if one["steps"] else "planner", " ".join(one["tools"]) or "none", one["description"])
        for one in found
    )
    table(("name", "driven by", "tools", "description"), rows, empty="There are no agents.")


app.command("list")(agents)
