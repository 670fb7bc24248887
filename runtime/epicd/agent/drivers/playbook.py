"""Drives a run through its agent's `steps`."""

import asyncio
from dataclasses import dataclass, replace

from epicd.agent.drivers.planner import PlannerDriver
from epicd.agent.playbook.decisions import check_value
from epicd.agent.playbook.errors import StepError
from epicd.agent.playbook.history import History
from epicd.agent.playbook.interpreter import Interpreter
from epicd.agent.playbook.loops import WITHDRAWN
from epicd.agent.playbook.proposals import AskStep
from epicd.agent.steps import EraseSecrets, Finish, NextStep, Parallel, Resume, SaveProgress, Wait, Withdraw
from epicd.config.expressions import evaluating
from epicd.domain import times
from epicd.domain.calls import Proposal
from epicd.domain.errors import InvalidError, ModelError, PausedError, ProviderError
from epicd.domain.playbooks import MAX_STEP_RECORDS, PLAYBOOK_CALL, StepRecord
from epicd.domain.runs import RunState
from epicd.runs.context import RunContext

_MAX_NOTES = 10


@dataclass(frozen=True)
class PlaybookDriver:
    planner: PlannerDriver

    async def next_step(self, context: RunContext) -> NextStep:
        if "history" not in context.cache:
            context.cache["history"] = History(context)
        walk = Interpreter(context, context.cache["history"])
        result, decided = await evaluating(walk.walk), walk.decisions
        if len(context.step_records) + len(decided.records) > MAX_STEP_RECORDS:
            return Finish.failed(f"it takes more than the {MAX_STEP_RECORDS:,} steps that a run may, besides its calls")
        if decided.records:
            return SaveProgress(decided.records)
        if decided.withdrawn:
            return Withdraw(decided.withdrawn, WITHDRAWN)
        if result != "open":
            return await evaluating(_ending, context, walk, result if isinstance(result, StepError) else None)
        if context.secrets.unerased and any(isinstance(action, AskStep) for action in decided.actions):
            return EraseSecrets()
        calls: list[Proposal | Resume] = []
        for action in decided.actions:
            call = await self._plan(context, walk, action) if isinstance(action, AskStep) else action
            if isinstance(call, SaveProgress):
                return call
            calls.append(call)
        if not calls:
            return Wait(decided.until, in_loop=decided.is_concurrent)
        return Parallel(calls, decided.until) if decided.is_concurrent else calls[0]

    async def _plan(self, context: RunContext, walk: Interpreter, step: AskStep) -> Proposal | SaveProgress:
        """Plans each call once, though a walk asks for it until it is stored."""
        made, plans = walk.scope.history.own_calls(step.path), context.cache.setdefault("plans", {})
        if known := plans.get((step.path, len(made))):
            return step.adopt(known)
        own = [replace(call, place=replace(call.place, playbook=None)) for call in made]
        try:
            async with asyncio.timeout(times.seconds_until(step.deadline) if step.deadline else None):
                planned = await self.planner.next_call(context, context.secrets.revealed.hide(step.request), own)
        except PausedError:
            raise
        except (ModelError, ProviderError) as error:
            return _not_served(step, "failed", str(error))
        except TimeoutError:
            return _not_served(step, "expired", "the timeout passed")
        if isinstance(planned, Proposal):
            plans[step.path, len(made)] = planned
            return step.adopt(planned)
        if planned.reason == "done" and not planned.is_cut_short:
            return SaveProgress([StepRecord(step.path, "done", at=times.now())], planned.message)
        return _not_served(step, "failed", planned.message)


def _not_served(step: AskStep, state: str, reason: str) -> SaveProgress:
    error = {"state": state, "reason": reason, "message": f'the planner could not serve "{step.request}": {reason}'}
    return SaveProgress([StepRecord(step.path, "error", error, at=times.now())])


def _ending(context: RunContext, walk: Interpreter, error: StepError | None) -> Finish:
    if error and error.is_refusal:
        note = f"The playbook stopped at {error.title}, whose call was refused."
        return Finish(note=note, unreached=error.unreached, refusal=error.message)
    if error and error.state == "expired":
        return Finish(RunState.EXPIRED, None if error.call else error.message, unreached=error.unreached)
    if error:
        return Finish.failed(error.message, error.unreached)
    passed = [record.value["message"] for record in context.step_records if record.kind == "error"]
    passed += _partial_loops(context, walk)
    passed += [call.note for call in context.calls if call.note and call.tool.startswith(PLAYBOOK_CALL)]
    note = "\n".join(f"It went on after this: {message}" for message in passed[:_MAX_NOTES])
    try:
        check_value(output := walk.scope.compute((), context.definition.agent.output))
    except InvalidError as problem:
        return Finish.failed(f"output could not be evaluated: {problem}")
    return Finish(note=note or None, output=output, passed_over=tuple(passed))


def _partial_loops(context: RunContext, walk: Interpreter) -> list[str]:
    """A result says that it is partial with `truncated: true`, as adapters and built-in tools do."""
    ids = dict.fromkeys(id_ for one in context.step_records if one.kind == "items" for id_ in one.origins)
    calls = filter(None, map(walk.scope.history.find, ids))
    partial = [call for call in calls if isinstance(call.value, dict) and call.value.get("truncated") is True]
    return [f"a loop took its items from {call.tool}, whose result is truncated" for call in partial]
