"""Asks guard plug-ins for objections to a call. A guard that fails or times out denies the call."""

import asyncio
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace

from epicd.config import plugins
from epicd.config.documents.plugins import Guard
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Tier
from epicd.domain.names import any_glob_matches
from epicd.domain.plugins import Attempt, Objection
from epicd.domain.times import format_duration
from epicd.domain.values import storable
from epicd.policy.facts import CallFacts
from epicd.policy.matching import matches
from epicd.policy.rulebook import Verdict

RULE = "guard:"  # no policy's name has a colon
MAX_REASON = 1000


def guards_for(config: Snapshot, agents: list[str], tool: str) -> list[Guard]:
    """Any guard may deny, so its `match` is read as broadly as that of a `deny` rule."""
    builtin = tool.partition(".")[0] in config.builtin_servers
    return [
        guard
        for guard in config.guards
        if any(any_glob_matches(guard.agents, agent) for agent in agents)
        and any(matches(entry, tool, Tier.DENY, builtin=builtin) for entry in guard.match)
    ]


class Guards:
    def __init__(self) -> None:
        self._calls = defaultdict[str, plugins.PluginCaller](plugins.PluginCaller)  # a hung guard blocks no other

    async def objections(self, guards: list[Guard], facts: CallFacts) -> list[Verdict]:
        return [one for one in await asyncio.gather(*(self._ask(guard, facts) for guard in guards)) if one]

    async def _ask(self, guard: Guard, facts: CallFacts) -> Verdict | None:
        def verdict(tier: Tier, text: str) -> Verdict:
            return Verdict(tier, RULE + guard.name, f'guard "{guard.name}" {storable(text)}')

        def fault(text: str) -> Verdict:
            return replace(verdict(Tier.DENY, text), is_fault=True)

        try:
            async with asyncio.timeout(guard.timeout.total_seconds()):
                answer = await self._calls[guard.name].plugin(
                    plugins.GUARDS, guard.plugin, guard.settings, _attempt(facts)
                )
        except TimeoutError:
            return fault(f"did not answer within {format_duration(guard.timeout)}")
        except plugins.PluginError as error:
            return fault(f"failed: {error}")
        if answer is None:
            return None
        if not (isinstance(answer, Objection) and answer.tier in (Tier.ESCALATE, Tier.APPROVE, Tier.DENY)):
            return fault("failed: it gave neither None nor an Objection to escalate, approve or deny")
        if not isinstance(answer.reason, str) or len(answer.reason) > MAX_REASON:
            return fault(f"failed: its reason is not text of up to {MAX_REASON:,} characters")
        return verdict(Tier(answer.tier), f"says: {answer.reason}")


def _attempt(facts: CallFacts) -> Attempt:
    """Copies the arguments, so that a guard cannot change what is sent."""
    call, known = facts.call, facts.variables(with_prior=False)
    return Attempt(
        run=call.run,
        agent=facts.agent,
        tool=call.tool,
        arguments=deepcopy(call.arguments),
        sources=known["sources"],
        caller=known["caller"],
        risk=known["risk"],
        tier=str(call.tier),
    )
