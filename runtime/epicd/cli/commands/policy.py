from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.calls import format_call, read_arguments, schema_of
from epicd.cli.options import Folder, FullToolName, Since, ToolArguments, config_folder, parse_time
from epicd.cli.output import AsJson, Column, fields, local_time, print_json, say, show_table, table
from epicd.domain.errors import InvalidError

if TYPE_CHECKING:
    from epicd.config.snapshot import Snapshot

app = typer.Typer(name="policy", no_args_is_help=True, help="Explain, test and replay policies.")


@app.command()
def explain(
    context: typer.Context,
    agent: str,
    tool: FullToolName,
    arguments: ToolArguments = None,
    source: Annotated[list[str] | None, typer.Option(help="NAME=KIND, such as ip=result. May be repeated.")] = None,
    confidence: Annotated[float | None, typer.Option(min=0, max=1, help="The planner's confidence.")] = None,
    at: Annotated[str | None, typer.Option(callback=parse_time, help="The time of the call.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say which tier a call would get from the running policy, and why. Nothing runs."""
    schema = schema_of(context.obj, tool)
    verdict = context.obj.post(
        "/v1/policy/explain",
        agent=agent,
        tool=tool,
        arguments=read_arguments(arguments or (), schema),
        sources={name: {"kind": kind} for name, kind in read_arguments(source or (), {}).items()},
        confidence=confidence,
        now=at,
    )
    if as_json:
        print_json(verdict)
        return
    say(f"{verdict['tier']}: {verdict['reason']}")
    fields([("risk", verdict["risk"]), ("but", verdict.get("caveat"))])
    say()
    columns: list[Column] = [
        ("applies", lambda one: "yes" if one["applies"] else "no"),
        "tier",
        ("priority", lambda one: one.get("priority")),
        ("what", "reason"),
        ("when", lambda one: " ".join((one.get("when") or "").split())),
    ]
    show_table(verdict["considered"], columns, "", as_json=False)


@app.command()
def test(folder: Folder = None, as_json: AsJson = False) -> None:
    """Run each PolicyTest against the policies in the same configuration. Needs no daemon."""
    from epicd.policy.policy_tests import run_cases

    config = _policies(config_folder(folder))
    results = [
        {"test": one.test, "case": one.case.name, "ok": not one.fault, "expect": one.expected}
        | {"tier": one.verdict.tier, "reason": one.verdict.reason}
        for one in run_cases(config)
    ]
    if not results:
        raise InvalidError(f"there is no PolicyTest under {config.root}")
    failed = sum(not one["ok"] for one in results)
    if as_json:
        print_json({"ok": not failed, "cases": results})
    else:
        for one in results:
            trouble = "" if one["ok"] else f"\n       wanted {one['expect']}, got {one['tier']}: {one['reason']}"
            say(f"{'ok  ' if one['ok'] else 'FAIL'} {one['test']}: {one['case']}{trouble}")
        say(f"{len(results) - failed} of {len(results)} cases hold.")
    if failed:
        raise typer.Exit(1)


@app.command()
def replay(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A configuration folder with the proposed policies.")],
    since: Since = None,
    as_json: AsJson = False,
) -> None:
    """List the recorded calls that the policies in a folder would decide differently."""
    config = _policies(folder)
    if not config.policies:
        raise InvalidError(f"there is no Policy under {config.root}; name the folder that holds policies.d")
    policies = [policy.model_dump(mode="json", exclude_none=True) for policy in config.policies]
    reply = context.obj.post("/v1/policy/replay", policies=policies, strictness=config.runtime.strictness, since=since)
    if as_json:
        print_json(reply)
        return
    rows = (
        (local_time(one["time"]), one["run"], one["agent"], one["was"], one["now"], one["rule"], format_call(one))
        for one in reply["differences"]
    )
    table(("time", "run", "agent", "was", "would be", "by", "call"), rows, empty="No decision would change.")
    say(f"{reply['changed']} of {reply['replayed']} recorded calls would be decided differently.")


def _policies(folder: Path) -> "Snapshot":
    from epicd.config.files import read_files
    from epicd.policy.policy_tests import load_policies

    return load_policies(read_files(folder.absolute()))
