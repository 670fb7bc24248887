"""Walks a playbook against what its run has stored, and collects what can be done now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from epicd.agent.playbook import proposals
from epicd.agent.playbook.decisions import Decisions
from epicd.agent.playbook.errors import Result, StepError, title_of, worst_of
from epicd.agent.playbook.history import History
from epicd.agent.playbook.loops import Loop
from epicd.agent.playbook.scope import Scope, routes_by_id
from epicd.agent.steps import Resume
from epicd.config.documents.steps import PlaybookStep
from epicd.config.expressions import PLAYBOOKS
from epicd.config.playbook_checks import expressions_in
from epicd.domain import times
from epicd.domain.calls import Call, CallState, Risk
from epicd.domain.errors import InvalidError
from epicd.domain.places import StepPath
from epicd.runs.context import RunContext

_PLANNER_GOES_ON = (CallState.SUCCEEDED, CallState.SIMULATED, CallState.FAILED, CallState.DENIED)


@dataclass(frozen=True)
class _Frame:
    may_act: bool  # if not, the walk only reads
    deadline: str | None = None
    is_handled: bool = False  # this step or one around it has `on_error`


class Interpreter:
    """One walk."""

    def __init__(self, context: RunContext, history: History) -> None:
        self._context, self._history = context, history.catch_up(context)
        steps = context.definition.agent.steps
        self.scope = Scope(context.run, steps, dict(routes_by_id(steps)), history, context.secrets.revealed.values)
        self.decisions = Decisions(history)
        self.results: dict[StepPath, Result] = {}  # of each step, or item, that the walk came to

    def walk(self, *, may_act: bool = True) -> Result:
        return self._sequence(self.scope.steps, (), 0, _Frame(may_act))

    def _sequence(self, steps: Sequence[PlaybookStep], parent: StepPath, first: int, frame: _Frame) -> Result:
        for index, step in enumerate(steps, first):
            if isinstance(result := self._step(step, (*parent, (index, 0)), frame), StepError):
                later = enumerate(steps[index - first + 1 :], index + 1)
                return result.before(*(title_of(one, (*parent, (at, 0))) for at, one in later))
            if result == "open":
                return result
        return "done"

    def _parallel(self, steps: Sequence[PlaybookStep], parent: StepPath, frame: _Frame) -> Result:
        results = [self._step(step, (*parent, (index, 0)), frame) for index, step in enumerate(steps)]
        if "open" in results:
            self.decisions.is_concurrent = True
            return "open"
        errors = [one for one in results if isinstance(one, StepError)]
        return worst_of(errors) if errors else "done"

    def _step(self, step: PlaybookStep, path: StepPath, frame: _Frame) -> Result:
        if not step.for_each:
            return self._item(step, path, frame)
        if not self._history.record(path, "items"):
            if not self._may_act(frame):
                return "open"
            try:
                origins = self.scope.origins(path, step.for_each)
                self.decisions.save(path, "items", proposals.items_of(self.scope, step, path), origins)
            except InvalidError as error:
                self.decisions.save(path, "items", [None])
                self._save_mistake(step, path, error)

        def run_item(at: StepPath, may_act: bool) -> Result:
            return self._item(step, at, replace(frame, may_act=may_act))

        result = Loop(step, path, self._context, self._history, self.decisions, run_item).walk(frame.may_act)
        self.decisions.is_concurrent |= result == "open"
        return result

    def _item(self, step: PlaybookStep, path: StepPath, frame: _Frame) -> Result:
        """Runs the step once, with its `on_error` and `optional`."""
        result: Result = "open"
        if not self._history.record(path, "caught"):
            result = self._attempt(step, path, replace(frame, is_handled=True) if step.on_error else frame)
            if isinstance(result, StepError) and step.on_error:
                if self._may_act(frame):
                    self._catch(path, result)
                result = "open"
        if self._history.record(path, "caught"):
            result = self._sequence(step.on_error, path, len(step.body), frame)
        self.results[path] = result
        return "done" if isinstance(result, StepError) and result.is_excused_by(step, path) else result

    def _attempt(self, step: PlaybookStep, path: StepPath, frame: _Frame) -> Result:
        if self._history.record(path, "skipped"):
            return "done"
        if not self._history.record(path, "error"):
            try:
                return self._run(step, path, frame)
            except InvalidError as error:
                self._save_mistake(step, path, error)
            except TimeoutError:
                reason = "the timeout passed"
                self._save_error(path, "expired", reason, f"{title_of(step, path)} expired: {reason}")
        record = self._history.record(path, "error")
        assert record
        return StepError(path, title_of(step, path), at=record.at, **record.value)

    def _run(self, step: PlaybookStep, path: StepPath, frame: _Frame) -> Result:
        history, may_act = self._history, self._may_act(frame)
        call = next(reversed(history.own_calls(path)), None) if not step.body else None
        is_done = history.record(path, "done") is not None
        if call and (is_done or not step.ask or call.state not in _PLANNER_GOES_ON):
            return self._result_of(step, path, call, frame)
        if is_done:
            return "done"
        entered = history.record(path, "entered")
        if not (call or entered or history.record(path, "waiting") or (step.body and not _needs_entry(step))):
            if not may_act:
                return "open"
            _check_time(frame.deadline)
            if (
                step.when
                and not step.for_each
                and not PLAYBOOKS.holds(step.when, self.scope.variables(path, step.when))
            ):
                self.decisions.save(path, "skipped")
                return "done"
            if (step.body or step.ask or step.playbook) and _needs_entry(step):
                entered = self.decisions.save(path, "entered", step.timeout and times.after(step.timeout))
        if entered and entered.value:
            frame = replace(frame, deadline=times.earliest(frame.deadline, entered.value))
        if step.body:
            return self._sequence(step.steps, path, 0, frame) if step.steps else self._parallel(step.body, path, frame)
        return self._act(step, path, frame.deadline) if may_act else "open"

    def _act(self, step: PlaybookStep, path: StepPath, deadline: str | None) -> Result:
        if step.wait:
            waiting = self._history.record(path, "waiting")
            until = (
                waiting or self.decisions.save(path, "waiting", proposals.end_of(self.scope, step.wait, path))
            ).value
            if self._context.run.dry_run or until <= min(times.now(), deadline or until):
                self.decisions.save(path, "done")
                return "done"
            _check_time(deadline)
            self.decisions.until = times.earliest(self.decisions.until, until, deadline)
        elif step.set_ is not None:
            origins = self.scope.origins(path, *expressions_in(step.set_))
            self.decisions.save(path, "done", self.scope.compute(path, step.set_), origins)
            return "done"
        elif step.ask:
            _check_time(deadline)
            self.decisions.actions.append(proposals.ask_of(self.scope, step.ask, path, deadline))
        else:
            self.decisions.actions.append(proposals.call_of(self.scope, step, path, deadline))
        return "open"

    def _result_of(self, step: PlaybookStep, path: StepPath, call: Call, frame: _Frame) -> Result:
        match call.state:
            case CallState.SUCCEEDED | CallState.SIMULATED:
                return "done"
            case CallState.HELD | CallState.RUNNING:
                if call.state is CallState.HELD and frame.may_act and not self._context.obstacles[call.id]:
                    self.decisions.actions.append(Resume(call))
                return "open"
            case CallState.UNKNOWN if not (frame.is_handled or (step.optional and call.risk is Risk.LOW)):
                return "open"
        return StepError.of_call(step, path, call)

    def _may_act(self, frame: _Frame) -> bool:
        return frame.may_act and not self.decisions.is_full

    def _catch(self, path: StepPath, error: StepError) -> None:
        # The reason for a mistake may quote any value that the playbook has read.
        origins = (error.call.id,) if error.call else self.scope.origins(path, "steps, event, input")
        self.decisions.save(path, "caught", {"state": error.state, "reason": error.reason}, origins)

    def _save_mistake(self, step: PlaybookStep, path: StepPath, error: InvalidError) -> None:
        message = f"{title_of(step, path)} could not be evaluated: {error}"
        self._save_error(path, "failed", str(error), message, is_mistake=True)

    def _save_error(self, path: StepPath, state: str, reason: str, message: str, *, is_mistake: bool = False) -> None:
        self.decisions.save(
            path, "error", {"state": state, "reason": reason, "message": message, "is_mistake": is_mistake}
        )


def _needs_entry(step: PlaybookStep) -> bool:
    """Whether starting the step makes a decision that has to be stored."""
    return bool(step.timeout or (step.when and not step.for_each))


def _check_time(deadline: str | None) -> None:
    if deadline and deadline <= times.now():
        raise TimeoutError
