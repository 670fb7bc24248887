"""Detects a one-sided question, and builds the opposing query and a wider one."""

import re

from epicd.research.antonyms import Polarity, polarity_of
from epicd.research.query import AllOf, AnyOf, QueryNode, QueryTerm, all_of, any_of, excluded_terms, terms

_LEADING = re.compile(
    r"\b(?:prove|(?:proof|evidence|confirm|show|demonstrate) that|obviously|clearly|(?:is|does)n['’]t it)\b|证明|证实",
    re.IGNORECASE,
)
_DOUBTS = tuple(map(QueryTerm, ("disputed", "incorrect", "retracted", "debunked")))


def bias_warnings(question: str, node: QueryNode) -> list[str]:
    found = [f'"{leading[0]}" takes the answer for granted'] if (leading := _LEADING.search(question)) else []
    unbalanced = _unbalanced_terms(node)
    found += [f'it has "{term.text}" and not "{pole.opposite}"' for term, pole in unbalanced.items() if pole.verdict]
    axes = {pole.axis for pole in unbalanced.values()}
    for term in excluded_terms(node):
        pole = polarity_of(term.text)
        if QueryTerm(term.text.lower()) in _DOUBTS or (pole and (pole.verdict or pole.axis in axes)):
            found.append(f'it excludes "{term.text}"')
    return [f"The query is one-sided: {reason}." for reason in found]


def counter_query(node: QueryNode, *, alternatives: bool) -> QueryNode | None:
    """Swap words for their antonyms, preferring value judgements. With no antonym, add words of doubt."""
    unbalanced = _unbalanced_terms(node)
    flipped = {term: pole for term, pole in unbalanced.items() if pole.verdict} or unbalanced

    def flip(inner: QueryNode) -> QueryNode | None:
        if isinstance(inner, QueryTerm):
            return QueryTerm(flipped[inner].opposite) if inner in flipped else inner
        if isinstance(inner, AnyOf):
            return any_of(map(flip, inner.items))
        return all_of(map(flip, inner.items), (item for item in inner.without if not _takes_a_side(item)))

    return all_of([flip(node), None if flipped else any_of(_DOUBTS if alternatives else _DOUBTS[:1])])


def wider_query(node: QueryNode, *, alternatives: bool) -> QueryNode | None:
    """Require names, numbers and phrases, and any one of the other words. None if that is no wider."""
    if not isinstance(node, AllOf):
        return None
    words = [item for item in node.items if isinstance(item, QueryTerm) and not item.field]
    ordinary = [word for word in words if word.text.isalpha() and word.text.islower()]
    required = [item for item in node.items if item not in ordinary]
    widened = all_of([*required, any_of(ordinary) if alternatives else None], node.without)
    return widened if widened and widened != node and any(not item.field for item in terms(widened)) else None


def _unbalanced_terms(node: QueryNode) -> dict[QueryTerm, Polarity]:
    """Terms whose antonym is absent. A capitalised word is a name (Active Directory), unless an opening verdict."""
    poles = {
        term: pole
        for index, term in enumerate(terms(node))
        if not term.field and (pole := polarity_of(term.text)) and (term.text.islower() or (pole.verdict and not index))
    }
    sides = {(pole.axis, pole.positive) for pole in poles.values()}
    return {term: pole for term, pole in poles.items() if (pole.axis, not pole.positive) not in sides}


def _takes_a_side(node: QueryNode) -> bool:
    return any(polarity_of(term.text) or QueryTerm(term.text.lower()) in _DOUBTS for term in terms(node))
