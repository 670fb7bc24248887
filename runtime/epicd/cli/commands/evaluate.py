"""`epicctl eval`, which scores the planner on a file of cases."""

import time
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.calls import format_call
from epicd.cli.output import AsJson, inline, print_json, say
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.values import Json


def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Cases, as YAML or, if it is named *.jsonl, JSON lines.")],
    agent: Annotated[str | None, typer.Option(help="The agent for cases with no agent or tools.")] = None,
    at_least: Annotated[float, typer.Option(min=0, max=100, help="Fail below this percentage.")] = 0,
    loose: Annotated[bool, typer.Option("--loose", help="Ignore spaces and punctuation in text.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score the daemon's planner on your own cases. Nothing runs."""
    from statistics import median

    from epicd.cli.eval_cases import matches_expected, read_cases

    cases, seconds = read_cases(file, agent), []
    for name in {case.agent for case in cases} - {None}:  # An unknown agent is the file's fault, not the planner's.
        context.obj.post("/v1/tools/search", agent=name, query=cases[0].request[:100], limit=1)
    wrong: list[Json] = []
    for case in cases:
        started = time.monotonic()
        try:
            planned = context.obj.post("/v1/plan", input=case.request, agent=case.agent, tools=case.tools)
        except UnavailableError:
            raise
        except EpicdError as error:
            planned = {"error": str(error)}
        seconds.append(time.monotonic() - started)
        if "error" in planned or not matches_expected(case.expect, planned, loose=loose):
            got = {key: planned[key] for key in ("tool", "arguments", "error") if key in planned}
            wrong.append({"line": case.line, "request": case.request, "expect": case.expect, "got": got})
            if not as_json:
                made = planned.get("error") or (format_call(planned) if planned["tool"] else "no call")
                say(f"{file}:{case.line}: {inline(case.request)}\n  wanted {inline(case.expect)}\n  got    {made}")
    right, model = len(cases) - len(wrong), context.obj.get("/v1/status")["model"]["model"]
    percent = 100 * right / len(cases)
    if as_json:
        score = {"cases": len(cases), "right": right, "percent": percent, "median_seconds": median(seconds)}
        print_json({"model": model, **score, "wrong": wrong})
    else:
        say(f"{right} of {len(cases)} right ({percent:.0f}%), median {median(seconds):.2f}s, with {model}")
    if percent < at_least:
        raise typer.Exit(1)
