"""How a step went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from epicd.agent.steps import outcome_of
from epicd.config.documents.steps import PlaybookStep
from epicd.domain.calls import Call, Risk
from epicd.domain.places import StepPath


@dataclass(frozen=True)
class StepError:
    path: StepPath
    title: str
    state: str  # `failed`, `denied`, `expired` or `unknown`
    reason: str
    message: str
    call: Call | None = None
    at: str = ""
    is_mistake: bool = False  # an expression could not be evaluated, which `optional` does not excuse
    others: tuple["StepError", ...] = ()  # of other items or branches
    unreached: tuple[str, ...] = ()

    @classmethod
    def of_call(cls, step: PlaybookStep, path: StepPath, call: Call) -> "StepError":
        title = title_of(step, path)
        return cls(
            path, title, str(call.state), call.reason or "", f"{title} {outcome_of(call)}", call, call.ended_at or ""
        )

    @property
    def is_refusal(self) -> bool:
        """A policy or a person decided against the call, and nothing is broken."""
        return self.state == "denied" and not (self.call and self.call.is_fault)

    def is_excused_by(self, step: PlaybookStep, path: StepPath) -> bool:
        """Whether the step's `optional` lets the playbook go on."""
        if not step.optional or self.is_mistake:
            return False
        if self.state == "unknown":
            return self.path == path and self.call is not None and self.call.risk is Risk.LOW
        return self.state != "expired" or bool(step.timeout and not step.call)  # a call's own timeout never expires it

    def before(self, *unreached: str) -> "StepError":
        return replace(self, unreached=(*self.unreached, *unreached))


Result = Literal["done", "open"] | StepError


def worst_of(errors: Sequence[StepError]) -> StepError:
    """Among equals the earliest, since it may have caused the others."""

    def rank(error: StepError) -> tuple[object, ...]:
        is_excusable = not error.is_mistake and error.state != "unknown"
        return error.is_refusal, error.state == "expired", is_excusable, error.at, error.path

    worst = min(errors, key=rank)
    return replace(worst, others=tuple(one for error in errors for one in (error, *error.others)))


def title_of(step: PlaybookStep, path: StepPath) -> str:
    return f'step "{step.id}"' if step.id else "step " + ".".join(str(index + 1) for index, _ in path)
