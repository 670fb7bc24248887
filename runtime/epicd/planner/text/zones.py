"""Looks up time zones and country codes by the names of cities and countries, and by abbreviations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, tzinfo
from functools import cache
from importlib.resources import files
from zoneinfo import available_timezones

from epicd.planner.text.lexicon import FUNCTION_WORDS
from epicd.planner.text.words import Word, alphanumeric

# Well-known names that the time zone database does not use for a zone.
_ALSO_CALLED = {
    "UTC": "utc, gmt, zulu",
    "America/New_York": "est, edt, et, eastern, nyc, boston, washington, miami, atlanta, philadelphia",
    "America/Chicago": "cst, cdt, central, dallas, houston, austin, texas",
    "America/Denver": "mst, mdt, mountain, salt lake city",
    "America/Los_Angeles": "pst, pdt, pt, pacific, la, sf, san francisco, seattle, san diego, las vegas, california",
    "America/Sao_Paulo": "são paulo, rio de janeiro, brazil",
    "Europe/London": "bst, uk, england, britain, united kingdom, manchester, edinburgh",
    "Europe/Berlin": "cet, cest, germany, munich, frankfurt, hamburg",
    "Europe/Madrid": "spain, barcelona",
    "Europe/Rome": "milan",
    "Europe/Zurich": "geneva",
    "Asia/Kolkata": "ist, mumbai, delhi, new delhi, bangalore, bengaluru, chennai, hyderabad",
    "Asia/Shanghai": "china, beijing, shenzhen, guangzhou",
    "Asia/Tokyo": "jst, osaka, kyoto",
    "Asia/Seoul": "kst, korea, south korea",
    "Asia/Dubai": "abu dhabi, uae",
    "Asia/Jerusalem": "tel aviv",
    "Asia/Ho_Chi_Minh": "hanoi",
    "Australia/Sydney": "aest, aedt, canberra",
    "Pacific/Auckland": "new zealand, wellington",
    "Africa/Johannesburg": "cape town",
}
_LONGEST_NAME = 3


def zones(words: Sequence[Word]) -> Iterator[tuple[int, int, str]]:
    """The first index, the last index and the zone of each place name."""
    first = 0
    while first < len(words):
        for last in range(min(first + _LONGEST_NAME, len(words)) - 1, first - 1, -1):
            name = alphanumeric("".join(word.low for word in words[first : last + 1]))
            ends = words[first], words[last]
            if name in _names() and not any(end.kind == "mark" or end.low in FUNCTION_WORDS for end in ends):
                yield first, last, _names()[name]
                first = last
                break
        first += 1


def localized(day: date, clock: time, zone: tzinfo | None, now: datetime) -> datetime:
    """With no zone, in that of `now`. If that is the host's, its clock changes apply."""
    if zone is None and now.utcoffset() == now.astimezone().utcoffset():
        with suppress(ValueError, OverflowError):  # in the years 1 and 9999
            return datetime.combine(day, clock).astimezone()
    return datetime.combine(day, clock, zone or now.tzinfo)


@cache
def _names() -> dict[str, str]:
    names: dict[str, str] = {}
    with suppress(OSError, ModuleNotFoundError):
        countries = dict(row[:2] for row in _table("iso3166.tab"))
        by_country = defaultdict(list)
        for code, _, zone, *_ in _table("zone.tab"):
            by_country[countries[code]].append(zone)
            names[alphanumeric(zone.rpartition("/")[2])] = zone
        names = {alphanumeric(country): found[0] for country, found in by_country.items() if len(found) == 1} | names
    names |= {alphanumeric(name): zone for zone, others in _ALSO_CALLED.items() for name in others.split(",")}
    return names | {alphanumeric(zone): zone for zone in available_timezones() if "/" in zone and zone[-1].isalpha()}


def _table(name: str) -> list[list[str]]:
    lines = (files("tzdata") / "zoneinfo" / name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def country_code(name: str) -> str | None:
    return _country_codes().get(name.lower())


@cache
def _country_codes() -> dict[str, str]:
    codes = {name.lower().replace("&", "and"): code for code, name in _table("iso3166.tab")}
    return codes | {"usa": "US", "uk": "GB", "britain": "GB", "south korea": "KR", "north korea": "KP"}
