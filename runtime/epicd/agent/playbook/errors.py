"""How a step went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from epicd.agent.steps import outcome_of
from epicd.config.documents.steps import PlaybookStep
from epicd.domain.calls import Call
from epicd.domain.places import StepPath


@dataclass(frozen=True)
class StepError:
    path: StepPath
    title: str
    state: str  # `failed`, `denied`, `expired` or `unknown`
    reason: str
    message: str
    call: Call | None = None
    is_mistake: bool = False  # an expression could not be evaluated, which `optional` does not excuse
    others: tuple["StepError", ...] = ()  # of other items or branches
    unreached: tuple[str, ...] = ()

    @classmethod
    def of_call(cls, step: PlaybookStep, path: StepPath, call: Call) -> "StepError":
        title = title_of(step, path)
        return cls(path, title, str(call.state), call.reason or "", f"{title} {outcome_of(call)}", call)

    @property
    def is_refusal(self) -> bool:
        """A policy or a person decided against the call, and nothing is broken."""
        return self.state == "denied" and not (self.call and self.call.is_fault)

    def before(self, *unreached: str) -> "StepError":
        return replace(self, unreached=(*self.unreached, *unreached))


def worst_of(errors: Sequence[StepError]) -> StepError:
    worst = min(errors, key=lambda error: (error.is_refusal, error.state == "expired"))
    return replace(worst, others=tuple(one for error in errors for one in (error, *error.others)))


def title_of(step: PlaybookStep, path: StepPath) -> str:
    return f'step "{step.id}"' if step.id else "step " + ".".join(str(index + 1) for index, _ in path)
