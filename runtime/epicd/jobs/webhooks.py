"""Authenticates and deduplicates webhook deliveries."""

import hmac
from collections.abc import Mapping
from hashlib import sha256

from epicd.config.documents.triggers import Webhook
from epicd.domain.errors import InvalidError, UnauthorizedError
from epicd.domain.names import new_id
from epicd.domain.values import digest, parse_or_text, value_fault
from epicd.jobs.trigger_runner import TriggerEvent

MAX_BODY_BYTES = 4 << 20
_OCCURRENCE_FIELDS = ("timestamp", "@timestamp", "event_id", "eventId", "delivery_id")  # differ when an event recurs


def check_token(webhook: Webhook, headers: Mapping[str, str]) -> None:
    """Call this before reading the body."""
    scheme, _, presented = headers.get("authorization", "").partition(" ")
    if webhook.token and not (scheme.lower() == "bearer" and _same(presented.strip(), webhook.token)):
        raise UnauthorizedError("this webhook needs its token, as Authorization: Bearer")


def parse_delivery(webhook: Webhook, headers: Mapping[str, str], body: bytes) -> TriggerEvent:
    if webhook.hmac:
        presented = headers.get(webhook.header, "").lower().removeprefix("sha256=")
        if not _same(presented, hmac.digest(webhook.hmac.encode(), body, "sha256").hex()):
            raise UnauthorizedError(f"this webhook needs the body's HMAC-SHA256, in {webhook.header}")
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError("the body is not UTF-8") from None
    event = parse_or_text(text) if text.strip() else {}
    if event is text and (value_fault(text) or "json" in headers.get("content-type", "").lower()):
        raise InvalidError("the body is not valid JSON, holds a NUL, or is nested more than 64 deep")
    key, body_hash = headers.get("idempotency-key"), sha256(body).hexdigest()
    if webhook.token and key:
        return TriggerEvent(digest(["key", key]), event)
    if group := _alert_group(event):
        return TriggerEvent(group, event)
    if webhook.unique_bodies or (isinstance(event, dict) and any(event.get(name) for name in _OCCURRENCE_FIELDS)):
        return TriggerEvent(body_hash, event)
    # The HMAC covers no header, so the key can mark a retry but cannot make a repeat of the last body look new.
    return TriggerEvent(f"{body_hash}-{digest(key) if key else new_id('delivery')}", event, body_hash=body_hash)


def _alert_group(event: object) -> str | None:
    """Alertmanager resends a group with new annotations, and each replica sends its own URL."""
    match event:
        case {"groupKey": str(group), "alerts": list(alerts)} if all(isinstance(alert, dict) for alert in alerts):
            hashes = (digest([alert.get(key) for key in ("labels", "status", "startsAt")]) for alert in alerts)
            return digest([group, sorted(hashes)])
    return None


def _same(presented: str, expected: str) -> bool:
    return hmac.compare_digest(presented.encode(), expected.encode())
