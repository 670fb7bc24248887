"""Spells out a request's short forms from the names of the tools, since search matches only whole words."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from epicd.planner.text.parsed_text import MAX_MENTIONS, ParsedText
from epicd.planner.text.words import name_words

_COMMON = 3  # the least number of names with the long form


def spelled_out(parsed: ParsedText, names: Iterable[str]) -> str:
    """The long forms: `print job` for `PJs`, and `printer` for `pri`."""
    named = [name_words(name[:200]) for name in names]
    words = Counter(word for one in named for word in set(one))
    pairs = Counter(pair for one in named for pair in pairwise(one[1:]))  # The first word is a verb.
    found = []
    for word in parsed.words[:MAX_MENTIONS]:
        if word.kind == "word" and word.is_content and word.low not in words:
            short = word.low.removesuffix("s")
            forms = {" ".join(pair): count for pair, count in pairs.items() if pair[0][0] + pair[1][0] == short}
            forms |= {
                one: count for one, count in words.items() if 2 < len(short) < len(one) - 3 and one.startswith(short)
            }
            found += [form for form, count in Counter(forms).most_common(1) if count >= _COMMON]
    return " ".join(found)
