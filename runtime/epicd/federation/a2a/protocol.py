"""The client of a remote agent that has a card, on the official SDK: JSON-RPC or HTTP+JSON, version 1.0 or 0.3."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import cast

import httpx2
from a2a import types as a2a
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import A2ACardResolver

from epicd.domain.delegation import BeforeRequest, RemoteAgentError, TaskUpdate
from epicd.domain.values import shorten
from epicd.federation.a2a.tracker import TaskTracker, request_for
from epicd.federation.a2a.transport import AgentTransport, NotOfferedError

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_CARD_SECONDS = 60


class CardCache:
    """Each agent's latest card, so that polling a task takes one request."""

    def __init__(self) -> None:
        self._cards: dict[str, tuple[str, float, a2a.AgentCard]] = {}

    async def of(self, transport: AgentTransport, *, fresh: bool = False) -> a2a.AgentCard:
        remote = transport.remote
        url, until, card = self._cards.get(remote.name, ("", 0.0, a2a.AgentCard()))
        if fresh or url != remote.card_url or until < time.monotonic():
            try:
                async with asyncio.timeout(2 * remote.timeout.total_seconds()), transport.opened() as http:
                    card = await A2ACardResolver(http, remote.card_url, "").get_agent_card()
            except (RemoteAgentError, TimeoutError) as error:
                problem = str(error) or "it came too slowly"
                raise RemoteAgentError(f"its card at {remote.card_url} cannot be read: {problem}", "refused") from None
            if not any(one.protocol_binding in _BINDINGS for one in card.supported_interfaces):
                raise RemoteAgentError(f"its card offers neither {' nor '.join(_BINDINGS)}", "refused")
            self._cards[remote.name] = (remote.card_url, time.monotonic() + _CARD_SECONDS, card)
        return card


class A2AClient:
    def __init__(self, transport: AgentTransport, cards: CardCache) -> None:
        self._transport = transport
        self._cards = cards
        self.max_outage = transport.remote.timeout.total_seconds()

    async def send(self, text: str, chain: tuple[str, ...], before_send: BeforeRequest) -> AsyncGenerator[TaskUpdate]:
        remote, card = self._transport.remote, await self._cards.of(self._transport, fresh=True)
        if remote.skill and remote.skill not in (skills := [one.id for one in card.skills]):
            offered = shorten(", ".join(skills), 300) or "none"
            raise RemoteAgentError(f'its card has no skill "{remote.skill}"; it has {offered}', "refused")
        request = request_for(text, chain, remote.skill)
        modes = [True] * (remote.streaming and card.capabilities.streaming) + [False] * remote.fallback
        if not modes:
            raise RemoteAgentError("its card offers no streaming, and fallback is off", "refused")
        for streaming in modes:
            try:
                async with self._transport.opened(before_send) as http:
                    tracker = TaskTracker()
                    async with _closing(_client(card, http, streaming=streaming).send_message(request)) as events:
                        async for event in events:
                            self._transport.event_received()
                            yield tracker.apply(event)
                return
            except NotOfferedError:  # after any other error, the agent may have taken the task
                if streaming == modes[-1]:
                    raise

    async def follow(self, remote_id: str) -> AsyncGenerator[TaskUpdate]:
        card, tracker = await self._cards.of(self._transport), TaskTracker(remote_id)
        async with self._transport.opened() as http:
            task = await _client(card, http).get_task(a2a.GetTaskRequest(id=remote_id))
            yield tracker.apply(a2a.StreamResponse(task=task))
        if not (self._transport.remote.streaming and card.capabilities.streaming):
            return
        request = a2a.SubscribeToTaskRequest(id=remote_id)
        try:
            async with self._transport.opened() as http, _closing(_client(card, http).subscribe(request)) as events:
                async for event in events:
                    self._transport.event_received()
                    yield tracker.apply(event)
        except RemoteAgentError as error:
            if error.kind == "silent":  # otherwise the task may just have ended, which the next poll shows
                raise

    async def cancel(self, remote_id: str) -> TaskUpdate:
        card = await self._cards.of(self._transport)
        async with self._transport.opened() as http:
            task = await _client(card, http).cancel_task(a2a.CancelTaskRequest(id=remote_id))
            return TaskTracker(remote_id).apply(a2a.StreamResponse(task=task))


def _closing(events: AsyncIterator[a2a.StreamResponse]) -> "aclosing[AsyncGenerator[a2a.StreamResponse]]":
    """The SDK's streams are generators, though it declares them as iterators."""
    return aclosing(cast(AsyncGenerator[a2a.StreamResponse], events))


def _client(card: a2a.AgentCard, http: httpx2.AsyncClient, *, streaming: bool = True) -> Client:
    """A call without streaming asks for the task's id at once, so that the task can be cancelled and polled."""
    config = ClientConfig(
        streaming=streaming, polling=not streaming, httpx_client=http, supported_protocol_bindings=_BINDINGS
    )
    return ClientFactory(config).create(card)
