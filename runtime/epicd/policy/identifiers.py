"""Finds the names and addresses of people and machines, by shape, field or sentence."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

import re2

from epicd.domain.names import words, wordset
from epicd.policy.vocabulary import ACCOUNT_WORDS, GRAMMAR, vocabulary

LabelledSpan = tuple[int, int, str]  # start, end, label

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_NAME = r"[\p{Latin}\p{Cyrillic}0-9_][\p{Latin}\p{Cyrillic}0-9_.$-]*[\p{Latin}\p{Cyrillic}0-9_$]"
# After a field's name: `user=x`, `"user": "x"`, `<User>x`, `<Data Name='User'>x`, `User <x>`.
_IS = r"""(?:\\*["']?[ \t]*[:=：](?:[ \t]|\\t)*\\*["']?|\\*["']?>| <)"""
_USER_WORDS = (
    "user username userid login account owner author assignee principal actor sender recipient upn acct logname auid "
    "requester reporter approver caller employee customer member person surname firstname lastname fullname"
)
_NAME_KINDS = ("first", "last", "given", "family", "middle", "full", "display", "nick")
_HOST_WORDS = "host hostname computer machine device endpoint node workstation server asset fqdn devname dvc"
_FIELDS = {
    word + plural: label
    for label, listed in (("USER", _USER_WORDS), ("HOST", _HOST_WORDS))
    for word in listed.split()
    for plural in ("", "s")
}
_PEOPLE = {("assigned", "to"), *((kind, "name") for kind in _NAME_KINDS)}


def _introduced(listed: str, in_prose: str) -> str:
    return rf"""(?i:(?:{listed.replace(" ", "|")})(?:[_ -]?(?:name|id))?{_IS}|(?:{in_prose}) ?["'`]?)({_NAME})"""


# A run that holds an IPv6 address, perhaps with the end of `addr:` before it and a port after it.
_COLONS = r"((?:[0-9a-fA-F]*(?::|%(?:25)?3[aA])){2,}[0-9a-fA-F]*)"


# These shapes are certain enough to flag an identifier that an answer invented.
_CERTAIN = (
    ("EMAIL", rf"([\p{{Latin}}0-9_.%+-]+(?:'[\p{{Latin}}0-9_.-]+)?@{_LABEL}(?:\.{_LABEL})*)"),
    ("IP", r"(\d{1,3}(?:\.\d{1,3}){3})"),
    ("IP", r"(\d{1,3}(?:(?:\[\.\]|\.)\d{1,3}){3})"),
    ("IP", _COLONS),
    ("IP", r"(::[fF]{4}:\d{1,3}(?:\.\d{1,3}){3})"),
    ("MAC", r"\b((?:[0-9a-fA-F]{2}[:-]){5}[0-9a-fA-F]{2})\b"),
    ("MAC", r"\b((?:[0-9a-fA-F]{4}\.){2}[0-9a-fA-F]{4})\b"),
    ("HOST", rf"((?:{_LABEL}(?:\.|\[\.\]))+[a-zA-Z]{{2,24}})(?:[^a-zA-Z0-9]|$)"),
)
_LIKELY = (
    ("HOST", _introduced(_HOST_WORDS, r"\b(?:host|hostname|machine|workstation|laptop) |主机")),
    (
        "USER",
        _introduced(_USER_WORDS, r"\b(?:invalid user|user|username|account) |用户|账户|/home/|/Users/|\\Users\\+"),
    ),
    ("HOST", rf"(?:^|[\s\"'=(])\\{{2,4}}({_LABEL})\\"),  # a Windows share
    ("IP", r"(\d{1,3}(?:%2[eE]\d{1,3}){3})"),
    ("EMAIL", rf"((?:[\w.+-]|%[89a-fA-F][0-9a-fA-F])+%(?:25)?40{_LABEL}(?:\.{_LABEL})+)"),
    ("EMAIL", rf"(\p{{Han}}{{1,4}}@{_LABEL}(?:\.{_LABEL})+)"),
    ("USER", rf"\b(?:[pP]assword|publickey|password changed|/pam) for (?:(?:invalid |illegal )?user )?({_NAME})"),
    ("USER", rf"\b(?:sudo|doas)(?:\[\d+\])?: +({_NAME}) : "),
    ("USER", rf"({_NAME})\(uid=\d"),  # PAM
    ("USER", rf"\(to {_NAME}\) ({_NAME}) on "),  # su
    ("USER", rf"\(to ({_NAME})\) "),
    ("USER", rf"(?i:(?:{'|'.join(_NAME_KINDS)})[_ -]?name){_IS}({_NAME})"),
    ("USER", rf":(?:user|federated-user|assumed-role)/(?:[\w+=,.@-]+/)*({_NAME})"),  # an ARN
    ("USER", rf" - ({_NAME}) \[\d\d/"),  # the common log format
    ("USER", rf"""(?i:\b(?:role|admin|administrator|operator|identity|subject|as|by)) \\*["'`<]({_NAME})\\*["'`>]"""),
    ("USER", rf"({_NAME})/\d{{1,3}}(?:\.\d{{1,3}}){{3}}"),  # user/address, as VPNs write it
    ("USER", rf"\d\.\d{{1,3}}(?::\d+)? [\[(]({_NAME})[\])] "),
    ("NAME", r"""\b(?:name|CN|cn|uid)\\*["']? ?[:=] ?\\*["']?([a-z]+)\b"""),
    ("CARD", r"\b([2-6]\d{12,18}|[2-6]\d{3}(?:[ .-]\d{3,8}){2,3})\b"),
    ("USER", rf"\b([A-Z][A-Z0-9-]{{1,14}}\\{{1,2}}[A-Za-z]{_NAME})"),
    ("HOST", r"(?:\d\d:\d\d:\d\d\S*) ([A-Za-z][\w.-]*) [\w./-]+(?:\[\d+\])?: "),  # a syslog header
    ("HOST", r"\b([A-Za-z]{2,}(?:-[A-Za-z]+)*-?[A-Za-z]*\d+[A-Za-z0-9]*(?:-[A-Za-z0-9]+)*)\b"),  # web-01, db7
)
_SHAPES = tuple((label, re2.compile(pattern)) for label, pattern in (*_CERTAIN, *_LIKELY))
_WHICH_SHAPES = re2.Set.SearchSet()  # one pass finds which patterns need a pass of their own
for _, _pattern in (*_CERTAIN, *_LIKELY):
    _WHICH_SHAPES.Add(_pattern)
_WHICH_SHAPES.Compile()
_REFERENCES = re2.compile(r"(?i)\bCVE-\d{4}-\d+|\b[0-9a-f]{32,128}\b")
# Never a name: the commonest words, and JSON's own.
_ORDINARY = wordset(
    "is was has had have and or for from to in on at of the that who with by as name names account accounts "
    "a an my our this null true false none unknown yes no id preauth user"
)
# What follows "user" or "host" in a sentence without being a name.
_CONTINUATIONS = GRAMMAR | wordset(
    "users host hosts agent session sessions login logins logon logout lockout "
    "authentication authorization password passwords domain information management policy status type group groups "
    "access activity creation deletion key keys address list count data input error failure success unreachable down "
    "number settings profile interface isolation verification request requests exists needs uses runs"
)
_TERMS = re.compile(
    r"(?:cve|cwe|ghsa|kb|ms|rfc|iso|sha|md|utf|ipv|inet|tlsv?|sslv?|ssh|http|aes|rsa|ed|base|win|ec|log|oauth|smbv?)-?\d.*"
    r"|[0-9a-f-]{7,}|[^.]+\.(?:log|txt|json|ya?ml|csv|pdf|exe|dll|conf|html|js|gz|png|docx?|xlsx?)",
    re.IGNORECASE,
)
_EVENT_VERBS = wordset("add remove create delete update start end stop login logout get list set change grant revoke")
_SENTENCE = re.compile(r"(?i)(?:user|username|account|host|hostname|machine|workstation|laptop) \w+")
_COLON = re.compile(r":|%(?:25)?3[aA]")
_AROUND = re.compile(r"[\w@-]|\.\w", re.ASCII)


def identifiers(text: str, *, sure: bool = False) -> Iterator[LabelledSpan]:
    # A set that runs out of memory reports no match, so it is trusted only with short texts.
    places = sorted(_WHICH_SHAPES.Match(text) or ()) if len(text) < 500 else range(len(_SHAPES))
    for label, shape in (_SHAPES[place] for place in places if not sure or place < len(_CERTAIN)):
        for found in shape.finditer(text):
            (start, end), value = found.span(1), found[1]
            if label == "IP" and "." not in value and "%2e" not in value.lower():
                yield from _ipv6_in(text, start, end)
            elif is_name(value) and _fits(label, value) and not _is_a_sentence(text, found[0], end):
                yield start, end, label


def _fits(label: str, value: str) -> bool:
    if label == "CARD":
        digits = [int(digit) for digit in reversed(value) if digit.isdigit()]
        return len(digits) > 12 and (sum(digits[::2]) + sum(2 * one % 10 + one // 5 for one in digits[1::2])) % 10 == 0
    # "An account failed": a participle or an adverb tells what happened, and not to whom.
    if value.lower().endswith(("ed", "ly")) and value.lower() in vocabulary().ordinary:
        return False
    return label != "HOST" or not (_TERMS.fullmatch(value) or _is_event_name(value))


def _is_event_name(value: str) -> bool:
    """Such as `user.session.start`: common words with dots between, the last of which is no top-level domain."""
    *first, last = value.lower().split(".")
    known = vocabulary()
    are_words = all(one in known.ordinary and one not in known.uncommon_nouns for one in first)
    return bool(first) and are_words and last in _EVENT_VERBS


def _is_a_sentence(text: str, phrase: str, end: int) -> bool:
    """True for "the user will see" and "account lockout", false for "user along 192.0.2.1"."""
    if not _SENTENCE.fullmatch(phrase) or re.match(r" ?\(| (?:from )?\d+[.:]", text[end : end + 16]):
        return False
    word, before = phrase.rpartition(" ")[2].lower(), text[max(0, end - len(phrase) - 5) : end - len(phrase)].lower()
    if word.endswith("ing") and word in vocabulary().ordinary and word not in ACCOUNT_WORDS:
        return True
    return word in _CONTINUATIONS or (word in ("will", "may") and before.endswith(("the ", "this ", " a ", "an ")))


def is_name(value: str) -> bool:
    return 1 < len(value) < 256 and value.lower() not in _ORDINARY


@lru_cache(maxsize=1024)
def label_of_field(name: str) -> str | None:
    """`src_user`, `hostName` and `accounts` hold names; `user_agent` and `host_count` do not."""
    said = words(name)
    if len(said) > 1 and (
        said[-2:] in _PEOPLE or (said[-1] == "by" and said[-2] not in ("sorted", "grouped") and said[-2].endswith("ed"))
    ):
        return "USER"
    parts = [word for word in said if word not in ("name", "names", "id", "ids")]
    return _FIELDS.get(parts[-1]) if parts else None


def unsupported_identifiers(answer: str, evidence: str) -> list[str]:
    """The addresses, names, hashes and CVE ids in an answer that are not in the evidence."""
    named = [answer[start:end] for start, end, _ in identifiers(answer, sure=True)]
    named += [found[0] for found in _REFERENCES.finditer(answer)]
    folded = evidence.casefold()
    return [value for value in list(dict.fromkeys(named))[:200] if not _occurs_whole(folded, value.casefold())]


def _occurs_whole(text: str, value: str) -> bool:
    """Matches whole values only: 10.0.0.1 is not in 10.0.0.15."""
    start = text.find(value)
    while start >= 0:
        if not _AROUND.match(text, start + len(value)) and not (
            value[0].isdigit() and text[start - 1 : start].isdigit()
        ):
            return True
        start = text.find(value, start + len(value))
    return False


def _ipv6_in(text: str, start: int, end: int) -> Iterator[LabelledSpan]:
    """The longest address in a run of hex digits and colons, if it has one: a time of day has none."""
    if end - start > 120:
        return
    colons = list(_COLON.finditer(text, start, end))
    if len(colons) < 7 and "::" not in unquote(unquote(text[start:end])):
        return
    starts = [start, *(colon.end() for colon in colons[:2])]
    if text[start - 1 : start].isalpha() and colons[0].start() - start < 4:
        starts.append(starts.pop(0))  # try the 6 of `inet6:` as a group last
    starts.append(max(start, colons[0].start() - 4))
    for left in starts:
        for right in (end, colons[-1].start(), min(end, colons[-1].end() + 4), colons[-2].start()):
            with suppress(ValueError):
                if int(ipaddress.IPv6Address(unquote(unquote(text[left:right])))):
                    yield left, right, "IP"
                    return
