"""Finds a literal query in a request, in SQL or an expression language, which must reach its tool whole."""

import re

_SQL = re.compile(
    r"\b(?:select\s(?!(?:the|all|a|an|my|our)\s).{1,2000}?\sfrom\s+(?!(?:the|my|our)\s)\S|insert\s+into\s+\S+\s*(?:\(|values)"
    r"|update\s+\S+\s+set\s+\S+\s*=|delete\s+from\s+\S+(?:\s+where\b|\s*;?\s*$)|with\s+\w+\s+as\s*\("
    r"|(?:create|alter|drop)\s+(?:table|index|view)\s+\S+(?:\s*\(|\s+(?:add|on|as|drop)\b|\s*;?\s*$))",
    re.IGNORECASE | re.DOTALL,
)
_ENGLISH_TAIL = re.compile(r",?\s+(?:(?:on|in|against|using) (?:the|our|my|database|db)\s[^'\"]*|please|pls)$", re.I)
_FENCED = re.compile(r"```\w*\n(.+?)```|`([^`]+)`", re.DOTALL)
_CODE = re.compile(r"\w[({\[]|^\{|[=<>|]|[!=]~")
_OPERATOR = re.compile(r"[-+*/%^=<>!~|]+")
_KEYWORD = re.compile(r"(?i:and|or|not|unless|by|without|sum|avg|min|max|count|topk)|IN|IS|ORDER|ASC|DESC|EMPTY")
_CHUNK = re.compile(r"""(?:"[^"]*"|[^\s"])+""")


def find_literal_query(text: str) -> tuple[int, int] | None:
    """The start and end offset of the query."""
    if fenced := _FENCED.search(text):
        start, end = fenced.span(fenced.lastindex or 0)
        return (start, end) if " " in text[start:end] or _CODE.search(text[start:end]) else None
    if not (found := _SQL.search(text)):
        return _expression(text)
    start = found.start()
    if (quote := text[start - 1 : start]) in ("'", '"') and (end := text.rfind(quote)) > start:
        return start, end
    return start, start + len(_ENGLISH_TAIL.sub("", text[start:].rstrip(" .?\n")))


def _expression(text: str) -> tuple[int, int] | None:
    """The first chunk that looks like code, with the operators and keywords that join to it."""
    spans = _chunks(text)
    chunks = [text[start:end] for start, end in spans]
    seeds = [at for at, chunk in enumerate(chunks) if _CODE.search(chunk) and "://" not in chunk]
    if not seeds:
        return None
    first = last = seeds[0]
    while first and not chunks[first - 1].endswith(":") and _belongs(chunks[first - 1], chunks[first]):
        first -= 1
    while last + 1 < len(chunks) and (_joins(chunks[last]) or _belongs(chunks[last + 1], "")):
        last += 1
    while last > seeds[0] and chunks[last].islower() and _KEYWORD.fullmatch(chunks[last]):
        last -= 1
    start, end = spans[first][0], spans[last][1] - text[spans[last][1] - 1].count(",")
    is_quoted = first == last and text[start] == text[end - 1] and text[start] in "'\""
    return start + is_quoted, end - is_quoted


def _joins(chunk: str) -> bool:
    return bool(_OPERATOR.fullmatch(chunk) or _KEYWORD.fullmatch(chunk))


def _belongs(chunk: str, following: str) -> bool:
    return chunk[0] == "(" or _joins(chunk) or bool(_OPERATOR.fullmatch(following) or _CODE.search(chunk))


def _chunks(text: str) -> list[tuple[int, int]]:
    """Splits at the spaces that are outside brackets and double quotes."""
    spans: list[tuple[int, int]] = []
    depth = 0
    for found in _CHUNK.finditer(text):
        spans.append((spans.pop()[0] if depth > 0 else found.start(), found.end()))
        depth = max(0, depth + sum(map(found[0].count, "([{")) - sum(map(found[0].count, ")]}")))
    return spans
