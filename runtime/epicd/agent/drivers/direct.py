"""Drives a run of one call that the caller spelled out."""

from epicd.agent.steps import Finish, NextStep
from epicd.domain.calls import Proposal, Source
from epicd.runs.context import RunContext


class DirectDriver:
    async def next_step(self, context: RunContext) -> NextStep:
        if context.calls or not (call := context.run.direct):
            return Finish.after_calls(context)
        return Proposal(call["tool"], call["arguments"], dict.fromkeys(call["arguments"], Source("request")))
