from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.options import Id, Limit, Workspace
from epicd.cli.output import AsJson, Column, show, show_table, time_column

app = typer.Typer(name="memory")
Agent = Annotated[str, typer.Argument(help="The agent whose memory to use.")]
_COLUMNS: list[Column] = [
    time_column("saved", "saved_at"),
    ("from", lambda memory: memory["source"].get("run") or memory["source"]["user"]),
    ("trust", lambda memory: memory["trust"].partition("_")[0]),
    ("text", lambda memory: "; ".join(memory["text"].splitlines())),
]


@app.callback(invoke_without_command=True)
def memory(context: typer.Context, as_json: AsJson = False) -> None:
    """List, save, recall and delete agents' memories."""
    if not context.invoked_subcommand:
        list_memories(context, as_json=as_json)


@app.command("list")
def list_memories(
    context: typer.Context,
    agent: Annotated[str | None, typer.Argument(help="Filter by agent.")] = None,
    named: Annotated[str | None, typer.Option("--agent", help="The same as the AGENT argument.")] = None,
    workspace: Annotated[str | None, typer.Option(help="Filter by workspace.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List memories, newest first."""
    found = context.obj.get("/v1/memories", agent=agent or named, workspace=workspace, limit=limit)
    show_table(found, ["id", "agent", "workspace", "uses", *_COLUMNS], "There are no memories.", as_json=as_json)


@app.command()
def save(
    context: typer.Context,
    agent: Agent,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to remember.")],
    importance: Annotated[
        float | None, typer.Option(min=0, max=1, help="From 0 to 1; the default is 0.5. At 1, the memory never fades.")
    ] = None,
    untrusted: Annotated[bool, typer.Option("--untrusted", help="Mark the text as external, such as a log.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Save a memory for an agent."""
    details = {"text": " ".join(words), "importance": importance, "untrusted": untrusted}
    saved = context.obj.post("/v1/memories", agent=agent, workspace=workspace, **details)
    text = f"{'Merged with' if saved['saves'] > 1 else 'Saved'} {saved['id']} ({saved['trust']}): {saved['text']}"
    show(saved, text, as_json=as_json)


@app.command()
def recall(
    context: typer.Context,
    agent: Agent,
    words: Annotated[list[str], typer.Argument(metavar="QUERY", help="What to search for.")],
    limit: Annotated[int, typer.Option(min=1, help="How many to list, best first.")] = 5,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Print the memories that the agent would recall for a query."""
    found = context.obj.post(
        "/v1/memories/recall", agent=agent, workspace=workspace, query=" ".join(words), limit=limit
    )
    columns: list[Column] = ["id", ("score", lambda memory: f"{memory['score']:.2f}"), *_COLUMNS]
    show_table(found, columns, "No memory matches.", as_json=as_json)


@app.command()
def delete(context: typer.Context, memory_id: Id, as_json: AsJson = False) -> None:
    """Delete a memory. Runs that have recalled it keep their copy."""
    show(context.obj.delete(route("memories", memory_id)), f"Deleted {memory_id}.", as_json=as_json)
