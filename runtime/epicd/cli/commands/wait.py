import time
from typing import Annotated

import typer

from epicd.cli.output import AsJson, print_json, say
from epicd.domain.errors import UnavailableError

_START_SECONDS = 30  # a daemon that has no socket by then has failed, and a download cannot be the cause


def wait(
    context: typer.Context,
    timeout: Annotated[int, typer.Option(min=0, max=86400, metavar="SECONDS", help="How long it may take.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Wait until a daemon that is starting is ready. Exits with 1 if its socket takes 30 s, or its model fails."""
    deadline = time.monotonic() + timeout
    context.obj.connection(within=min(timeout, _START_SECONDS)).close()
    while not (now := context.obj.get("/v1/status"))["ready"]:
        if now.get("model", {}).get("state") == "failed":
            raise UnavailableError(f"epicd cannot load its model: {now['model']['detail']}")
        if time.monotonic() >= deadline:
            raise UnavailableError(f"epicd is not ready after {timeout} s; `epicctl status` says what it is doing")
        time.sleep(0.1)
    if as_json:
        print_json(now)
    else:
        say(f"epicd is ready at {context.obj.path}")
