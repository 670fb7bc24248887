"""Finds what kind of answer a request asks for, and where the words for its subject begin."""

import re
from dataclasses import dataclass
from typing import Literal

from epicd.planner.text.parsed_text import ParsedText

FormKind = Literal["which", "what", "count", "sum", "average", "share", "whether", "targets"]
AGGREGATING = ("count", "sum", "average")

_POLITE = r"(?:(?:please|pls|hi|hey|ok|so|and|now|then|,|(?:can|could|would) you|(?:tell|show|give) me|check|see) )*"
_WHETHER = re.compile(
    rf"(?:^|[.?!] ){_POLITE}(?:is|are|was|were|do|does|did|has|have|had|any|anything|anyone|if|whether|unless) (?!you )"
    r"|\b(?:tell me|check|see) (?:if|whether) "
)
_ASKS_WHICH = re.compile(rf"(?:^|[.?!] ){_POLITE}(?:which|who|list|find) [^.?!]*[.?!]? ?$")
# The first pattern that matches wins.
_FORMS: dict[FormKind, re.Pattern[str]] = {
    "share": re.compile(r"\b(?:what|which) (?:percent(?:age)?|share|fraction|proportion|%) (?=of )"),
    "average": re.compile(r"\b(?:(?:on )?average|avg|mean)(?: number of)? "),
    "count": re.compile(r"\b(?:how many|how often|(?<!the )(?<!by )^count|total number of|number of|count of|# of) "),
    "sum": re.compile(r"\b(?:how much|total|sum|combined|add up) "),
    "which": re.compile(r"\b(?:which|(?=who|whom|whose|who's )|what (?!is |are |was |were |'s )(?=\S+ \S))"),
}


@dataclass(frozen=True)
class QuestionForm:
    kind: FormKind
    places: range  # the words that signal the kind
    is_a_question: bool = True  # false for an order to look, such as `list the pods`


def form_of(parsed: ParsedText, *, is_ranked: bool) -> QuestionForm:
    """With a rank, an aggregate is secondary: in `which address has the highest total`, the total only ranks."""
    line = " ".join(parsed.lows) + " "

    def places(found: re.Match[str]) -> range:
        return range(line.count(" ", 0, found.start()), line.count(" ", 0, found.end() + (found[0] == "which")))

    if (found := _WHETHER.search(line)) and not re.search(r"\b(?:how many|how much)\b", line):
        return QuestionForm("whether", places(found))
    asks_which = _ASKS_WHICH.search(line) and "how m" not in line
    for kind, pattern in _FORMS.items():
        is_secondary = (is_ranked and "how m" not in line) or (asks_which and not re.search(r" (?:per|by) ", line))
        if (found := pattern.search(line)) and not (is_secondary and kind in AGGREGATING):
            return QuestionForm(kind, places(found))
    found = re.search(rf"(?:^|[.?!,] |and ){_POLITE}(?=(?:what|whats|when|where|how)\b)", line)
    return QuestionForm("what", places(found) if found else range(0), bool(found) or "?" in parsed.lows)
