"""Parses text without headings. Each line is a row, with the fields that can be recognised in it."""

import ipaddress
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

from epicd.tables.table import Table, parse_cell

LINE = "line"
_SEARCHED = 4096  # characters of a line in which fields are looked for
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?|[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d"
# The first pattern that matches a line gives its fields. The group `rest` is searched for more.
_FORMATS = [
    re.compile(pattern)
    for pattern in (
        r'(?P<ip>\S++) \S++ (?P<user>\S++) \[(?P<time>[^]]++)\] "(?P<method>[^" ]*+) ?(?P<path>[^" ]*+)[^"]*+" '
        r'(?P<status>\d{3}) (?P<bytes>\S++)(?: "(?P<referer>[^"]*+)" "(?P<user_agent>[^"]*+)")?(?P<rest>.*)',
        rf"(?P<time>{_TIME}) (?P<host>[a-z][\w.-]*+) (?P<program>[\w./-]++)(?:\[(?P<pid>\d++)\])?: (?P<rest>.*)",
        r"(?P<mode>[-dlcbps][-rwxsStT]{9})\S? +\d+ (?P<owner>\S++) +(?P<group>\S++) +(?P<size>\S++) "
        r"(?P<modified>\S++ +\S++ +\S++) (?P<name>.+)",
        r"\[(?P<type>[A-Z]{3,4})\](?<!INFO\])(?<!WARN\]) (?P<name>.+)",
        rf"\[?(?P<time>{_TIME})\]?(?P<rest>.*)",
        r"\s*+(?:[-*]|\d{1,4}[.)]) (?P<name>\S++)$",
        r"(?P<name>[^\s=]++)$",
    )
]
_PAIR = re.compile(r'(?<![^\s;,\[(])([A-Za-z_][\w.-]{0,40})=("(?:[^"\\]|\\.)*+"|[^\s;,]*+)')
_ADDRESS = r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)|(?<![\w:])[\da-fA-F]{0,4}(?::[\da-fA-F]{0,4}){2,7}(?![\w:])"
_ADDRESSES = re.compile(_ADDRESS)
# A client chooses its user name, and may put an address in it. The last address is the one that the server wrote.
_PEER = re.compile(rf".* (?P<ip>{_ADDRESS}) port (?P<port>\d+)")
_SUDO = re.compile(r" *+(\S++) : ")
_FIELDS = {
    name: re.compile(pattern)
    for name, pattern in {
        "level": r"\b(TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRIT(?:ICAL)?|FATAL)\b",
        "user": r"\b(?:for (?:invalid user |user )?(?=\S++ from )|[Uu]ser ['\"]?)([\w.@$-]++)",
        "url": r"\b(https?://[^\s\"'<>]++)",
        "email": r"(?<![\w.+-])([\w.+-]++@[\w-]++(?:\.[\w-]++)++)",
        "cve": r"\b(CVE-\d{4}-\d{4,7})\b",
        "hash": r"\b([\da-f]{64}|[\da-f]{40}|[\da-f]{32})\b",
    }.items()
}
_TALLY = re.compile(r"\s*+(?:(?P<first>\d++)\s++(?P<then>\S++)|(?P<name>[^\s:]++):?\s++(?P<count>\d++)(?: \w++){0,3})")
_LABELLED = re.compile(r"[ \t*-]{0,8}([^\W\d][\w .-]{0,40}?) ?(?!(?<=\d):\d)[:=] *+(\S.*)")


def lines_table(lines: Sequence[str], name: str = "") -> Table:
    matches = (_TALLY.fullmatch(line[:_SEARCHED].rstrip()) for line in lines)
    tallies = [*filter(None, takewhile(bool, matches))]
    if len(tallies) == len(lines) > 1:  # as `uniq -c` prints
        pairs = ((one["name"] or one["then"], one["count"] or one["first"]) for one in tallies)
        return Table(name, ({"name": key, "count": parse_cell(count)} for key, count in pairs))
    if len(lines) == 1 and lines[0].isalpha():  # `OK` is not a list of names.
        return Table(name, [{LINE: lines[0]}])
    if len(lines) > 1 and re.fullmatch(r"total \S+", lines[0]):  # as `ls -l` begins
        lines = lines[1:]
    return Table(name, (fields_of(line) | {LINE: line} for line in lines))


def labelled_records(lines: Sequence[str]) -> list[dict[str, Any]]:
    """Records from lines of `label: value`, if most lines are such. A repeated label begins the next record."""
    records: list[dict[str, Any]] = [{}]
    matches = (_LABELLED.fullmatch(line) for line in lines if not any(one.match(line) for one in _FORMATS[:3]))
    pairs = [found.groups() for found in matches if found and not _PAIR.search(found[2])]
    for label, value in pairs:
        if label in records[-1]:
            records.append({})
        records[-1][label] = parse_cell(value.strip().strip("'\""))
    is_a_log = len(records) > 1 and len(pairs) < 2 * len(records)
    return records if 2 * len(pairs) > len(lines) and not is_a_log else []


def fields_of(line: str) -> dict[str, Any]:
    line = line[:_SEARCHED].rstrip()
    known = next((found.groupdict() for one in _FORMATS if (found := one.match(line))), {"rest": line})
    rest = known.pop("rest", "")
    if "mode" in known:
        known["type"] = {"-": "file", "d": "directory", "l": "link"}.get(known["mode"][0], "other")
    fields = {name: found[1] for name, pattern in _FIELDS.items() if (found := pattern.search(rest))}
    pairs = {key: value.strip('"<>') for key, value in _PAIR.findall(rest)} if "=" in rest else {}
    fields = {name: value for name, value in fields.items() if name != "email" or value not in pairs.values()}
    if "COMMAND" in pairs and (sudo := _SUDO.match(rest)):  # sudo's `USER` is not who ran the command.
        fields["user"], pairs["run_as"] = sudo[1], pairs.pop("USER", "")
        pairs["COMMAND"] = rest.partition("COMMAND=")[2]
    addresses = [one for one in _ADDRESSES.findall(rest) if _is_an_address(one) and one not in pairs.values()]
    fields |= dict(zip(("ip", "second_ip"), addresses, strict=False))
    if " port " in rest and (peer := _PEER.match(rest)) and _is_an_address(peer["ip"]):
        fields = {name: value for name, value in fields.items() if name != "second_ip"} | peer.groupdict()
        pairs = {name: value for name, value in pairs.items() if name not in ("ip", "port")}
    return {name: parse_cell(value) for name, value in (known | fields | pairs | known).items() if value}


@lru_cache(maxsize=4096)
def _is_an_address(text: str) -> bool:
    try:
        return text != "::" and bool(ipaddress.ip_address(text))
    except ValueError:
        return False
