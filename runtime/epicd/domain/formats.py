"""The forms that a command's parameter can require of its value."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_LABEL = r"[A-Za-z0-9_](?:[A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"
_HOST = rf"(?=.{{1,253}}$){_LABEL}(?:\.{_LABEL})*\.?"
# Without "%", since Python takes any text after it as an IPv6 zone.
_ADDRESS = r"[0-9A-Fa-f:.]{2,45}"
_DATE = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Format:
    expected: str
    pattern: str
    parse: Callable[[str], object] = str  # raises ValueError
    is_plain: bool = True  # no value holds a space, a quote or a separator of statements

    def accepts(self, text: str) -> bool:
        if not re.fullmatch(self.pattern, text, re.ASCII):
            return False
        try:
            self.parse(text)
        except ValueError:
            return False
        return True


FORMATS = {
    "ip": Format("an IP address", _ADDRESS, ip_address),
    "ipv4": Format("an IPv4 address", _ADDRESS, IPv4Address),
    "ipv6": Format("an IPv6 address", _ADDRESS, IPv6Address),
    "cidr": Format("a range with no host bits, such as 192.0.2.0/24", rf"{_ADDRESS}/(?:0|[1-9]\d?\d?)", ip_network),
    # The characters of systemd.unit(5). systemctl would expand a glob, and turn a path into a unit.
    "unit": Format("the name of one systemd unit", r"(?=.{1,255}$)(?:[\w:.@-]|\\x[0-9a-f]{2})+"),
    "hostname": Format("a host name", _HOST),
    "email": Format("an email address", rf"[\w.+-]{{1,64}}@{_HOST}"),
    "uuid": Format("a UUID", r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"),
    "date": Format("a date, such as 2026-01-31", _DATE, date.fromisoformat),
    "date-time": Format(
        "a time, such as 2026-01-31T09:00:00Z",
        rf"{_DATE}T\d\d:\d\d:\d\d(?:\.\d{{1,9}})?(?:Z|[+-]\d\d:\d\d)",
        datetime.fromisoformat,
    ),
    "uri": Format("a URI", r"[A-Za-z][A-Za-z0-9+.-]*:[\w.~:/?#\[\]@!$&'()*+,;=%-]+", is_plain=False),
}
