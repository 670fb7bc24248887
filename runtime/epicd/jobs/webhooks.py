"""Turns a webhook delivery into an event, with the occasion that deduplicates it."""

import re
from collections.abc import Mapping
from hashlib import sha256

from epicd.config.documents.triggers import Webhook
from epicd.domain.errors import InvalidError
from epicd.domain.names import new_id
from epicd.domain.values import digest
from epicd.jobs.events import TriggerEvent, alert_identity
from epicd.jobs.payloads import parse_body
from epicd.jobs.signatures import check_signature

MAX_BODY_BYTES = 4 << 20
_OCCURRENCE_FIELDS = ("timestamp", "@timestamp", "event_id", "eventId", "delivery_id")  # differ when an event recurs
_EVENT_HEADER = re.compile(r".+-event(?:-type|-key|-name)?|event-type|ce-type|sentry-hook-resource|x-shopify-topic")
_EVENT_NAME = re.compile(r"[ -~]{1,100}")


def parse_delivery(webhook: Webhook, headers: Mapping[str, str], body: bytes) -> TriggerEvent:
    """Raises UnauthorizedError. An unreadable body gives an event that is skipped, so that the operator hears of it."""
    identity = check_signature(webhook, headers, body)
    try:
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise InvalidError("the body is compressed; turn compression off at the sender")
        event = parse_body(headers.get("content-type", ""), body)
    except InvalidError as error:
        return TriggerEvent(new_id("delivery"), skip=str(error), is_fault=True)
    name = _event_name(headers)
    if name and isinstance(event, dict):
        event["_event"] = name
    if identity:
        return TriggerEvent(identity, event)
    key, body_hash = headers.get("idempotency-key"), sha256(body).hexdigest()
    if webhook.token and key:
        return TriggerEvent(digest(["key", key]), event)
    if group := _alert_group(event):
        return TriggerEvent(group, event)
    # The HMAC covers no header, so a header cannot make a repeat of a signed body look new.
    body_hash = digest([name, body_hash]) if webhook.token and name else body_hash
    if webhook.unique_bodies or (isinstance(event, dict) and any(event.get(field) for field in _OCCURRENCE_FIELDS)):
        return TriggerEvent(body_hash, event)
    return TriggerEvent(f"{body_hash}-{digest(key) if key else new_id('delivery')}", event, body_hash=body_hash)


def is_from_alertmanager(headers: Mapping[str, str], event: object) -> bool:
    """Grafana and Mimir embed Alertmanager, and send its payload under their own names."""
    return headers.get("user-agent", "").startswith("Alertmanager/") or _alert_group(event) is not None


def slack_challenge(webhook: Webhook, event: object) -> str | None:
    """Slack saves an app's URL only once the URL has echoed this."""
    match event, (webhook.header or "").lower():
        case {"type": "url_verification", "challenge": str(challenge)}, "x-slack-signature":
            return challenge
    return None


def _event_name(headers: Mapping[str, str]) -> str | None:
    """Gitea sends both X-Gitea-Event and X-Gitea-Event-Type. The shorter header has the names that GitHub uses."""
    names = sorted(filter(_EVENT_HEADER.fullmatch, headers), key=len)
    return next((headers[name] for name in names if _EVENT_NAME.fullmatch(headers[name])), None)


def _alert_group(event: object) -> str | None:
    """Alertmanager resends a group with new annotations, and each replica sends its own URL."""
    match event:
        case {"groupKey": str(group), "alerts": list(alerts)} if all(isinstance(alert, dict) for alert in alerts):
            return digest([group, sorted(map(alert_identity, alerts))])
    return None
