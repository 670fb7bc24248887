"""`epicctl files`: files stored at OpenAI, not a workspace's files."""

from pathlib import Path

import typer

from epicd.cli.client import route
from epicd.cli.options import Id
from epicd.cli.output import AsJson, show
from epicd.cli.uploads import encode_file, list_uploads, print_disclosure

app = typer.Typer(name="files", no_args_is_help=True, help="Store files at OpenAI, filtered by disclosure.")


@app.command()
def upload(context: typer.Context, agent: str, file: Path, as_json: AsJson = False) -> None:
    """Upload the text of a file or PDF, filtered by the agent's disclosure setting, and print its id."""
    uploaded = context.obj.post("/v1/files", agent=agent, **encode_file(file))
    show(uploaded, uploaded["id"], as_json=as_json)


@app.command("list")
def list_files(context: typer.Context, as_json: AsJson = False) -> None:
    """List the files that this daemon has uploaded."""
    list_uploads(context.obj.get("/v1/files"), as_json=as_json)


@app.command()
def download(context: typer.Context, file_id: Id, as_json: AsJson = False) -> None:
    """Print a file, with its placeholders restored."""
    file = context.obj.get(route("files", file_id))
    show(file, file["content"].removesuffix("\n"), as_json=as_json)


@app.command()
def disclosure(context: typer.Context, file_id: Id, as_json: AsJson = False) -> None:
    """Print exactly what was sent."""
    print_disclosure(context.obj.get(route("files", file_id, "disclosure")), as_json=as_json)


@app.command()
def delete(context: typer.Context, file_id: Id, as_json: AsJson = False) -> None:
    """Delete a file at OpenAI."""
    show(context.obj.delete(route("files", file_id)), f"Deleted {file_id}.", as_json=as_json)
