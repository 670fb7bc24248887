"""Chooses an operation's name and effect. Policies match a tool's first word, so the two must agree."""

import re

from epicd.cli.importing.arguments import identifier
from epicd.cli.importing.reading import text_of
from epicd.cli.importing.spec import SpecRoute
from epicd.domain.names import words

_READ_VERBS = frozenset("get list search".split())
_WRITE_VERBS = frozenset(
    "abort activate add approve assign cancel clear create deactivate delete destroy disable edit enable execute "
    "invalidate isolate kill logoff logout modify patch post purge put quarantine reboot remove replace reset restart "
    "revoke rotate send set shutdown signout start stop submit terminate unblock unlock update upload wipe "
    "acknowledge ban block close contain deny deploy dismiss expire flush launch lock pause publish reject release "
    "resume run suspend trigger".split()
)
_DESTRUCTIVE_VERBS = frozenset("delete destroy purge wipe".split())


def is_write(route: SpecRoute) -> bool:
    """Only GET and HEAD can be reads, and not if their names suggest a change."""
    if route.method not in ("GET", "HEAD"):
        return True
    named = words(text_of(route.fields.get("operationId")))
    last = words(route.path.rstrip("/").rpartition("/")[2]) if not route.path.rstrip("/").endswith("}") else ()
    if named and named[0] in _READ_VERBS:
        return len(last) == 1 and last[0] in _WRITE_VERBS
    return not _WRITE_VERBS.isdisjoint([*named[:1], *named[-1:], *last[:1]])


def is_destructive(route: SpecRoute) -> bool:
    return is_write(route) and (route.method == "DELETE" or not _DESTRUCTIVE_VERBS.isdisjoint(words(name_of(route))))


def name_of(route: SpecRoute, *, by_path: bool = False) -> str:
    """Use `by_path` when another operation has taken this operation's name."""
    own = text_of(route.fields.get("operationId"))
    if by_path or identifier(own, "none") == "none":
        own = re.sub(r"\{([^{}]*)\}", r" by \1 ", re.sub(r"^(/(api|v[\d.]+)\b)+", "", route.path))
    first = identifier(own, "none").partition("_")[0]
    if not is_write(route):
        verb = "" if first in _READ_VERBS else "get"
    elif route.method == "DELETE":
        verb = "" if first in ("delete", "remove") else "delete"
    else:
        verb = "" if first in _WRITE_VERBS else "send" if route.method in ("GET", "HEAD") else route.method
    return identifier(f"{verb} {own}", "send")
