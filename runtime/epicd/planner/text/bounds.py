"""Parses comparisons with a number, such as `more than twenty`, `20+`, `> 5 GB` and `between 3 and 8`."""

import re
from dataclasses import dataclass, replace

from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import Quantity, Unit, tidy

_MORE = (
    "more|greater|higher|larger|bigger|longer|older|slower|heavier|fuller|stronger|hotter|pricier|worse|above|over|up"
)
_LESS = "less|fewer|lower|smaller|shorter|younger|newer|faster|quicker|lighter|cheaper|weaker|colder|below|under"
# The words just before the number. The first pattern that matches wins.
_BEFORE = {
    operator: re.compile(rf"(?<![^ ])(?:{pattern})(?: \$)? $")
    for operator, pattern in {
        ">=": rf"at least|> =|≥|(?:a )?min(?:imum)?(?: of)?|(?:{_MORE}) than or equal to|at or (?:above|over)",
        "<=": rf"at most|up to|< =|≤|(?:a )?max(?:imum)?(?: of)?|(?:{_LESS}) than or equal to|at or (?:below|under)",
        "!=": "! =|< >",
        ">": rf"(?:{_MORE})(?: often| expensive)? than|over|above|exceed(?:s|ed|ing)?|beyond|"
        "(?:upwards|north|in excess) of|>",
        "<": rf"(?:{_LESS})(?: often)? than|under|below|(?:short|south) of|<",
        "=": "exactly|precisely|equals?(?: to)?|= =|only|just",
    }.items()
}
# The words after the number, or after one word for what it counts.
_AFTER = {
    operator: re.compile(rf"(?P<noun>(?:of )?\S+ )??(?:{pattern}) (?!than )")
    for operator, pattern in {
        ">=": rf"\+|plus|(?:or|and) (?:{_MORE}|upwards)",
        "<=": rf"(?:or|and) (?:{_LESS})|at most|max",
    }.items()
}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?([MG]|[gt]|T|(?i:[kmgt]i|ti?b))")
_RANGES = ("between", "from")
_REACH = 6  # words


@dataclass(frozen=True)
class ValueComparison:
    operator: str  # as in SQL; empty if the value stands alone
    places: frozenset[int]  # the indexes of the value and of the comparing words


@dataclass(frozen=True)
class Bound(ValueComparison):
    amount: Quantity
    upper: Quantity | None = None  # with the operator `BETWEEN`


def comparison(parsed: ParsedText, first: int, last: int) -> ValueComparison:
    """The comparison that applies to the value at these indexes."""
    before = "".join(f"{low} " for low in parsed.lows[max(first - _REACH, 0) : first])
    after, own = "".join(f"{low} " for low in parsed.lows[last + 1 :][:_REACH]), range(first, last + 1)
    for operator, pattern in _BEFORE.items():
        if found := pattern.search(before):
            return ValueComparison(operator, frozenset(range(first - found[0].count(" "), last + 1)))
    for operator, pattern in _AFTER.items():
        if found := pattern.match(after):
            rest = range(last + 1 + (found["noun"] or "").count(" "), last + 1 + found[0].count(" "))
            return ValueComparison(operator, frozenset((*own, *rest)))
    return ValueComparison("", frozenset(own))


def bounds(parsed: ParsedText) -> list[Bound]:
    """One bound for each number that is not part of a date."""
    amounts = [_with_size(parsed, one) for one in parsed.quantities if one.first not in parsed.dated | parsed.quoted]
    found: list[Bound] = []
    for amount, following in zip(amounts, [*amounts[1:], None], strict=False):
        if found and amount is found[-1].upper:
            continue
        last = amount.last + (parsed.low(amount.last + 1) in ("%", "percent"))
        link = (parsed.low(amount.first - 1), parsed.low(last + 1))
        if following and following.first == last + 2 and (link == ("between", "and") or link[1] == "to"):
            low, first = replace(amount, unit=amount.unit or following.unit), amount.first - (link[0] in _RANGES)
            found.append(Bound("BETWEEN", frozenset(range(first, following.last + 1)), low, following))
        elif (own := comparison(parsed, amount.first, last)).operator or _is_only_a_number(parsed, amount):
            found.append(Bound(own.operator, own.places, amount))
    return found


def _is_only_a_number(parsed: ParsedText, amount: Quantity) -> bool:
    """False for `2fa`, and for the `one` of `the last one`."""
    low = parsed.lows[amount.first]
    return low != "one" and (amount.unit is not None or not (low[0].isdigit() and low[-1].isalpha()))


def _with_size(parsed: ParsedText, amount: Quantity) -> Quantity:
    """Read sizes as `df` and `kubectl` write them: `100G`, `500Mi`. An upper-case M does not mean minutes."""
    has_a_unit = parsed.word(amount.last + 1).text in ("G", "T", "TB", "Gi", "Mi")
    text = parsed.between(amount.first, amount.last + has_a_unit)
    if not (found := _SIZE.fullmatch(text)):
        return amount
    unit = Unit("data", 1024 ** "_kmgt".index(found[2][0].lower()))
    return Quantity(tidy(float(found[1])), amount.first, amount.first + text.count(" "), unit)
