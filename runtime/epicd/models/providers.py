"""Sends a prompt to whichever provider the configuration names."""

import asyncio
import json

from epicd.config import plugins
from epicd.config.documents.providers import EMBEDDED, Generator, Provider
from epicd.domain.chat import Chat, Listener, Reply, Tokens, Witness
from epicd.domain.errors import ConflictError, EpicdError, ProviderError
from epicd.domain.models import Language, Prompt
from epicd.domain.times import spell_duration
from epicd.models import anthropic_chat, openai_chat
from epicd.models.sdk import HttpClient, checked_length, connected

_EMBEDDED_TOKENS = 200


class AnyProvider:
    def __init__(self, http_client: HttpClient, language: Language) -> None:
        self._http = http_client
        self._language = language

    async def complete(self, provider: Provider, chat: Chat, witness: Witness, listener: Listener) -> Reply:
        if provider.provider == EMBEDDED:
            return await asyncio.to_thread(self._embedded, provider, chat)
        if isinstance(provider, Generator) and provider.is_plugin:
            return await _plugin(provider, chat, witness, listener)
        sdk, api = ("anthropic", anthropic_chat) if provider.provider == "anthropic" else ("openai", openai_chat)
        async with connected(sdk, provider, self._http, witness) as client:
            reply: Reply = await api.complete(client, provider, chat, listener)
            return reply

    def _embedded(self, provider: Provider, chat: Chat) -> Reply:
        """One paragraph. Nothing leaves the daemon, so there is nothing to witness."""
        prompt = Prompt(chat.system, [message.text for message in chat.messages])
        try:
            text, ended = self._language.complete(prompt, min(provider.max_tokens, _EMBEDDED_TOKENS))
            read = sum(map(self._language.count_tokens, (prompt.system, *prompt.turns)))
            tokens = Tokens(read, self._language.count_tokens(text))
        except EpicdError as error:
            raise ProviderError(str(error)) from None
        return Reply(text, tokens) if ended else Reply("", tokens, flaw="its answer was cut short (length)")


async def _plugin(provider: Generator, chat: Chat, witness: Witness, listener: Listener) -> Reply:
    """A plug-in is given a Chat Completions body, and that is what is recorded."""
    body, text = openai_chat.body_of(provider, chat), ""
    limit = asyncio.timeout(provider.timeout.total_seconds())
    try:
        await witness(json.dumps(body, ensure_ascii=False).encode())
        generate = plugins.load(plugins.GENERATORS, provider.provider).given(provider.settings)
        async with limit:
            async for piece in generate(body, base_url=provider.base_url, api_key=provider.api_key):
                text = checked_length(text + piece)
                listener(piece)
    except ConflictError:
        raise
    except (Exception, SystemExit) as error:
        late = f"it did not answer within {spell_duration(provider.timeout)}"
        raise ProviderError(late if limit.expired() else plugins.explain(error), billed=True) from None
    return Reply(text, None)
