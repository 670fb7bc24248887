"""Drives a run of one call that the caller spelled out."""

from pydantic import TypeAdapter

from epicd.agent.steps import Finish, NextStep
from epicd.domain.calls import Proposal, Source
from epicd.domain.places import Place
from epicd.runs.context import RunContext

_SOURCES = TypeAdapter(dict[str, Source])


class DirectDriver:
    async def next_step(self, context: RunContext) -> NextStep:
        if context.calls or not (call := context.run.direct):
            return Finish.after_calls(context)
        sources = dict.fromkeys(call["arguments"], Source("request"))
        sources |= _SOURCES.validate_python(call.get("sources", {}))
        return Proposal(call["tool"], call["arguments"], sources, place=Place(is_probe="probe" in call))
