"""A prompt for a chat model, and its reply, in no provider's own form."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from epicd.domain.values import Json

BeforeSend = Callable[[bytes], Awaitable[None]]  # is given each body before it is sent, and raises to stop it
TextListener = Callable[[str], None]  # is given each piece of text as it arrives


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
    functions: tuple[Function, ...] = ()  # only a planner is given any
    invocations: tuple[FunctionCall, ...] = ()  # those made since the last message


@dataclass(frozen=True)
class TokenCounts:
    input: int = 0  # all of it, cached or not
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class ChatReply:
    text: str
    tokens: TokenCounts | None  # none if the provider did not say
    invocations: tuple[FunctionCall, ...] = ()
    flaw: str | None = None  # why it must not be used, though it may have been paid for


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // 4
