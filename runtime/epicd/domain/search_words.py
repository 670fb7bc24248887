"""How a search's words match text: from the start of any word, without regard to case.

So `block_ip`, `ip` and `fire` all find `firewall.block_ip`, and `ann` finds `ann@remote`.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from epicd.domain.errors import InvalidError

MAX_SEARCH = 200  # characters
MAX_WORDS = 12
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese: a word may start anywhere
_WORD_START = rf"(?:(?<![^\W_])|(?<=[a-z])(?=[A-Z])|(?<=[{_UNSPACED}])|(?=[{_UNSPACED}]))"
_GAPS = r"\s\x00-\x1f\ud800-\udfff"
# Trims the punctuation around a word, and splits a pasted `ip=203.0.113.9` or `{"ip":"203.0.113.9"}`.
_TYPED_WORD = re.compile(rf"[^\W_](?:[^{_GAPS}=\"*]*[^\W_])?")
_NUMBER_AT_END = re.compile(r"(?<![^\W_])\d+$")
_IPV6 = re.compile(r"[0-9a-f]*(?::[0-9a-f]*){2,7}")


@dataclass(frozen=True)
class SearchWord:
    text: str  # case-folded
    not_before: str = ""  # the characters that may not follow it

    def begins(self, ending: str) -> bool:
        following = ending[len(self.text) :][:1]
        return ending.startswith(self.text) and not (following and following in self.not_before)

    def is_in(self, texts: Iterable[str]) -> bool:
        likely = (text for text in texts if self.text in _composed(text).casefold())
        return any(self.begins(ending) for text in likely for ending in endings(text, len(self.text) + 1))


def parse_words(search: str) -> tuple[SearchWord, ...]:
    """A number or an address matches only whole, so that `203.0.113.9` does not find `203.0.113.99`."""
    typed = dict.fromkeys(word.casefold() for word in _TYPED_WORD.findall(_composed(search)))
    if search.strip() and not typed:
        raise InvalidError("a search needs a letter or a digit")
    if len(typed) > MAX_WORDS:
        raise InvalidError(f"a search may have {MAX_WORDS} words")
    return tuple(SearchWord(word, _continuations(word)) for word in typed)


def endings(text: str, length: int) -> set[str]:
    """From the start of each word up to the next space, cut to `length` and case-folded."""
    return {found.casefold()[:length] for found in _ending_pattern(length).findall(_composed(text))}


@cache
def _ending_pattern(length: int) -> re.Pattern[str]:
    return re.compile(rf"{_WORD_START}(?=([^\W_][^{_GAPS}]{{0,{length - 1}}}))")


def _continuations(word: str) -> str:
    """The characters that would make the word another number or address."""
    if _IPV6.fullmatch(word):
        return "0123456789abcdef" + ":" * ("::" in word)
    return "0123456789" if _NUMBER_AT_END.search(word) else ""


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
