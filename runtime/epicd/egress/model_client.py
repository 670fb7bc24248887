"""Calls models outside the daemon: filters the prompt, sends it through the egress gate, and restores the reply."""

import asyncio
import math
import time
from collections import OrderedDict
from dataclasses import asdict, dataclass
from typing import Protocol

from epicd.config import plugins
from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import EMBEDDED, Generator, Provider
from epicd.domain.calls import DraftCall
from epicd.domain.chat import BeforeSend, Chat, ChatReply, TextListener, TokenCounts
from epicd.domain.errors import ProviderError
from epicd.domain.planning import QueryPrompt, Task
from epicd.domain.runs import Run
from epicd.domain.values import canonical, digest, storable
from epicd.egress import prompt_builders, prompts
from epicd.egress.gate import EgressGate, EgressRequest
from epicd.policy.active_config import CurrentConfig
from epicd.policy.pseudonyms import StreamRestorer
from epicd.runs.context import RunContext

CACHED_ANSWERS, CACHE_SECONDS = 256, 300
_IMAGE_TOKENS = 5000
_MAX_DRAFTS = 100


class Providers(Protocol):
    async def complete(
        self, provider: Provider, chat: Chat, before_send: BeforeSend, listener: TextListener
    ) -> ChatReply:
        """Raises ProviderError."""


@dataclass(frozen=True)
class GeneratorReply:
    text: str
    invented: list[str]  # placeholders in the text that were never sent
    warnings: list[str]


@dataclass(frozen=True)
class PlannerReply:
    drafts: list[DraftCall]
    text: str


def max_tokens(chat: Chat, provider: Provider) -> TokenCounts:
    """An upper bound: no tokenizer makes more tokens than there are bytes."""
    texts = [
        chat.system,
        *(one.text for one in chat.messages),
        canonical([vars(one) for one in (*chat.functions, *chat.invocations)]),
    ]
    images = sum(len(one.images) for one in chat.messages)
    return TokenCounts(sum(len(text.encode()) for text in texts) + images * _IMAGE_TOKENS, provider.max_tokens)


class ModelClient:
    def __init__(self, current: CurrentConfig, egress: EgressGate, providers: Providers) -> None:
        self._current = current
        self._egress = egress
        self._providers = providers
        self._builders = plugins.PluginCaller()
        self._answers: OrderedDict[str, tuple[float, str]] = OrderedDict()

    async def generate_answer(self, context: RunContext, stored: Generator, listener: TextListener) -> GeneratorReply:
        """The context's results may be excerpts. Raises ProviderError."""
        active, run = self._current(), context.run
        generator = self._with_credentials(context.definition.agent, stored)
        built = await prompt_builders.build_instructions(self._builders, active, context)
        embedded = generator.provider == EMBEDDED
        filtered = await asyncio.to_thread(
            prompts.for_answer, active, context, images=generator.images, embedded=embedded, built=built
        )
        settings = [run.agent, generator.model_dump(mode="json"), generator.settings, generator.extra_body]
        cache_key = digest([settings, run.caller.tenant, asdict(filtered.chat), filtered.key.originals])
        until, text = self._answers.pop(cache_key, (0.0, ""))
        warnings: list[str] = []
        if until <= time.monotonic():
            restoring = StreamRestorer(filtered.key)
            request = EgressRequest("answer", run.id, generator, context.definition.agent, run)
            reply, warnings = await self._send(
                request, filtered.chat, lambda piece: listener(restoring.feed(storable(piece)))
            )
            listener(restoring.finish())
            text = storable(reply.text).strip()
            until = time.monotonic() + CACHE_SECONDS
        if generator.cache:
            self._answers[cache_key] = (until, text)
            while len(self._answers) > CACHED_ANSWERS:
                self._answers.popitem(last=False)
        asked = "\n".join(message.text for message in filtered.chat.messages)
        invented = [found for found in filtered.key.shape.findall(text) if found.replace("\\", "") not in asked]
        return GeneratorReply(active.redactor.without_secrets(filtered.key.restore(text)), invented, warnings)

    async def plan(self, agent: Agent | None, run: Run | None, task: Task) -> PlannerReply:
        """Asks an orchestrator other than the embedded model for the next calls."""
        active = self._current()
        orchestrator = active.config.runtime.orchestrator
        filtered, tools = await asyncio.to_thread(
            prompts.for_planning, active, agent, task, on_host=orchestrator.on_this_host
        )
        request = EgressRequest("plan", run.id if run else "", orchestrator, agent, run)
        reply, _ = await self._send(request, filtered.chat, lambda _piece: None)
        if any(one.name not in tools for one in reply.invocations):
            raise ProviderError("it chose a tool that it was not offered")
        if len(reply.invocations) > _MAX_DRAFTS:
            raise ProviderError(f"it wrote over {_MAX_DRAFTS} calls at once")
        # Remote models report no confidence. It stays 0, so that a rule that requires confidence is not met.
        drafts = [
            DraftCall(
                tools[one.name].name,
                filtered.key.restore_value(one.arguments, tools[one.name].schema),
                opaque=one.opaque | {"model": orchestrator.identity} if one.opaque else None,
            )
            for one in reply.invocations
        ]
        return PlannerReply(drafts, filtered.key.restore(storable(reply.text)).strip())

    async def write_query(self, agent: Agent | None, run: Run | None, prompt: QueryPrompt) -> tuple[str, float] | None:
        """The orchestrator's reply and its log-probability, or None if it may not see the values."""
        active = self._current()
        orchestrator = active.config.runtime.orchestrator
        filtered = await asyncio.to_thread(prompts.for_query, active, agent, prompt, on_host=orchestrator.on_this_host)
        if filtered is None:
            return None
        reply, _ = await self._send(
            EgressRequest("plan", run.id if run else "", orchestrator, agent, run), filtered.chat, lambda _piece: None
        )
        text = next((one.arguments.get("text") for one in reply.invocations), reply.text)
        # A remote model reports no probability. Its query gets none, like its calls, and its Yes is taken as sure.
        return filtered.key.restore(storable(str(text))).strip(), 0.0 if prompt.question else -math.inf

    async def _send(self, request: EgressRequest, chat: Chat, listener: TextListener) -> tuple[ChatReply, list[str]]:
        async with self._egress.permit(request, max_tokens(chat, request.provider)) as permit:
            reply = await self._providers.complete(request.provider, chat, permit.before_send, listener)
            permit.tokens = reply.tokens
            # A planner that has nothing more to do may say nothing.
            if reply.flaw or not (reply.text.strip() or chat.functions):
                raise ProviderError(reply.flaw or "its answer is empty", billed=True)
        return reply, permit.warnings

    def _with_credentials(self, earlier: Agent, stored: Generator) -> Generator:
        """Keys are not stored with a run. Uses the current key, and only for the endpoint that it is configured for."""
        agent = self._current().config.agents.get(earlier.name)
        same = [
            one
            for one in (agent.generators if agent else ())
            if (one.provider, one.url) == (stored.provider, stored.url)
        ]
        if not same:
            raise ProviderError("it is no longer configured")
        # Two generators may differ only in fields that are not stored. Match those by their order.
        alike = [id(one) for one in earlier.generators if (one.title, one.url) == (stored.title, stored.url)]
        current = ([one for one in same if one.model == stored.model][: alike.index(id(stored)) + 1] or same[:1])[-1]
        unstored = {"api_key": current.api_key, "settings": current.settings, "extra_body": current.extra_body}
        return stored.model_copy(update=unstored | {"images": stored.images and current.images})
