"""A run's playbook as a tree of steps, each with its outcome. A loop's steps appear once, with counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from typing_extensions import TypedDict

from epicd.agent.playbook.errors import StepError
from epicd.agent.playbook.history import History
from epicd.agent.playbook.interpreter import Interpreter
from epicd.config.documents.steps import PlaybookStep
from epicd.domain import times
from epicd.domain.calls import Call, CallState
from epicd.domain.places import StepPath
from epicd.domain.values import as_text, shorten
from epicd.policy.viewer import Viewer
from epicd.runs.context import RunContext
from epicd.runs.waiting import wait_end
from epicd.store.database import Transaction

# A step that ran for several items is given the first of these that any of them has.
StepState = Literal[
    "unknown", "running", "waiting", "failed", "expired", "denied", "stopped",
    "simulated", "done", "skipped", "unreached",
]  # fmt: skip
StepKind = Literal["call", "ask", "set", "wait", "playbook", "parallel", "steps"]
StepWait = Literal["approval", "person", "server", "time", "turn"]
_STATES: tuple[StepState, ...] = get_args(StepState)
_MAX_TEXT = 300


class StepView(TypedDict):
    """`counts` has the step's state for each item of the loops around it, its own included."""

    number: str
    id: str | None
    kind: StepKind
    title: str
    when: str | None
    for_each: str | None
    state: StepState
    counts: dict[StepState, int]
    reason: str | None
    waits_for: StepWait | None
    until: str | None
    steps: list["StepView"]
    on_error: list["StepView"]


@dataclass(frozen=True)
class _Progress:
    state: StepState
    reason: str | None = None
    waits_for: StepWait | None = None
    until: str | None = None


def call_deadlines(tx: Transaction, context: RunContext) -> dict[str, str | None]:
    """Until when each open call waits, by its id."""

    def deadline(call: Call) -> str | None:
        if context.obstacles[call.id] == "approval" and (approval := tx.approvals.of(call.id)):
            return approval.expires_at
        child = tx.runs.child_of_call(call.id)
        return wait_end(tx, child) if child else None

    return {call.id: deadline(call) for call in context.open_calls}


class StepTree:
    """Blocks, and evaluates no expression."""

    def __init__(self, viewer: Viewer, context: RunContext, deadlines: dict[str, str | None]) -> None:
        self._viewer, self._context, self._deadlines = viewer, context, deadlines
        self._history = History(context)
        walk = Interpreter(context, self._history)
        walk.walk(may_act=False)
        self._results = walk.results

    def views(self) -> list[StepView]:
        return self._views(self._context.definition.agent.steps, [()], (), 0)

    def _views(
        self, steps: Sequence[PlaybookStep], parents: list[StepPath], above: tuple[int, ...], first: int
    ) -> list[StepView]:
        return [self._view(step, parents, (*above, index)) for index, step in enumerate(steps, first)]

    def _view(self, step: PlaybookStep, parents: list[StepPath], indices: tuple[int, ...]) -> StepView:
        history = self._history
        paths, found = list[StepPath](), list[_Progress]()
        for parent in parents:
            items = history.record((*parent, (indices[-1], 0)), "items")
            paths += [(*parent, (indices[-1], item)) for item in range(len(items.value) if items else 1)]
            found += [_Progress("skipped", "it had no items")] if items and not items.value else []
        found += [self._progress(step, path) for path in paths]
        first = min(found, key=lambda one: (_STATES.index(one.state), one.until or "~"), default=_Progress("unreached"))
        entered = [path for path in paths if history.has_begun(path) and not history.record(path, "skipped")]
        caught = [path for path in entered if history.record(path, "caught")]
        counts = Counter(one.state for one in found)
        kind, text = _action(step)
        return {
            "number": ".".join(str(index + 1) for index in indices),
            "id": step.id,
            "kind": kind,
            "title": step.call or step.playbook or self._configured(text) or "",
            "when": self._configured(step.when),
            "for_each": self._configured(step.for_each),
            "state": first.state,
            "counts": {state: counts[state] for state in _STATES if counts[state]},
            "reason": first.reason
            and shorten(self._viewer.redact(self._viewer.without_secrets(first.reason)), _MAX_TEXT),
            "waits_for": first.waits_for,
            "until": first.until,
            "steps": self._views(step.body, entered, indices, 0),
            "on_error": self._views(step.on_error, caught, indices, len(step.body)),
        }

    def _progress(self, step: PlaybookStep, path: StepPath) -> _Progress:
        history, result, run = self._history, self._results.get(path), self._context.run
        if history.record(path, "skipped"):
            return _Progress("skipped")
        call = None if step.body else next(reversed(history.own_calls(path)), None)
        if call and call.id in self._deadlines:
            return self._of_open_call(call)
        if caught := history.record(path, "caught"):
            return _Progress(**caught.value)
        if isinstance(result, StepError):
            return _Progress(cast(StepState, result.state), result.reason)
        if result == "done":
            return _Progress("simulated" if call and call.state is CallState.SIMULATED else "done")
        if not history.has_begun(path):
            return _Progress("unreached")
        if run.state.ended:
            return _Progress("stopped", call.reason if call else None)
        if (waiting := history.record(path, "waiting")) and waiting.value > times.now():
            return _Progress("waiting", None, "time", waiting.value)
        return _Progress("running" if run.state.active else "waiting")

    def _of_open_call(self, call: Call) -> _Progress:
        obstacle = self._context.obstacles[call.id]
        if call.state is CallState.UNKNOWN:
            return _Progress("unknown", call.reason, "person")
        if obstacle is None or obstacle == "work":
            return _Progress("running") if call.state is CallState.RUNNING else _Progress("waiting", None, "turn")
        return _Progress("waiting", None if obstacle == "approval" else call.reason, obstacle, self._deadlines[call.id])

    def _configured(self, text: str | None) -> str | None:
        """Tenants are not shown the host's expressions and requests."""
        if not text or self._viewer.caller.tenant:
            return None
        return shorten(" ".join(self._viewer.without_secrets(text).split()), _MAX_TEXT)


def _action(step: PlaybookStep) -> tuple[StepKind, str | None]:
    if step.wait:
        return "wait", step.wait.duration or f"until {step.wait.until}"
    if step.set_ is not None:
        return "set", as_text(step.set_)
    if step.body:
        return "steps" if step.steps else "parallel", None
    return "call" if step.call else "playbook" if step.playbook else "ask", step.ask
