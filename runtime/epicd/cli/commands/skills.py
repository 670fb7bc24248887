from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import Words
from epicd.cli.output import AsJson, Column, fields, print_json, say, show_table

app = typer.Typer(name="skills", help="List and show skills, and see which skill a request gets.")


@list_command(app)
def skills(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only the skills that this agent may use.")] = None,
    as_json: AsJson = False,
) -> None:
    """List skills, with the agents that may use them."""
    found = context.obj.get("/v1/skills", agent=agent)
    columns: list[Column] = [
        ("skill", "name"),
        ("agents", lambda one: ", ".join(one["agents"]) or "none"),
        "description",
    ]
    show_table(found, columns, "There are no skills. A skill is skills.d/NAME/SKILL.md.", as_json=as_json)


@app.command()
def show(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Show a skill's allowed tools, its steps and its text."""
    skill = context.obj.get(route("skills", name))
    if as_json:
        print_json(skill)
        return
    tools = skill["allowed_tools"]
    say(f"{skill['name']}: {skill['description']}")
    fields(
        [
            ("file", skill["file"]),
            ("agents", ", ".join(skill["agents"]) or "none"),
            ("tools", "all of the agent's" if tools is None else " ".join(tools) or "none"),
            ("chosen", skill["by_name_only"] and "only by name"),
            ("needs", skill["compatibility"]),
            ("license", skill["license"]),
            *(("metadata", f"{key}: {value}") for key, value in skill["metadata"].items()),
            *((f"step {number}", step) for number, step in enumerate(skill["steps"], 1)),
            ("files", ", ".join(skill["files"])),
        ]
    )
    say(f"\n{skill['body']}")


@app.command("route")
def route_request(context: typer.Context, agent: str, request: Words, as_json: AsJson = False) -> None:
    """Say which skill a run would get for this request, and why. Nothing runs."""
    routing = context.obj.post("/v1/skills/route", agent=agent, input=" ".join(request))
    if as_json:
        print_json(routing)
        return
    say(f"{routing['skill'] or 'No skill'}: {routing['reason']}.")
    fields((f"{one['score']:.2f}", one["skill"]) for one in routing["scores"])
