import subprocess
import sys
from typing import Annotated

import typer

from epicd.cli.output import AsJson, print_json, say
from epicd.config import paths

app = typer.Typer(name="models", no_args_is_help=True, help="Fetch models ahead of time.")


@app.command()
def pull(
    model: Annotated[
        str | None, typer.Argument(help="hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf; the default model.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download a model into the cache and convert it if need be, with no daemon."""
    path = fetch(model)
    if as_json:
        print_json({"path": path})
    else:
        say(path)


def fetch(model: str | None) -> str:
    """By the same program that the daemon runs, which shows its progress and its errors itself."""
    from epicd.config.documents.providers import default_model

    command = [
        sys.executable,
        "-P",
        "-m",
        "epicd.models.pull",
        f"--cache={paths.cache_dir()}",
        "--",
        model or default_model(),
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise typer.Exit(1)
    return done.stdout.strip()
