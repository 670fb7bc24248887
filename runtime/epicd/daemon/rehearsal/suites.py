"""Runs the cases of each PolicyTest and PlaybookTest."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from epicd.config.call_checks import written_calls
from epicd.config.documents.playbook_tests import PlaybookCase, PlaybookTest
from epicd.config.faults import Fault
from epicd.config.snapshot import Snapshot
from epicd.config.validation import SourceDocument, of_kind
from epicd.config.yaml12 import KeyPath, Problem
from epicd.daemon.rehearsal.case_run import Rehearsal, rehearse
from epicd.daemon.rehearsal.expectations import failures
from epicd.domain.errors import EpicdError
from epicd.domain.names import did_you_mean, glob_matches
from epicd.domain.runs import RunState
from epicd.domain.values import shorten
from epicd.policy.policy_tests import run_cases


@dataclass(frozen=True)
class CaseReport:
    kind: str
    test: str
    case: str
    failures: list[Fault]
    warnings: list[Fault] = field(default_factory=list)
    rehearsal: Rehearsal | None = None


def run_suites(config: Snapshot, only: str = "") -> Iterator[CaseReport]:
    """`only` is text that `TEST: CASE` must hold."""

    def is_chosen(test: str, case: str) -> bool:
        return only.casefold() in f"{test}: {case}".casefold()

    for one in run_cases(config):
        if is_chosen(one.test, one.case.name):
            yield CaseReport("PolicyTest", one.test, one.case.name, [one.fault] if one.fault else [])
    for placed, suite in of_kind(config.placed, PlaybookTest):
        for index, case in enumerate(suite.cases):
            if is_chosen(suite.name, case.name):
                yield _run_case(config, placed, suite, index)


def _run_case(config: Snapshot, placed: SourceDocument, suite: PlaybookTest, index: int) -> CaseReport:
    case = suite.cases[index]

    def fault(path: KeyPath, message: str) -> Fault:
        return placed.fault(("cases", index, *path), message)

    try:
        done = rehearse(config, suite, case)
    except EpicdError as error:
        return CaseReport(suite.kind, suite.name, case.name, [fault((), f"the run could not start: {error}")])
    failed = [fault(*problem) for problem in failures(case, done)]
    warnings = [fault(path, f"warning: {message}") for path, message in _doubts(config, case, done)]
    return CaseReport(suite.kind, suite.name, case.name, failed, warnings, done)


def _doubts(config: Snapshot, case: PlaybookCase, done: Rehearsal) -> Iterator[Problem]:
    """Signs that a case tests less than it seems to."""
    called = {call.tool for call in written_calls(config.placed)} | {call.tool for call in done.calls}
    named: list[tuple[KeyPath, str]] = [(("results", tool), tool) for tool in case.results]
    for key in ("mocks", "approvals", "never"):
        named += [((key, index), one.tool) for index, one in enumerate(getattr(case, key))]
    for path, glob in named:
        if glob != "*" and not any(glob_matches(glob, tool) for tool in called):
            yield path, f"no step calls {glob}{did_you_mean(glob, called)}"
    for request in dict.fromkeys(done.unplanned):
        yield ("asks",), f'the ask "{shorten(request, 200)}" made no call, since asks has no entry for it'
    if done.run.state is not RunState.COMPLETED and not case.state:
        yield (), f"the run is {done.run.state}" + (f": {done.run.error}" if done.run.error else "")
    if "expect" in case.model_fields_set and not (case.expect or case.never):
        yield ("expect",), 'an empty expect holds for any run; to expect no call, write never: ["*"]'
