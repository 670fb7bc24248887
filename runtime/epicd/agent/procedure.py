"""A way to drive a run other than the planner or a playbook."""

from dataclasses import dataclass
from typing import Protocol

from epicd.domain.calls import Proposal
from epicd.runs.context import RunContext


@dataclass(frozen=True)
class Conclusion:
    answer: str
    error: str | None = None
    expired: bool = False


class Procedure(Protocol):
    async def next_step(self, context: RunContext) -> Proposal | Conclusion:
        """From the standing and the store alone. After a crash it is asked the same again."""
