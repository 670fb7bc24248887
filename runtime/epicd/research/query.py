"""Parses a question into a boolean query that is independent of any engine."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from epicd.domain.errors import InvalidError
from epicd.domain.research import MAX_QUESTION
from epicd.domain.text import SECRET_MARK, STAND_IN
from epicd.knowledge.words import fold, words

MAX_NESTING = 8

# The gate would swap a placeholder back for its secret, and so send the secret to a search engine.
WITHHELD = re.compile(f"{STAND_IN.pattern}|{SECRET_MARK.pattern}")
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0eff"  # `\w` leaves them out
WORD = rf"[\w{_MARKS}]+"
_TOKEN = re.compile(
    r'["“](?P<phrase>[^"“”]*)["”]'
    r"|(?P<field>site(?=:[a-z0-9])|(?:after|before)(?=:\d{4}-\d\d-\d\d\b)):(?P<value>[a-z0-9]+(?:[.-]+[a-z0-9]+)*)"
    rf"|(?P<word>{WORD}(?:[-.:/\\@'’=]{{1,3}}{WORD})*(?:\+\+|#)?)"
    r"|(?P<bracket>[()])",
    re.IGNORECASE,
)
_OPERATORS = ("AND", "OR", "NOT")
# Words that phrase a question without naming its subject.
QUESTION_WORDS = frozenset(
    """actually also but confirm currently explain find happen happens into its just know known many much no not often
    out proof prove really research say show still tell than their then they true us when where whether whose why
    evidence ever yet t isn aren wasn doesn don didn hasn haven""".split()
)


@dataclass(frozen=True)
class QueryTerm:
    text: str  # a phrase, if it has spaces
    field: str = ""  # `site`, `after` or `before`


@dataclass(frozen=True)
class AnyOf:
    items: tuple["QueryNode", ...]


@dataclass(frozen=True)
class AllOf:
    items: tuple["QueryNode", ...]
    without: tuple["QueryNode", ...] = ()


QueryNode = QueryTerm | AnyOf | AllOf


def parse(question: str) -> QueryNode:
    """Operators must be in upper case. Parentheses group only in a question that has an operator."""
    if len(question) > MAX_QUESTION:
        raise InvalidError(f"a question may hold {MAX_QUESTION:,} characters")
    tokens = [*map(_token, _TOKEN.finditer(WITHHELD.sub(" ", question)))]
    if not any(token in _OPERATORS for token in tokens):
        tokens = [token for token in tokens if token not in ("(", ")")]
    tokens.reverse()
    node = _alternatives(tokens, 0)
    if tokens:
        raise InvalidError('the question has a ")" with no "(" before it')
    if node is None or all(term.field for term in terms(node)):
        raise InvalidError("the question has no word to search for")
    return node


def all_of(items: Iterable[QueryNode | None], without: Iterable[QueryNode | None] = ()) -> QueryNode | None:
    """A flattened, deduplicated AND. None if it has only exclusions."""
    nodes: list[QueryNode] = []
    excluded: list[QueryNode] = []
    for item in filter(None, items):
        nodes += item.items if isinstance(item, AllOf) else [item]
        excluded += item.without if isinstance(item, AllOf) else []
    for item in filter(None, without):
        excluded += item.items if isinstance(item, AnyOf) else [item]
    group = AllOf(tuple(dict.fromkeys(nodes)), tuple(dict.fromkeys(excluded)))
    return None if not nodes else nodes[0] if len(group.items) == 1 and not excluded else group


def any_of(items: Iterable[QueryNode | None]) -> QueryNode | None:
    flat = (node for item in filter(None, items) for node in (item.items if isinstance(item, AnyOf) else [item]))
    nodes = tuple(dict.fromkeys(flat))
    return AnyOf(nodes) if len(nodes) > 1 else next(iter(nodes), None)


def terms(node: QueryNode) -> Iterator[QueryTerm]:
    """The terms that are not excluded."""
    if isinstance(node, QueryTerm):
        yield node
    else:
        for item in node.items:
            yield from terms(item)


def excluded_terms(node: QueryNode) -> Iterator[QueryTerm]:
    for item in node.without if isinstance(node, AllOf) else ():
        yield from terms(item)
    for item in () if isinstance(node, QueryTerm) else node.items:
        yield from excluded_terms(item)


def _token(found: re.Match[str]) -> QueryTerm | str | None:
    """Return None for a stop word."""
    if found["field"]:
        return QueryTerm(found["value"].lower(), found["field"].lower())
    if found["phrase"] is not None:
        text = " ".join("".join(char if char.isprintable() else " " for char in found["phrase"]).split())
        return QueryTerm(text) if any(map(str.isalnum, text)) else None
    word = found["word"]
    if word is None or word in _OPERATORS:
        return found[0]
    is_acronym = len(word) > 1 and word.isupper() and fold(word) not in QUESTION_WORDS
    is_keyword = is_acronym or not QUESTION_WORDS.issuperset(words(word))
    return QueryTerm(re.sub("['’]s$", "", word)) if is_keyword else None


def _alternatives(tokens: list[QueryTerm | str | None], nesting: int) -> QueryNode | None:
    """Parse an OR expression, popping tokens from the end of the list."""
    items = [_conjunction(tokens, nesting)]
    while tokens and tokens[-1] == "OR":
        tokens.pop()
        items.append(_conjunction(tokens, nesting, "OR"))
    return any_of(items)


def _conjunction(tokens: list[QueryTerm | str | None], nesting: int, after: str = "") -> QueryNode | None:
    items: list[QueryNode | None] = []
    without: list[QueryNode | None] = []
    while tokens and tokens[-1] not in ("OR", ")"):
        if tokens[-1] == "AND" and (items or without):
            tokens.pop()
            after = "AND"
        if tokens and tokens[-1] == "NOT":
            tokens.pop()
            without.append(_operand(tokens, nesting, "NOT"))
        else:
            items.append(_operand(tokens, nesting, after))
    if not (items or without) and (operator := after or ("OR" if tokens[-1:] == ["OR"] else "")):
        raise _missing_operand(operator)
    if any(without) and not any(items):
        raise InvalidError("NOT needs words to search for beside it, as in: ransomware NOT lockbit")
    return all_of(items, without)


def _operand(tokens: list[QueryTerm | str | None], nesting: int, after: str) -> QueryNode | None:
    token = tokens.pop() if tokens else ")"
    if token == "(":
        if nesting >= MAX_NESTING:
            raise InvalidError(f"the question's parentheses nest more than {MAX_NESTING} deep")
        node = _alternatives(tokens, nesting + 1)
        if not tokens:
            raise InvalidError('the question has a "(" that is never closed')
        tokens.pop()
        return node
    if isinstance(token, str):
        raise _missing_operand(after or token)
    return token


def _missing_operand(operator: str) -> InvalidError:
    return InvalidError(f"{operator} lacks a word beside it; in lower case it is an ordinary word")
