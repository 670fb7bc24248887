"""Splits text into words and classifies them, keeping addresses, paths and other identifiers whole."""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from epicd.knowledge.chinese import gloss
from epicd.knowledge.stemming import light_stem
from epicd.planner.text.lexicon import FUNCTION_WORDS, GLOSSARY

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_LETTERS = rf"(?:[^\W{_HAN}]|[\u0300-\u036f\u0900-\u0e7f])++"
_ADDRESS_TAIL = rf"[^\s\"'`<>,;()“”‘’\u3000-\u303f\uff00-\uffef{_HAN}]*+"
# Every repetition is possessive or bounded, so matching is linear.
_WORD = re.compile(
    rf"""(?P<address>(?:[A-Za-z]{{2,10}}(?:://|\[:\]//|\[://\])|[A-Za-z]:\\|(?<![A-Za-z0-9)])(?:~|\.\.?)?/(?=[\w.]))
        {_ADDRESS_TAIL})
    | (?:[0-9A-Fa-f]{{1,4}}:){{1,7}}:(?:/\d{{1,3}})?(?![A-Za-z0-9_:])
    | (?:(?<![A-Za-z0-9_).])(?:[-#.](?=[A-Za-z0-9])|::(?=\w)))?{_LETTERS}
        (?:(?:\[[.@]\]|::|[-.@/:+&^*~\\]|['’](?!s\b)|(?<=\d),(?=\d{{3}}(?!\d|\.\d++\.\d))){_LETTERS})*+
        (?:\+\+|\#(?!\w))?
    | (?<=\w)['’]s\b | (?P<han>[{_HAN}]++) | \n | \S""",
    re.VERBOSE,
)
_HAN_WORD = re.compile("|".join(sorted(GLOSSARY, key=len, reverse=True)) + "|[一二两三四五六七八九十]{1,3}")
_HAN_DIGITS = dict(zip("一二两三四五六七八九", (1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_MARKS = dict(zip("，。；：？！、（）’", ",.;:?!,()'", strict=True))
_FILE_ENDINGS = (
    "txt|md|csv|json|ya?ml|xml|html?|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|mp[34]|wav|zip|gz|tar|exe|dll|bat|ps1|sh"
    "|py|js|ts|c|h|cpp|go|rs|java|rb|php|log|conf|cfg|ini|toml|sql|db|bin|tmp|lock"
)
_KINDS = {
    kind: re.compile(pattern, re.IGNORECASE)
    for kind, pattern in {
        "url": r"[a-z]{2,10}://.+",
        "email": r"[\w.+'-]++@[\w-]++(?:\.[\w-]++)++",
        "cve": r"CVE-\d{4}-\d{4,}",
        "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "hash": r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}",
        "mac": r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}",
        "path": rf"(?:[~.]{{0,2}}/|[a-z]:\\).*|[\w./-]+\.(?:{_FILE_ENDINGS})",
        "domain": r"(?:[a-z0-9_-]++\.)++[a-z]{2,24}",
        "number": r"-?[\d.][\d.,:/-]*+(?:e[-+]?\d+|[a-z]{0,7}(?:/[a-z]+)?(?:\^\d)?)",
        "code": r"(?=.*[\d_#:]).*[a-z].*",
    }.items()
}
_LONGEST_IDENTIFIER = 2048
IDENTIFIERS = frozenset(("ip", "cidr", *_KINDS)) - {"number"}
STRUCTURED = IDENTIFIERS - {"code"}  # kinds that their syntax identifies


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: int
    end: int
    low: str  # lower case; for a Chinese word, its English gloss if there is one
    kind: str  # one of IDENTIFIERS, "number", "mark", or "word"

    @property
    def is_content(self) -> bool:
        return self.kind != "mark" and self.low not in FUNCTION_WORDS

    def is_inflected(self, *endings: str) -> bool:
        return self.text.islower() and len(self.low) > 5 and self.low.endswith(endings)


def split(text: str) -> list[Word]:
    return [word for match in _WORD.finditer(text) for word in _words(match)]


def _words(match: re.Match[str]) -> Iterator[Word]:
    text, start = match[0], match.start()
    if match["han"]:
        yield from _segment(text, start)
        return
    whole = (text.rstrip(".:!?]}") or text) if match["address"] else text
    low = "".join(_MARKS.get(letter, letter) for letter in whole.lower())
    yield Word(whole, start, start + len(whole), low, kind_of(whole))
    for place, mark in enumerate(text[len(whole) :], start + len(whole)):
        yield Word(mark, place, place + 1, mark, "mark")


def _segment(text: str, offset: int) -> Iterator[Word]:
    done = 0
    for match in [*_HAN_WORD.finditer(text), None]:
        if unknown := text[done : match.start() if match else None]:
            yield Word(unknown, offset + done, offset + done + len(unknown), gloss(unknown) or unknown, "word")
        if match:
            done, known = match.end(), match[0] in GLOSSARY
            low = GLOSSARY[match[0]] if known else _han_number(match[0])
            yield Word(match[0], offset + match.start(), offset + done, low, "word" if known else "number")


def _han_number(text: str) -> str:
    tens, ten, ones = text.rpartition("十")
    return str(_HAN_DIGITS.get(tens, 1) * 10 * bool(ten) + _HAN_DIGITS.get(ones[-1:], 0))


def refang(text: str) -> str:
    """Undo the defanging in `hxxp://example[.]org`, since tools need the real address."""
    return re.sub(r"^hxxp", "http", re.sub(r"\[(\.|@|:|://)\]", r"\1", text), flags=re.IGNORECASE)


def parts_of(word: str) -> list[str]:
    """The parts of `org/repo#88`, `schema.table` or a URL's path. A path, an address or a file name is one part."""
    text, kind = refang(word), kind_of(word)
    if kind == "url":
        return [part for part in re.split(r"\.git$|[/#?&=]", text)[3:] if part]
    if clone := re.fullmatch(r"git@[\w.-]++:(.+)\.git", text):
        return clone[1].split("/")
    if kind in ("ip", "cidr", "email", "mac", "number") or text.startswith(("/", ".", "~")):
        return [text]
    return [part for part in re.split(r"[/#@:]" if kind == "path" or "/" in text else r"[.#@]", text) if part]


def kind_of(text: str) -> str:
    if text.isalpha() and len(text) < 32:
        return "word"
    if len(text) == 1 and not text.isalnum():
        return "mark"
    if len(text) > _LONGEST_IDENTIFIER:
        return "word"
    text = refang(text)
    if text.count(".") == 3 or text.count(":") > 1:
        try:
            ipaddress.ip_network(text, strict=False)
        except ValueError:
            pass
        else:
            return "cidr" if "/" in text else "ip"
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(text)), "word")


def name_words(name: str) -> list[str]:
    """Split a name into lower-case words: `blockIP`, `block-ip` and `block_ip` give the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+", " ", name)
    return [word.low for word in split(spaced)]


@lru_cache(maxsize=256)
def stems(text: str) -> frozenset[str]:
    """The light stems of the content words. Names are split, and unglossed Chinese gives pairs of characters."""
    found = {light_stem(low) for low in name_words(text) if low not in FUNCTION_WORDS}
    runs = re.findall(f"[{_HAN}]{{2,}}", text)
    return frozenset(found | {run[index : index + 2] for run in runs for index in range(len(run) - 1)})


def is_plural(low: str) -> bool:
    return low.endswith("s") and not low.endswith(("ss", "us"))


def alphanumeric(value: object) -> str:
    """The value as lower-case text without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(value)).lower()
