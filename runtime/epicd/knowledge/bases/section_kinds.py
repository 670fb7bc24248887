"""Recognises the usual kinds of runbook section in headings and in questions."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from epicd.knowledge.words import fold

SectionKind = Literal[
    "remedy", "troubleshooting", "diagnosis", "cause", "impact", "meaning", "symptoms", "escalation", "rollback",
    "prevention", "verification",
]  # fmt: skip


@dataclass(frozen=True)
class _Patterns:
    anywhere: str
    headings: str  # matched only in headings: in a question, `action` or `summary` is too vague
    questions: str
    instead: tuple[SectionKind, ...] = ()  # fallbacks for a page with no such section, best first


_PATTERNS: dict[SectionKind, _Patterns] = {
    "remedy": _Patterns(
        r"fix(?:es|ing)?|mitigat\w+|remediat\w+|remed(?:y|ies)|resolv(?:e|ing)|resolutions?|solutions?|solv(?:e|ing)"
        r"|recover(?:y|ing)?|repair(?:ing)?|work-?arounds?|containment|修复|解决|处置|缓解|恢复",
        r"actions?|response|what to do|what should \w+ do|procedure|处理",
        r"get rid of|go away|deal with|respond to|work around"
        r"|(?:i|we|you|to) (?:handle|contain|clear|address|correct|stop)|怎么办|(?:如何|怎么)处理",
        ("troubleshooting", "diagnosis"),
    ),
    "troubleshooting": _Patterns(r"troubleshoot(?:ing)?|排障", "", "", ("diagnosis", "remedy")),
    "diagnosis": _Patterns(
        r"diagnos\w+|investigat\w+|debug(?:ging)?|triag(?:e|ing)|排查|诊断",
        r"checks?|analysis",
        r"look into|track down|what(?: is|.s| went) wrong|(?:what|where) (?:\w+ ){1,3}(?:check|look)",
        ("troubleshooting",),
    ),
    "cause": _Patterns(r"caus(?:es?|ed|ing)|reasons?|why|原因|为什么", "", r"what triggers", ("diagnosis", "meaning")),
    "impact": _Patterns(
        r"impacts?|consequences?|影响",
        r"effects?|risks?",
        r"affect(?:s|ed)?|impacted|(?:effects?|risks?) of|how (?:bad|serious)|what (?:breaks|happens if)",
    ),
    "meaning": _Patterns(
        r"meaning|含义",
        r"overview|description|summary|explanation|definition|what (?:\w+ ){1,3}means?|概述|说明",
        r"means?(?! time)|explain|describe|indicates?|什么意思",
    ),
    "symptoms": _Patterns(r"symptoms?|症状|现象", r"detection", r"signs of|(?:i|we|you|to) (?:detect|recogni[sz]e)"),
    "escalation": _Patterns(r"escalat\w+|上报", r"contacts?", r"whom? (?:\w+ ){1,3}(?:page|call|contact|notify)"),
    "rollback": _Patterns(r"roll(?:ing)?[ -]?back|revert(?:ing)?|back-?out|undo|回滚", "", r"roll \w+ back|back out"),
    "prevention": _Patterns(r"prevent(?:ion|ing)?|预防", "", r"avoid"),
    "verification": _Patterns(r"verif(?:y|ication)|验证", r"validation", ""),
}
# Words that a heading adds without changing its kind, as in `Possible causes` or `Step 2: manual recovery`.
_QUALIFIERS = re.compile(
    r"\b(?:\d+|steps?|how|to|do|i|it|the|a|this|possible|probable|potential|likely|common|known|root|immediate|initial"
    r"|first|quick|recommended|suggested|corrective|temporary|permanent|manual|short|long|term|alert|detailed"
    r"|user|customer|business|service|incident)\b|可能的?|常见|故障|问题"
)
_WHAT_TO_DO = re.compile(r"\bwhat (?:(?:\w+ ){1,3}do(?:ne)?|now|next|(?:are the )?(?:next )?(?:steps|actions?))\b")
_QUANTITY = re.compile(r"\bhow (?:long|many|much|often|soon)\b")


def _pattern(*choices: str) -> re.Pattern[str]:
    """Match whole words only, so that `DNSResolutionFailing` does not ask for a resolution."""
    return re.compile(rf"(?<![a-z0-9_])(?:{'|'.join(filter(None, choices))})(?![a-z0-9_])")


_HEADINGS = {aspect: _pattern(one.anywhere, one.headings) for aspect, one in _PATTERNS.items()}
_QUESTIONS = {aspect: _pattern(one.anywhere, one.questions) for aspect, one in _PATTERNS.items()}


@lru_cache(maxsize=4096)
def heading_kinds(heading: str) -> frozenset[SectionKind]:
    """The kinds that begin the heading or a part of it: two for `Diagnosis and fix`, none for `DNS resolution`."""
    parts = re.split(r" and | or |[&/,:]", fold(heading))
    parts = [" ".join(re.findall(r"[^\W_]+(?:-[^\W_]+)?", part)) for part in parts]
    parts += [_QUALIFIERS.sub("", part).lstrip(" -") for part in parts]
    return frozenset(aspect for aspect, pattern in _HEADINGS.items() if any(map(pattern.match, parts)))


def requested_kinds(question: str) -> list[tuple[SectionKind, str]]:
    """Each kind of section that the question asks for, in order, with the words that ask for it."""
    text = " ".join(fold(question).split())
    if _QUANTITY.search(text):  # `How long does recovery take?` asks for a fact, wherever the page states it
        return []
    found = [(one.start(), aspect, one[0]) for aspect, pattern in _QUESTIONS.items() for one in pattern.finditer(text)]
    # The vague forms come last, because `What should I do to diagnose it?` asks for the diagnosis.
    vague: list[tuple[SectionKind, str]] = [("remedy", one) for one in _WHAT_TO_DO.findall(text)]
    return [(aspect, cue) for _, aspect, cue in sorted(found)] + vague


def with_fallbacks(aspect: SectionKind) -> tuple[SectionKind, ...]:
    return aspect, *_PATTERNS[aspect].instead
