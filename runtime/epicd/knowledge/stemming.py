"""Word stems, from the Snowball stemmer for English."""

import re
from functools import lru_cache

from Stemmer import Stemmer

_ACRONYM_PLURAL = re.compile(r"([^aeiouy]{2,}e?)(?<!s)s")  # Snowball leaves `vms` and `cves` unchanged.
_IRREGULAR = {"indices": "index", "matrices": "matrix", "children": "child", "analyses": "analysis"}
_IRREGULAR |= {"creation": "create"}
_DERIVATION = re.compile(r".*(?:er|or|ee|ment|al|it|iv|[ai]bl|at|iz|[ae]n[ct]|ful|ness|ous|ic)")


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """The stem of a lower-case word. Related words such as `scan` and `scanner` share a stem."""
    if not word.isalpha():
        return word
    if not word.isascii():
        return word[:5]  # Crude, but about right for languages that inflect by suffix.
    if acronym := _ACRONYM_PLURAL.fullmatch(word):
        return acronym[1]
    snowball = Stemmer("english", 0).stemWord  # An instance is cheap to make, and is not thread-safe.
    root: str = snowball(_IRREGULAR.get(word, word))
    if len(root) > 5 and root.endswith("er"):  # Snowball removes `-er` only from long words, but `-ed` from any.
        root = snowball(root[:-1] + "d")
    return root.removesuffix("e") if len(root) > 3 else root


@lru_cache(maxsize=16384)
def light_stem(word: str) -> str:
    """Like `stem`, but keeps a suffix that makes a new word: `container` must not match the verb `contain`."""
    root = stem(word) if word.isascii() else word
    if derived := _DERIVATION.match(word, len(root)):
        return word[: derived.end()]
    # Snowball spells `policy` as `polici`, and callers also look for a stem inside longer names.
    return root[:-1] + "y" if root.endswith("i") and word.startswith(("y", "ie"), len(root) - 1) else root
