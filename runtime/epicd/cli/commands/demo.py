import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.client import ControlClient
from epicd.cli.commands.init import write_starter
from epicd.cli.commands.models import fetch
from epicd.cli.deciding import prompt_approvals
from epicd.cli.output import say
from epicd.cli.run_progress import follow_run
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.values import Json

REQUEST = "Find the address with the most failed logins in the auth log and block it."


def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve without asking.")] = False,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="An SSH auth log of your own.")] = None,
) -> None:
    """Watch a temporary daemon find an SSH attacker, ask for approval, block it in a file, and verify the audit log."""
    from tempfile import TemporaryDirectory

    from epicd.config.documents.providers import SMALL_MODEL

    if log:
        log.open("rb").close()
    say(f"The log is {log}." if log else "The log is a synthetic sample; --log FILE takes a real one.")
    say("The block goes to a file, never to this host's firewall.\n\n1. Starting a private daemon with a small model")
    fetch(SMALL_MODEL)
    with TemporaryDirectory(prefix="epicd-") as name, _daemon(Path(name), log, SMALL_MODEL) as client:
        say(f'\n2. Asking the agent "triage": {REQUEST}')
        started = client.post("/v1/runs", agent="triage", input=REQUEST)
        run = follow_run(client, started["id"], _approve if yes else _ask_once, keep_waiting=False)
        say(f"\n3. The answer\n{run['answer']}")
        blocked = Path(name, "state", "blocked.txt")
        say(f"\nThe block list holds: {', '.join(blocked.read_text().split()) if blocked.exists() else 'nothing'}")

        say("\n4. The audit trail")
        for record in client.get("/v1/audit", run=run["id"]):
            say(
                f"{record['seq']:>3}  {record['hash'][:12]}  {record['type']:<19} {record['actor']:<8} {record['tool']}"
            )
        report = client.get("/v1/audit/verify")
        if not report["ok"]:
            raise EpicdError(f"the audit log does not verify: {report['error']}")
        say(f"The chain verifies: {report['records']} records.")
    if run["state"] != "completed":
        raise EpicdError(f"the run is {run['state']}: {run['error']}")
    if len(run["calls"]) < 2 and "[]" not in [call["result"] for call in run["calls"]]:
        raise EpicdError("the model did not propose a block")
    say("\nTo keep a daemon like this one: `epicctl init`, then `epicd`.")


def _approve(client: ControlClient, approvals: Sequence[Json]) -> bool:
    say("Approving, because of --yes.", aside=True)
    client.post("/v1/approvals/decide", approve=[one["id"] for one in approvals], reason="epicctl demo --yes")
    return True


def _ask_once(client: ControlClient, approvals: Sequence[Json]) -> bool:
    if not prompt_approvals(client, approvals):
        say("\nThis daemon will not be here later, so the call is denied. --yes approves it.", aside=True)
        client.post(
            "/v1/approvals/decide", deny=[one["id"] for one in approvals], reason="it was not approved in the demo"
        )
    return True


@contextmanager
def _daemon(folder: Path, log: Path | None, model: str) -> Iterator[ControlClient]:
    write_starter(folder / "config", model)
    client, output = ControlClient(folder / "socket"), folder / "epicd.log"
    places = [f"--config={folder / 'config'}", f"--state={folder / 'state'}", f"--socket={client.path}"]
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"} | {
        "AUTH_LOG": str(log.absolute()) if log else "",
        "STATE_DIRECTORY": str(folder / "state"),
        "PATH": os.pathsep.join([str(Path(sys.argv[0]).absolute().parent), os.environ.get("PATH", os.defpath)]),
    }
    command = [sys.executable, "-P", "-m", "epicd.daemon", *places]
    with (
        output.open("wb") as sink,
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=sink) as daemon,
    ):
        try:
            while not _is_ready(client):
                if daemon.poll() is not None:
                    raise EpicdError(f"the daemon stopped:\n{output.read_text(errors='replace')}")
                time.sleep(0.1)
            yield client
        finally:
            daemon.terminate()


def _is_ready(client: ControlClient) -> bool:
    with suppress(UnavailableError):
        status = client.get("/v1/status")
        if status["model"]["state"] == "failed":
            raise EpicdError(status["model"]["detail"])
        for server in status["servers"]:
            if server["state"] == "down":
                raise EpicdError(f"the server {server['name']} is down: {server['error']}")
        return bool(status["ready"])
    return False
