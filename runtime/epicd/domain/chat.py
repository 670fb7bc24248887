"""Provider-neutral chat prompts and replies."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from epicd.domain.names import new_id
from epicd.domain.values import Json, value_fault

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
    # What the provider wants back in later prompts, such as signed reasoning: the `id` and `call` fields of this call,
    # the `message` fields of its reply, and a `reply` id that the calls of one reply share.
    opaque: Json = field(default_factory=dict)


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


def opaque_fields(calls: Sequence[FunctionCall], message_fields: Json) -> tuple[FunctionCall, ...]:
    """Completes `opaque` for the calls of one reply, or empties it if the reply has nothing to send back."""
    kept = [one.opaque for one in calls]
    if not calls or not (message_fields or any("call" in one for one in kept)) or value_fault([message_fields, kept]):
        return tuple(replace(one, opaque={}) for one in calls)
    kept[0] = kept[0] | {"message": message_fields}
    reply = {"reply": new_id("reply")}
    return tuple(replace(one, opaque=own | reply) for one, own in zip(calls, kept, strict=True))


def by_reply(calls: Sequence[FunctionCall]) -> list[tuple[Json, list[FunctionCall]]]:
    """Groups earlier calls into messages, each with its opaque fields. A signature covers its reply's other calls."""
    groups = groupby(enumerate(calls), lambda pair: pair[1].opaque.get("reply", pair[0]))
    replies = [[call for _, call in pairs] for _, pairs in groups]
    return [(one[0].opaque.get("message", {}), one) for one in replies]


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // 4
