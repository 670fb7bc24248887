"""The functions that playbooks, rules, triggers and verdicts have beyond CEL's own extensions."""

import ipaddress
import math
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from cel_expr_python import cel

from epicd.domain import patterns
from epicd.domain.decoding import parse_json
from epicd.domain.names import did_you_mean
from epicd.domain.values import Json

MAX_MATCHES = 10_000
_T = cel.Type
_TYPE_NAMES = {
    type(None): "null",
    bool: "a bool",
    int: "an int",
    float: "a double",
    str: "a string",
    bytearray: "bytes",
    list: "a list",
    tuple: "a list",
    dict: "a map",
    datetime: "a timestamp",
    timedelta: "a duration",
}
_ABSENT = object()


def type_name(value: object) -> str:
    return next((name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind)), "a type")


@lru_cache(maxsize=4096)
def network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(text, strict=False)


@lru_cache(maxsize=1024)
def pattern(text: str) -> Any:
    if fault := patterns.pattern_fault(text):
        raise ValueError(f"not a valid RE2 pattern: {fault}")
    return patterns.compiled(text)


def _in_cidr(address: str, within: str) -> bool:
    """Whether an address or a range lies in the network. `::ffff:10.0.0.1` counts as 10.0.0.1.

    A partial overlap raises: a rule may use the result to allow or to deny, so neither answer is safe.
    """
    given, wanted = network(address), network(within)
    if given.version == 6 and wanted.version == 4:
        wanted = ipaddress.IPv6Network(f"::ffff:{wanted.network_address}/{96 + wanted.prefixlen}")
    overlaps = given.version == wanted.version and given.overlaps(wanted)
    if overlaps and given.prefixlen < wanted.prefixlen:
        raise ValueError(f"{address} lies only partly in {within}")
    return overlaps


def _capture(text: str, regex: str) -> Any:
    match = pattern(regex).search(text)
    return _captured(match) if match else None


def _capture_all(text: str, regex: str) -> list[Any]:
    found = [_captured(match) for match in islice(pattern(regex).finditer(text), MAX_MATCHES + 1)]
    if len(found) > MAX_MATCHES:
        raise ValueError(f"capture_all() found more than {MAX_MATCHES:,} matches")
    return found


def _captured(match: Any) -> Any:
    """The type of the result depends on the pattern alone, never on the text."""
    groups = match.groups() or (match.group(),)
    return match.groupdict() or (list(groups) if len(groups) > 1 else groups[0])


def _sum(items: list[Any]) -> int | float:
    for index, item in enumerate(items):
        if type(item) not in (int, float):
            fix = "leave it out with filter(x, x != null)" if item is None else "use map() to get a number from each"
            raise ValueError(f"sum() adds numbers, and item {index} is {type_name(item)}; {fix}")
    return math.fsum(items) if float in map(type, items) else sum(items)


def _extreme(choose: Callable[[list[Any]], Any], items: list[Any]) -> Any:
    if not items:
        raise ValueError(f"{choose.__name__}() has no value for an empty list; test size() first")
    kinds = {"a number" if type(item) in (int, float) else type_name(item) for item in items}
    if len(kinds) > 1 or not kinds <= {"a number", "a string"}:
        raise ValueError(
            f"{choose.__name__}() compares either numbers or strings, and the list holds "
            f"{' and '.join(sorted(kinds))}; use map() or filter() first, or sort() for times"
        )
    return choose(items)


def _group_by_field(items: list[Any], field: str) -> list[Json]:
    keys = [_member(item, field) for item in items]
    if items and all(key is _ABSENT for key in keys):  # a typo must not put everything in one group
        hint = did_you_mean(field, map(str, items[0])) if isinstance(items[0], dict) else ""
        raise ValueError(f'group_by() found no item with the field "{field}"{hint}')
    return _group_by_keys(items, [None if key is _ABSENT else key for key in keys])


def _member(item: Any, field: str) -> Any:
    """Logs have both `{"source.ip": …}` and `{"source": {"ip": …}}`."""
    if not isinstance(item, dict):
        return _ABSENT
    first, dot, rest = field.partition(".")
    return item[field] if field in item else _member(item.get(first), rest) if dot else _ABSENT


def _group_by_keys(items: list[Any], keys: list[Any]) -> list[Json]:
    """Gives a list, because a CEL map has no order and cannot have null or a list as a key."""
    if len(keys) != len(items):
        raise ValueError(f"group_by() needs one key for each item, and has {len(keys)} for {len(items)}")
    groups: dict[object, tuple[Any, list[Any]]] = {}
    for key, item in zip(keys, items, strict=True):
        groups.setdefault(_hashable(key), (key, []))[1].append(item)
    return [{"key": key, "count": len(members), "items": members} for key, members in groups.values()]


def _hashable(key: Any) -> object:
    """Equal where CEL's `==` is true: 1 equals 1.0, but not true."""
    if isinstance(key, dict):
        return frozenset((name, _hashable(value)) for name, value in key.items())
    if isinstance(key, list):
        return "list", *map(_hashable, key)
    return isinstance(key, bool), bytes(key) if isinstance(key, bytearray) else key


# Each overload: its name, its return type, its parameters' types and its implementation.
_OVERLOADS: list[tuple[str, cel.Type, list[cel.Type], Callable[..., Any]]] = [
    ("in_cidr", _T.BOOL, [_T.STRING, _T.STRING], _in_cidr),
    ("parse_json", _T.DYN, [_T.STRING], partial(parse_json, name="the text")),
    ("capture", _T.DYN, [_T.STRING, _T.STRING], _capture),
    ("capture_all", _T.LIST, [_T.STRING, _T.STRING], _capture_all),
    ("sum", _T.DYN, [_T.LIST], _sum),
    ("min", _T.DYN, [_T.LIST], partial(_extreme, min)),
    ("max", _T.DYN, [_T.LIST], partial(_extreme, max)),
    ("group_by", _T.LIST, [_T.LIST, _T.STRING], _group_by_field),
    ("group_by", _T.LIST, [_T.LIST, _T.LIST], _group_by_keys),
]
NAMES = tuple(dict.fromkeys(name for name, *_ in _OVERLOADS))


def declarations() -> list[cel.FunctionDecl]:
    """Like CEL's own `size`, each function can be written as `f(x)` or as `x.f()`."""
    overloads: dict[str, list[cel.Overload]] = {name: [] for name in NAMES}
    for index, (name, gives, takes, work) in enumerate(_OVERLOADS):
        for member in (False, True):
            overloads[name].append(cel.Overload(f"{name}_{index}_{member}", gives, takes, is_member=member, impl=work))
    return [cel.FunctionDecl(name, forms) for name, forms in overloads.items()]
