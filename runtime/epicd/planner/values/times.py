"""Writes a request's dates and times in the form that a slot takes."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from epicd.planner.text.dates import Moment, layout_in
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import UNITS, tidy
from epicd.planner.text.zones import localized, zones
from epicd.planner.values.hints import MOMENTS
from epicd.planner.values.slots import Slot

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+][\d:]+)?")
# After the time's last word. `10:00-11:00` is a range, so a minus needs UTC or GMT before it.
_OFFSET = re.compile(
    r"(?i)[\w:]+(?: ?(?:utc|gmt)| ?(?=\+))(?P<sign>[-+])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>[0-5]\d))?(?!\d)"
)
_ZONE_WORDS = 3


def times_for(slot: Slot, parsed: ParsedText, *, is_compact: bool = False) -> Iterator[tuple[str | int, int, int]]:
    """Each value, with its first and last word. A compact slot takes `5m`, and no time but a timestamp."""
    if not (kinds := sorted(slot.expects & MOMENTS)):
        return
    is_free = not layout_in(slot.description)
    stamps = [at for at, word in enumerate(parsed.words) if is_free and _TIMESTAMP.fullmatch(word.text)]
    yield from ((value, at, at) for at in stamps if (value := _stamp(parsed.words[at].text, slot, parsed)))
    is_no_start = slot.role < 0 or (not slot.role and slot.mentions(r"defaults?\W+(?:to )?(?:the )?(?:current|now)"))
    whole = [one for one in parsed.moments if one.day and one.clock is not None]
    for moment in (one for one in parsed.moments if not is_compact and one.first not in stamps):
        # In "Monday at 10am", the time alone would mean today, and the day alone would mean midnight.
        is_half = moment not in whole and any(one.first <= moment.first <= one.last for one in whole)
        if moment.seconds < 0 and is_no_start and parsed.low(moment.last + 1) != "ago":
            continue  # `The last hour` says where a range starts.
        if moment.seconds < 0 and not slot.ticks and any("now-" in one for one in (slot.description, *slot.examples)):
            letter = next((one for one in "dhm" if moment.seconds % UNITS[one].size == 0), "s")
            yield f"now{tidy(moment.seconds / UNITS[letter].size)}{letter}", moment.first, moment.last
            continue
        for kind in kinds:
            if not (is_half and kind == "datetime") and (value := _written(moment, kind, slot, parsed)):
                yield value, moment.first, moment.last


def open_end(slot: Slot, parsed: ParsedText) -> str | int | None:
    """The present time, if the slot ends a range such as `the last hour`."""
    now, is_past = parsed.now.replace(microsecond=0), any(one.seconds < 0 for one in parsed.moments)
    is_an_end = is_past and slot.role < 0 and (slot.kind == "text" or slot.ticks) and "datetime" in slot.expects
    return _written(Moment(0, 0, now.date(), now.time()), "datetime", slot, parsed) if is_an_end else None


def _stamp(text: str, slot: Slot, parsed: ParsedText) -> str | int | None:
    if not slot.ticks:
        return text
    try:
        stated = datetime.fromisoformat(text)
    except ValueError:
        return None
    return round(localized(stated.date(), stated.time(), stated.tzinfo, parsed.now).timestamp() * slot.ticks)


def _written(moment: Moment, kind: str, slot: Slot, parsed: ParsedText) -> str | int | None:
    whole = datetime.combine(moment.day or parsed.now.date(), moment.clock or time())
    layout = layout_in(slot.description)
    if slot.ticks:
        return int(localized(whole.date(), whole.time(), _zone(moment, parsed), parsed.now).timestamp()) * slot.ticks
    if kind == "time":
        return None if moment.clock is None or moment.day else whole.strftime(layout or "%H:%M")
    if kind == "date":
        is_a_day = moment.day and (moment.clock is None or moment.seconds)
        return whole.strftime(layout or "%Y-%m-%d") if is_a_day else None
    if layout:
        return whole.strftime(layout)
    has_a_zone = slot.schema.get("format") == "date-time" or slot.mentions("rfc ?3339")
    if has_a_zone or any(example.endswith("Z") for example in slot.examples):
        return (
            localized(whole.date(), whole.time(), _zone(moment, parsed), parsed.now).isoformat().replace("+00:00", "Z")
        )
    return whole.isoformat()


def _zone(moment: Moment, parsed: ParsedText) -> tzinfo | None:
    """The offset or the zone that follows a time, as in `from 2pm to 4pm UTC`. None for local time."""
    if moment.seconds or moment not in parsed.moments:
        return parsed.now.tzinfo
    for end in sorted(one.last for one in parsed.moments if one.last >= moment.last):
        if found := _OFFSET.match(parsed.text, parsed.words[end].start):
            offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
            return timezone(-offset if found["sign"] == "-" else offset)
        for first, _, zone in zones(parsed.words[end + 1 : end + 1 + _ZONE_WORDS]):
            if not first:
                return ZoneInfo(zone)
    return None
