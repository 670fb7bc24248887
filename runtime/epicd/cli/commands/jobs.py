from pathlib import Path
from typing import Annotated, Literal

import typer

from epicd.cli.client import ControlClient, route
from epicd.cli.groups import list_command
from epicd.cli.input_files import read_value
from epicd.cli.options import ByAgent, ByState, Id, Limit, Reason
from epicd.cli.output import AsJson, Column, fields, local_time, print_json, say, show, show_table, time_column
from epicd.domain.errors import InvalidError
from epicd.domain.values import Json

app = typer.Typer(name="jobs", help="Submit, run, stop, inspect and evaluate jobs: work under a contract.")
File = Annotated[Path, typer.Argument(help="YAML or JSON; - is standard input.")]
JobVerdict = Literal["pass", "fail"]


@list_command(app)
def jobs(
    context: typer.Context, agent: ByAgent = None, state: ByState = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List jobs, newest first."""
    found = context.obj.get("/v1/jobs", agent=agent, state=state and state.lower(), limit=limit)
    columns: list[Column] = ["id", time_column("submitted"), "agent", "state", ("note", "reason")]
    show_table(found, columns, "There are no jobs.", as_json=as_json)


@app.command()
def submit(
    context: typer.Context,
    contract: File,
    start: Annotated[bool, typer.Option("--run", help="Also run the job.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check and store a contract, and print the job's id."""
    if not isinstance(terms := read_value(contract), dict):
        raise InvalidError(f"{contract} must hold a mapping, with agent and artifacts")
    job = context.obj.post("/v1/jobs", **terms)
    if start:
        run(context, job["id"], as_json)
    else:
        show(job, job["id"], as_json=as_json)


@app.command()
def run(context: typer.Context, job_id: Id, as_json: AsJson = False) -> None:
    """Run a submitted job, until it ends or waits for a person."""
    client: ControlClient = context.obj
    job = client.post(route("jobs", job_id, "run"), wait=60)
    while job["at_work"]:
        job = client.get(route("jobs", job_id), wait=60)
    _print(job, as_json=as_json)
    if job["state"] in ("failed", "stopped", "expired"):
        raise typer.Exit(1)


@app.command("show")
def show_job(context: typer.Context, job_id: Id, as_json: AsJson = False) -> None:
    """Show a job's state, its usage against its limits, and its artifacts."""
    _print(context.obj.get(route("jobs", job_id)), as_json=as_json)


@app.command()
def stop(context: typer.Context, job_id: Id, reason: Reason = None, as_json: AsJson = False) -> None:
    """Stop a job, and cancel its run."""
    show(context.obj.post(route("jobs", job_id, "stop"), reason=reason), f"{job_id} is stopped.", as_json=as_json)


@app.command()
def artifact(context: typer.Context, job_id: Id, name: str, as_json: AsJson = False) -> None:
    """Print an artifact as JSON: the newest of that name, or any version by its hash."""
    found = context.obj.get(route("jobs", job_id, "artifacts", name))
    print_json(found if as_json else found["value"])


@app.command()
def supply(context: typer.Context, job_id: Id, name: str, file: File, as_json: AsJson = False) -> None:
    """Add an artifact that the contract expects from a person. Earlier versions are kept."""
    _print(context.obj.post(route("jobs", job_id, "artifacts"), name=name, value=read_value(file)), as_json=as_json)


@app.command()
def evaluate(
    context: typer.Context,
    job_id: Id,
    verdict: Annotated[JobVerdict, typer.Argument(case_sensitive=False)],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Pass or fail a job's artifacts. This ends the job."""
    job = context.obj.post(route("jobs", job_id, "evaluate"), passed=verdict == "pass", reason=reason)
    show(job, f"{job_id} is {job['state']}.", as_json=as_json)


def _print(job: Json, *, as_json: bool) -> None:
    if as_json:
        print_json(job)
        return
    limits, verdict = job["contract"].get("limits", {}), job["evaluation"]
    used = (
        f"{name} {amount:g}" + (f" of {limits[name]}" if name in limits else "")
        for name, amount in (job["used"] or {}).items()
    )
    say(f"{job['id']} ({job['state']})")
    fields(
        [
            ("agent", job["agent"]),
            ("request", job["contract"].get("input")),
            ("deadline", local_time(job["deadline"])),
            ("run", job["run"] and f"{job['run']} ({job['run_state']})"),
            ("used", ", ".join(used)),
            *(("artifact", f"{one['name']} {one['sha256']} by {one['producer']}") for one in job["artifacts"]),
            ("missing", ", ".join(job["missing"])),
            ("evaluation", verdict and f"{'passed' if verdict['passed'] else 'failed'} by {verdict['by']}"),
            ("note", job["reason"] or (verdict and verdict["reason"])),
        ]
    )
