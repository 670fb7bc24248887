"""OpenAI's Chat Completions API, which Ollama, vLLM and llama-server also serve."""

import json
from functools import partial
from typing import Any

from epicd.config.documents.providers import Provider
from epicd.domain.chat import Chat, ChatMessage, ChatReply, FunctionCall, TextListener, TokenCounts
from epicd.domain.values import Json, parse_or_text
from epicd.models.sdk import checked_length


async def complete(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> ChatReply:
    create = partial(client.chat.completions.create, **request_body(provider, chat))
    if chat.functions:  # not streamed, because part of a call is useless
        return parse_completion((await create()).to_dict(warnings=False))
    stream = await create(stream=True, stream_options={"include_usage": True})
    async with stream:
        if "event-stream" not in stream.response.headers.get("content-type", ""):  # some servers cannot stream
            return parse_completion(json.loads(await stream.response.aread()))
        text, ending, usage = "", None, None
        async for chunk in stream:
            usage = chunk.usage.to_dict(warnings=False) if chunk.usage else usage
            for choice in chunk.choices or ():
                ending = choice.finish_reason or ending
                if choice.delta and choice.delta.content:
                    text = checked_length(text + choice.delta.content)
                    listener(choice.delta.content)
    return ChatReply(text, _tokens(usage), flaw=_incomplete_reason(ending))


def request_body(provider: Provider, chat: Chat) -> Json:
    messages = [{"role": "system", "content": chat.system}, *map(_message, chat.messages)]
    for number, made in enumerate(chat.invocations):
        function = {"name": made.name, "arguments": json.dumps(made.arguments, ensure_ascii=False)}
        call = {"id": f"call{number:05}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": made.result})
    # OpenAI's newer models refuse the old name, and other servers may not know the new one.
    limit = "max_completion_tokens" if provider.provider == "openai" else "max_tokens"
    tools = [{"type": "function", "function": vars(function)} for function in chat.functions]
    body: Json = {"model": provider.model, "messages": messages, limit: provider.max_tokens}
    return body | ({"tools": tools} if tools else {})


def parse_completion(completion: Json) -> ChatReply:
    choice, tokens = completion["choices"][0], _tokens(completion.get("usage"))
    text, flaw = (
        checked_length("".join(choice["message"].get("content") or "")),
        _incomplete_reason(choice.get("finish_reason")),
    )
    invocations = []
    for function in (call["function"] for call in choice["message"].get("tool_calls") or ()):
        arguments = function["arguments"] or {}
        arguments = parse_or_text(arguments) if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict):
            return ChatReply(text, tokens, flaw=flaw or "the arguments that it gave are not a JSON object")
        invocations.append(FunctionCall(str(function["name"]), arguments))
    return ChatReply(text, tokens, tuple(invocations), flaw)


def _message(message: ChatMessage) -> Json:
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.base64}"}}
        for image in message.images
    ]
    content = [{"type": "text", "text": message.text}, *images] if images else message.text
    return {"role": message.role, "content": content}


def _incomplete_reason(ending: str | None) -> str | None:
    if ending is None:
        return "its answer was cut off: the stream ended early"
    return None if ending in ("stop", "tool_calls") else f"its answer was cut short ({ending})"


def _tokens(usage: Json | None) -> TokenCounts | None:
    if not usage:
        return None
    details = usage.get("prompt_tokens_details") or {}
    cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
    counts = (usage["prompt_tokens"], usage["completion_tokens"], cached, written)
    return TokenCounts(*(max(0, int(count or 0)) for count in counts))
