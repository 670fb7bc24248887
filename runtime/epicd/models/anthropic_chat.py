"""Anthropic's Messages API, with prompt caching."""

from typing import Any

from epicd.config.documents.providers import Provider
from epicd.domain.chat import Chat, ChatMessage, ChatReply, FunctionCall, TextListener, TokenCounts
from epicd.domain.values import Json, parse_or_text
from epicd.models.sdk import checked_length

_CACHED = {"cache_control": {"type": "ephemeral"}}


async def complete(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> ChatReply:
    text, ending, stopped = "", None, False
    uses: list[list[str]] = []  # each tool's name, and its arguments so far
    usage: Json = {}
    async with await client.messages.create(**_body(provider, chat), stream=True) as stream:
        async for event in stream:
            if event.type in ("message_start", "message_delta"):
                counted = event.usage if event.type == "message_delta" else event.message.usage
                usage |= counted.to_dict(exclude_none=True, warnings=False)
                ending = event.delta.stop_reason if event.type == "message_delta" else None
            elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                uses.append([str(event.content_block.name), ""])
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
    return ChatReply(text, _tokens(usage), made)


def _body(provider: Provider, chat: Chat) -> Json:
    """Sets cache breakpoints after the system message, and after the history that the next turn sends again."""
    messages = [_message(message) for message in chat.messages]
    if len(messages) > 1:
        messages[-2]["content"][-1] |= _CACHED
    for number, made in enumerate(chat.invocations):
        use = {"type": "tool_use", "id": f"call{number:05}", "name": made.name, "input": made.arguments}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": made.result}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    system = [{"type": "text", "text": chat.system} | _CACHED]
    body: Json = {"model": provider.model, "max_tokens": provider.max_tokens, "system": system, "messages": messages}
    if chat.functions:
        body["tools"] = [
            {"name": f.name, "description": f.description, "input_schema": f.parameters} for f in chat.functions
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
