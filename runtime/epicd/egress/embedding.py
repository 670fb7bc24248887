"""Sends text to a remote embedding model, through the same disclosure filter and egress gate as a prompt."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from epicd.config.documents.agent import Agent
from epicd.config.documents.knowledge import Embeddings
from epicd.domain.chat import BeforeSend, TokenCounts
from epicd.domain.models import Vectors
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.egress.gate import EgressGate, EgressRequest
from epicd.egress.prompts import DisclosureFilter
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import DAEMON

Send = Callable[[Embeddings, Sequence[str], BeforeSend], Awaitable[tuple[Vectors, TokenCounts | None]]]


@dataclass(frozen=True)
class Requester:
    """Whose envelope, pause and budget apply."""

    actor: str = DAEMON
    agent: Agent | None = None
    run: Run | None = None


class RemoteEmbedder:
    def __init__(self, current: CurrentConfig, egress: EgressGate, send: Send) -> None:
        self._current = current
        self._egress = egress
        self._send = send

    async def embed(self, provider: Embeddings, texts: Sequence[str], requester: Requester) -> Vectors:
        """Raises ProviderError."""
        filtered = await asyncio.to_thread(lambda: [self._pseudonymize(provider, text) for text in texts])
        subject = requester.run.id if requester.run else new_id("embedding")
        request = EgressRequest("embedding", subject, provider, requester.agent, requester.run, requester.actor)
        max_tokens = TokenCounts(sum(len(text.encode()) // 2 + 1 for text in filtered))
        async with self._egress.permit(request, max_tokens) as permit:
            vectors, permit.tokens = await self._send(provider, filtered, permit.before_send)
        return vectors

    def _pseudonymize(self, provider: Embeddings, text: str) -> str:
        """Always pseudonymizes, since many agents share a base. Identifiers are matched locally, so little is lost."""
        disclosure = DisclosureFilter(self._current(), None, on_host=provider.on_this_host)
        disclosure.scan(text)
        return str(disclosure.apply(text))
