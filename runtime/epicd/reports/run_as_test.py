"""Writes an ended run as a PlaybookTest: what it was given becomes the mocks, and what it did the expectations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from epicd.agent.playbook import proposals
from epicd.agent.playbook.history import History
from epicd.agent.playbook.interpreter import Interpreter
from epicd.config.documents.steps import all_steps, steps_along
from epicd.domain.approvals import Approval, ApprovalState
from epicd.domain.callers import Role
from epicd.domain.calls import Call, CallState, Tier
from epicd.domain.errors import ConflictError
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import Run, RunState
from epicd.domain.text import MARKER
from epicd.domain.times import format_duration
from epicd.domain.values import Json, canonical, shorten
from epicd.policy.viewer import Viewer
from epicd.runs.context import RunContext, load_context
from epicd.store.database import Transaction

_MAX_CALLS = 1000
_VARIES = re.compile(r"\b(step_time|now|error)\b")  # a test has other times, and words its errors differently


@dataclass(frozen=True)
class RecordedRun:
    contexts: Sequence[RunContext]  # the run, and then its sub-playbooks
    calls: Sequence[Call]  # of all of those, oldest first
    approvals: Mapping[str, Approval]  # by call


def read_recorded(tx: Transaction, run: Run) -> RecordedRun:
    if not run.state.ended or run.state is RunState.CANCELLED or run.pruned_at:
        why = "its results have been dropped" if run.pruned_at else f"it is {run.state}"
        raise ConflictError(f"only a run that came to its end can become a test, and {why}")
    contexts, calls = [load_context(tx, run).without_superseded()], []
    for context in contexts:
        for call in context.calls:
            if not call.tool.startswith(PLAYBOOK_CALL):
                calls.append(call)
            elif child := tx.runs.child_of_call(call.id):
                contexts.append(load_context(tx, child).without_superseded())
        if len(calls) + len(contexts) > _MAX_CALLS:
            raise ConflictError(f"a run with more than {_MAX_CALLS:,} calls is too long for a test")
    approvals = {call.id: found for call in calls if (found := tx.approvals.of(call.id))}
    return RecordedRun(contexts, sorted(calls, key=lambda call: call.sent_at or call.created_at), approvals)


def as_test(viewer: Viewer, recorded: RecordedRun) -> Json:
    """If the run had no playbook, the test names no agent: it fits the one that `runs promote` makes of the run."""
    run, calls = recorded.contexts[0].run, recorded.calls
    if run.driver == "playbook":
        case = _playbook_case(viewer, recorded)
    else:
        calls = [call for call in calls if call.state is CallState.SUCCEEDED]
        patterns = [{"tool": call.tool, "arguments": _shown(viewer, call.arguments)} for call in calls]
        case = {**_replies(viewer, list(zip(calls, patterns, strict=True))), "expect": patterns, "state": "completed"}
    name = viewer.redact(shorten(" ".join(run.input.split()), 100)) or f"as in {run.id}"
    given = {key: one for key, one in case.items() if one or key in ("event", "output", "ordered")}
    case = {"name": name, "now": run.created_at, **given}
    servers = viewer.config.servers
    marked = {call.tool for call in calls if call.destructive and call.server in servers}
    marked = {tool for tool in marked if not servers[tool.partition(".")[0]].declares_its_tools}
    suite: Json = {"kind": "PlaybookTest", "name": run.id} | ({"agent": run.agent} if run.driver == "playbook" else {})
    return suite | ({"destructive": sorted(marked)} if marked else {}) | {"cases": [case]}


def _playbook_case(viewer: Viewer, recorded: RecordedRun) -> Json:
    context, calls, approvals = recorded.contexts[0], recorded.calls, recorded.approvals
    run, event, caller = context.run, context.event and context.event.value, context.run.caller
    agents = [one.definition.agent for one in recorded.contexts]
    written = canonical([agent.model_dump(mode="json", include={"steps", "output"}) for agent in agents])
    given, varies = [canonical([event, run.input]), written], _VARIES.search(written)

    def recurs(value: Any) -> bool:
        """Whether the test is sure to arrive at the same value."""
        text = canonical(value)
        return not MARKER.search(text) and (not varies or any(text in one for one in given))

    def pattern(tool: str, arguments: Json) -> Json:
        kept = {name: value for name, value in _shown(viewer, arguments).items() if recurs(value)}
        return {"tool": tool} | ({"arguments": kept} if kept else {})

    for call in calls:
        _check_repeatable(viewer, call, approvals.get(call.id))
        if all(map(recurs, call.arguments.values())):  # a result may echo an argument
            given.append(canonical(call.value))
    pairs = [(call, pattern(call.tool, call.arguments)) for call in calls]
    expect = [
        one if _was_made(call) else one | {"state": "denied"}
        for call, one in pairs
        if _was_made(call) or _was_refused(call, approvals.get(call.id))
    ]
    undos = [pattern(tool, arguments) for tool, arguments in _timed_undos(calls)]
    steps = [step for agent in agents for step in all_steps(agent.steps)]
    overlaps = len(undos) > 1 or any(step.parallel or step.for_each or (step.wait and undos) for step in steps)
    role = caller.role if caller.role in (Role.ADMIN, Role.OPERATOR) else Role.AGENT_INTERNAL
    return {
        "caller": {"user": caller.user, "role": role} | ({"groups": list(caller.groups)} if caller.groups else {}),
        **({} if event is None else {"event": viewer.redact(event)}),
        **({"input": viewer.redact(run.input)} if run.input else {}),
        **_replies(viewer, [(call, one) for call, one in pairs if _was_made(call) or call.state is CallState.FAILED]),
        "approvals": _answers([(approvals[call.id], one) for call, one in pairs if call.id in approvals]),
        "asks": [_shown(viewer, ask) for one in recorded.contexts for ask in _asks(one)],
        "expect": [*expect, *undos],
        **({"ordered": False} if overlaps else {}),
        "never": sorted(
            {call.tool for call in calls} - {one["tool"] for one in (*expect, *undos) if "state" not in one}
        ),
        "state": run.state,
        **({"output": output} if (output := viewer.redact(run.output)) is not None and recurs(output) else {}),
    }


def _shown(viewer: Viewer, value: Json) -> Json:
    return dict(viewer.redact(viewer.without_secrets(value)))


def _was_made(call: Call) -> bool:
    return call.sent_at is not None or call.state in (CallState.SUCCEEDED, CallState.SIMULATED)


def _was_refused(call: Call, approval: Approval | None) -> bool:
    by_a_person = approval is not None and any(not vote.approves for vote in approval.votes)
    return call.state is CallState.DENIED and (call.tier is Tier.DENY or by_a_person)


def _check_repeatable(viewer: Viewer, call: Call, approval: Approval | None) -> None:
    shown = _shown(viewer, call.arguments)
    if any(MARKER.search(canonical(shown.get(name))) and one.kind != "config" for name, one in call.sources.items()):
        raise ConflictError(f"the arguments of {call.tool} hold a secret or a personal field, which a test cannot")
    is_by_policy = "/" in call.rule or call.rule in ("default", "annotation", "injection", "undo")
    if not _was_made(call) and not (is_by_policy and (approval or call.tier is Tier.DENY or call.unreachable_since)):
        raise ConflictError(f"a test cannot repeat what stopped {call.tool}: {viewer.redact(call.reason)}")


def _replies(viewer: Viewer, pairs: Sequence[tuple[Call, Json]]) -> Json:
    """A tool that always gave the same result needs only an entry under `results`."""
    by_tool = defaultdict(list)
    for call, pattern in pairs:
        by_tool[call.tool].append(pattern | _reply(viewer, call))
    results, mocks = {}, []
    for tool, replies in by_tool.items():
        if (
            all("result" in one and "note" not in one for one in replies)
            and len({canonical(one["result"]) for one in replies}) == 1
        ):
            results[tool] = replies[0]["result"]
        else:
            mocks += replies
    return {"results": results, "mocks": mocks}


def _reply(viewer: Viewer, call: Call) -> Json:
    if call.state in (CallState.SUCCEEDED, CallState.SIMULATED):
        # Text stays as the tool gave it, since a mock's text is parsed again.
        result = viewer.redact(call.result if isinstance(call.value, str) else call.value)
        return {"result": result, **({"note": viewer.redact(call.note)} if call.note else {}), "times": 1}
    if not call.attempts:
        return {"outage": "down"}
    if call.state is CallState.UNKNOWN:
        return {"outage": "timeout", "times": call.attempts}
    return {"error": viewer.redact(call.reason), "times": call.attempts if call.limits.retries else 1}


def _answers(pairs: Sequence[tuple[Approval, Json]]) -> list[Json]:
    """Keeps each delay, since the order of the answers decides the order of the calls."""
    if len(pairs) == 1 and pairs[0][0].state is ApprovalState.APPROVED:
        return []
    answers = []
    for approval, pattern in sorted(pairs, key=lambda pair: pair[0].number):
        last = approval.votes[-1] if approval.votes else None
        if last and (approval.state is ApprovalState.APPROVED or not last.approves):
            delay = format_duration(datetime.fromisoformat(last.at) - datetime.fromisoformat(approval.created_at))
            answers.append(pattern | {"answer": "approve" if last.approves else "deny", "after": delay, "times": 1})
        else:
            answers.append(pattern | {"answer": "none", "times": 1})
    return answers


def _timed_undos(calls: Sequence[Call]) -> list[tuple[str, Json]]:
    """Identical undos are made once, and not at all if one of them has no time or the playbook makes that call."""
    done = (CallState.SUCCEEDED, CallState.SIMULATED)
    inverses = [call.undo for call in calls if call.undo and call.state in done]
    others = {canonical([call.tool, call.arguments]) for call in calls}
    others |= {canonical([one.tool, one.arguments]) for one in inverses if not one.after}
    timed = {canonical([one.tool, one.arguments]): (one.tool, one.arguments) for one in inverses if one.after}
    return [undo for key, undo in timed.items() if key not in others]


def _asks(context: RunContext) -> Iterator[Json]:
    scope = Interpreter(context, history := History(context)).scope
    paths = {call.place.playbook for call in context.calls} | {record.path for record in context.step_records}
    for path in sorted(filter(None, paths)):
        text, error = steps_along(scope.steps, path)[-1].ask, history.record(path, "error")
        is_refused = error is not None and not error.value.get("is_mistake")
        if text and (history.own_calls(path) or history.record(path, "done") or is_refused):
            request = proposals.ask_of(scope, text, path, None).request
            planned = [{"tool": call.tool, "arguments": call.arguments} for call in history.own_calls(path)]
            ending = {"error": error.value["reason"]} if error and is_refused else {}
            yield {"request": request, "calls": planned, **ending}
