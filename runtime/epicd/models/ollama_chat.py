"""Ollama's own chat API. Its OpenAI-compatible API ignores the context size, and cuts a longer prompt in silence."""

import json
import re
from dataclasses import replace
from typing import Any

from epicd.config.documents.providers import Provider
from epicd.domain.chat import (
    Chat,
    ChatReply,
    Function,
    FunctionCall,
    TextListener,
    TokenCounts,
    by_reply,
    opaque_fields,
)
from epicd.domain.errors import ProviderError
from epicd.domain.values import Json, shorten, value_fault
from epicd.models.prompt_size import prompt_bytes, refuse_if_cut
from epicd.models.sdk import checked_length

_SMALLEST_CONTEXT = 16384  # Ollama loads the model again for each new size, so most prompts should share one
_IMAGE_TOKENS = 2000
_TOO_LONG = re.compile("exceeds the (available )?context")  # in the words of its own runners, and of llama-server


async def complete(client: Any, provider: Provider, chat: Chat, listener: TextListener) -> ChatReply:
    """OpenAI's client sends the request, for the sake of its retries."""
    context = provider.stated_context or _context_for(provider, chat)
    too_long = (
        f"the prompt does not fit a context of {context:,} tokens; raise `context`, up to the model's own limit"
        if provider.stated_context
        else "the prompt does not fit the model's context; use a model with a longer one, or give the agent fewer tools"
    )
    try:
        body = _body(provider, chat, context)
        async with await client.post(provider.ollama_chat_url, body=body, cast_to=object, stream=True) as stream:
            reply = await _read(stream.response, listener)
    except Exception as error:
        if getattr(error, "status_code", None) == 400 and _TOO_LONG.search(str(getattr(error, "body", ""))):
            raise ProviderError(too_long) from None
        raise
    # Older versions ignore `truncate`, so check the count too.
    if reply.tokens and reply.tokens.input >= context:
        return replace(reply, flaw=too_long)
    return await refuse_if_cut(chat, reply, "raise `context`, and upgrade Ollama to 0.12.6 or later")


def _context_for(provider: Provider, chat: Chat) -> int:
    """Allows a token for every two bytes, which dense JSON can take. Ollama lowers this to the model's own limit."""
    images = sum(len(one.images) for one in chat.messages)
    needed = prompt_bytes(chat) // 2 + images * _IMAGE_TOKENS + provider.max_tokens
    return max(_SMALLEST_CONTEXT, 1 << needed.bit_length())


def _body(provider: Provider, chat: Chat, context: int) -> Json:
    messages: list[Json] = [{"role": "system", "content": chat.system}]
    for one in chat.messages:
        images = {"images": [image.base64 for image in one.images]} if one.images else {}
        messages.append({"role": one.role, "content": one.text} | images)
    for message_fields, calls in by_reply(chat.invocations):
        written = [{"function": {"name": one.name, "arguments": one.arguments}} for one in calls]
        messages.append(message_fields | {"role": "assistant", "content": "", "tool_calls": written})
        messages += [{"role": "tool", "tool_name": one.name, "content": one.result} for one in calls]
    tools = [*map(_tool, chat.functions)]
    options = provider.extra_body.get("options", {}) | {"num_ctx": context, "num_predict": provider.max_tokens}
    body = {"model": provider.model, "messages": messages, "options": options, "stream": not tools}
    # `truncate` would drop the start of a long prompt, and `shift` would drop it during a long reply.
    return provider.extra_body | body | {"truncate": False, "shift": False} | ({"tools": tools} if tools else {})


def _tool(function: Function) -> Json:
    """Ollama drops a schema's own description, which may say which arguments go together."""
    description = f"{function.description} {function.parameters.get('description', '')}".strip()
    return {"type": "function", "function": vars(function) | {"description": description}}


async def _read(response: Any, listener: TextListener) -> ChatReply:
    """Reads one JSON object a line. A reply that is not streamed has one line."""
    text, thinking, calls = "", "", list[FunctionCall]()
    async for line in response.aiter_lines():
        part = json.loads(line.strip() or "{}")
        if part.get("error"):
            raise ProviderError(shorten(f"its answer was cut off: {part['error']}", 300), billed=True)
        message = part.get("message") or {}
        thinking = checked_length(thinking + (message.get("thinking") or ""))
        if piece := message.get("content"):
            text = checked_length(text + piece)
            listener(piece)
        for function in (call["function"] for call in message.get("tool_calls") or ()):
            calls.append(FunctionCall(str(function["name"]), function.get("arguments") or {}))
        if part.get("done"):
            return _reply(text, thinking, calls, part)
    return ChatReply(text, None, flaw="its answer was cut off: the stream ended early")


def _reply(text: str, thinking: str, calls: list[FunctionCall], last: Json) -> ChatReply:
    counts = [max(0, int(last.get(name) or 0)) for name in ("prompt_eval_count", "eval_count")]
    tokens = TokenCounts(*counts) if any(counts) else None
    if (ending := last.get("done_reason") or "stop") != "stop":
        return ChatReply(text, tokens, flaw=f"its answer was cut short ({ending})")
    if not all(isinstance(one.arguments, dict) and not value_fault(one.arguments) for one in calls):
        return ChatReply(text, tokens, flaw="the arguments that it gave are not a JSON object")
    return ChatReply(text, tokens, opaque_fields(calls, {"thinking": thinking} if thinking else {}))
