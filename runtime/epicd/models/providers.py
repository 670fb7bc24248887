"""Sends a prompt to whichever provider the configuration names."""

import asyncio
import json
from dataclasses import replace

from epicd.config import plugins
from epicd.config.documents.providers import EMBEDDED, Generator, Provider
from epicd.domain.chat import BeforeSend, Chat, ChatReply, TextListener, TokenCounts
from epicd.domain.errors import ConflictError, EpicdError, ProviderError
from epicd.domain.models import LanguageModel, ModelPrompt
from epicd.domain.times import format_duration
from epicd.models import anthropic_chat, ollama_chat, openai_chat
from epicd.models.sdk import HttpClient, checked_length, open_sdk_client
from epicd.models.thinking import ThinkingFilter, without_thinking

_EMBEDDED_TOKENS = 200
_APIS = {"anthropic": ("anthropic", anthropic_chat), "ollama": ("openai", ollama_chat)}  # each with its SDK


class ProviderRouter:
    def __init__(self, http_client: HttpClient, language: LanguageModel) -> None:
        self._http = http_client
        self._language = language
        self._embedded_queue = asyncio.Lock()  # prompts for a stalled model wait here, and do not each take a thread

    async def complete(
        self, provider: Provider, chat: Chat, before_send: BeforeSend, listener: TextListener
    ) -> ChatReply:
        reply = await self._send(provider, chat, before_send, ThinkingFilter(listener))
        return replace(reply, text=without_thinking(reply.text))

    async def _send(self, provider: Provider, chat: Chat, before_send: BeforeSend, listener: TextListener) -> ChatReply:
        if provider.provider == EMBEDDED:
            async with self._embedded_queue:
                return await asyncio.to_thread(self._embedded, provider, chat)
        if isinstance(provider, Generator) and provider.is_plugin:
            return await _plugin(provider, chat, before_send, listener)
        sdk, api = _APIS.get(provider.provider, ("openai", openai_chat))
        async with open_sdk_client(sdk, provider, self._http, before_send) as client:
            reply: ChatReply = await api.complete(client, provider, chat, listener)
            return reply

    def _embedded(self, provider: Provider, chat: Chat) -> ChatReply:
        """Generates one paragraph. Nothing leaves the daemon, so no disclosure is recorded."""
        prompt = ModelPrompt(chat.system, [message.text for message in chat.messages])
        try:
            text, ended = self._language.complete(prompt, min(provider.max_tokens, _EMBEDDED_TOKENS))
            read = sum(map(self._language.count_tokens, (prompt.system, *prompt.turns)))
            tokens = TokenCounts(read, self._language.count_tokens(text))
        except EpicdError as error:
            raise ProviderError(str(error)) from None
        return ChatReply(text, tokens) if ended else ChatReply("", tokens, flaw="its answer was cut short (length)")


async def _plugin(provider: Generator, chat: Chat, before_send: BeforeSend, listener: TextListener) -> ChatReply:
    """The plug-in gets a Chat Completions body, and that body is recorded as the disclosure."""
    body, text = openai_chat.request_body(provider, chat), ""
    limit = asyncio.timeout(provider.timeout.total_seconds())
    try:
        await before_send(json.dumps(body, ensure_ascii=False).encode())
        generate = plugins.load(plugins.GENERATORS, provider.provider).bind(provider.settings)
        async with limit:
            async for piece in generate(body, base_url=provider.base_url, api_key=provider.api_key):
                text = checked_length(text + piece)
                listener(piece)
    except ConflictError:
        raise
    except (Exception, SystemExit) as error:
        late = f"it did not answer within {format_duration(provider.timeout)}"
        raise ProviderError(late if limit.expired() else plugins.explain(error), billed=True) from None
    return ChatReply(text, None)
