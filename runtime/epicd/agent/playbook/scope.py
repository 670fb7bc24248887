"""What a step's expressions can read, and where each value came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from epicd.agent.playbook.history import History
from epicd.config import rendering, templates
from epicd.config.documents.steps import PlaybookStep, all_steps, steps_along
from epicd.config.expressions import PLAYBOOKS
from epicd.domain import times
from epicd.domain.calls import Call, CallState, Source
from epicd.domain.places import StepPath
from epicd.domain.playbooks import FROM_INPUT, StepRecord
from epicd.domain.runs import Run
from epicd.domain.values import Json, as_text
from epicd.policy.known_secrets import restore

_MAX_ORIGINS = 50
Route = tuple[tuple[int, PlaybookStep], ...]  # a step and those around it, outermost first, each with its index


def routes_by_id(steps: Sequence[PlaybookStep], above: Route = ()) -> Iterator[tuple[str, Route]]:
    for index, step in enumerate(steps):
        if step.id:
            yield step.id, (*above, (index, step))
        yield from routes_by_id(step.children, (*above, (index, step)))


@dataclass(frozen=True)
class Scope:
    run: Run
    steps: Sequence[PlaybookStep]
    routes: dict[str, Route]
    history: History
    revealed: Json  # by stand-in, the secrets that the run could read before they were erased from its rows
    _step_times: dict[StepPath, datetime] = field(default_factory=dict)  # so that a call and its undo agree

    def variables(self, path: StepPath, *expressions: str) -> Json:
        """Includes only what the expressions read, since converting a result may be the slowest part of a step."""
        reads, event = templates.dependencies(*expressions), self.history.event
        loop = self._loop(path) if "item" in reads.whole else None
        caught = self._caught(path) if "error" in reads.whole else None
        values = {
            "input": self.run.input,
            "steps": {id_: self._gather(self.routes[id_], path, self._result) for id_ in self._ids(reads)},
            "notes": {id_: self._gather(self.routes[id_], path, self._note) for id_ in self._noted(reads)},
            "event": event.value if event and "event" in reads.whole else None,
            "item": loop and loop[1].value[loop[2]],
            "error": caught.value if caught else {},
        }
        return dict(restore(values, self.revealed)) | {
            "now": datetime.fromisoformat(self.run.created_at),
            "step_time": self._step_times.setdefault(path, times.moment()),
        }

    def render(self, path: StepPath, template: Any) -> Any:
        return rendering.render(PLAYBOOKS, template, self.variables(path, *templates.expressions(template)))

    def compute(self, path: StepPath, computed: Any) -> Any:
        """Text is CEL, and anything else a template."""
        if not isinstance(computed, str):
            return self.render(path, computed)
        return rendering.as_json(PLAYBOOKS.evaluate(computed, self.variables(path, computed)))

    def origins(self, path: StepPath, *expressions: str) -> tuple[str, ...]:
        """The calls that the expressions read, least trusted and then latest first; and FROM_INPUT, if read."""
        reads, event = templates.dependencies(*expressions), self.history.event
        ids = [FROM_INPUT] if "input" in reads.whole else []
        ids += [event.id] if event and "event" in reads.whole else []
        for id_ in (*self._ids(reads), *self._noted(reads)):
            self._gather(self.routes[id_], path, lambda _, at: ids.extend(self.history.origins(at)))
        if "item" in reads.whole and (loop := self._loop(path)):
            step, items, _ = loop
            ids += items.origins[::-1] or self.origins(items.path[:-1], step.for_each or "")
        if "error" in reads.whole and (caught := self._caught(path)):
            ids += caught.origins
        calls = sorted(self._calls(list(dict.fromkeys(reversed(ids)))), key=lambda call: -call.trust.distrust)
        return (*(call.id for call in calls[:_MAX_ORIGINS]), *([FROM_INPUT] if FROM_INPUT in ids else []))

    def source(self, path: StepPath, template: Any, value: Any) -> Source:
        """Picks the least trusted input of the template. Among equals, prefers a call whose result has the value."""
        expressions = templates.expressions(template)
        origins = self.origins(path, *expressions) if expressions else ()
        if not (calls := self._calls(origins)):
            return Source("request" if origins else "config")
        equals = [call for call in calls if call.trust is calls[0].trust]
        holding = (call for call in equals if len(equals) > 1 and as_text(value) in (call.result or ""))
        call = next(holding, calls[0])
        trust = self.run.trust if FROM_INPUT in origins else None  # the gate lowers it to that of the result
        return Source("result", call.id, call.tool, "; ".join(expressions), trust)

    def _calls(self, ids: Sequence[str]) -> list[Call]:
        return [call for id_ in ids if (call := self.history.find(id_))]

    def _ids(self, reads: templates.Dependencies) -> list[str]:
        return [id_ for id_ in self.routes if id_ in reads.steps or "steps" in reads.whole]

    def _noted(self, reads: templates.Dependencies) -> list[str]:
        return [*self.routes] if "notes" in reads.whole else []

    def _note(self, _: PlaybookStep, path: StepPath) -> str:
        return "\n".join(call.note for call in self.history.own_calls(path) if call.note)

    def _gather(
        self, route: Route, here: StepPath, read: Callable[[PlaybookStep, StepPath], Any], above: StepPath = ()
    ) -> Any:
        """Reads a step as seen from `here`: inside a loop that of the same item, and outside it a list of them all."""
        depth = len(above)
        index, step = route[depth]

        def of_item(item: int) -> Any:
            path = (*above, (index, item))
            return read(step, path) if len(path) == len(route) else self._gather(route, here, read, path)

        if not step.for_each:
            return of_item(0)
        if len(here) > depth and here[:depth] == above and here[depth][0] == index:
            return of_item(here[depth][1])
        items = self.history.record((*above, (index, 0)), "items")
        return [of_item(item) for item in range(len(items.value) if items else 0)]

    def _result(self, step: PlaybookStep, path: StepPath) -> Any:
        if step.body:
            ids = [one.id for one in all_steps(step.body) if one.id]
            named = {id_: self._gather(self.routes[id_], path, self._result) for id_ in ids}
            return None if self.history.record(path, "skipped") else named
        succeeded = [call for call in self.history.own_calls(path) if call.state is CallState.SUCCEEDED]
        done = self.history.record(path, "done")
        return succeeded[-1].value if succeeded else done and done.value

    def _loop(self, path: StepPath) -> tuple[PlaybookStep, StepRecord, int] | None:
        """The innermost loop that has its items, and the number of the item that the path is in."""
        for depth, step in reversed(list(enumerate(steps_along(self.steps, path)))):
            index, item = path[depth]
            if step.for_each and (items := self.history.record((*path[:depth], (index, 0)), "items")):
                return step, items, item
        return None

    def _caught(self, path: StepPath) -> StepRecord | None:
        records = (self.history.record(path[:length], "caught") for length in range(len(path), 0, -1))
        return next(filter(None, records), None)
