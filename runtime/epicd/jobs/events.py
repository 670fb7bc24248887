"""A trigger's event, and what the trigger's `for_each`, `withdraw`, `when` and `key` make of it."""

import json
from dataclasses import dataclass, replace
from typing import Any

from epicd.config.documents.triggers import Trigger
from epicd.config.expressions import EVENTS, ExpressionError
from epicd.domain.callers import Caller
from epicd.domain.values import canonical, digest, value_fault

MAX_ITEMS = 1000
ITEM_MARK = "#"  # in an item's occasion, between that of its delivery and its index


@dataclass(frozen=True)
class TriggerEvent:
    occasion: str  # equal for an event and its duplicates
    event: object = None
    skip: str | None = None  # if set, the event is recorded with this reason and starts no run
    is_fault: bool = False  # the skip loses an event that the operator may have wanted
    by: Caller | None = None  # the person who fired it by hand
    trace: str | None = None
    body_hash: str | None = None  # if set, the occasion begins with it, and repeating the last body is a duplicate too
    key: str | None = None  # the value of the trigger's `key`
    withdraws: bool = False

    def lost(self, reason: str) -> "TriggerEvent":
        """A person who fires by hand sees the reason at once, so nobody else is notified."""
        return replace(self, skip=reason, is_fault=not self.by)


def split(trigger: Trigger, event: TriggerEvent) -> list[TriggerEvent]:
    """The evaluated event, or one for each item of `for_each`. Never empty."""
    if event.skip or not trigger.for_each:
        return [evaluate(trigger, event)]
    try:
        items = _items(trigger.for_each, event.event)
    except ExpressionError as error:
        return [event.lost(f"its for_each cannot be evaluated: {error}")]
    events = [evaluate(trigger, _of_item(event, index, item)) for index, item in enumerate(items)]
    # Two alerts can share a key, and the approval is still needed while either fires.
    wanted = {one.key for one in events if not (one.skip or one.withdraws)}
    shared = "another item of the delivery still needs the run with its key"
    events = [replace(one, skip=shared) if one.withdraws and one.key in wanted else one for one in events]
    return events or [replace(event, skip="its for_each gave no items")]


def evaluate(trigger: Trigger, event: TriggerEvent) -> TriggerEvent:
    if event.skip:
        return event
    variables, part = {"event": event.event}, "withdraw"
    try:
        withdraws = bool(trigger.withdraw and EVENTS.holds(trigger.withdraw, variables))
        part = "condition"
        if trigger.when and not withdraws and not EVENTS.holds(trigger.when, variables):
            return replace(event, skip="its condition is false")
    except ExpressionError as error:
        return event.lost(f"its {part} cannot be evaluated: {error}")
    try:
        return replace(event, key=_key(trigger.key, variables), withdraws=withdraws) if trigger.key else event
    except ExpressionError as error:
        # An event with no key started no run, so its withdrawal loses nothing.
        reason = f"its key cannot be evaluated: {error}"
        return replace(event, skip=reason) if withdraws else event.lost(reason)


def alert_identity(alert: dict[str, Any]) -> str:
    """Alertmanager resends an alert with new annotations, and with whatever else is then in its group."""
    return digest([alert.get(name) for name in ("labels", "status", "startsAt")])


def _items(for_each: str, event: object) -> list[Any]:
    items = EVENTS.evaluate(for_each, {"event": event})
    if not isinstance(items, list):
        raise ExpressionError("it must give a list")
    if len(items) > MAX_ITEMS:
        raise ExpressionError(f"it gives {len(items):,} items, and one delivery may have {MAX_ITEMS:,}")
    if fault := value_fault(items):
        raise ExpressionError(f"its value {fault}")
    try:
        canonical(items)
    except TypeError:
        raise ExpressionError("its items must be JSON; convert times and bytes with string()") from None
    return items


def _of_item(event: TriggerEvent, index: int, item: object) -> TriggerEvent:
    if not event.by and isinstance(item, dict) and item.keys() >= {"labels", "status", "startsAt"}:
        return replace(event, occasion=alert_identity(item), event=item, body_hash=None)
    event = replace(event, occasion=f"{event.occasion}{ITEM_MARK}{index}", event=item)
    return event.lost("an item of its for_each is null, which is no event") if item is None else event


def _key(expression: str, variables: dict[str, Any]) -> str:
    value = EVENTS.evaluate(expression, variables)
    if value is None or value == "":  # all such events would share one run
        raise ExpressionError(f"`{expression}` is {'null' if value is None else 'empty'}")
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    except TypeError:
        raise ExpressionError(f"`{expression}` is a map with keys of several types; use a list") from None
