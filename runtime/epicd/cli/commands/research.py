from typing import Annotated, Literal

import typer

from epicd.cli.client import route
from epicd.cli.options import Expires, Follow, Scopes, Workspace
from epicd.cli.output import AsJson, print_json, say
from epicd.cli.run_progress import follow_run, report_outcome
from epicd.domain.values import Json

ResearchTier = Literal["fast", "high", "deep"]


def research(
    context: typer.Context,
    question: Annotated[list[str], typer.Argument(help='In plain words, or with AND, OR, NOT, ( ) and "phrases".')],
    agent: Annotated[str | None, typer.Option(help="Required if several agents can research.")] = None,
    tier: Annotated[
        ResearchTier | None, typer.Option(case_sensitive=False, help="The research depth. Default: the agent's tier.")
    ] = None,
    max_cost: Annotated[float | None, typer.Option(min=0, help="The cost limit, in US dollars.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the queries, and send none.")] = False,
    engine: Annotated[str | None, typer.Option(help="Print the queries for this engine, and send none.")] = None,
    workspace: Workspace = None,
    keep_waiting: Follow = False,
    scopes: Scopes = None,
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Research a question in local knowledge, then cheap sources, then premium ones, until confident enough."""
    client, asked = context.obj, {"question": " ".join(question), "agent": agent, "tier": tier}
    if dry_run or engine:
        _show_queries(client.post("/v1/research/queries", **asked, engine=engine), as_json)
        return
    limits = {"max_cost": max_cost, "scopes": scopes or None, "expires": expires}
    run = client.post("/v1/research", **asked, **limits, workspace=workspace)
    if as_json:
        if keep_waiting:
            follow_run(client, run["id"], None, keep_waiting=True, quiet=True)
        while (run := client.get(route("research", run["id"]), wait=60))["state"] in ("queued", "running"):
            pass
    report_outcome(client, run, as_json=as_json, keep_waiting=keep_waiting and not as_json)


def _show_queries(reply: Json, as_json: bool) -> None:
    queries = reply["queries"]
    if as_json:
        print_json(reply)
    else:
        for one in queries:
            text = one["query"] or f"cannot be asked: {one['problem']}"
            say(f"{one['tool'] or one['engine']}, {one['side']}: {text}")
        if not queries:
            say(f"The {reply['tier']} tier has no source to ask, so only local knowledge would be searched.")
        for warning in dict.fromkeys([*reply["warnings"], *(text for one in queries for text in one["warnings"])]):
            say(f"Warning: {warning}", aside=True)
    if any(one["problem"] for one in queries):
        raise typer.Exit(1)
