"""Reads examples, a default, a unit and a kind of value from a parameter's name and description."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from epicd.domain.values import Json
from epicd.planner.text.dates import layout_in
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.quantities import UNITS, Unit, tidy
from epicd.planner.text.words import IDENTIFIERS, kind_of

_QUOTED = re.compile(r"""(?<!\w)(?:'([^']{1,80})'|"([^"]{1,80})"|`([^`]{1,80})`)(?!\w)""")
_LEAD_IN = r"\b(?:e\.?g\b\.?|for example|for instance|such as|like|i\.e\.|examples?:|one of|options are|can be|either)"
_LISTED = re.compile(_LEAD_IN + r"[,:]? (.{1,200}?)(?:\. |\.?$|\))", re.IGNORECASE)
_ASIDE = re.compile(rf"[.;] |\(|{_LEAD_IN}|\bdefaults?\b|\bin the format\b|\bformatted\b", re.IGNORECASE)
_DEFAULT = re.compile(
    r"""\bdefaults?(?: value)?(?: is| to|:| =)?(?: set to)? (?:['"]([^'"]{0,80})['"]|([\w./+-]{1,40}))"""
    r"""|\buse ['"]([^'"]{1,80})['"][^.]{0,80}\bif (?:no|not)\b""",
    re.IGNORECASE,
)
_FORMATS = {"ipv4": "ip", "ipv6": "ip", "uri": "url", "hostname": "domain", "date-time": "datetime"}
_SAID = {
    kind: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
    for kind, pattern in {
        "ip": r"ips?|ipv[46]",
        "cidr": r"cidrs?|subnets?|netblock|(?:ip|network|address) range",
        "url": r"urls?|uri|link",
        "email": r"e-?mails?(?! (?:subject|body|content|message|text))",
        "cve": r"cves?",
        "uuid": r"[ug]uid",
        "hash": r"hash(?:es)?|md ?5|sha-? ?(?:1|256)|checksum",
        "mac": r"mac address",
        "path": r"paths?|file ?names?|files?$|director(?:y|ies)|folder|dir",
        "domain": r"domains?|fqdn",
        "host": r"host ?names?|hosts?|(?:device|machine|computer|server|asset|workstation)(?: name)?$",
        "user": r"user ?names?|login names?|(?:users?|account|login|owner|assignee)$",
        "zone": r"time ?zones?|tz",
        "date": r"dates?|day|deadline|birthday",
        "time": r"time(?! ?(?:zone|frame|period|range|window|span|limit|unit))",
        "datetime": r"timestamp|date ?time|date (?:and|or) time|iso[- ]?8601|rfc ?3339|since|until",
        "duration": r"duration|ttl|timeout|interval|window|period|time ?(?:frame|span|range)|lookback|how long",
    }.items()
}
_LANGUAGE = re.compile(r"\b(?:[a-z]{1,6}ql|spl|expr|expression|syntax|select|dsl|cypher|lucene)\b", re.IGNORECASE)
_QUERY_NAMES = ("query", "q", "statement", "filter", "search", "selector")
_OPERATOR = re.compile(r"\w(?: ?[=<>~]+ ?[\w'\"]|:[\w<>])")
_UNIX_TIME = re.compile(
    r"(?i)\b(?:unix|posix) (?:time|epoch|sec|ms|milli)|\bepoch (?:time|sec|ms|milli|nano)|since (?:the )?epoch"
)
_TICKS = {"ms": 10**3, "milli": 10**3, "micro": 10**6, "ns": 10**9, "nano": 10**9}
MOMENTS = frozenset(("date", "time", "datetime"))


def gist(description: str) -> str:
    text = re.sub(r"^\(?(?:optional|required)\b\W*", "", description, flags=re.IGNORECASE)
    return _ASIDE.split(text, 1)[0].rstrip(" ,.:")[:160]


def examples_in(description: str) -> list[str]:
    found = [next(filter(None, match.groups())) for match in _QUOTED.finditer(description)]
    if not found and (listed := _LISTED.search(description)):
        found = [item.strip(" .") for item in re.split(r",(?! [A-Z]{2}\b(?!,| or))|\bor\b|\band\b|\betc\b", listed[1])]
    return [example for example in dict.fromkeys(found) if 0 < len(example.split()) <= 8]


def default_in(description: str, kind: str) -> Any:
    if not (match := _DEFAULT.search(description)):
        return None
    text = match[1] or match[3] or (match[2] or "").rstrip(".")
    if kind == "flag":
        return {"true": True, "false": False}.get(text.lower())
    if kind == "number":
        with suppress(ValueError):
            return tidy(float(text)) if text[-1:].isdigit() else None
        return None
    return text if kind == "choice" or (kind == "text" and not match[2]) else None


def is_query(label: str, said: str, examples: Sequence[str]) -> bool:
    """Whether the parameter takes text in a query language, which a request gives literally or a model composes."""
    has_a_syntax = _LANGUAGE.search(said) or any(map(_OPERATOR.search, examples))
    return bool(_LANGUAGE.search(label) or (label.endswith(_QUERY_NAMES) and has_a_syntax))


def unit_of(label: str, description: str) -> Unit | None:
    named = [word for word in label.split() if word in UNITS and (word.endswith("s") or len(word) == 2)]
    said = re.findall(r"\b(?:in|of|many|as an?) \(?([a-z]{2,12})\b(?![/^]| per| squared)", description.lower())
    plural = [word for word in said if word in UNITS and (word.endswith(("s", "feet", "age")) or len(word) == 2)]
    return next((UNITS[word] for word in named + plural), None)


def ticks_of(said: str) -> int:
    said = re.sub(r"(?i)\bnot [^,.;)]{0,40}", "", said)  # as in `a duration, not a Unix time`
    if not _UNIX_TIME.search(said):
        return 0
    unit = re.search(r"(?i)\b(?:[mn]s\b|milli|micro|nano|sec)", said)
    return _TICKS.get(unit[0].lower(), 1) if unit else 1


def expected_kinds(label: str, said: str, description: str, schema: Json, examples: Sequence[str]) -> frozenset[str]:
    declared = str(schema.get("format", ""))
    if (kind := _FORMATS.get(declared, declared)) in _SAID:
        return frozenset([kind])
    if layout := layout_in(description):
        return frozenset(["date" * ("%d" in layout or "%m" in layout) + "time" * ("%M" in layout)])
    named = {kind for kind, pattern in _SAID.items() if pattern.search(label)}
    # Only the head of the description says what the value is; the rest says what it is for.
    head = re.split(r" (?:of|for|to|that|which|whose|in|on|from|with|when|where) ", said, maxsplit=1)[0]
    described = {kind for kind, pattern in _SAID.items() if pattern.search(head)}
    shown = {kind_of(example) for example in examples} & (IDENTIFIERS - {"code"})
    if is_prose(label) or label.endswith((" id", " type", " format")):
        return frozenset(named & {"cve", "uuid"})
    found = named | described | shown
    if "time" in found and ("datetime" in described or re.search(r"(?i)rfc ?3339", description)):
        return frozenset(found - {"time"} | {"datetime"})  # `Start time, as a timestamp`
    return frozenset(found)
