"""Requests, replies and errors of the web and mail tools."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from epicd.domain.calls import CallState, Outcome
from epicd.domain.errors import EpicdError

MAX_BODY_BYTES = 10 << 20
READING_METHODS = ("GET", "HEAD", "OPTIONS")
# `Host` would choose a site that the allowlist has not seen. The others frame the message.
_OUR_HEADERS = re.compile(
    "host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|expect|accept-encoding|proxy-.*", re.I
)


class TransferError(EpicdError):
    def __init__(self, message: str, *, in_doubt: bool = False, transient: bool = False, wait: float = 0) -> None:
        """`in_doubt` means that a write was sent, and the other side may have acted on it."""
        super().__init__(message)
        self.in_doubt = in_doubt
        self.transient = transient
        self.wait = wait

    @property
    def outcome(self) -> Outcome:
        return Outcome(CallState.UNKNOWN if self.in_doubt else CallState.FAILED, str(self), self.transient, self.wait)


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None

    @property
    def writes(self) -> bool:
        return self.method not in READING_METHODS


@dataclass(frozen=True)
class HttpReply:
    url: str
    status: int
    reason: str
    headers: tuple[tuple[str, str], ...]  # the names are in lower case
    body: bytes  # decompressed
    media_type: str  # empty if it was not given
    charset: str | None
    redirect: str | None  # an absolute URL
    retry_after: float


# Sends one request, by a deadline on the event loop's clock, and follows no redirect. Raises TransferError.
Send = Callable[[HttpRequest, float], Awaitable[HttpReply]]


@dataclass(frozen=True)
class MailAttachment:
    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True)
class MailMessage:
    id: str  # the start of its Message-ID
    date: str
    to: tuple[str, ...]
    subject: str
    text: str
    cc: tuple[str, ...] = ()
    attachments: tuple[MailAttachment, ...] = ()


def is_reserved_header(header: str) -> bool:
    return bool(_OUR_HEADERS.fullmatch(header))


def check_header_name(name: str) -> None:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]{1,200}", name, re.ASCII):
        raise ValueError("a header's name is letters, digits and hyphens, with no space, colon or line break")
    if is_reserved_header(name):
        raise ValueError(f"the header {name} is set by epicd; leave it out")


def check_header_value(text: str) -> None:
    if not (text.isascii() and text.isprintable() and text == text.strip()):
        raise ValueError("this holds a line break, outer spaces or non-ASCII text, so no header can carry it")
