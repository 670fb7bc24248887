"""Finds each token that is not known to be harmless, in text of any format."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from epicd.domain.names import words, wordset
from epicd.policy.identifiers import LabelledSpan
from epicd.policy.vocabulary import ACCOUNT_WORDS, GRAMMAR, NAMES_OR_WORDS, request_words, unaccented, vocabulary

IDEOGRAPHS = "\u3040-\u9fff\uac00-\ud7af"
LARGE_NUMBER = 1_000_000  # a number this large may be an account or telephone number

_MONTH = r"(?i:jan|feb|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|oct|nov|dec)"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d|[ap]m)?"
_DAY = r"(?:[0-2]?\d|3[01])"
_TIME = (
    rf"(?:19|20)\d\d-[01]\d(?:-[0-3]\d(?:[T_-]{_CLOCK})?)?|{_CLOCK}|{_DAY}[./-]{_DAY}[./-](?:19|20)\d\d"
    rf"|20\d\d[.][01]\d[.][0-3]\d|20[0-3]\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:T\d{{6}}Z?)?"
    rf"|1[4-9]\d{{8}}\.\d{{3,9}}|{_DAY}[/-]{_MONTH}[/-]\d{{2,4}}|{_DAY} {_MONTH}(?= \d{{4}})"
    rf"|(?:Sun,? )?{_MONTH}(?= {{1,2}}(?:{_DAY}|20\d\d)(?![.:]?\d))|Sun(?=, \d)"
)
# Cards, telephones and account numbers, as people write them: each group alone would pass for a small number.
_GROUPS = (
    r"\+\d{1,3}(?:[ .-]?\(?\d{1,4}\)?){2,6}(?<=\d\d)|\(\d{2,4}\) ?\d{3,4}[ .-]?\d{3,4}"
    r"|[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?|\d{4} \d{4,6} \d{4,5}(?: \d{1,4}){0,2}"
    r"|\d{3} \d{2,4} \d{4}|0\d{1,4}(?: \d{2,6}){2,4}|0\d{3,4} \d{6}"
)
_PIECE = rf"(?:%[0-9A-Fa-f]{{2}}|[^\W_{IDEOGRAPHS}]|[\u0300-\u036f])++"
_TOKEN = re.compile(
    rf"(?P<time>(?:{_TIME})(?![\w%]|[.-]\w)|(?<=\d )[+-][01]\d[034][05](?!\d))"
    rf"|(?P<groups>(?:{_GROUPS})(?!\w|[:.]\d))"
    rf"|(?P<ideographs>[{IDEOGRAPHS}]+)|{_PIECE}(?:(?:[.'’-]|_++){_PIECE})*+"
)
_SHAPES = re.compile(
    r"""
      \d{1,6}(?:\.\d{1,20})?(?:e-?\d\d?|[num]?s|[mhdwykx]|[kmgt]i?b?|b|[kmg]bps|[mg]hz|min|sec|st|nd|rd|th|[ap]m)?
    | (?:\d\d?[dhms]){2,4} | \d{1,3}-\d{1,3} | v\d\d? | v?\d\d?\.\d{1,3}(?:\.\d{1,3})?(?:p\d)? | 0x[0-9a-f]{1,8}
    | cve-\d{4}-\d{4,7} | cwe-\d{1,4} | ghsa(?:-\w{4}){3} | ms\d\d-\d{3} | ta?\d{4}(?:\.\d{3})? | rfc-?\d{3,4}
    | (?:sha|aes|rsa)-?(?:1|2|128|256|384|512|2048|4096) | md5 | utf-?(?:8|16) | (?:ipv|inet)[46] | ssh2
    | ed25519 | base64 | (?:win|system)32 | x86(?:_64)? | (?:x|amd|arm|win)64 | x\.?509 | ec2 | s3 | k8s | 2fa | oauth2
    | log4j | log4shell | p[0-4] | p9[059] | q[1-4] | [1-5]xx | (?:tls|ssl|smb)v?\d(?:\.\d)?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_HASH = re.compile(r"(?:[0-9a-f]{32}){1,4}|[0-9a-f]{40}", re.IGNORECASE)
_ENCODED_TEXT = re.compile(r"(?:[2-7][0-9a-f]|00)+|\d+", re.IGNORECASE)  # auditd writes a name with a space in hex
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_PLAIN = re.compile(r"(?:\d{1,3}-)?([A-Za-z][A-Za-z._-]*?)(?:'s)?")
_FIELD_BEFORE = re.compile(r"""([A-Za-z][\w-]*(?: [a-z]+){0,3})\\*["']?(?: ?[:=] ?\\*["']?|>)-?\Z""")
_UNIT_AFTER = re.compile(
    r" (?:bytes|packets|rows|lines|records|items|events|requests|characters|times|[mn]s|[KMG]i?B)\b"
)
_WORD_BEFORE = re.compile(r"\b(?:the|an?|this|each|per|too|next|last|one|\d+) \Z")
_WORD_AFTER = re.compile(r""" (?!(?:from|on|with|at|by|via|for)\b)[a-z]| \d{1,3}(?![\d.])|=|\\*": """)
_ARTICLE_BEFORE = re.compile(
    r"(?i)\b(?:the|an?|this|each|every|any|no|per|its|my|our|your|their) (?:[a-z-]+(?:al|ed|ous|ive|ic|ble|ent) )?\Z"
)
_KEY_OR_VERB = re.compile(r"""=|\(\d|\\*["']: | (?:the|an?|all|my|our|this|which|what|how|why|if|it|them)\b""")
_CATEGORY_BEFORE = re.compile(
    r"(?i)(?:type|kind|role|category|class|action|event|status|state|level|unit|verb|op)\W{1,6}\Z"
)
_SENTENCE_END = re.compile(r"[.!?] \Z|[\n¿¡]\Z")
_LONGEST_WORD = 6  # ideographs
_NEIGHBOUR_BEFORE = re.compile(r"(?<![\w./-])[A-Za-z']+,? \Z")
_NEIGHBOUR_AFTER = re.compile(r""",? [A-Za-z']+(?![\w=/-]|\.\w)|[=:]|\\*["']:""")
_NAMED_THING = re.compile(r" (?:account|user|host|server|machine|box|laptop)\b")
_ACCOUNT_VERBS = wordset("logged signed ran authenticated connected opened deleted created changed added removed")
_FULL_NAME = re.compile(r"(?<![^\W_])(?=(([A-Z][^\W\d_]{1,30}),? ([A-Z][^\W\d_]{1,30}))(?![^\W_]))")
_MEASURES = wordset(
    "count counts total sum average avg mean median min max size bytes bits octets packets length duration elapsed "
    "latency seconds ms rows lines items hits requests events amount price cost revenue quantity volume tokens"
)
_TIMES = wordset("time timestamp ts epoch date at created updated modified expires start end seen mtime")
_IDENTIFYING = wordset("id ids number no card phone account user")


def is_word_in_field(field: str | None, text: str) -> bool:
    """Whether a lone word is ordinary because it is a JSON key (no `field`) or the value of a field like `type`."""
    if field is None:
        return text.lower() in ACCOUNT_WORDS or text.lower() in vocabulary().initialled
    return text.lower() in vocabulary().ordinary and bool(_CATEGORY_BEFORE.search(f"{field[-20:]}="))


def unlisted_tokens(text: str, *, foreign: bool = False) -> Iterator[LabelledSpan]:
    """With `foreign`, the listed words of other languages pass too."""
    for token in _TOKEN.finditer(text):
        (start, end), value, kind = token.span(), token[0], token.lastgroup
        if kind == "groups":
            yield start, end, "NUMBER"
        elif kind == "ideographs":
            yield from _unlisted_ideographs(text, start, end) if foreign else [(start, end, "NAME")]
        elif foreign and _is_foreign_word(text, start, end):
            continue
        elif _is_word_used_as_name(text, start, end):
            yield start, end, "NAME"
        elif kind == "time" or _is_harmless(value[:200]):
            continue
        elif not _is_harmless_here(text, start, end):
            yield start, end, "NAME" if any(map(str.isalpha, value)) else "NUMBER"


def full_names(text: str) -> Iterator[LabelledSpan]:
    """Finds names such as "Will Okafor" and "Priya Bridge", half of which could pass for a word."""
    known = vocabulary()
    for found in _FULL_NAME.finditer(text):
        first, last = found[2].lower(), found[3].lower()
        opens = first not in GRAMMAR and (first in known.first_names or not _is_harmless(first))
        if opens and (known.is_name(last) or not _is_harmless(last)):
            yield *found.span(1), "NAME"


def is_english(text: str) -> bool:
    """Whether at least half of the words are English. An ideograph counts as a word."""
    found = re.findall(rf"[{IDEOGRAPHS}]|(?<![\w.@-])[^\W\d_{IDEOGRAPHS}]{{2,}}+(?![\w@-]|\.\w)", text)
    known = vocabulary()
    return 2 * sum(word in known.ordinary or word in NAMES_OR_WORDS for word in map(str.lower, found)) >= len(found)


def is_quantity(field: str, number: float) -> bool:
    """Whether a field's name says that a large number measures something, or is a time."""
    parts = words(field[-100:])
    if not parts or parts[-1] in _IDENTIFYING:
        return False
    is_epoch = any(1e9 * scale <= number < 2.2e9 * scale for scale in (1, 1e3, 1e6, 1e9))
    return not _MEASURES.isdisjoint(parts) or (is_epoch and not _TIMES.isdisjoint(parts))


@lru_cache(maxsize=8192)
def _is_harmless(token: str) -> bool:
    ordinary, token = vocabulary().ordinary, token.replace("’", "'")
    if len(token) > 128:
        return False
    if token.lower() in ordinary or (len(token) == 1 and token.isascii()) or _SHAPES.fullmatch(token):
        return True
    if _HASH.fullmatch(token):
        return not _ENCODED_TEXT.fullmatch(token)
    plain = _PLAIN.fullmatch(token)
    return plain is not None and _is_compound(plain[1])


def _is_compound(token: str) -> bool:
    """`sourceIPAddress` and `next_page` are words put together. `j.page` and `will_block` may be people."""
    known, parts = vocabulary(), words(re.sub(r"^[Xx]-|(?<=[A-Z]{2})s(?![a-z])", "", token))
    if not all(len(part) > 1 and (part in known.ordinary or part in NAMES_OR_WORDS) for part in parts):
        return False
    return bool(parts) and not (
        (parts[0] in known.first_names or parts[0] in NAMES_OR_WORDS) and all(map(known.is_name, parts))
    )


def _is_word_used_as_name(text: str, start: int, end: int) -> bool:
    """A singular noun takes an article, so in "citadel is down" and "deleted by backup" the word is a name."""
    word = text[start : min(end, start + 30)].lower().removesuffix("'s")
    if word not in ACCOUNT_WORDS and word not in vocabulary().uncommon_nouns:
        return word in vocabulary().initialled and _stands_alone(text, start, end)
    before, after = text[max(0, start - 48) : start], text[end : end + 24]
    if _NAMED_THING.match(after):
        return word not in ACCOUNT_WORDS
    if _ARTICLE_BEFORE.search(before) or _KEY_OR_VERB.match(after) or _CATEGORY_BEFORE.search(before):
        return False
    if word not in ACCOUNT_WORDS:
        return True
    # An account word is usually just a word, so it is a name only if no neighbouring word forms a phrase with it.
    previous, following = re.search(r"(?i)(?<![\w.])([a-z]+) \Z", before), re.match(r" ([A-Za-z]+)\b(?![=:])", after)
    is_alone_before = not previous or previous[1].lower() in GRAMMAR
    return is_alone_before and (not following or following[1].lower() in GRAMMAR | _ACCOUNT_VERBS)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether a word is in no phrase, and is neither a field's name nor a category."""
    before = text[max(0, start - 48) : start]
    return not (
        _NEIGHBOUR_BEFORE.search(before) or _NEIGHBOUR_AFTER.match(text, end) or _CATEGORY_BEFORE.search(before)
    )


def _is_harmless_here(text: str, start: int, end: int) -> bool:
    """The checks that depend on the characters around a token."""
    token, before = text[start:end], text[max(0, start - 48) : start]
    if before.endswith("\\") and token[0] in "nrt" and (len(token) == 1 or _is_harmless(token[1:200])):
        return True  # an escape, in JSON that is quoted within text
    if token.lower() in NAMES_OR_WORDS:
        return bool(_WORD_AFTER.match(text, end) or (token.islower() and _WORD_BEFORE.search(before)))
    if len(token) < 25 and _NUMBER.fullmatch(token):
        field = _FIELD_BEFORE.search(before)
        return bool(_UNIT_AFTER.match(text, end) or (field and is_quantity(field[1], float(token))))
    if "%" in token and "%" not in (decoded := unquote(token)):
        # Only plain words: a small number in it may be a part of an address.
        return all(word.isalpha() and _is_harmless(word[:200]) for word in re.findall(r"[\w.@\ufffd-]+", decoded))
    return False


def _is_foreign_word(text: str, start: int, end: int) -> bool:
    """A listed word that is also a name, such as "Le", is a name if it has a capital inside a sentence."""
    parts = re.split("['’-]", unaccented(text[start:end]))
    is_capitalised = text[start].isupper() and start > 0 and not _SENTENCE_END.search(text[max(0, start - 2) : start])
    return request_words().issuperset(parts) and not (is_capitalised and any(map(vocabulary().is_name, parts)))


def _unlisted_ideographs(text: str, start: int, end: int) -> Iterator[LabelledSpan]:
    """What is left between the listed words, which are matched longest first since no spaces divide them."""
    listed, unlisted, at = request_words(), start, start
    while at < end:
        size = next((one for one in range(min(_LONGEST_WORD, end - at), 0, -1) if text[at : at + one] in listed), 0)
        # A name has two characters or more, so a listed character after a single unlisted one belongs to it.
        if size > 1 or (size and at - unlisted != 1):
            yield from [(unlisted, at, "NAME")] if unlisted < at else ()
            unlisted = at + size
        at += size or 1
    yield from [(unlisted, end, "NAME")] if unlisted < end else ()
