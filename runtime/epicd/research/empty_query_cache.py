"""Remembers premium queries that returned nothing, so that they are not paid for again."""

import math
import re
from datetime import UTC, datetime

from epicd.config.documents.research import EmptyResults
from epicd.domain import times
from epicd.domain.research import EmptyQuery
from epicd.domain.runs import Run
from epicd.knowledge.words import fold
from epicd.research.query import AnyOf, QueryNode, QueryTerm
from epicd.store.database import Transaction

MAX_ENTRIES = 10_000  # for each agent and tenant
_MIN_WEIGHT = 0.1  # an entry is dropped when its weight decays to this

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_CLOCK = r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d| ?[ap]m| utc)?"
_DATES = (
    rf"{_YEAR}[-/][01]?\d[-/][0-3]?\d(?:t{_CLOCK})?",
    rf"[0-3]?\d[/.][0-3]?\d[/.]{_YEAR}",
    rf"{_DAY} {_MONTH}(?:,? {_YEAR})?|{_MONTH} (?:{_YEAR}|{_DAY}(?:,? {_YEAR})?)",
    _CLOCK,
    r"(?:last|past|this) (?:\d+ )?(?:minute|hour|day|week|month|year)s?|today|yesterday",
)
# A CVE, address, version, file hash or bare year is the subject of a search, so none is listed here.
_TOKENS = (
    r"1\d{9}(?:\d{3})?",  # Unix time
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"(?:run|call|job|thread)-[0-9a-f]{16}",
    r"(?:nonce|(?:req|request|session|trace|correlation)[_-]?id)[=:][\w-]+",
)
_VOLATILE = re.compile(
    rf"(?<![\w.:/-])(?:(?:(?:after|before|since|until|from|between)[: ])?(?:{'|'.join(_DATES)})|{'|'.join(_TOKENS)})"
    rf"(?![\w/-]|[.:]\w)|{_YEAR}年[01]?\d月(?:[0-3]?\d日)?",
    re.IGNORECASE,
)


def strip_volatile(question: str) -> str:
    """Replace dates and volatile tokens with a stop word, so that operators still have an operand."""
    return _VOLATILE.sub(" the ", question)


def signature(node: QueryNode) -> object:
    """A cache key that ignores the order, case and accents of the words."""
    if isinstance(node, QueryTerm):
        return [node.field, fold(node.text)]
    wanted = sorted(map(signature, node.items), key=str)
    return {"any": wanted} if isinstance(node, AnyOf) else [wanted, sorted(map(signature, node.without), key=str)]


def weight(entry: EmptyQuery, settings: EmptyResults) -> float:
    age = datetime.now(UTC) - datetime.fromisoformat(entry.seen_at)
    return entry.weight * math.pow(0.5, max(0, age / settings.half_life))


def skipped_until(entry: EmptyQuery, settings: EmptyResults) -> str | None:
    """A query is skipped while its weight rounds to `skip_after` or more."""
    until = _decays_at(settings.skip_after - 0.5, entry.weight, entry.seen_at, settings)
    return until if until > times.now() else None


def record(tx: Transaction, id_: str, run: Run, tool: str, query: str, settings: EmptyResults) -> None:
    earlier, now = tx.empty_queries.get(id_), times.now()
    total = 1 + (weight(earlier, settings) if earlier else 0)
    entry = EmptyQuery(
        id=id_,
        agent=run.agent,
        tenant=run.caller.tenant,
        tool=tool,
        query=query,
        count=1 + (earlier.count if earlier and earlier.forget_at > now else 0),
        weight=total,
        seen_at=now,
        forget_at=_decays_at(_MIN_WEIGHT, total, now, settings),
    )
    tx.empty_queries.remove(id_)
    tx.empty_queries.add(entry)
    tx.empty_queries.prune(now, run.agent, run.caller.tenant, MAX_ENTRIES)


def _decays_at(level: float, start: float, since: str, settings: EmptyResults) -> str:
    return times.stamp(datetime.fromisoformat(since) + settings.half_life * max(0, math.log2(start / level)))
