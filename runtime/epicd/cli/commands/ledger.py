from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.output import AsJson, fields, inline, local_time, print_json, say, show, table

app = typer.Typer(name="ledger")
Agent = Annotated[str | None, typer.Option(help="Only this agent's.")]
Limit = Annotated[int, typer.Option(min=1, help="How many, newest first.")]


@app.callback(invoke_without_command=True)
def ledger(
    context: typer.Context,
    agent: Agent = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's.")] = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="Only those with all these words.")] = None,
    contradicted: Annotated[bool, typer.Option("--contradicted", help="Only those that another contradicts.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the claims that research has found, and the queries that find nothing."""
    if context.invoked_subcommand:
        return
    found = context.obj.get("/v1/ledger", agent=agent, run=run, text=search, contradicted=contradicted, limit=limit)
    if as_json:
        print_json(found)
        return
    rows = (
        (
            one["id"],
            local_time(one["created_at"]),
            f"{one['confidence']:.2f}",
            len(one["citations"]),
            len(one["contradictions"]),
            one["text"],
        )
        for one in found
    )
    table(("id", "found", "confidence", "cited", "against", "claim"), rows, empty="There are no such claims.")


app.command("list", help="List claims, newest first.")(ledger)


@app.command("show")
def show_claim(
    context: typer.Context, claim_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False
) -> None:
    """Print a claim with its citations and contradictions."""
    claim = context.obj.get(route("ledger", claim_id))
    if as_json:
        print_json(claim)
        return
    say(inline(claim["text"]))
    found = f"{local_time(claim['created_at'])}, by {claim['agent']} in {claim['run']}"
    fields([("confidence", f"{claim['confidence']:.2f}"), ("question", claim["question"]), ("found", found)])
    for one in claim["citations"]:
        say(f"\nCited from {one['source']}, with authority {one['authority']:.2f} and freshness {one['freshness']:.2f}")
        fields((name, one[name]) for name in ("title", "location", "date", "quote"))
    for one in claim["contradictions"]:
        say(f"\nContradicts {one['claim']} of {one['run']}: {one['why']}")
        fields([("claim", one["text"])])


@app.command()
def empty(context: typer.Context, agent: Agent = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the premium queries that have come back empty, and until when each is skipped."""
    found = context.obj.get("/v1/empty-queries", agent=agent, limit=limit)
    if as_json:
        print_json(found)
        return
    rows = (
        (one["id"], one["agent"], one["tool"], one["count"], local_time(one["skipped_until"]) or "-", one["query"])
        for one in found
    )
    table(("id", "agent", "tool", "empty", "skipped until", "query"), rows, empty="No empty query is remembered.")


@app.command("clear-empty")
def clear_empty(
    context: typer.Context,
    entry_id: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    agent: Annotated[str | None, typer.Option(help="All of this agent's.")] = None,
    every: Annotated[bool, typer.Option("--all", help="All of them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Forget that a query came back empty, so that it is sent again."""
    if (entry_id is not None) + (agent is not None) + every != 1:
        raise typer.BadParameter("give one of ID, --agent and --all")
    reply = context.obj.post("/v1/empty-queries/clear", id=entry_id, agent=agent, all=every)
    show(reply, f"Cleared {reply['cleared']}.", as_json=as_json)
