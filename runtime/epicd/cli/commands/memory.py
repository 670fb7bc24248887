from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.output import AsJson, local_time, print_json, show, table
from epicd.domain.values import Json

app = typer.Typer(name="memory")
Agent = Annotated[str, typer.Argument(help="Whose memory.")]
Workspace = Annotated[str | None, typer.Option(help="One of the agent's other workspaces.")]


@app.callback(invoke_without_command=True)
def memory(context: typer.Context, as_json: AsJson = False) -> None:
    """List, save, recall and delete what agents remember."""
    if not context.invoked_subcommand:
        list_memories(context, as_json=as_json)


@app.command("list")
def list_memories(
    context: typer.Context,
    agent: Annotated[str | None, typer.Argument(help="Only this agent's.")] = None,
    named: Annotated[str | None, typer.Option("--agent", help="The same, as other lists take it.")] = None,
    workspace: Annotated[str | None, typer.Option(help="Only this workspace's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many, newest first.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List memories, newest first."""
    found = context.obj.get("/v1/memories", agent=agent or named, workspace=workspace, limit=limit)
    if as_json:
        print_json(found)
        return
    rows = ((one["id"], one["agent"], one["workspace"], one["uses"], *_cells(one)) for one in found)
    table(("id", "agent", "workspace", "uses", "saved", "from", "trust", "text"), rows, empty="There are no memories.")


@app.command()
def save(
    context: typer.Context,
    agent: Agent,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to remember.")],
    importance: Annotated[
        float | None, typer.Option(min=0, max=1, help="From 0 to 1; 0.5 by default. At 1 it never fades.")
    ] = None,
    untrusted: Annotated[bool, typer.Option("--untrusted", help="The text came from outside, as a log does.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Give an agent something to remember."""
    saved = context.obj.post(
        "/v1/memories",
        agent=agent,
        workspace=workspace,
        text=" ".join(words),
        importance=importance,
        untrusted=untrusted,
    )
    said = f"{'Merged with' if saved['saves'] > 1 else 'Saved'} {saved['id']} ({saved['trust']}): {saved['text']}"
    show(saved, said, as_json=as_json)


@app.command()
def recall(
    context: typer.Context,
    agent: Agent,
    words: Annotated[list[str], typer.Argument(metavar="QUERY", help="What it should be about.")],
    limit: Annotated[int, typer.Option(min=1, help="How many, best first.")] = 5,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Print the memories that bear on a query, as the agent would recall them."""
    found = context.obj.post(
        "/v1/memories/recall", agent=agent, workspace=workspace, query=" ".join(words), limit=limit
    )
    if as_json:
        print_json(found)
        return
    rows = ((one["id"], f"{one['score']:.2f}", *_cells(one)) for one in found)
    table(("id", "score", "saved", "from", "trust", "text"), rows, empty="No memory bears on that.")


@app.command()
def delete(
    context: typer.Context, memory_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False
) -> None:
    """Delete a memory. Runs that have recalled it keep their copy."""
    show(context.obj.delete(route("memories", memory_id)), f"Deleted {memory_id}.", as_json=as_json)


def _cells(one: Json) -> tuple[str, ...]:
    source = one["source"].get("run") or one["source"]["user"]
    return local_time(one["saved_at"]), source, one["trust"].partition("_")[0], "; ".join(one["text"].splitlines())
