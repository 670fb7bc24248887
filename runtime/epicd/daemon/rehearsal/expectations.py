"""Compares what a case expects with what its run did."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta

from epicd.config.documents.playbook_tests import CallPattern, ExpectedCall, PlaybookCase
from epicd.config.yaml12 import Problem
from epicd.daemon.rehearsal.case_run import MadeCall, Rehearsal
from epicd.domain.calls import Tier
from epicd.domain.names import glob_matches
from epicd.domain.values import Json, same_json, shorten


def failures(case: PlaybookCase, done: Rehearsal) -> Iterator[Problem]:
    given, run = case.model_fields_set, done.run
    yield from _missing_calls(case, done.calls)
    for index, pattern in enumerate(case.never):
        if call := next((one for one in done.calls if one.was_sent and pattern.matches(one.tool, one.arguments)), None):
            yield ("never", index), f"expected no {_pattern(pattern)}, but it made {describe(call)}"
    state = case.state or ("completed" if given.isdisjoint({"expect", "never", "output"}) else None)
    if state and run.state != state:
        why = run.error or run.refusal
        yield ("state",), f"expected the run to be {state}, but it is {run.state}" + (f": {why}" if why else "")
    if "output" in given and not same_json(case.output, run.output):
        yield ("output",), f"expected the output {_json(case.output)}, but it is {_json(run.output)}"


def describe(call: MadeCall) -> str:
    reason = f": {shorten(call.reason, 300)}" if call.reason else ""
    return f"{_call(call.tool, call.arguments)} at {_elapsed(call.seconds)} [{call.tier}] {call.state}{reason}"


def _missing_calls(case: PlaybookCase, calls: Sequence[MadeCall]) -> Iterator[Problem]:
    """Each call meets one expectation. In any order, narrower expectations choose first."""
    left, wanted = list(calls), list(enumerate(case.expect))
    for index, expected in wanted if case.ordered else sorted(wanted, key=lambda one: -_narrowness(one[1])):
        found = next((at for at, call in enumerate(left) if _fits(expected, call)), None)
        if found is None:
            yield ("expect", index), f"expected {_expectation(expected)}, but {_what_was_made(expected, calls, left)}"
        else:
            del left[0 if case.ordered else found : found + 1]


def _what_was_made(expected: ExpectedCall, calls: Sequence[MadeCall], left: Sequence[MadeCall]) -> str:
    if alike := [call for call in left if glob_matches(expected.tool, call.tool)]:
        return f"it made {describe(max(alike, key=lambda call: expected.matches(call.tool, call.arguments)))}"
    if any(_fits(expected, call) for call in calls):
        return "each such call came too early, or met another expectation"
    return "it made no such call"


def _fits(expected: ExpectedCall, call: MadeCall) -> bool:
    at, elapsed = expected.at, timedelta(seconds=call.seconds)
    return (
        expected.matches(call.tool, call.arguments)
        and (call.state is expected.state if expected.state else call.was_sent or expected.tier is Tier.DENY)
        and expected.tier in (None, call.tier)
        and (at is None or (at.min <= elapsed and (at.max is None or elapsed <= at.max)))
    )


def _narrowness(expected: ExpectedCall) -> int:
    return len(expected.arguments) + len(expected.model_fields_set) - ("*" in expected.tool)


def _expectation(expected: ExpectedCall) -> str:
    parts = [_pattern(expected)]
    if at := expected.at:
        first, last = (None if one is None else _elapsed(int(one.total_seconds())) for one in (at.min, at.max))
        parts.append(f"at {first}" if first == last else f"from {first} to {last}" if last else f"at {first} or later")
    return " ".join(filter(None, [*parts, expected.tier and f"[{expected.tier}]", expected.state]))


def _pattern(pattern: CallPattern) -> str:
    return _call(pattern.tool, pattern.arguments)


def _call(tool: str, arguments: Json) -> str:
    return " ".join([tool, *(f"{name}={_json(value)}" for name, value in arguments.items())])


def _json(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 500)


def _elapsed(seconds: int) -> str:
    counts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "m": seconds // 60 % 60, "s": seconds % 60}
    return "".join(f"{count}{unit}" for unit, count in counts.items() if count) or "0s"
