"""Matches tier entries and rules' `match` entries against a tool's name."""

from collections.abc import Iterator

from epicd.config.documents.builtin import BUILTIN_PREFIX
from epicd.domain.calls import Risk, Tier
from epicd.domain.names import glob_matches, words
from epicd.policy.actions import READ_LIKE_VERBS, is_only_action


def matches(entry: str, tool: str, tier: Tier, *, builtin: bool) -> bool:
    """An `auto` keyword must begin the name. An `approve` or `deny` glob ignores case."""
    if entry.startswith(BUILTIN_PREFIX):
        return builtin and entry.removeprefix(BUILTIN_PREFIX) == tool.partition(".")[2]
    if _is_keyword(entry):
        return any(start == 0 or tier is not Tier.AUTO for start, _ in _places(entry, tool))
    return glob_matches(entry.casefold(), tool.casefold()) if _holds(tier) else glob_matches(entry, tool)


def is_decisive(entry: str, tool: str, tier: Tier, risk: Risk | None) -> bool:
    """Whether a matching entry may set the tool's tier. An entry that is not decisive can only raise the tier."""
    if _holds(tier) or not _is_keyword(entry):
        return True
    name = words(tool.partition(".")[2])
    # A tool with a read-like name has a high risk if its server says that it writes.
    return any(
        is_only_action(name, start, end) and not (risk is Risk.HIGH and name[start] in READ_LIKE_VERBS)
        for start, end in _places(entry, tool)
    )


def _holds(tier: Tier) -> bool:
    return tier.strictness >= Tier.APPROVE.strictness


def _is_keyword(entry: str) -> bool:
    return not ("." in entry or "*" in entry or entry.startswith(BUILTIN_PREFIX))


def _places(keyword: str, tool: str) -> Iterator[tuple[int, int]]:
    name = words(tool.partition(".")[2])
    for wanted in {words(keyword), words(keyword.lower())}:
        yield from ((at, at + len(wanted)) for at in range(len(name)) if name[at : at + len(wanted)] == wanted)
