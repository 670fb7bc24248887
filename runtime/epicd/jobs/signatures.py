"""Authenticates a webhook delivery by its token or its HMAC-SHA256.

The configured header chooses the scheme, never the request. Otherwise a captured signature over a timestamp and a body
could be replayed for ever as a signature over a body alone.
"""

import hmac
import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from epicd.config.documents.triggers import STANDARD_HEADERS, Webhook
from epicd.domain.errors import UnauthorizedError
from epicd.domain.values import shorten

TOLERANCE_SECONDS = 300  # what the libraries of Slack, Stripe and Standard Webhooks allow
_Headers = Mapping[str, str]


@dataclass(frozen=True)
class _Signed:
    """What a delivery says about its signature."""

    signatures: list[str]  # several while the sender rotates its key
    prefix: str = ""  # is signed before the body
    timestamp: str | None = None
    id: str | None = None


def check_token(webhook: Webhook, headers: _Headers) -> None:
    """Call this before reading the body."""
    if not webhook.token:
        return
    if webhook.header:
        presented = headers.get(webhook.header.lower(), "")
    else:
        scheme, _, presented = headers.get("authorization", "").partition(" ")
        presented = presented if scheme.lower() == "bearer" else ""
    if not _any_same([presented.strip()], webhook.token):
        raise UnauthorizedError(f"this webhook needs its token, in {webhook.header or 'Authorization: Bearer'}")


def check_signature(webhook: Webhook, headers: _Headers, body: bytes) -> str | None:
    """Returns the event's identity if the scheme gives one: the signed id, or the hash of a body that never recurs."""
    if not webhook.hmac:
        return None
    header = webhook.header or "X-Hub-Signature-256"
    if (value := headers.get(header.lower())) is None:
        other = next((name for name in headers if re.search("signature|hmac", name)), None)
        hint = f"; the request has {shorten(other, 60)}, so set the webhook's `header` to that" if other else ""
        raise UnauthorizedError(f"this webhook needs an HMAC-SHA256, in {header}{hint}")
    signed = _SCHEMES.get(header.lower(), _body_only)(value, headers)
    mac = hmac.digest(webhook.signing_key, signed.prefix.encode() + body, "sha256")
    in_hex = _any_same(map(str.lower, signed.signatures), mac.hex())
    if not (in_hex or _any_same(signed.signatures, b64encode(mac).decode())):
        raise UnauthorizedError(
            f"the signature in {header} does not match; check the key, and that no proxy changes the body"
        )
    if signed.timestamp is None:
        return None
    if (
        not re.fullmatch("[0-9]{1,12}", signed.timestamp)
        or abs(time.time() - int(signed.timestamp)) > TOLERANCE_SECONDS
    ):
        raise UnauthorizedError(
            f"the signature's timestamp is not within {TOLERANCE_SECONDS // 60} minutes of now; "
            "the delivery is a replay, or a clock is wrong"
        )
    return sha256(signed.id.encode() if signed.id else body).hexdigest()


def _body_only(value: str, _headers: _Headers) -> _Signed:
    return _Signed([re.sub("(?i)^(sha256|v1)=", "", one.strip()) for one in value.split(",")])


def _slack(value: str, headers: _Headers) -> _Signed:
    timestamp = headers.get("x-slack-request-timestamp", "")
    return _Signed(_labelled("v0=", value.split(",")), f"v0:{timestamp}:", timestamp)


def _stripe(value: str, _headers: _Headers) -> _Signed:
    timestamp = next(iter(_labelled("t=", value.split(","))), "")
    return _Signed(_labelled("v1=", value.split(",")), f"{timestamp}.", timestamp)


def _standard(family: str, value: str, headers: _Headers) -> _Signed:
    id_, timestamp = headers.get(f"{family}-id", ""), headers.get(f"{family}-timestamp", "")
    return _Signed(_labelled("v1,", value.split()), f"{id_}.{timestamp}.", timestamp, id_)


_SCHEMES: dict[str, Callable[[str, _Headers], _Signed]] = {
    "x-slack-signature": _slack,
    "stripe-signature": _stripe,
    "tailscale-webhook-signature": _stripe,
    **{name: partial(_standard, name.removesuffix("-signature")) for name in STANDARD_HEADERS},
}


def _labelled(label: str, parts: Iterable[str]) -> list[str]:
    return [part.removeprefix(label) for part in map(str.strip, parts) if part.startswith(label)]


def _any_same(presented: Iterable[str], expected: str) -> bool:
    return any(hmac.compare_digest(one.encode(), expected.encode()) for one in presented)
