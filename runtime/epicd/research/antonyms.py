"""English antonyms. The first word of each side represents that side in a query."""

from dataclasses import dataclass

from epicd.knowledge.stemming import light_stem

# A query with only one side of these is likely to find only that side.
_VERDICTS = """
    safe secure immune / unsafe insecure dangerous risky
    benign harmless legitimate / malicious harmful
    good better best superior / bad worse worst inferior
    benefits advantages pros strengths / drawbacks disadvantages cons weaknesses
    effective useful / ineffective useless
    reliable trustworthy / unreliable untrustworthy
    innocent / guilty
"""
_FACTS = """
    unaffected / affected vulnerable impacted
    patched fixed resolved / unpatched unfixed unresolved
    enabled / disabled
    allowed permitted / denied forbidden prohibited blocked
    supported / unsupported
    available / unavailable
    encrypted / unencrypted plaintext cleartext
    authenticated / unauthenticated
    valid / invalid
    active / inactive
    possible / impossible
    likely / unlikely
    true correct / false incorrect wrong
    increased rose / decreased fell
    succeeded successful / failed unsuccessful
    present / absent
    high / low
    public / private
    online / offline
"""


@dataclass(frozen=True)
class Polarity:
    axis: str
    positive: bool
    opposite: str
    verdict: bool


def _poles(table: str, *, verdict: bool) -> dict[str, Polarity]:
    poles: dict[str, Polarity] = {}
    for line in table.strip().splitlines():
        yes, no = (side.split() for side in line.split("/"))
        poles |= {light_stem(word): Polarity(f"±{yes[0]}", True, no[0], verdict) for word in yes}
        poles |= {light_stem(word): Polarity(f"±{yes[0]}", False, yes[0], verdict) for word in no}
    return poles


_POLES = _poles(_VERDICTS, verdict=True) | _poles(_FACTS, verdict=False)


def polarity_of(word: str) -> Polarity | None:
    return _POLES.get(light_stem(word.lower()))
