"""Asks an agent's prompt builder for the generator's instructions, which are then filtered like a request."""

import asyncio

from epicd.config import plugins
from epicd.domain.errors import ProviderError
from epicd.domain.plugins import Prompt
from epicd.domain.values import storable
from epicd.egress.prompts import own_instructions
from epicd.policy.active_config import ActiveConfig
from epicd.runs.context import RunContext

SECONDS, MAX_CHARACTERS = 10, 100_000


async def build_instructions(calls: plugins.PluginCaller, active: ActiveConfig, context: RunContext) -> str | None:
    """None if the agent has no builder. Raises ProviderError."""
    stored, redact = context.definition.agent.prompt_builder, active.redactor.without_either
    if stored is None:
        return None
    # Settings are not stored with a run, so use the current ones.
    agent = active.config.agents.get(context.run.agent)
    if not (agent and (builder := agent.prompt_builder) and builder.plugin == stored.plugin):
        raise ProviderError(f"the prompt builder {stored.plugin} is no longer configured")
    instructions, request = await asyncio.to_thread(redact, [own_instructions(context.definition), context.run.request])
    prompt = Prompt(agent=agent.name, instructions=instructions, request=request)
    try:
        async with asyncio.timeout(SECONDS):
            text = await calls.plugin(plugins.PROMPTS, builder.plugin, builder.settings, prompt)
    except TimeoutError:
        raise ProviderError(f"the prompt builder {stored.plugin} did not answer within {SECONDS}s") from None
    except plugins.PluginError as error:
        raise ProviderError(f"the prompt builder {stored.plugin} failed: {redact(storable(str(error)))}") from None
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise ProviderError(
            f"the prompt builder {stored.plugin} must return text of up to {MAX_CHARACTERS:,} characters"
        )
    return storable(text)
