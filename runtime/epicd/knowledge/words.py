"""Splits text in any script into the words that a search compares."""

import re
import unicodedata

from epicd.knowledge import chinese

MAX_WORD = 128  # characters; a SHA-512 in hex

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: spaces, where there are any, do not delimit their words.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out their vowel signs
_PART = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_IDENTIFIER = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:(?:[._@-]|::?)[a-z0-9]++)++")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_NOT_LATIN = re.compile(r"[^\x00-\u024f\u1e00-\u1eff\u2010-\u2027\u20a0-\u20bf]+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been by can could d did do does for from had has have help how i if
        in is it its like ll m me my need of on or our please re s should so some t that the there these this those
        to ve want was we were what which who will with would you your""",
    )
)


def fold(text: str) -> str:
    """Remove differences of case, accents and character width."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def split_name(name: str) -> str:
    """Split `getUser`, `get_user` or `get-user` into its words."""
    return " ".join(re.sub(r"[_.\-]", " ", _HUMP.sub(" ", name)).split())


def words(text: str) -> list[str]:
    """The folded words of a text, without stop words. Chinese words are followed by their English glosses."""
    found = []
    for run, word in _PART.findall(fold(_HUMP.sub(" ", text))):
        if run:
            found += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
            found += chinese.gloss(run).split()
        elif len(word) <= MAX_WORD:
            found.append(word)
    return [word for word in found if word not in _FILLER]


def identifiers(text: str) -> list[str]:
    """The addresses, versions and compound names of a text, which `words` splits up."""
    return [found for found in _IDENTIFIER.findall(fold(text)) if len(found) <= MAX_WORD]


def is_english(word: str) -> bool:
    """Whether the embedding model can be expected to make sense of this folded word."""
    return word.isascii() and word.isalpha() and len(word) <= 24


def embeddable(text: str) -> str:
    """The part of a text that an English model can read. Other scripts would all look alike to the model."""
    if not text.isascii():
        text = _NOT_LATIN.sub(lambda run: f" {chinese.gloss(run[0])} ", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def embeddable_share(text: str) -> float:
    """The share of the text that an English model can read. Text that is only glossed counts for a little."""
    if text.isascii():
        return 1
    foreign = sum(char.isalpha() for run in _NOT_LATIN.findall(text) for char in run)
    # A Chinese character says about as much as three letters.
    return 1 - 0.8 * 3 * foreign / max(1, sum(map(str.isalpha, text)) + 2 * foreign)
