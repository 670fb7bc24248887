"""Gives a loop's items their turns, within its `concurrency`."""

from collections.abc import Callable

from epicd.agent.playbook.decisions import Decisions
from epicd.agent.playbook.errors import Result, StepError, title_of, worst_of
from epicd.agent.playbook.history import History, LoopProgress
from epicd.config.documents.steps import PlaybookStep
from epicd.domain.calls import CallState
from epicd.domain.places import StepPath
from epicd.runs.context import RunContext

MAX_OFFERED = 100  # with this many calls open, an item that waits for approval no longer lets another begin
WITHDRAWN = "another item of its loop went wrong first"


class Loop:
    """One walk over a loop.

    An item that has changed nothing is `offered` while it waits for approval. It then does not count against
    `concurrency`, so that the loop's approvals come together.
    """

    def __init__(
        self,
        step: PlaybookStep,
        path: StepPath,
        context: RunContext,
        history: History,
        decisions: Decisions,
        run_item: Callable[[StepPath, bool], Result],
    ) -> None:
        self._step, self._path, self._context, self._history = step, path, context, history
        self._decisions, self._run_item = decisions, run_item
        self._count = len(items.value) if (items := history.record(path, "items")) else 0
        if path not in history.loops:
            last = next((item for item in reversed(range(self._count)) if history.has_begun(self._path_of(item))), -1)
            history.loops[path] = LoopProgress(last + 1, list(range(last + 1)))
        self._progress = history.loops[path]
        self._active: set[int] = set()
        self._offered: set[int] = set()

    def walk(self, may_act: bool) -> Result:
        progress = self._progress
        for item in progress.open:
            self._visit(item, may_act and not self._is_offered(item))
        if may_act:
            self._give_turns()
        progress.open = sorted(self._active | self._offered)
        if progress.is_stopped:
            return self._wind_down()
        if progress.open or progress.begun < self._count:
            return "open"
        return worst_of(progress.errors) if progress.errors else "done"

    def _give_turns(self) -> None:
        progress = self._progress
        for item in sorted(self._offered):
            if self._has_room():
                self._offered.remove(item)
                self._visit(item, may_act=True)
        while progress.begun < self._count and self._has_room():
            if self._offered and len(self._context.open_calls) >= MAX_OFFERED:
                break
            progress.begun += 1
            self._visit(progress.begun - 1, may_act=True)

    def _has_room(self) -> bool:
        return len(self._active) < self._step.concurrency and not (self._decisions.is_full or self._progress.is_stopped)

    def _visit(self, item: int, may_act: bool) -> None:
        decisions, path, actions = self._decisions, self._path_of(item), len(self._decisions.actions)
        result = self._run_item(path, may_act)
        if isinstance(result, StepError) and not result.is_refusal:
            self._progress.errors.append(result)
        if result != "open":
            return
        if may_act:
            is_idle = len(decisions.actions) == actions and not decisions.is_full and self._only_awaits_approval(path)
            if is_idle != self._is_offered(item):
                decisions.save(path, "offered", is_idle)
        (self._offered if self._is_offered(item) else self._active).add(item)

    def _wind_down(self) -> Result:
        """The active items go on to their ends. The offered ones are withdrawn, and a retry offers them again."""
        calls = [call for item in sorted(self._offered) for call in self._history.calls(self._path_of(item))]
        self._decisions.withdrawn += (held := [call for call in calls if call.state is CallState.HELD])
        if held or self._active:
            return "open"
        withdrawn = [
            StepError.of_call(self._step, call.place.playbook or (), call) for call in calls if call.reason == WITHDRAWN
        ]
        left = self._count - self._progress.begun + len(self._offered)
        unreached = [f"{left} more items of {title_of(self._step, self._path)}"] if left else []
        return worst_of([*self._progress.errors, *withdrawn]).before(*unreached)

    def _only_awaits_approval(self, path: StepPath) -> bool:
        obstacles = self._context.obstacles
        found = {obstacles[call.id] for call in self._history.calls(path) if call.id in obstacles}
        return found == {"approval"} and not self._history.has_changed_anything(path)

    def _is_offered(self, item: int) -> bool:
        return bool((record := self._history.record(self._path_of(item), "offered")) and record.value)

    def _path_of(self, item: int) -> StepPath:
        return (*self._path[:-1], (self._path[-1][0], item))
