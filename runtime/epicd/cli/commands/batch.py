"""`epicctl batch`: OpenAI's Batch API."""

import json
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import route
from epicd.cli.options import Id
from epicd.cli.output import AsJson, print_json, show
from epicd.cli.uploads import list_uploads, print_disclosure
from epicd.domain.cloud import MAX_BATCH_ID, MAX_BATCH_INPUT, MAX_BATCH_ITEMS
from epicd.domain.errors import EpicdError, InvalidError
from epicd.domain.values import value_fault

app = typer.Typer(name="batch", no_args_is_help=True, help="Send half-price batches to OpenAI. No tool is called.")


@app.command()
def submit(
    context: typer.Context,
    agent: str,
    file: Annotated[Path, typer.Argument(help='JSON lines of {"input"}, each with an optional "id" and "data".')],
    as_json: AsJson = False,
) -> None:
    """Send a batch, filtered by the agent's disclosure setting, and print its id."""
    from epicd.cli.eval_cases import json_lines
    from epicd.config.faults import ConfigError, Fault

    items = []
    for line, item in json_lines(file):
        has_input = isinstance(item, dict) and isinstance(item.get("input"), str)
        if not has_input or item.keys() - {"id", "input", "data"}:
            raise ConfigError([Fault(str(file), line, 'an item has "input", as text, and may have "id" and "data"')])
        if problem := value_fault(item) or (not item["input"] and "has an empty input"):
            raise ConfigError([Fault(str(file), line, f"this item {problem}")])
        items.append(item | {"id": str(item.get("id", line))})
        for key, limit in (("id", MAX_BATCH_ID), ("input", MAX_BATCH_INPUT)):
            if len(items[-1][key]) > limit:
                raise ConfigError([Fault(str(file), line, f"this item's {key} is over {limit:,} characters long")])
    if not items:
        raise InvalidError(f'{file} has no items; write one on each line, such as {{"input": "Is this alert real?"}}')
    if len(items) > MAX_BATCH_ITEMS:
        raise InvalidError(f"{file} has {len(items):,} items, and a batch takes {MAX_BATCH_ITEMS:,}; split the file")
    batch = context.obj.post("/v1/batches", agent=agent, name=file.name, items=items)
    show(batch, batch["id"], as_json=as_json)


@app.command("list")
def list_batches(context: typer.Context, as_json: AsJson = False) -> None:
    """List batches with their last known state."""
    list_uploads(context.obj.get("/v1/batches"), as_json=as_json)


@app.command()
def status(context: typer.Context, batch_id: Id, as_json: AsJson = False) -> None:
    """Fetch a batch's current state from OpenAI."""
    batch = context.obj.get(route("batches", batch_id))
    show(batch, batch["state"], as_json=as_json)


@app.command()
def results(context: typer.Context, batch_id: Id, as_json: AsJson = False) -> None:
    """Print a batch's answers as JSON lines, in input order, with placeholders restored."""
    batch = context.obj.get(route("batches", batch_id))
    if batch["results"] is None:
        raise EpicdError(f"{batch_id} has not ended: it is {batch['state']}")
    if as_json:
        print_json(batch["results"])
    else:
        print("\n".join(map(json.dumps, batch["results"])))


@app.command()
def disclosure(context: typer.Context, batch_id: Id, as_json: AsJson = False) -> None:
    """Print exactly what was sent."""
    print_disclosure(context.obj.get(route("batches", batch_id, "disclosure")), as_json=as_json)


@app.command()
def cancel(context: typer.Context, batch_id: Id, as_json: AsJson = False) -> None:
    """Cancel a batch. The answers that are finished can still be fetched."""
    batch = context.obj.post(route("batches", batch_id, "cancel"))
    show(batch, batch["state"], as_json=as_json)
