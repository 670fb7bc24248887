"""A line or two of the results, event or request that a held call's arguments came from."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from epicd.domain.calls import Call, secret_origins
from epicd.domain.runs import Run
from epicd.domain.text import MARKER
from epicd.domain.values import as_text, parse_or_text, shorten
from epicd.notifications.defanging import defang_hosts
from epicd.policy.redaction import Redactor
from epicd.runs.excerpts import excerpts
from epicd.store.database import Transaction

_MAX_ORIGINS = 2
_MAX_SEARCHED = 2_000_000  # characters; a text is redacted whole before any of it is quoted
_MAX_QUOTED = 300


@dataclass(frozen=True)
class Origin:
    name: str
    text: str
    arguments: tuple[str, ...]  # the names of those that came from it
    looks_planted: bool = False


def origins_of(tx: Transaction, run: Run, call: Call) -> list[Origin]:
    """Results come before the request. A call that its caller spelled out has no evidence."""
    by_origin: dict[str, list[str]] = {}
    has_a_secret = secret_origins(call.arguments, call.sources)  # which another result may hold as well
    for name, source in call.sources.items():
        if source.call and not has_a_secret:
            by_origin.setdefault(source.call, []).append(name)
    found = []
    for id_, names in islice(by_origin.items(), _MAX_ORIGINS):
        if earlier := tx.calls.get(id_):
            found.append(Origin(earlier.tool, earlier.result or "", tuple(names), bool(earlier.signals)))
        elif attachment := tx.attachments.get(id_):
            found.append(Origin(attachment.name, attachment.content, tuple(names), bool(attachment.signals)))
    if not run.direct and (asked := [name for name, source in call.sources.items() if source.kind == "request"]):
        found.append(Origin("the request", run.request, tuple(asked)))
    return [origin for origin in found if origin.text.strip()][:_MAX_ORIGINS]


def evidence_line(redactor: Redactor, call: Call, origin: Origin) -> str:
    """Blocks, for as long as it takes to redact the origin."""
    heading = f"Evidence from {origin.name}" + (", which looks like planted instructions" * origin.looks_planted)
    if len(origin.text) > _MAX_SEARCHED:
        return f"{heading}: it is too large to quote."
    arguments = redactor.without_either(call.arguments)
    values = [value for name in origin.arguments if not MARKER.search(as_text(value := arguments.get(name, "")))]
    return f"{heading}: {defang_hosts(_quote(redactor.without_either(origin.text), values))}"


def _quote(text: str, values: list[Any]) -> str:
    """The record of a JSON text that has the most of the values, or else the line that has the first."""
    wanted = {as_text(one) for value in values for one in (value if isinstance(value, list) else [value])}
    scored = [(len(wanted & set(map(as_text, _own_values(one)))), one) for one in _records(parse_or_text(text))]
    if best := max((score for score, _ in scored), default=0):
        first, *others = (record for score, record in scored if score == best)
        # The fields that were used come first, so that shortening keeps them.
        fields = sorted(first.items(), key=lambda field: as_text(field[1]) not in wanted)
        quoted = shorten(json.dumps(dict(fields), ensure_ascii=False), _MAX_QUOTED)
        return f"{quoted}, and {len(others)} more like it" if others else quoted
    before, *rest = next(iter(excerpts(text, values)), [{"text": ""}])
    if not rest:
        return f"no argument stands in it word for word. It begins: {' '.join(before['text'].split())}"
    lead, tail = before["text"].rpartition("\n")[2], "".join(piece["text"] for piece in rest).partition("\n")[0]
    return shorten(lead + tail, _MAX_QUOTED).strip()


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _records(member)


def _own_values(record: dict[str, Any]) -> Iterator[Any]:
    return (value for value in record.values() if not isinstance(value, dict | list))
