"""Walks a playbook against what its run has stored, and collects what can be done now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from epicd.agent.playbook import proposals
from epicd.agent.playbook.errors import StepError, title_of, worst_of
from epicd.agent.playbook.history import History, LoopProgress
from epicd.agent.playbook.scope import Scope, routes_by_id
from epicd.agent.steps import Resume
from epicd.config.documents.steps import PlaybookStep
from epicd.config.expressions import PLAYBOOKS, ExpressionError
from epicd.config.playbook_checks import expressions_in
from epicd.domain import times
from epicd.domain.calls import Call, CallState, Proposal, Risk
from epicd.domain.errors import InvalidError
from epicd.domain.places import StepPath
from epicd.domain.playbooks import StepRecord, StepRecordKind
from epicd.domain.values import canonical, value_fault
from epicd.runs.context import RunContext

MAX_OFFERED = 100  # items of one loop that wait for approval at once
MAX_VALUE_BYTES = 16 << 20
_MAX_RECORDS = 500  # of one walk, so that each walk stays within its CPU budget

Result = Literal["done", "open"] | StepError


@dataclass(frozen=True)
class _Frame:
    may_act: bool  # if not, the walk only reads
    deadline: str | None = None
    is_handled: bool = False  # this step or one around it has `on_error`


class Interpreter:
    """One walk. Its `records` must be stored before any of its `actions` is taken."""

    def __init__(self, context: RunContext, history: History) -> None:
        self._context, self._history = context, history.catch_up(context)
        steps = context.definition.agent.steps
        self.scope = Scope(context.run, steps, dict(routes_by_id(steps)), history)
        self.records: list[StepRecord] = []
        self.actions: list[Proposal | Resume | proposals.AskStep] = []
        self.withdrawn: list[Call] = []
        self.until: str | None = None
        self.is_concurrent = False  # a loop or a `parallel` is open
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
            self.is_concurrent = True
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
                self._save(path, "items", proposals.items_of(self.scope, step, path), origins)
            except InvalidError as error:
                self._save(path, "items", [None])
                self._save_mistake(step, path, error)
        return self._loop(step, path, frame)

    def _loop(self, step: PlaybookStep, path: StepPath, frame: _Frame) -> Result:
        items = self._history.record(path, "items")
        count, history = len(items.value) if items else 0, self._history

        def path_of(item: int) -> StepPath:
            return (*path[:-1], (path[-1][0], item))

        def visit(item: int, frame: _Frame) -> None:
            """An item that has changed nothing gives up its place while it waits, so that approvals come together."""
            at, actions = path_of(item), len(self.actions)
            result = self._item(step, at, frame)
            if result == "open":
                is_offered = len(self.actions) == actions and self._awaits_approval(at)
                is_idle = (is_offered or not frame.may_act) and not history.has_changed_anything(at)
                (loop.waiting if is_idle else loop.active).append(item)
            elif isinstance(result, StepError) and not result.is_refusal:
                loop.errors.append(result)

        def has_room() -> bool:
            return len(loop.active) < step.concurrency and self._may_act(frame) and not loop.is_stopped

        if path not in history.loops:
            begun = next((item + 1 for item in reversed(range(count)) if history.has_begun(path_of(item))), 0)
            loop = history.loops[path] = LoopProgress(begun)
            for item in range(begun):
                visit(item, replace(frame, may_act=False))
        loop = history.loops[path]
        if frame.may_act:
            active, waiting, loop.active, loop.waiting = loop.active, sorted(loop.waiting), [], []
            for item in active:
                visit(item, frame)
            for item in waiting:
                if has_room():
                    visit(item, frame)
                else:
                    loop.waiting.append(item)
            while loop.begun < count and len(loop.waiting) < MAX_OFFERED and has_room():
                loop.begun += 1
                visit(loop.begun - 1, frame)
        held = []
        if loop.is_stopped:
            held = [call for item in loop.waiting for call in history.calls(path_of(item)) if call.state == "held"]
            self.withdrawn += held
        if loop.active or held or (not loop.is_stopped and (loop.waiting or loop.begun < count)):
            self.is_concurrent = True
            return "open"
        left = [f"{count - loop.begun} more items of {title_of(step, path)}"] if loop.begun < count else []
        return worst_of(loop.errors).before(*left) if loop.errors else "done"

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
        if step.optional and isinstance(result, StepError) and not result.is_mistake:
            return "done" if result.state != "expired" or step.timeout else result
        return result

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
        return StepError(path, title_of(step, path), **record.value)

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
                self._save(path, "skipped")
                return "done"
            if (step.body or step.ask or step.playbook) and _needs_entry(step):
                entered = self._save(path, "entered", step.timeout and times.after(step.timeout))
        if entered and entered.value:
            frame = replace(frame, deadline=times.earliest(frame.deadline, entered.value))
        if step.body:
            return self._sequence(step.steps, path, 0, frame) if step.steps else self._parallel(step.body, path, frame)
        return self._act(step, path, frame.deadline) if may_act else "open"

    def _act(self, step: PlaybookStep, path: StepPath, deadline: str | None) -> Result:
        if step.wait:
            waiting = self._history.record(path, "waiting")
            until = (waiting or self._save(path, "waiting", proposals.end_of(self.scope, step.wait, path))).value
            if self._context.run.dry_run or until <= min(times.now(), deadline or until):
                self._save(path, "done")
                return "done"
            _check_time(deadline)
            self.until = times.earliest(self.until, until, deadline)
        elif step.set_ is not None:
            origins = self.scope.origins(path, *expressions_in(step.set_))
            self._save(path, "done", self.scope.compute(path, step.set_), origins)
            return "done"
        elif step.ask:
            _check_time(deadline)
            self.actions.append(proposals.ask_of(self.scope, step.ask, path, deadline))
        else:
            self.actions.append(proposals.call_of(self.scope, step, path, deadline))
        return "open"

    def _result_of(self, step: PlaybookStep, path: StepPath, call: Call, frame: _Frame) -> Result:
        match call.state:
            case CallState.SUCCEEDED | CallState.SIMULATED:
                return "done"
            case CallState.HELD | CallState.RUNNING:
                if call.state is CallState.HELD and frame.may_act and not self._context.obstacles[call.id]:
                    self.actions.append(Resume(call))
                return "open"
            case CallState.UNKNOWN if not (frame.is_handled or (step.optional and call.risk is Risk.LOW)):
                return "open"
        return StepError.of_call(step, path, call)

    def _awaits_approval(self, path: StepPath) -> bool:
        obstacles = self._context.obstacles
        return {obstacles[call.id] for call in self._history.calls(path) if call.id in obstacles} == {"approval"}

    def _may_act(self, frame: _Frame) -> bool:
        """An error may have used up the walk's CPU budget, so the walk only reads from there on."""
        has_failed = bool(self.records) and self.records[-1].kind == "error"
        return frame.may_act and len(self.records) < _MAX_RECORDS and not has_failed

    def _catch(self, path: StepPath, error: StepError) -> None:
        # The reason for a mistake may quote any value that the playbook has read.
        origins = (error.call.id,) if error.call else self.scope.origins(path, "steps, event, input")
        self._save(path, "caught", {"state": error.state, "reason": error.reason}, origins)

    def _save_mistake(self, step: PlaybookStep, path: StepPath, error: InvalidError) -> None:
        message = f"{title_of(step, path)} could not be evaluated: {error}"
        self._save_error(path, "failed", str(error), message, is_mistake=True)

    def _save_error(self, path: StepPath, state: str, reason: str, message: str, *, is_mistake: bool = False) -> None:
        self._save(path, "error", {"state": state, "reason": reason, "message": message, "is_mistake": is_mistake})

    def _save(
        self, path: StepPath, kind: StepRecordKind, value: Any = None, origins: tuple[str, ...] = ()
    ) -> StepRecord:
        if kind in ("items", "done"):
            check_value(value)
        self.records.append(record := StepRecord(path, kind, value, origins, times.now()))
        self._history.add(record)
        return record


_PLANNER_GOES_ON = (CallState.SUCCEEDED, CallState.SIMULATED, CallState.FAILED, CallState.DENIED)


def check_value(value: Any) -> None:
    if problem := value_fault(value):
        raise ExpressionError(f"its value {problem}")
    if len(canonical(value)) > MAX_VALUE_BYTES:
        raise ExpressionError(f"its value is larger than {MAX_VALUE_BYTES >> 20} MiB")


def _needs_entry(step: PlaybookStep) -> bool:
    """Whether starting the step makes a decision that has to be stored."""
    return bool(step.timeout or (step.when and not step.for_each))


def _check_time(deadline: str | None) -> None:
    if deadline and deadline <= times.now():
        raise TimeoutError
