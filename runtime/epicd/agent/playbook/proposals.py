"""Fills in the templates of a step that is about to start."""

import json
from dataclasses import dataclass, replace
from typing import Any

from epicd.agent.playbook.scope import Scope
from epicd.config import templates
from epicd.config.documents.steps import MAX_ITEMS, PlaybookStep, UndoConfig, WaitConfig, parse_time
from epicd.config.expressions import PLAYBOOKS, ExpressionError
from epicd.domain import times
from epicd.domain.calls import CallLimits, Inverse, Proposal, Source
from epicd.domain.places import Place, StepPath
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.values import Json, as_text, strings


@dataclass(frozen=True)
class AskStep:
    path: StepPath
    request: str
    written: str  # the operator's own words in the request
    filled_in: Source  # where the rest of the request came from
    deadline: str | None

    def adopt(self, proposal: Proposal) -> Proposal:
        """Corrects the sources: a value that a template put in the request must not pass for the operator's words."""

        def true_source(name: str, source: Source) -> Source:
            if source.kind != "request":
                return source
            texts = list(strings(proposal.arguments[name])) or [json.dumps(proposal.arguments[name])]
            return Source("config") if all(text in self.written.split() for text in texts) else self.filled_in

        sources = {name: true_source(name, source) for name, source in proposal.sources.items()}
        place = replace(proposal.place, playbook=self.path)
        return replace(proposal, sources=sources, place=place, limits=CallLimits(deadline=self.deadline))


def call_of(scope: Scope, step: PlaybookStep, path: StepPath, deadline: str | None) -> Proposal:
    timeout = step.timeout.total_seconds() if step.call and step.timeout else None
    return Proposal(
        step.call or f"{PLAYBOOK_CALL}{step.playbook}",
        *_arguments(scope, path, step.with_),
        place=Place(playbook=path),
        undo=_inverse(scope, path, step.undo) if step.undo else None,
        limits=CallLimits(step.retry, timeout, deadline),
    )


def ask_of(scope: Scope, text: str, path: StepPath, deadline: str | None) -> AskStep:
    written = " ".join(word.strip(".,;:!?\"'()") for part in templates.split(text)[::2] for word in part.split())
    return AskStep(path, as_text(scope.render(path, text)), written, scope.source(path, text, None), deadline)


def items_of(scope: Scope, step: PlaybookStep, path: StepPath) -> list[Any]:
    when = step.when or "true"
    is_per_item = "item" in templates.dependencies(when).whole
    if step.when and not is_per_item and not PLAYBOOKS.holds(when, scope.variables(path, when)):
        return []
    if not isinstance(items := scope.compute(path, step.for_each), list):
        raise ExpressionError("for_each must give a list")
    if is_per_item:
        items = PLAYBOOKS.select(when, scope.variables(path, when), items)
    if len(items) > MAX_ITEMS:
        raise ExpressionError(f"a loop takes at most {MAX_ITEMS:,} items, and this one has {len(items):,}")
    return items


def end_of(scope: Scope, wait: WaitConfig, path: StepPath) -> str:
    text = as_text(scope.render(path, wait.duration or wait.until))
    try:
        until = times.after(times.parse_duration(text)) if wait.duration else times.stamp(parse_time(text))
    except (ValueError, OverflowError) as error:
        raise ExpressionError(str(error)) from None
    if until >= scope.run.envelope.expires_at:
        raise ExpressionError(f"it would wait until {until[:19]}Z, and the run expires before that")
    return until


def _arguments(scope: Scope, path: StepPath, given: Json) -> tuple[Json, dict[str, Source]]:
    arguments = scope.render(path, given)
    return arguments, {name: scope.source(path, template, arguments[name]) for name, template in given.items()}


def _inverse(scope: Scope, path: StepPath, undo: UndoConfig) -> Inverse:
    try:
        after = times.parse_duration(scope.render(path, undo.after)).total_seconds() if undo.after else None
    except ValueError as error:
        raise ExpressionError(str(error)) from None
    return Inverse(undo.call or "", *_arguments(scope, path, undo.with_), after, extend=undo.extend)
