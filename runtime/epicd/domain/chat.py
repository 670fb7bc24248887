"""Provider-neutral chat prompts and replies."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from epicd.domain.values import Json

BeforeSend = Callable[[bytes], Awaitable[None]]  # gets each request body before it is sent, and raises to stop it
TextListener = Callable[[str], None]  # gets each piece of text as it streams in


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class ChatMessage:
    role: Literal["user", "assistant"]
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Function:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class FunctionCall:
    name: str
    arguments: Json
    result: str = ""


@dataclass(frozen=True)
class Chat:
    system: str
    messages: tuple[ChatMessage, ...]
    functions: tuple[Function, ...] = ()  # set only for a planner
    invocations: tuple[FunctionCall, ...] = ()  # the calls made since the last message


@dataclass(frozen=True)
class TokenCounts:
    input: int = 0  # includes cached tokens
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class ChatReply:
    text: str
    tokens: TokenCounts | None  # None if the provider reported no usage
    invocations: tuple[FunctionCall, ...] = ()
    flaw: str | None = None  # why the reply must not be used, though it may have been billed


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // 4
