from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.options import Folder, config_folder
from epicd.cli.output import AsJson, print_json, say
from epicd.domain.errors import InvalidError
from epicd.domain.text import escape_controls, pluralize
from epicd.domain.values import Json, map_strings

if TYPE_CHECKING:
    from epicd.daemon.rehearsal.suites import CaseReport

_MAX_CALLS_SHOWN = 50


def test(
    folder: Folder = None,
    only: Annotated[str, typer.Option(metavar="TEXT", help="Run the cases with this text in `TEST: CASE`.")] = "",
    calls: Annotated[bool, typer.Option("--calls", help="List every call, also of cases that pass.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run each PlaybookTest and PolicyTest, with mocked servers on a virtual clock. Needs no daemon and no secrets."""
    from epicd.config.files import check_folder, read_files
    from epicd.config.offline import load_offline
    from epicd.daemon.rehearsal.suites import run_suites
    from epicd.policy.redaction import Redactor

    check_folder(root := config_folder(folder))
    config = load_offline(read_files(root))
    hide, cases = Redactor(config.secrets, ()).without_known, []
    for warning in () if as_json else config.warnings:
        say(escape_controls(str(warning)), aside=True)
    for report in run_suites(config, only):
        cases.append(_as_json(report))
        for line in () if as_json else _lines(report, every_call=calls):
            say(escape_controls(hide(line)))
    if not cases:
        raise InvalidError(f'no case has "{only}" in its name' if only else f"there is no test under {root}")
    passed = sum(one["ok"] for one in cases)
    if as_json:
        found = {"ok": passed == len(cases), "cases": cases, "warnings": list(map(vars, config.warnings))}
        print_json(map_strings(found, hide))
    else:
        say(f"{passed} of {len(cases)} cases hold.")
    if passed < len(cases):
        raise typer.Exit(1)


def _as_json(report: "CaseReport") -> Json:
    found = {"kind": report.kind, "test": report.test, "case": report.case, "ok": not report.failures}
    found |= {"failures": list(map(vars, report.failures)), "warnings": list(map(vars, report.warnings))}
    if done := report.rehearsal:
        found |= {"state": done.run.state, "error": done.run.error, "output": done.run.output}
        found |= {"calls": list(map(vars, done.calls))}
    return found


def _lines(report: "CaseReport", *, every_call: bool) -> list[str]:
    from epicd.daemon.rehearsal.expectations import describe

    details = [str(one) for one in (*report.failures, *report.warnings)]
    if (done := report.rehearsal) and (report.failures or every_call):
        shown = done.calls if every_call else done.calls[:_MAX_CALLS_SHOWN]
        details += [f"It made {pluralize(len(done.calls), 'call')}{':' if shown else '.'}"]
        details += [f"  {describe(call)}" for call in shown]
        details += ["  and more, which --calls lists"] if len(shown) < len(done.calls) else []
    title = f"{'FAIL' if report.failures else 'ok  '} {report.test}: {report.case}"
    return [title, *(f"       {line}" for line in details)]
