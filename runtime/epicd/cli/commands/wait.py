import time
from typing import Annotated

import typer

from epicd.cli.output import AsJson, show
from epicd.domain.errors import UnavailableError

_START_SECONDS = 30  # the socket opens before any download, so a daemon without one by now has failed


def wait(
    context: typer.Context,
    timeout: Annotated[int, typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to wait.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Wait until the daemon is ready. Exits with 1 if there is no socket after 30 s, or the model fails to load."""
    deadline = time.monotonic() + timeout
    context.obj.connection(within=min(timeout, _START_SECONDS)).close()
    while not (now := context.obj.get("/v1/status"))["ready"]:
        if now.get("model", {}).get("state") == "failed":
            raise UnavailableError(f"epicd cannot load its model: {now['model']['detail']}")
        if time.monotonic() >= deadline:
            raise UnavailableError(f"epicd is not ready after {timeout} s; `epicctl status` says what it is doing")
        time.sleep(0.1)
    show(now, f"epicd is ready at {context.obj.path}", as_json=as_json)
