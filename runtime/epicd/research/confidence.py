"""Groups agreeing sentences into claims, and scores each claim by authority, freshness and contradictions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from epicd.research.evidence import CitedSentence
from epicd.research.sentences import AGREE, ParsedSentence, SentenceComparer

MOST_CLAIMS = 10
_MOST_FINDINGS = 200
_MOST_CITED = 10
_ANSWERS = 0.75  # the relevance from which a claim counts as a full answer
_AS_RELEVANT = 0.15


@dataclass(eq=False)
class ScoredClaim:
    findings: list[CitedSentence]
    opponents: dict["ScoredClaim", str] = field(default_factory=dict)  # each with the reason

    @property
    def statement(self) -> ParsedSentence:
        return self.findings[0].statement

    @property
    def relevance(self) -> float:
        return self.findings[0].relevance

    @property
    def cited(self) -> list[CitedSentence]:
        """One sentence for each page, highest weight first."""
        pages: dict[str, CitedSentence] = {}
        for one in sorted(self.findings, key=lambda one: -one.citation.weight):
            pages.setdefault(one.page, one)
        return [*pages.values()][:_MOST_CITED]

    @property
    def confidence(self) -> float:
        """Combine supporting and opposing evidence by Dempster's rule."""
        pro, contra = _support(self.cited), _support(one for other in self.opponents for one in other.cited)
        return round(pro * (1 - contra) / (1 - pro * contra), 2)


def score_claims(findings: Sequence[CitedSentence], comparison: SentenceComparer) -> tuple[list[ScoredClaim], float]:
    """Return the claims, best answer first, and the confidence in that answer."""
    claims: list[ScoredClaim] = []
    for finding in sorted(findings, key=lambda one: (-one.relevance, -one.citation.weight))[:_MOST_FINDINGS]:
        for claim in claims:
            relations = (comparison.relation(one.statement, finding.statement) for one in claim.findings)
            if next(relations) == AGREE and all(one in (AGREE, None) for one in relations):
                claim.findings.append(finding)
                break
        else:
            claims.append(ScoredClaim([finding]))
    for index, claim in enumerate(claims):
        for other in claims[:index]:
            # A single page that says both things is more likely drawing a distinction.
            one_page = len({one.page for one in (*claim.findings, *other.findings)}) == 1
            if not one_page and (why := comparison.relation(claim.statement, other.statement)) not in (AGREE, None):
                claim.opponents[other] = other.opponents[claim] = str(why)
    if not claims:
        return [], 0
    leading = [one for one in claims if one.relevance >= claims[0].relevance - _AS_RELEVANT]
    claims.sort(key=lambda one: (one not in leading, -one.confidence))
    best = claims[0]
    # An undisputed side remark must not hide a dispute about the answer.
    disputes = [max(side.confidence for side in (one, *one.opponents)) for one in leading if one.opponents]
    confidence = min([best.confidence, *disputes]) * min(1, best.relevance / _ANSWERS)
    shown = dict.fromkeys(side for one in claims for side in (one, *[*one.opponents][: MOST_CLAIMS // 2]))
    return [*shown][:MOST_CLAIMS], round(confidence, 2)


def _support(findings: Iterable[CitedSentence]) -> float:
    """The probability that at least one origin is right, taking each weight as a probability."""
    weights: dict[str, float] = {}
    for one in findings:
        weights[one.citation.origin] = max(one.citation.weight, weights.get(one.citation.origin, 0))
    return min(0.99, 1 - math.prod(1 - weight for weight in weights.values()))
