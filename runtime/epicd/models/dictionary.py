"""Tells whether a word is ordinary English, from the embedding model's vocabulary."""

import json
from pathlib import Path

_ENDINGS = ("", "s", "es", "ed", "d", "ing", "ly", "er")


class Dictionary:
    def __init__(self, tokenizer: Path) -> None:
        vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        self._words = frozenset(word for word in vocabulary if word.isalpha())

    def knows(self, word: str) -> bool:
        return any(word.removesuffix(ending) in self._words for ending in _ENDINGS)
