"""Tells from the token count in a reply whether the provider read only a part of the prompt."""

import asyncio
import json
import re
from dataclasses import replace

from epicd.domain.chat import Chat, ChatReply

# Tokenizers split text at least this finely before they merge bytes, so each match takes a token or more.
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{2,}")
_SMALLEST_DEFAULT_CONTEXT = 2000
_MOST_BYTES_PER_TOKEN = 4.5  # of plain English


def prompt_bytes(chat: Chat) -> int:
    schemas = [json.dumps(one.parameters, ensure_ascii=False, separators=(",", ":")) for one in chat.functions]
    return sum(len(text.encode(errors="replace")) for text in (*_conversation(chat), *_tool_texts(chat), *schemas))


async def refuse_if_cut(chat: Chat, reply: ChatReply, advice: str) -> ChatReply:
    """Gives the reply a flaw if its token count is too low for the prompt. A small cut can go unnoticed."""
    if reply.flaw or not reply.tokens or not await asyncio.to_thread(_is_cut, chat, reply.tokens.input):
        return reply
    return replace(reply, flaw=f"it cut the prompt, and read only {reply.tokens.input:,} tokens; {advice}")


def _is_cut(chat: Chat, read: int) -> bool:
    conversation = _conversation(chat)
    fills_a_context = read >= 256 and read.bit_count() == 1 and prompt_bytes(chat) > read * _MOST_BYTES_PER_TOKEN
    fewest = _fewest_tokens(*conversation, *_tool_texts(chat))
    # A server that drops messages keeps the first and the last. A lower count is a proxy's filler, not a measurement.
    is_credible = read >= min(_fewest_tokens(conversation[0], conversation[-1]), _SMALLEST_DEFAULT_CONTEXT)
    return fills_a_context or (is_credible and fewest > max(read, _SMALLEST_DEFAULT_CONTEXT))


def _conversation(chat: Chat) -> list[str]:
    return [chat.system, *(one.text for one in chat.messages), *(one.result for one in chat.invocations)]


def _tool_texts(chat: Chat) -> list[str]:
    """Without the schemas, which each provider shortens in its own way."""
    return [f"{one.name} {one.description}" for one in chat.functions]


def _fewest_tokens(*texts: str) -> int:
    return sum(len(_PIECE.findall(text)) for text in texts) * 9 // 10
