"""Chooses the section of a matched page that answers the question.

A search finds a page by its name or its symptoms, and the remedy seldom repeats either. So the ranking picks the page,
and the page's headings pick the section.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from epicd.domain.passages import Passage
from epicd.knowledge.bases import front_matter, section_kinds
from epicd.knowledge.bases.ranking import ChunkHit, PassageQuery
from epicd.knowledge.bases.section_kinds import SectionKind
from epicd.knowledge.stemming import light_stem, stem
from epicd.knowledge.words import fold, words
from epicd.store.passages import ChunkStore, StoredChunk

Stems = frozenset[str]
Trail = tuple[str, ...]  # the headings above a chunk

_REACH = 100  # chunks on either side of a hit, within its file
_NAMED = 0.6  # how far a page's score moves towards 1 when the question names the page
_LONG_NAME = 3  # words; a question does not contain so many words of a name by chance
_PLACEHOLDER = re.compile(r"\W*+(?:todo|tbd|tba)?\W*+", re.I)
_WHAT_IS = re.compile(r"\s*what(?: is|['\u2019]s)\b", re.I)


def _stems(text: str) -> Stems:
    return frozenset(map(stem, words(text)))


_INCIDENTAL = _stems("alert alarm firing fired runbook got getting seeing when")
_OWNING = "own owner ownership maintain maintainer responsible"


def without_front_matter(hits: Sequence[ChunkHit], stored: ChunkStore) -> list[ChunkHit]:
    """Replace each hit on front matter with the best passage of its page, or else the first."""
    best = {hit.row.source: hit for hit in reversed(hits) if hit.row.kind != "metadata"}
    kept: dict[int, ChunkHit] = {}
    for hit in hits:
        if hit.row.kind != "metadata":
            kept.setdefault(hit.row.id, hit)
            continue
        own = best.get(hit.row.source)
        rows = [own.row] if own else stored.first_chunks(hit.row.source)
        for row in [one for one in rows if one.kind != "metadata"][:1]:
            is_relevant = hit.passage.relevant or bool(own and own.passage.relevant)
            passage = replace(_as_passage(row, hit.passage), relevant=is_relevant)
            kept.setdefault(row.id, ChunkHit(row, passage, front_matter.title(hit.row.text)))
    return list(kept.values())


def answer_passages(question: PassageQuery, hits: Sequence[ChunkHit], stored: ChunkStore) -> list[Passage]:
    """The hits as passages. A section or front matter fields that the question asks for come first."""
    lead = _best_answer(question, hits, stored) if any(hit.row.kind == "prose" for hit in hits) else {}
    return [*lead.values(), *(hit.passage for hit in hits if hit.row.id not in lead)]


def _best_answer(question: PassageQuery, hits: Sequence[ChunkHit], stored: ChunkStore) -> dict[int, Passage]:
    text, cues = question.text, section_kinds.requested_kinds(question.text)
    said = _stems(text)
    subject = said - _INCIDENTAL - _stems(" ".join(cue for _, cue in cues))
    name, hit = _named_page(hits, said, subject) or (frozenset[str](), hits[0])
    if hit.row.kind != "prose" or not (name or hit.passage.relevant):
        return {}
    metadata = "\n".join(row.text for row in stored.first_chunks(hit.row.source) if row.kind == "metadata")
    trail = _trail(hit.row)
    title = _stems(" ".join([front_matter.title(metadata), PurePath(hit.row.source).stem, *trail[:1]]))
    # `Rollback failed` is a page's name, and does not ask for a rollback.
    asked = [aspect for aspect, cue in cues if not _is_only_in(name, cue, text)]
    if name and subject <= name and not asked and _WHAT_IS.match(text):
        asked = ["meaning"]
    found = hit.passage
    if name:
        score = hits[0].passage.score + (1 - hits[0].passage.score) * _NAMED * len(name) / len(name | subject)
        found = replace(found, score=round(score, 4), relevant=found.relevant or score >= question.min_score)
    rows = [row for row in stored.around(hit.row, _REACH) if _has_content(row)] if asked else []
    # A question that gives the page's title is about the whole page, even if another heading shares a word with it.
    is_inside = any(section_kinds.heading_kinds(heading).intersection(asked) for heading in trail[1:])
    details = frozenset[str]() if name and name <= title and not is_inside else subject - title
    sections = [row for aspect in asked for row in _section(aspect, trail, rows, said, details)]
    if asked and not sections and not _has_content(hit.row):
        sections = _section("meaning", trail, rows, said, details)
    if sections:
        return {row.id: replace(_as_passage(row, found), asked_for=True) for row in sections}
    if lines := _fields_asked(metadata, text, said - title - name):
        body = found.text.removeprefix(found.section).lstrip("\n")
        return {hit.row.id: replace(found, text="\n".join([found.section, *lines, "", body]).strip())}
    # A page that lacks the section is still a better answer than the section of a page with a similar name.
    return {hit.row.id: found} if asked else {}


def _named_page(hits: Sequence[ChunkHit], said: Stems, subject: Stems) -> tuple[Stems, ChunkHit] | None:
    """The best hit on the page that the question names. The longest name wins: `DiskAlmostFull` over `DiskFull`."""
    named = []
    for hit in (one for one in hits if one.row.kind == "prose"):
        headings = [one for at, one in enumerate(_trail(hit.row)) if not _kinds_at(_trail(hit.row), at)]
        for text in (hit.title, PurePath(hit.row.source).stem, *headings[:2]):
            name, joined = _stems(text), stem(re.sub(r"[\W_]", "", fold(text)))
            rest = subject - name - {joined}
            if (name <= said or joined in said) and len(name) > min(len(rest), _LONG_NAME - 1) and rest != subject:
                named.append((name | (subject - rest), hit))
    return max(named, key=lambda one: len(one[0]), default=None)


def _section(
    aspect: SectionKind, ours: Trail, rows: Sequence[StoredChunk], said: Stems, details: Stems
) -> list[StoredChunk]:
    """The chunks under headings of this kind that belong with `ours`. One file may hold many runbooks."""
    depth = _depth_asked(ours, details, aspect)
    topic = next((ours[:at] for at in range(len(ours)) if _kinds_at(ours, at)), ours)
    for wanted in section_kinds.with_fallbacks(aspect):
        found: dict[Trail, list[tuple[str, StoredChunk]]] = {}
        for row in rows:
            trail = _trail(row)
            for at in (at for at in range(len(trail)) if wanted in _kinds_at(trail, at)):
                scope = trail[: max(at, depth)]
                if trail[:depth] == ours[:depth] and (scope == ours[: len(scope)] or scope[: len(topic)] == topic):
                    found.setdefault(scope, []).append((trail[at], row))
        above = [scope for scope in found if scope == ours[: len(scope)]]
        # Prefer the nearest section, but `Mitigation` over `Diagnosis > Fix the labels`.
        above.sort(key=lambda scope: (bool(scope and _kinds_at(scope, len(scope) - 1)), -len(scope)))
        if above or len(found) == 1:
            chosen = found[[*above, *found][0]]
            return [row for _, row in sorted(chosen, key=lambda one: not _stems(one[0]) & said)]
    # The text under a page's title says what the page is about.
    return [row for row in rows if _trail(row) == topic] if aspect == "meaning" and topic != ours else []


def _depth_asked(trail: Trail, details: Stems, aspect: SectionKind) -> int:
    """How many headings the answer must share with the hit: `Guide > Recovery` does not fix `Guide > Clock skew`."""
    depth = 0
    for at, heading in enumerate(trail):
        kinds = _kinds_at(trail, at)
        if kinds and not kinds & {aspect, "troubleshooting"}:
            break
        if at and not kinds and _stems(heading) & details:
            depth = at + 1
        details -= _stems(heading)
    return depth


def _kinds_at(trail: Trail, at: int) -> frozenset[SectionKind]:
    """The kinds of one heading. A first heading of several words, such as `Recovery stalled`, is the page's title."""
    return section_kinds.heading_kinds(trail[at]) if at or len(trail[0].split()) == 1 else frozenset()


def _is_only_in(name: Stems, cue: str, question: str) -> bool:
    return bool(_stems(cue)) and _stems(cue) <= name and fold(question).count(cue) == 1


def _fields_asked(metadata: str, question: str, said: Stems) -> list[str]:
    # Compare light stems, because `response` and `responsible` have the same full stem.
    if {light_stem(word) for word in words(question) if stem(word) in said} & {*map(light_stem, _OWNING.split())}:
        said |= _stems(f"{_OWNING} team")
    wanted, fields = said - _INCIDENTAL, front_matter.fields(metadata)
    return [f"{key}: {value}" for key, value in fields if _stems(key) and _stems(key) <= wanted]


def _has_content(row: StoredChunk) -> bool:
    return row.kind == "prose" and not _PLACEHOLDER.fullmatch(row.text.removeprefix(row.section))


def _trail(row: StoredChunk) -> Trail:
    return tuple(row.section.split(" > ")) if row.section else ()


def _as_passage(row: StoredChunk, found: Passage) -> Passage:
    """The chunk as a passage, with the score and signals that found its page."""
    return replace(found, section=row.section, text=row.text, modified=row.modified)
