import subprocess
import sys
from typing import Annotated

import typer

from epicd.cli.output import AsJson, show
from epicd.config import paths

app = typer.Typer(name="models", no_args_is_help=True, help="Fetch models ahead of time.")


@app.command()
def pull(
    model: Annotated[str | None, typer.Argument(help="hf:OWNER/REPO[/FILE.gguf]. Omit for the default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download a model into the cache, and convert it if needed. Needs no daemon."""
    path = fetch(model)
    show({"path": path}, path, as_json=as_json)


def fetch(model: str | None) -> str:
    """Run the same program as the daemon does. The program prints its own progress and errors."""
    from epicd.config.documents.providers import default_model

    arguments = [f"--cache={paths.cache_dir()}", "--", model or default_model()]
    command = [sys.executable, "-P", "-m", "epicd.models.pull", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise typer.Exit(1)
    return done.stdout.strip()
