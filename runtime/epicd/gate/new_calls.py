"""Turns a proposal into a call, and sets the trust of each argument's source."""

from collections.abc import Mapping
from dataclasses import replace

from epicd.domain import times
from epicd.domain.calls import Call, CallState, Proposal, Source, least_trusted
from epicd.domain.names import new_id
from epicd.domain.values import Json
from epicd.policy.facts import with_trust
from epicd.runs.context import RunContext


def new_call(context: RunContext, proposal: Proposal) -> Call:
    undo = proposal.undo
    # An undo's sources were given their trust in the run that it reverses.
    sources = proposal.sources if context.run.undo else _sources(context, proposal.arguments, proposal.sources)
    return Call(
        id=new_id("call"),
        run=context.run.id,
        position=len(context.calls),
        place=proposal.place,
        tool=proposal.tool,
        arguments=proposal.arguments,
        sources=sources,
        confidence=proposal.confidence,
        doubt=proposal.doubt,
        following=proposal.following,
        replaces=proposal.replaces,
        opaque=proposal.opaque,
        undo=undo and replace(undo, sources=_sources(context, undo.arguments, undo.sources)),
        limits=proposal.limits,
        state=CallState.HELD,
        created_at=times.now(),
    )


def _sources(context: RunContext, arguments: Json, given: Mapping[str, Source]) -> dict[str, Source]:
    earlier = [*context.background, *context.calls]
    sources = {name: with_trust(given.get(name, Source("model")), context.run.trust, earlier) for name in arguments}
    # An outside model wrote this request, and may have read its values anywhere: they are not a person's words.
    if channel := context.run.channel:
        outside = Source("model", detail=f"the {channel.upper()} client gave it", trust=context.run.trust)
        sources |= {name: outside for name, one in sources.items() if one.kind == "request"}
    # A child's request comes from its parent's call, so its values get the lowest trust of that call's arguments.
    if context.parent_call and context.parent_call.sources:
        inherited = least_trusted(context.parent_call.sources.values())
        sources |= {
            name: inherited
            for name, one in sources.items()
            if one.kind == "request" and inherited.kind in ("result", "model")
        }
    return sources
