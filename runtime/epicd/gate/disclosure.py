"""Prompts to models outside the daemon: veil, send through the outlet, restore."""

import asyncio
import math
import time
from collections import OrderedDict
from dataclasses import asdict, dataclass
from typing import Protocol

from epicd.config import plugins
from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import EMBEDDED, Generator, Provider
from epicd.domain.calls import Draft
from epicd.domain.chat import Chat, Listener, Reply, Tokens, Witness
from epicd.domain.errors import ProviderError
from epicd.domain.planning import Choice, Task
from epicd.domain.runs import Run
from epicd.domain.values import canonical, digest, storable
from epicd.gate import builders, prompt
from epicd.gate.outlet import Errand, Outlet
from epicd.gate.standing import Standing
from epicd.policy.pseudonyms import Restoring
from epicd.policy.regime import Current

CACHED_ANSWERS, CACHE_SECONDS = 256, 300
_IMAGE_TOKENS = 5000
_MAX_DRAFTS = 100


class Providers(Protocol):
    async def complete(self, provider: Provider, chat: Chat, witness: Witness, listener: Listener) -> Reply:
        """Raises ProviderError."""


@dataclass(frozen=True)
class Wording:
    text: str
    invented: list[str]  # placeholders in it that were never sent
    warnings: list[str]


@dataclass(frozen=True)
class PlannerReply:
    drafts: list[Draft]
    text: str


def most_tokens(chat: Chat, provider: Provider) -> Tokens:
    """No tokenizer makes more tokens than there are bytes."""
    texts = [
        chat.system,
        *(one.text for one in chat.messages),
        canonical([vars(one) for one in (*chat.functions, *chat.invocations)]),
    ]
    images = sum(len(one.images) for one in chat.messages)
    return Tokens(sum(len(text.encode()) for text in texts) + images * _IMAGE_TOKENS, provider.max_tokens)


class Disclosure:
    def __init__(self, current: Current, outlet: Outlet, providers: Providers) -> None:
        self._current = current
        self._outlet = outlet
        self._providers = providers
        self._builders = plugins.Calls()
        self._answers: OrderedDict[str, tuple[float, str]] = OrderedDict()

    async def word(self, standing: Standing, kept: Generator, listener: Listener) -> Wording:
        """The standing's results may be excerpts. Raises ProviderError."""
        regime, run = self._current(), standing.run
        generator = self._with_credentials(standing.definition.agent, kept)
        built, embedded = await builders.built(self._builders, regime, standing), generator.provider == EMBEDDED
        veiled = await asyncio.to_thread(
            prompt.for_answer, regime, standing, images=generator.images, embedded=embedded, built=built
        )
        asking = [run.agent, generator.model_dump(mode="json"), generator.settings]
        name = digest([asking, run.caller.tenant, asdict(veiled.chat), veiled.key.originals])
        until, text = self._answers.pop(name, (0.0, ""))
        warnings: list[str] = []
        if until <= time.monotonic():
            restoring = Restoring(veiled.key)
            errand = Errand("answer", run.id, generator, standing.definition.agent, run)
            reply, warnings = await self._send(
                errand, veiled.chat, lambda piece: listener(restoring.feed(storable(piece)))
            )
            listener(restoring.finish())
            text = storable(reply.text).strip()
            until = time.monotonic() + CACHE_SECONDS
        if generator.cache:
            self._answers[name] = (until, text)
            while len(self._answers) > CACHED_ANSWERS:
                self._answers.popitem(last=False)
        asked = "\n".join(message.text for message in veiled.chat.messages)
        invented = [found for found in veiled.key.shape.findall(text) if found.replace("\\", "") not in asked]
        return Wording(regime.redactor.without_secrets(veiled.key.restore(text)), invented, warnings)

    async def choose(self, agent: Agent | None, run: Run | None, task: Task) -> PlannerReply:
        """The orchestrator's next calls among the task's tools, when it is not the embedded model."""
        regime = self._current()
        orchestrator = regime.config.runtime.orchestrator
        veiled, tools = await asyncio.to_thread(
            prompt.for_planning, regime, agent, task, on_host=orchestrator.on_this_host
        )
        errand = Errand("plan", run.id if run else "", orchestrator, agent, run)
        reply, _ = await self._send(errand, veiled.chat, lambda _piece: None)
        if any(one.name not in tools for one in reply.invocations):
            raise ProviderError("it chose a tool that it was not offered")
        if len(reply.invocations) > _MAX_DRAFTS:
            raise ProviderError(f"it wrote over {_MAX_DRAFTS} calls at once")
        # Such a model reports no confidence, and a rule that asks for some must not be satisfied by a guess.
        drafts = [
            Draft(tools[one.name].name, veiled.key.restore_value(one.arguments, tools[one.name].schema))
            for one in reply.invocations
        ]
        return PlannerReply(drafts, veiled.key.restore(storable(reply.text)).strip())

    async def decide(self, agent: Agent | None, run: Run | None, choice: Choice) -> list[float]:
        """The orchestrator's choice about a query, as log-probabilities. Empty if it may not see the values."""
        regime = self._current()
        orchestrator = regime.config.runtime.orchestrator
        veiled = await asyncio.to_thread(prompt.for_choice, regime, agent, choice, on_host=orchestrator.on_this_host)
        if veiled is None:
            return []
        reply, _ = await self._send(
            Errand("plan", run.id if run else "", orchestrator, agent, run), veiled.chat, lambda _piece: None
        )
        number = next((one.arguments.get("number") for one in reply.invocations), None)
        numbers = range(1, len(choice.options) + 1)
        return [0.0 if one == number else -math.inf for one in numbers] if number in numbers else []

    async def _send(self, errand: Errand, chat: Chat, listener: Listener) -> tuple[Reply, list[str]]:
        async with self._outlet.opened(errand, most_tokens(chat, errand.provider)) as passage:
            reply = await self._providers.complete(errand.provider, chat, passage.witness, listener)
            passage.tokens = reply.tokens
            # A planner that has nothing more to do may say nothing.
            if reply.flaw or not (reply.text.strip() or chat.functions):
                raise ProviderError(reply.flaw or "its answer is empty", billed=True)
        return reply, passage.warnings

    def _with_credentials(self, earlier: Agent, kept: Generator) -> Generator:
        """Keys are not stored with a run. Today's key is used, and only for the endpoint that it was given for."""
        agent = self._current().config.agents.get(earlier.name)
        same = [
            one for one in (agent.generators if agent else ()) if (one.provider, one.url) == (kept.provider, kept.url)
        ]
        if not same:
            raise ProviderError("it is no longer configured")
        # Two may differ only in what is not stored, and are then told apart by their order.
        alike = [id(one) for one in earlier.generators if (one.title, one.url) == (kept.title, kept.url)]
        today = ([one for one in same if one.model == kept.model][: alike.index(id(kept)) + 1] or same[:1])[-1]
        unstored = {"api_key": today.api_key, "settings": today.settings}
        return kept.model_copy(update=unstored | {"images": kept.images and today.images})
