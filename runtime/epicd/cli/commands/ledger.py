"""`epicctl ledger`: the claims that research found, and its empty queries."""

from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.options import ByAgent, Id, Limit
from epicd.cli.output import AsJson, Column, fields, inline, local_time, print_json, say, show, show_table, time_column

app = typer.Typer(name="ledger", help="Inspect the claims that research found, and the queries that found nothing.")


@list_command(app)
def ledger(
    context: typer.Context,
    agent: ByAgent = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Filter by run.")] = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="Only claims with all these words.")] = None,
    contradicted: Annotated[bool, typer.Option("--contradicted", help="Only contradicted claims.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List claims, newest first."""
    found = context.obj.get("/v1/ledger", agent=agent, run=run, text=search, contradicted=contradicted, limit=limit)
    columns: list[Column] = [
        "id",
        time_column("found"),
        ("confidence", lambda claim: f"{claim['confidence']:.2f}"),
        ("cited", lambda claim: len(claim["citations"])),
        ("against", lambda claim: len(claim["contradictions"])),
        ("claim", "text"),
    ]
    show_table(found, columns, "There are no such claims.", as_json=as_json)


@app.command("show")
def show_claim(context: typer.Context, claim_id: Id, as_json: AsJson = False) -> None:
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
def empty(context: typer.Context, agent: ByAgent = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the premium queries that returned nothing, and until when each is skipped."""
    found = context.obj.get("/v1/empty-queries", agent=agent, limit=limit)
    columns: list[Column] = [
        "id",
        "agent",
        "tool",
        ("empty", "count"),
        ("skipped until", lambda one: local_time(one["skipped_until"]) or "-"),
        "query",
    ]
    show_table(found, columns, "No empty query is remembered.", as_json=as_json)


@app.command("clear-empty")
def clear_empty(
    context: typer.Context,
    entry_id: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    agent: Annotated[str | None, typer.Option(help="Clear all of this agent's queries.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Clear all queries.")] = False,
    as_json: AsJson = False,
) -> None:
    """Forget that a query returned nothing, so that it is sent again."""
    if (entry_id is not None) + (agent is not None) + every != 1:
        raise typer.BadParameter("give one of ID, --agent and --all")
    reply = context.obj.post("/v1/empty-queries/clear", id=entry_id, agent=agent, all=every)
    show(reply, f"Cleared {reply['cleared']}.", as_json=as_json)
