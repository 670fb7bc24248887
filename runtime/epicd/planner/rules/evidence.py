"""Values in the results of earlier calls, and which of them a request points at."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from epicd.domain.values import flaw
from epicd.planner.text.lexicon import EVERY, LEAST, NEWEST, OLDEST, SELECTORS, VERBS, wordset
from epicd.planner.text.reading import Reading
from epicd.planner.text.words import IDENTIFIERS, kind_of, plain, refang, split, stems
from epicd.planner.values.offers import fits, is_strict
from epicd.planner.values.slots import Slot

MAX_JSON = 8_000_000  # characters; a longer result is read as text
MAX_TEXT = 1_000_000
MAX_FINDINGS = 200_000
_LONGEST_VALUE = 500
_MAX_NAMES = 4
_LABELLED = re.compile(r"^[ \t*-]{0,8}([^\W\d][\w ]{0,30})[:=] ?(\S.{0,300})$", re.MULTILINE)

MEASURES = stems("count total attempts failures failed hits score risk severity events size number amount")
_NOT_MEASURES = stems("id port pid year line code index rank")
_VERDICTS = stems("verdict reputation classification")
_BAD = wordset("malicious bad dangerous malware")
_GOOD = wordset("clean benign harmless safe good")
_LEVELS = {"info": 0, "low": 1, "medium": 2, "moderate": 2, "high": 3, "critical": 4}
COMPARISON = re.compile(
    r"\b(?:(?P<above>more than|greater than|over|above|exceeds?|exceeding)|(?P<from>at least)"
    r"|(?P<below>less than|fewer than|under|below)|(?P<upto>at most)) "
    r"(?P<bound>\d[\d.]{0,15})\b(?! (?:min|hour|day|sec))"
    r"|\b(?P<floor>\d[\d.]{0,15}) (?:\w+ )?or more\b"
)


@dataclass(frozen=True, slots=True)
class Finding:
    value: Any
    key: str  # the JSON key or the label that it stands under
    place: str
    kind: str
    row: dict[str, Any] = field(compare=False)  # what stands beside it


@lru_cache(maxsize=2)
def findings(result: str) -> list[Finding]:
    documents = _documents(result)
    found = _in_text(result[:MAX_TEXT]) if documents is None else _in_json(documents, "", "$", {})
    return list(islice(found, MAX_FINDINGS))


def _documents(text: str) -> Any:
    """The result as JSON. Some servers send a list as one document after another."""
    decoder, documents, end = json.JSONDecoder(), [], 0
    text = text.strip()
    try:
        while end < len(text) <= MAX_JSON:
            document, end = decoder.raw_decode(text, end)
            documents.append(document)
            while text[end : end + 1].isspace():
                end += 1
    except (ValueError, RecursionError):
        return None
    return documents[0] if len(documents) == 1 else documents or None


def _in_json(node: Any, key: str, place: str, row: dict[str, Any]) -> Iterator[Finding]:
    if len(place) > 200:
        return
    if isinstance(node, dict):
        for name, member in node.items():
            if (kind := kind_of(name[:_LONGEST_VALUE])) in IDENTIFIERS - {"code"}:  # as in {"192.0.2.1": 14}
                yield Finding(name, key, place, kind, member if isinstance(member, dict) else {"count": member})
            yield from _in_json(member, name[:100], f"{place}.{name[:40]}", node)
    elif isinstance(node, list):
        for index, member in enumerate(node):
            yield from _in_json(member, key, f"{place}[{index}]", row)
    elif isinstance(node, str) and key in ("", "result", "text", "content", "output") and len(node.split(None, 3)) > 3:
        inner = _documents(node) if node.lstrip()[0] in "[{" else None
        yield from _in_text(node[:MAX_TEXT]) if inner is None else _in_json(inner, key, f"{place}.json", row)
    elif isinstance(node, str):
        if len(node) <= _LONGEST_VALUE and not flaw(node):
            yield Finding(node, key, place, "word" if " " in node else kind_of(node), row)
    elif node is not None and not flaw(node):
        yield Finding(node, key, place, "flag" if isinstance(node, bool) else "number", row)


def _in_text(text: str) -> Iterator[Finding]:
    """Labelled lines, and identifiers. One that recurs is counted; otherwise the number beside it is its measure."""
    for match in _LABELLED.finditer(text):
        value = match[2].strip().strip("'\"")
        yield Finding(value, match[1], f'"{match[1]}"', "word" if " " in value else kind_of(value), {})
    seen: dict[str, tuple[int, str, list[float]]] = {}
    counts: Counter[str] = Counter()
    for number, line in enumerate(text.splitlines(), 1):
        words = split(line[:2000])
        amounts = [float(word.text) for word in words if word.text.isdecimal() and len(word.text) < 12]
        for word in words:
            if word.kind in IDENTIFIERS - {"code"}:
                counts[word.text] += 1
                seen.setdefault(word.text, (number, word.kind, amounts))
    repeats = max(counts.values(), default=0) > 1
    for value, (number, kind, amounts) in seen.items():
        row = {"count": counts[value] if repeats or not amounts else amounts[0]}
        yield Finding(refang(value), "", f"line {number}", kind, row)


def suited(slot: Slot, found: Sequence[Finding], reading: Reading) -> list[Finding]:
    """The findings of the one column that best suits the slot, if any does."""
    columns: dict[tuple[str, str], list[Finding]] = {}
    for finding in found:
        columns.setdefault((finding.key, finding.kind if finding.kind in STRUCTURED else ""), []).append(finding)
    scored = [(_suitability(slot, column[0], reading), column) for column in columns.values()]
    best, column = max(scored, key=lambda entry: entry[0], default=(0, []))
    return column if best >= 1 else []


STRUCTURED = IDENTIFIERS - {"code"}


def _suitability(slot: Slot, sample: Finding, reading: Reading) -> float:
    if (is_strict(slot) and not fits(slot, sample.kind)) or not slot.accepts(slot.converted(sample.value)):
        return 0
    key, label = plain(sample.key), plain(slot.name)
    own = stems(sample.key)
    akin = min(len(key), len(label)) >= 2 and any(
        a.startswith(b) or a.endswith(b) for a, b in ((key, label), (label, key))
    )
    score = (
        3.0 * (key == label) + 1.0 * akin + len(own & slot.name_stems - {"nam"}) + 2.0 * (sample.kind in slot.expects)
    )
    if (own and own <= slot.gist_stems) or (own & _PEOPLE and slot.name_stems & _PEOPLE):
        score += 1
    if (own & _MACHINES and slot.name_stems & _MACHINES) or (
        sample.kind == "hash" and slot.mentions("revision|commit")
    ):
        score += 1
    if score:
        score += 0.5 * bool(own & reading.all_stems) + 0.2 * bool(own & stems("source src remote client attacker"))
    return score


_PEOPLE = stems("user username account login owner")
_MACHINES = stems("host hostname machine device endpoint computer server")


def selected(column: Sequence[Finding], reading: Reading, *, several: bool) -> list[Finding]:
    """Those that the words pick: `the worst`, `the top 3`, `all with more than 20`, `the critical ones`."""
    lows = [word.low for word in reading.words]
    said = set(lows)
    measure, named = _measure(column, reading), _named(column, reading)
    if not named and len(column) > 1 and not measure and not said & SELECTORS:
        return []  # The request names one that is not there, and nothing else tells the rest apart.
    rows = _matching(named or column, reading)
    if comparison := compared(" ".join(lows)):
        rows, several = [row for row in rows if measure and comparison(_amount(row.row.get(measure)))], True
    if said & (NEWEST | OLDEST):
        dated = next((key for key, value in column[0].row.items() if re.match(r"\d{4}-\d\d-", str(value)[:8])), "")
        rows = sorted(rows, key=lambda row: str(row.row.get(dated, "")), reverse=bool(said & NEWEST))
    elif measure and "first" not in said:
        rows = sorted(rows, key=lambda row: _amount(row.row.get(measure)), reverse=bool(comparison) or not said & LEAST)
    distinct: dict[str, Finding] = {}
    for row in rows:
        distinct.setdefault(str(row.value), row)
    ranked = list(distinct.values())
    for amount in reading.quantities:
        beside = {reading.word(amount.first - 1).low, reading.word(amount.last + 1).low}
        if not amount.unit and beside & (SELECTORS - EVERY) and not comparison:
            return ranked[: int(amount.value)]
    if said & (SELECTORS - EVERY) and not comparison:
        return ranked[:1]
    return ranked if several or said & EVERY else ranked[:1]


def compared(text: str) -> Callable[[float], bool] | None:
    """A test of a number against the bound that the text states, if it states one."""
    if not (match := COMPARISON.search(text)):
        return None
    try:
        bound = float(match["bound"] or match["floor"])
    except ValueError:
        return None
    if match["below"] or match["upto"]:
        return lambda value: value < bound or (bool(match["upto"]) and value == bound)
    return lambda value: value > bound or (not match["above"] and value == bound)


def _named(column: Sequence[Finding], reading: Reading) -> list[Finding]:
    """Narrowed to the rows whose text holds the request's proper names. Empty if it has some, and no row holds any."""
    names = [
        word.low
        for index, word in enumerate(reading.words[:200])
        if word.text[0].isupper() and word.is_content and len(word.low) > 3
        if word.low not in VERBS and not reading.starts_sentence(index) and not reading.is_negated(index)
    ]
    rows, found = list(column), not names
    for name in names[:_MAX_NAMES]:
        pattern = re.compile(rf"\b{re.escape(name)}", re.IGNORECASE)
        if held := [row for row in rows if any(isinstance(v, str) and pattern.search(v) for v in row.row.values())]:
            rows, found = held, True
    return rows if found else []


def _matching(column: Sequence[Finding], reading: Reading) -> list[Finding]:
    """Narrowed to the rows that hold a word of the request, where that tells rows apart."""
    rows = list(column)
    places = {word.low: index for index, word in enumerate(reading.words) if word.is_content and word.kind != "number"}
    for key in column[0].row:
        values = [row.row.get(key) for row in rows]
        named = {value.lower() for value in values if isinstance(value, str)} & places.keys()
        if named and key != column[0].key:
            wanted = not reading.is_negated(min(places[low] for low in named))
            rows = [row for row, value in zip(rows, values, strict=True) if (str(value).lower() in named) == wanted]
        elif values and isinstance(values[0], bool) and key.lower().removeprefix("is_") in places:
            wanted = not reading.is_negated(places[key.lower().removeprefix("is_")])
            rows = [row for row, value in zip(rows, values, strict=True) if value is wanted]
    return rows


def _measure(column: Sequence[Finding], reading: Reading) -> str:
    """The key by which rows are greater or less."""
    row = column[0].row
    keys = [key for key, value in row.items() if type(value) in (int, float) or str(value)[:10].lower() in _LEVELS]
    keys = [key for key in keys if not stems(key) & _NOT_MEASURES]
    return max(keys, key=lambda key: (bool(stems(key) & reading.all_stems), bool(stems(key) & MEASURES)), default="")


def _amount(value: object) -> float:
    return value if isinstance(value, int | float) else _LEVELS.get(str(value).lower(), float("-inf"))


def holds(condition: Reading, found: Sequence[Finding]) -> bool | None:
    """Whether a result meets a condition such as `if it is malicious`; None if the result does not say."""
    lows = [word.low for word in condition.words]
    wanted = ("unless" in lows) == any(condition.is_negated(index) for index in range(len(lows) + 1))
    if comparison := compared(" ".join(lows)):
        numbers = [finding for finding in found if finding.kind == "number" and not isinstance(finding.value, str)]
        named = [finding for finding in numbers if stems(finding.key) & condition.all_stems]
        named = named or [finding for finding in numbers if stems(finding.key) & MEASURES]
        return any(comparison(finding.value) for finding in named) == wanted if named else None
    for finding in found:
        if finding.kind == "flag" and stems(finding.key) & condition.all_stems:
            return bool(finding.value) == wanted
        if finding.kind == "flag" and finding.key.removeprefix("is_") in _BAD and set(lows) & (_BAD | _GOOD):
            return (bool(finding.value) == bool(set(lows) & _BAD)) == wanted
    if any(finding.kind == "word" and finding.value.lower() in lows[-2:] and stems(finding.value) for finding in found):
        return wanted
    verdicts = [finding for finding in found if stems(finding.key) & _VERDICTS and isinstance(finding.value, str)]
    if verdicts and set(lows) & (_BAD | _GOOD) and (stated := verdicts[0].value.lower()) in _BAD | _GOOD:
        return ((stated in _BAD) == bool(set(lows) & _BAD)) == wanted
    if "any" in lows or "anything" in lows:
        return any(finding.value and "[" in finding.place for finding in found) == wanted
    return None
