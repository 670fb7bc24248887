"""Judges a call's undo together with the call, so that one decision covers both."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from epicd.config import rendering
from epicd.config.expressions import INVERSES, ExpressionError, evaluating
from epicd.domain.calls import Call, CallState, Inverse, Source, Tier, least_trusted
from epicd.domain.names import any_glob_matches
from epicd.domain.runs import Run
from epicd.domain.tools import Servers, Tool
from epicd.domain.values import changed
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CallChecker, Judgement
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext


@dataclass(frozen=True)
class InverseChecker:
    current: CurrentConfig
    checks: CallChecker
    catalog: Catalog
    servers: Servers
    add_preview: Callable[[Run, Judgement, Tool], Awaitable[Judgement]]

    async def judge(self, context: RunContext, judgement: Judgement, *, stored: bool) -> Judgement:
        """The pair gets the stricter tier. An inverse that nobody asked for is kept only if it costs nothing."""
        call, inverse = judgement.call, judgement.call.undo
        if judgement.ending or context.run.undo or (stored and (inverse is None or inverse.is_implicit)):
            return judgement
        try:
            inverse = inverse if inverse and inverse.tool else await self._declared(call)
        except ExpressionError as error:
            return _refused(call, f"its undo could not be evaluated: {error}") if call.undo else judgement
        if inverse is None:
            return _refused(call, f"no inverse of this call to {call.tool} is declared") if call.undo else judgement
        theirs = await self._judge_alone(context, call, inverse)
        terms = judgement.terms
        if theirs.terms:
            terms = terms.together_with(theirs.terms) if terms else theirs.terms
        if inverse.is_implicit and (theirs.ending or terms != judgement.terms):
            return judgement
        shown = theirs.call.preview.diff if theirs.call.preview else inverse.command_line
        inverse = replace(inverse, arguments=theirs.call.arguments, sources=theirs.call.sources, command_line=shown)
        call = changed(call, undo=inverse)
        if theirs.ending:
            reason = f"its undo, {inverse.tool}, would be refused: {theirs.call.reason}"
            refused = changed(call, tier=Tier.DENY, rule=theirs.call.rule, reason=reason, is_fault=theirs.call.is_fault)
            return Judgement(refused, theirs.ending)
        if theirs.terms and not judgement.terms:
            reason = f"its undo, {inverse.tool}, needs approval: {theirs.call.reason}"
            call = changed(call, tier=Tier.APPROVE, rule=theirs.call.rule, reason=reason)
        return changed(judgement, call=call, terms=terms)

    async def _judge_alone(self, context: RunContext, call: Call, inverse: Inverse) -> Judgement:
        own = changed(call, tool=inverse.tool, arguments=inverse.arguments, sources=inverse.sources)
        own = changed(own, doubt=None, preview=None)
        is_granted = any_glob_matches(context.run.envelope.scopes, own.tool)
        unreachable = await self.servers.reach(own.server) if is_granted else None
        judgement = await self.checks.judge(self.current, context, own, unreachable)
        server = self.current().config.servers.get(own.server)
        # Other previews depend on the state of things, which the first call is about to change.
        if server and server.commands and judgement.tool and not (judgement.ending or unreachable):
            return await self.add_preview(context.run, judgement, judgement.tool)
        return judgement

    async def _declared(self, call: Call) -> Inverse | None:
        server = self.current().config.servers.get(call.server)
        if server is None or (declared := server.inverse_of(call.own_name)) is None:
            return None
        if declared.when and not await evaluating(declared.applies_to, call.arguments):
            return None
        tool = f"{call.server}.{declared.call}"
        if declared.with_ is None:
            taken = self.catalog.schema_of(tool).get("properties", call.arguments)
            arguments = {name: value for name, value in call.arguments.items() if name in taken}
            sources = {name: call.sources[name] for name in arguments}
        else:
            arguments = await evaluating(rendering.render, INVERSES, declared.with_, {"args": call.arguments})
            sources = dict.fromkeys(arguments, least_trusted([*call.sources.values(), Source("config")]))
        return replace(call.undo or Inverse(is_implicit=True), tool=tool, arguments=arguments, sources=sources)


def _refused(call: Call, reason: str) -> Judgement:
    return Judgement(changed(call, tier=Tier.DENY, rule="undo", reason=reason, is_fault=True), CallState.DENIED)
