"""Chooses the skill for a request, if one fits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from epicd.config.skills import SkillFile
from epicd.domain.models import Embedder
from epicd.domain.names import wordset
from epicd.domain.planning import ToolMatch
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.knowledge.index import HybridIndex, SearchDocument, analyse
from epicd.knowledge.query import clip, distinct_stems, prepare_query
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import split_name, words
from epicd.planner.profile import profile_of
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import VERBS
from epicd.planner.text.parsed_text import ParsedText

_FINALISTS = 20
_THRESHOLD, _SAME_VERB_THRESHOLD, _OTHER_VERB_THRESHOLD = 0.45, 0.35, 0.6
_WORD_THRESHOLD = 0.5
_LEAD = 0.03
_GENERIC_VERBS = wordset("run do start begin perform execute follow handle help check investigate review fix take make")
_ASKS_FOR_A_SKILL = r"(?:^/{0}|\bskill[ :]+[\"'`]?{0}|(?<![\w-]){0}[\"'`]? skill)(?![\w-])"


@dataclass(frozen=True)
class SkillChoice:
    skill: Skill | None
    reason: str
    scores: Sequence[tuple[str, float]] = ()  # best first


class SkillRouter:
    """Blocking and thread-safe."""

    def __init__(self) -> None:
        self._index: Callable[..., HybridIndex] = lru_cache(maxsize=64)(_index)

    def route(
        self, request: str, skills: Sequence[SkillFile], embedder: Embedder | None, rival: ToolMatch | None
    ) -> SkillChoice:
        """`rival` is the tool that fits the request best. Without an embedder, only shared words count."""
        request = clip(request.strip())
        if named := next((one.skill for one in skills if _is_named(one.skill.name, request.lower())), None):
            return SkillChoice(named, "the request names it")
        if not (candidates := tuple(one.skill for one in skills if not one.by_name_only)):
            return SkillChoice(None, "the agent has no skill to choose by description")
        if embedder is None:
            scored = [(one, _word_overlap(request, one)) for one in candidates]
        else:
            index, query = self._index(candidates, embedder), prepare_query(request, embedder)
            rows = index.finalists(query, _FINALISTS)
            scored = [
                (candidates[row], score) for row, score in zip(rows, index.scores(query, rows).tolist(), strict=True)
            ]
        scored.sort(key=lambda pair: -pair[1])
        (best, score), scores = scored[0], [(one.name, round(score, 3)) for one, score in scored[:5]]
        if score < (_WORD_THRESHOLD if embedder is None else _threshold(request, best)):
            return SkillChoice(None, "no description is close enough", scores)
        if rival and rival.score > score + _LEAD and not _covers_tool(best, request, rival.tool):
            return SkillChoice(None, f"the tool {rival.tool.name} fits it better", scores)
        return SkillChoice(best, "its description is the closest", scores)


def without_prohibitions(request: str, now: datetime) -> str:
    """Removes the request's prohibitions, which would otherwise match the very skill or tool that they forbid."""
    parsed = ParsedText(clip(request), now)
    return " ".join(parsed.between(one.first, one.last) for one in clauses(parsed, frozenset()) if one.mood != "ban")


def _index(skills: tuple[Skill, ...], embedder: Embedder) -> HybridIndex:
    return HybridIndex(analyse((SearchDocument(one.name, one.description) for one in skills), embedder), embedder)


def _is_named(name: str, request: str) -> bool:
    return name in request and bool(re.search(_ASKS_FOR_A_SKILL.format(re.escape(name)), request))


def _stems(skill: Skill) -> set[str]:
    return {stem(word) for word in words(f"{split_name(skill.name)} {skill.description}")}


def _word_overlap(request: str, skill: Skill) -> float:
    """The share of the request's words that the skill's description also has. A long request needs only three."""
    asked = {stem(word) for word in distinct_stems(words(request)) if word.isalpha()}
    return min(1.0, len(asked & _stems(skill)) / max(1, min(len(asked), 6)))


def _threshold(request: str, skill: Skill) -> float:
    """The score to reach. Lower if the request starts like the skill's name, higher if it has an unrelated verb."""
    if _begins_alike(request, skill):
        return _SAME_VERB_THRESHOLD
    verb = next(iter(words(request)), "")
    return _OTHER_VERB_THRESHOLD if verb in VERBS - _GENERIC_VERBS and stem(verb) not in _stems(skill) else _THRESHOLD


def _begins_alike(request: str, skill: Skill) -> bool:
    return [*map(stem, words(request)[:1])] == [*map(stem, words(split_name(skill.name))[:1])]


def _covers_tool(skill: Skill, request: str, tool: Tool) -> bool:
    """Whether the skill covers the tool's action. A skill for `block` must not take `unblock X` or `look up X`."""
    if _begins_alike(request, skill):
        return True
    verb = {stem(word) for word in words(request)[:1]} & {stem(word) for word in words(split_name(tool.own_name))}
    return bool(verb & (_stems(skill) if profile_of(tool).changes else set(map(stem, words(split_name(skill.name))))))
