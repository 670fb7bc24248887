"""A Chinese-English glossary, which lets an English embedding model relate the two languages."""

from functools import cache
from importlib.resources import files

_LONGEST = 6


def gloss(text: str) -> str:
    """Translate the words that the glossary has, by longest match from the left, and drop the rest."""
    glossary = _glossary()
    english = []
    start = 0
    while start < len(text):
        size = next((size for size in range(_LONGEST, 0, -1) if text[start : start + size] in glossary), 0)
        if size:
            english.append(glossary[text[start : start + size]])
        start += size or 1
    return " ".join(filter(None, english))


@cache
def _glossary() -> dict[str, str]:
    lines = files(__package__).joinpath("chinese.txt").read_text(encoding="utf-8").splitlines()
    entries = (entry.partition("=") for line in lines if not line.startswith("#") for entry in line.split(";"))
    return {word: english.strip() for spellings, _, english in entries for word in spellings.split()}
