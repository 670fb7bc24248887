"""The evidence for each shortlisted tool, and for calling none."""

import math
from collections.abc import Sequence

from epicd.domain.tools import Tool
from epicd.planner.profile import DRASTIC, READING, VAGUE, Profile
from epicd.planner.text import lexicon, senses
from epicd.planner.text.words import stem, stems
from epicd.planner.values import hints
from epicd.planner.values.candidate import Features
from epicd.planner.values.filling import Filling
from epicd.planner.values.scene import Scene

_WANTING = 0.25  # the chance that a required value is absent, above which a tool is not counted as filled
_SYNONYM = 0.8  # the likeness of two words that share a sense
_DISTINCT_SENSES = DRASTIC | {"merge", "revert", "push", "checkout"}  # Unlike `make`, each means one thing.


def describe(scene: Scene, fillings: Sequence[Filling], scores: Sequence[float], tools: int) -> list[Features]:
    """Features for each filling, and lastly for declining. `scores` are the shortlist's."""
    profiles = [Profile(filling.tool) for filling in fillings]
    rows = []
    for filling, profile, score in zip(fillings, profiles, scores, strict=True):
        row = _likeness(scene, filling, profile) | _wording(scene, filling, profile) | _action(scene, profile)
        others = [other for other in profiles if other is not profile]
        rows.append(
            row | _use_of_values(scene, filling) | _distinction(scene, profile, others) | {"shortlist": 5 * score}
        )
    return [*rows, {"decline": 1, "decline, one tool": tools == 1, "decline, tools": math.log(min(tools, 16))}]


def forgiving(features: Features) -> Features:
    """As if the values that the tool lacks were to be had."""
    return features | dict.fromkeys(("missing", "any missing", "absence"), 0)


def changes_things(tool: Tool) -> bool:
    """By its name. The gate does not rely on this; it only keeps the planner from volunteering such a call."""
    actions = Profile(tool).actions
    return tool.destructive or bool(actions and not actions & READING)


def is_ruled_out(scene: Scene, tool: Tool) -> bool:
    """No weight of evidence may turn `should I block it?` into a block, or `restart it` into a kill."""
    asked, done = scene.actions, Profile(tool).actions
    if not changes_things(tool) or done & asked:
        return False
    if done & scene.actions_disowned or senses.are_opposed(asked, done):
        return True
    if scene.only_asks or (asked <= READING if asked else scene.actions_disowned):
        return bool(done & DRASTIC)
    return bool(asked and asked <= _DISTINCT_SENSES and done & _DISTINCT_SENSES) and not senses.are_akin(asked, done)


def can_stand_in(scene: Scene, rival: Filling, first: Filling) -> bool:
    """Whether a runner-up finds all that it needs in the request, where the first choice does not, and does as well."""
    if not _is_wanting(first) or _is_wanting(rival) or not rival.taken:
        return False
    plain = {chosen.first for _, chosen in first.given if chosen.is_salient}
    both_read = not changes_things(rival.tool) and not changes_things(first.tool)
    return plain <= rival.taken and (both_read or performs(rival.tool, scene.actions))


def _is_wanting(filling: Filling) -> bool:
    return bool(filling.missing) or filling.absence > _WANTING


def synonyms(scene: Scene, tool: Tool) -> int:
    """How many of the action and the thing in the tool's name the request has a word for. Search knows of none."""
    profile = Profile(tool)
    return bool(profile.actions & scene.actions - {"get"}) + bool(senses.things(profile.name_stems) & scene.things)


def performs(tool: Tool, actions: frozenset[str]) -> bool:
    return bool(Profile(tool).actions & actions)


def _likeness(scene: Scene, filling: Filling, profile: Profile) -> Features:
    reading, embed = scene.reading, scene.embedder.embed
    labels = ", ".join(field.slot.label for field in filling.fields[:12])
    values = [value for slot, value in filling.given if slot.kind in ("text", "number", "list")]
    stated = {index for value in values for index in range(value.first, value.last + 1)}
    intent = " ".join(word.low for index, word in enumerate(reading.words[:200]) if index not in stated)
    request, focus, rest = embed([reading.text, scene.focus, intent])
    title, summary, whole = embed(
        [profile.name, f"{profile.name}. {profile.purpose}", f"{profile.name}. {hints.gist(profile.purpose)}: {labels}"]
    )
    echoes = _echoes(scene, profile)
    return {
        "like summary": 5 * float(request @ summary),
        "like slots": 5 * float(request @ whole),
        "focus like summary": 5 * float(focus @ summary),
        "focus like name": 5 * float(focus @ title),
        "intent like summary": 5 * float(rest @ summary),
        "intent like name": 5 * float(rest @ title),
        "name echoed": 2 * sum(echoes) / len(echoes),
        "name least echoed": 2 * min(echoes),
        "word like summary": 3 * float((scene.vectors @ summary).max()),
    }


def _echoes(scene: Scene, profile: Profile) -> list[float]:
    """How nearly the request says each word of the name. Nobody is expected to say a prefix such as `edr`."""
    content = [low for low in profile.words if low not in lexicon.FUNCTION_WORDS and stem(low) not in VAGUE]
    content = [low for low in content if scene.embedder.knows(low)][-6:] or content[-6:] or profile.words[-1:]
    nearest = (scene.vectors @ scene.embedder.embed(content).T).max(axis=0).tolist()
    meant = [senses.things([stem(low)]) & scene.things or senses.action_at([low], 0) & scene.actions for low in content]
    return [max(likeness, _SYNONYM * bool(shared)) for likeness, shared in zip(nearest, meant, strict=True)]


def _wording(scene: Scene, filling: Filling, profile: Profile) -> Features:
    reading, own = scene.reading, profile.name_stems
    taken = filling.taken
    known = own.union(profile.purpose_stems, *(f.slot.name_stems | f.slot.gist_stems for f in filling.fields))
    free = [i for i in reading.near_edges if i not in taken and scene.vectors[i].any()]
    free = [index for index in free if reading.words[index].low not in lexicon.VERBS]
    kin = senses.things(known)
    strange = [i for i in free if not scene.word_stems[i] & known and not senses.things(scene.word_stems[i]) & kin]
    meant = {each for each in own if each in scene.said or senses.things([each]) & scene.things}
    return {
        "name said": len(own & scene.said) / max(len(own), 1),
        "name meant": len(meant) / max(len(own), 1),
        "name all meant": bool(own) and own == meant,
        "name in focus": len(own & stems(scene.focus)) / max(len(own), 1),
        "thing named": bool(senses.things(own) & senses.things(stems(scene.focus))),
        "thing not named": bool(senses.things(own) - scene.things),
        "purpose said": min(len(profile.purpose_stems & scene.said), 4) / 2,
        "words unexplained": len(strange) / max(len(free), 1),
        "words unexplained, count": math.log1p(len(strange)),
        "words of the order unexplained": math.log1p(len(scene.ordered.intersection(strange))),
        "first word unexplained": bool(strange) and strange[0] == free[0],
    }


def _action(scene: Scene, profile: Profile) -> Features:
    asked, done = scene.actions, profile.actions
    reads, changes = scene.only_asks or bool(asked & READING), bool(done) and not done & READING
    same_verb = bool(scene.verb) and stem(scene.verb) in map(stem, profile.words)
    differs = bool(asked) and not reads and not asked & done
    akin = senses.are_akin(asked, done)
    features: Features = {
        "same verb": same_verb,
        "same action, reading": bool(asked & done) and not changes,
        "same action, changing": bool(asked & done) and changes,
        "opposite action": senses.are_opposed(asked, done),
        "other action": differs and changes and not akin,
        "other action, akin": differs and akin,
        "other action, distinct": differs and not akin and bool((asked | done) & _DISTINCT_SENSES),
        "asked to change distinctly, tool reads": differs and asked <= _DISTINCT_SENSES and bool(done) and not changes,
        "drastic action not asked for": not asked and bool(done & DRASTIC),
        "asked to read, tool changes": reads and changes and not asked & done and not same_verb,
        "asked to change, tool reads": bool(asked) and not reads and not changes,
        "opposite word": any(
            senses.negation(each) in scene.affirmed - profile.name_stems for each in profile.name_stems - scene.affirmed
        ),
        "tool changes": changes,
    }
    if scene.verb and (verb := next((low for low in profile.words if low in lexicon.VERBS), "")):
        one, other = scene.embedder.embed([scene.verb, verb])
        features["verbs alike"] = 2 * (float(one @ other) - 0.4)
    return features


def _distinction(scene: Scene, profile: Profile, others: Sequence[Profile]) -> Features:
    """Words that only this tool has tell more than those that its rivals share."""
    if not others:
        return {}
    names = frozenset().union(*(other.name_stems for other in others))
    texts = names.union(*(other.purpose_stems for other in others))
    return {
        "own name said": min(len(profile.name_stems & scene.said - names), 2),
        "own words said": min(len(profile.purpose_stems & scene.said - texts), 3) / 2,
        "own name unsaid": min(len(profile.name_stems - scene.said - names), 2),
    }


def _use_of_values(scene: Scene, filling: Filling) -> Features:
    """A tool that suits the request finds what it needs there, and has a use for what the request offers."""
    reading = scene.reading
    values = [value for _, value in filling.given]
    taken = filling.taken
    needed = [pair for pair in zip(filling.fields, filling.chosen, strict=True) if pair[0].slot.needed]
    numbers = {amount.first for amount in reading.quantities if amount.form == "digits"} - reading.dated
    typed = {index for index in reading.identifiers if reading.words[index].kind != "code"}
    proper = {
        i
        for i, word in enumerate(reading.words)
        if word.text[0].isupper() and word.is_content and not reading.starts_sentence(i)
    }
    return {
        "missing": min(len(filling.missing), 3),
        "any missing": bool(filling.missing),
        "absence": filling.absence,
        "needs nothing": not needed,
        "needs": min(len(needed), 4) / 2,
        "doubt": max(sum(chosen.score for _, chosen in needed), -4) / 2,
        "values not in request": min(
            sum(c.value is not None and c.origin in ("schema", "model") for _, c in needed), 2
        ),
        "values": min(sum(value.origin == "request" for value in values), 4) / 2,
        "sure values": min(sum(math.exp(value.score) ** 2 for value in values if value.origin == "request"), 4) / 2,
        "options named": min(sum("named" in value.features for value in values), 2),
        "kind expected": any(value.features.get("kind expected") for value in values),
        "kind wrong": any(value.features.get("kind wrong") for value in values),
        "numbers unused": min(len(numbers - taken), 2),
        "identifiers unused": bool(typed - taken),
        "no identifier used": bool(typed) and not typed & taken,
        "codes unused": bool(set(reading.identifiers) - typed - taken),
        "names unused": min(len(proper - taken), 3) / 2,
        "quotes unused": any(quote.first not in taken for quote in reading.quotes),
        "times unused": any(
            m.clock is not None and m.form != "relative" and m.first not in taken for m in reading.moments
        ),
        "dates unused": bool(reading.dated - taken),
    }
