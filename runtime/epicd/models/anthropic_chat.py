"""Anthropic's Messages API, with prompt caching."""

import re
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
from epicd.domain.values import Json, digest, parse_or_text
from epicd.models.sdk import checked_length

_CACHED = {"cache_control": {"type": "ephemeral"}}


async def complete(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> ChatReply:
    text, ending, stopped = "", None, False
    uses: list[list[str]] = []  # each tool's name, and its arguments so far
    thinking: list[Json] = []
    usage: Json = {}
    body = _body(provider, chat)
    async with await client.messages.create(**body, extra_body=provider.extra_body, stream=True) as stream:
        async for event in stream:
            if event.type in ("message_start", "message_delta"):
                counted = event.usage if event.type == "message_delta" else event.message.usage
                usage |= counted.to_dict(exclude_none=True, warnings=False)
                ending = event.delta.stop_reason if event.type == "message_delta" else None
            elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                uses.append([str(event.content_block.name), ""])
            elif event.type == "content_block_start" and event.content_block.type.endswith("thinking"):
                thinking.append(event.content_block.to_dict(warnings=False))
            elif event.type == "content_block_delta" and event.delta.type in ("thinking_delta", "signature_delta"):
                key = event.delta.type.removesuffix("_delta")
                thinking[-1][key] = checked_length((thinking[-1].get(key) or "") + getattr(event.delta, key))
            elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                text = checked_length(text + event.delta.text)
                listener(event.delta.text)
            elif event.type == "content_block_delta" and event.delta.type == "input_json_delta" and uses:
                uses[-1][1] = checked_length(uses[-1][1] + event.delta.partial_json)
            stopped = stopped or event.type == "message_stop"
    if not stopped:
        return ChatReply(text, None, flaw="its answer was cut off: the stream ended early")
    made = tuple(FunctionCall(name, parse_or_text(arguments or "{}")) for name, arguments in uses)
    finished = ending in ("end_turn", "stop_sequence", "tool_use")
    if not (finished and all(isinstance(one.arguments, dict) for one in made)):
        return ChatReply(text, _tokens(usage), flaw=f"its answer was cut short ({ending})")
    calls = [_with_original_keys(one, chat) for one in made]
    return ChatReply(text, _tokens(usage), opaque_fields(calls, {"content": thinking} if thinking else {}))


def _key(name: str) -> str:
    """Anthropic refuses a whole request for one argument with a name such as `states[]` or `$filter`."""
    allowed = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)
    return name if name == allowed and 0 < len(name) <= 64 else f"{allowed[:55]}_{digest(name)[:8]}"


def _with_keys(values: Json) -> Json:
    return {_key(name): value for name, value in values.items()}


def _with_original_keys(call: FunctionCall, chat: Chat) -> FunctionCall:
    schemas = (one.parameters for one in chat.functions if one.name == call.name)
    names = {_key(name): name for schema in schemas for name in schema["properties"]}
    return FunctionCall(call.name, {names.get(key, key): value for key, value in call.arguments.items()})


def _input_schema(schema: Json) -> Json:
    required = {"required": [*map(_key, schema["required"])]} if "required" in schema else {}
    return schema | {"properties": _with_keys(schema["properties"])} | required


def _body(provider: Provider, chat: Chat) -> Json:
    """Sets cache breakpoints after the system message, and after the history that the next turn sends again."""
    messages = [_message(message) for message in chat.messages]
    if len(messages) > 1:
        messages[-2]["content"][-1] |= _CACHED
    ids = (f"call{number:05}" for number in range(len(chat.invocations)))
    for message_fields, calls in by_reply(chat.invocations):
        uses, results = [*message_fields.get("content", ())], list[Json]()
        for made, id_ in zip(calls, ids, strict=False):
            uses.append({"type": "tool_use", "id": id_, "name": made.name, "input": _with_keys(made.arguments)})
            results.append({"type": "tool_result", "tool_use_id": id_, "content": made.result})
        messages += [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    system = [{"type": "text", "text": chat.system} | _CACHED]
    body: Json = {"model": provider.model, "max_tokens": provider.max_tokens, "system": system, "messages": messages}
    if chat.functions:
        body["tools"] = [
            {"name": f.name, "description": f.description, "input_schema": _input_schema(f.parameters)}
            for f in chat.functions
        ]
    return body


def _message(message: ChatMessage) -> Json:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
        for image in message.images
    ]
    return {"role": message.role, "content": [*images, {"type": "text", "text": message.text}]}


def _tokens(usage: Json) -> TokenCounts:
    """Anthropic's `input_tokens` leaves out what was read from its cache or written to it."""
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, output, read, written = (max(0, int(usage.get(name, 0))) for name in names)
    return TokenCounts(fresh + read + written, output, read, written)
