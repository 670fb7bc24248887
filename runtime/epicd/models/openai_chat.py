"""OpenAI's Chat Completions API, which vLLM and llama-server also serve."""

import json
from functools import partial
from typing import Any

from epicd.config.documents.providers import Provider
from epicd.domain.chat import (
    Chat,
    ChatMessage,
    ChatReply,
    FunctionCall,
    TextListener,
    TokenCounts,
    by_reply,
    opaque_fields,
)
from epicd.domain.values import Json, parse_or_text
from epicd.models.prompt_size import refuse_if_cut
from epicd.models.sdk import checked_length
from epicd.models.thinking import without_thinking

_MESSAGE_FIELDS = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")
_CALL_FIELDS = ("id", "type", "function", "index")
# Gemini refuses a call without a signature, and documents this value for calls that it did not write.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


async def complete(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> ChatReply:
    reply, fingerprint = await _send(client, provider, chat, listener)
    # OpenAI, vLLM and llama-server refuse a prompt that is too long. Ollama cuts it, and an unknown server may.
    if fingerprint == "fp_ollama":
        return await refuse_if_cut(chat, reply, "the server is Ollama, so use provider: ollama")
    if provider.provider == "openai-compatible":
        return await refuse_if_cut(chat, reply, "give the model a longer context")
    return reply


async def _send(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> tuple[ChatReply, str | None]:
    """Also returns the server's `system_fingerprint`."""
    create = partial(client.chat.completions.create, **_own_fields(provider, chat), extra_body=provider.extra_body)

    def whole(completion: Json) -> tuple[ChatReply, str | None]:
        return parse_completion(completion), completion.get("system_fingerprint")

    if chat.functions:  # not streamed, because part of a call is useless
        return whole((await create()).to_dict(warnings=False))
    stream = await create(stream=True, stream_options={"include_usage": True})
    async with stream:
        if "event-stream" not in stream.response.headers.get("content-type", ""):  # some servers cannot stream
            return whole(json.loads(await stream.response.aread()))
        text, ending, usage, fingerprint = "", None, None, None
        async for chunk in stream:
            usage = chunk.usage.to_dict(warnings=False) if chunk.usage else usage
            fingerprint = chunk.system_fingerprint or fingerprint
            for choice in chunk.choices or ():
                ending = choice.finish_reason or ending
                if choice.delta and choice.delta.content:
                    text = checked_length(text + choice.delta.content)
                    listener(choice.delta.content)
    return ChatReply(text, _tokens(usage), flaw=_incomplete_reason(ending)), fingerprint


def request_body(provider: Provider, chat: Chat) -> Json:
    return _own_fields(provider, chat) | provider.extra_body


def _own_fields(provider: Provider, chat: Chat) -> Json:
    messages = [{"role": "system", "content": chat.system}, *map(_message, chat.messages), *_history(provider, chat)]
    # OpenAI's newer models refuse the old name, and other servers may not know the new one.
    limit = "max_completion_tokens" if provider.provider == "openai" else "max_tokens"
    tools = [{"type": "function", "function": vars(function)} for function in chat.functions]
    body: Json = {"model": provider.model, "messages": messages, limit: provider.max_tokens}
    return body | ({"tools": tools} if tools else {})


def _history(provider: Provider, chat: Chat) -> list[Json]:
    signs = any("google" in one.opaque.get("call", {}).get("extra_content", ()) for one in chat.invocations)
    unsigned = _UNSIGNED if signs or "gemini" in provider.model.lower() else {}
    messages, ids = list[Json](), set[str]()
    for message_fields, calls in by_reply(chat.invocations):
        written, results = list[Json](), list[Json]()
        for made in calls:
            id_ = made.opaque.get("id")
            ids.add(id_ := id_ if id_ and id_ not in ids else f"call{len(ids):05}")
            function = {"name": made.name, "arguments": json.dumps(made.arguments, ensure_ascii=False)}
            fields = made.opaque.get("call") or ({} if written else unsigned)
            written.append(fields | {"id": id_, "type": "function", "function": function})
            results.append({"role": "tool", "tool_call_id": id_, "content": made.result})
        messages += [message_fields | {"role": "assistant", "content": "", "tool_calls": written}, *results]
    return messages


def parse_completion(completion: Json) -> ChatReply:
    choice, tokens = completion["choices"][0], _tokens(completion.get("usage"))
    text, flaw = (
        without_thinking(checked_length("".join(choice["message"].get("content") or ""))),
        _incomplete_reason(choice.get("finish_reason")),
    )
    invocations = []
    for call in choice["message"].get("tool_calls") or ():
        function, fields = call["function"], _unknown_fields(call, _CALL_FIELDS)
        arguments = function["arguments"] or {}
        arguments = parse_or_text(arguments) if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict):
            return ChatReply(text, tokens, flaw=flaw or "the arguments that it gave are not a JSON object")
        opaque = {"id": str(call.get("id") or "")} | ({"call": fields} if fields else {})
        invocations.append(FunctionCall(str(function["name"]), arguments, opaque=opaque))
    return ChatReply(
        text, tokens, opaque_fields(invocations, _unknown_fields(choice["message"], _MESSAGE_FIELDS)), flaw
    )


def _unknown_fields(value: Json, known: tuple[str, ...]) -> Json:
    fields = {key: one for key, one in value.items() if one and key not in known}
    checked_length(json.dumps(fields, ensure_ascii=False))
    return fields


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
