"""Groups agreeing sentences into claims, and scores each claim by authority, freshness and contradictions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from epicd.research.evidence import CitedSentence
from epicd.research.sentences import AGREE, ParsedSentence, SentenceComparer

MAX_CLAIMS = 10
_MAX_SENTENCES = 200
_MAX_CITATIONS = 10
_FULL_RELEVANCE = 0.75  # the relevance from which a claim counts as a full answer
_RELEVANCE_MARGIN = 0.15


@dataclass(eq=False)
class ScoredClaim:
    sentences: list[CitedSentence]
    opponents: dict["ScoredClaim", str] = field(default_factory=dict)  # each with the reason

    @property
    def parsed(self) -> ParsedSentence:
        return self.sentences[0].parsed

    @property
    def relevance(self) -> float:
        return self.sentences[0].relevance

    @property
    def cited(self) -> list[CitedSentence]:
        """One sentence for each page, highest weight first."""
        pages: dict[str, CitedSentence] = {}
        for cited in sorted(self.sentences, key=lambda cited: -cited.citation.weight):
            pages.setdefault(cited.page, cited)
        return [*pages.values()][:_MAX_CITATIONS]

    @property
    def confidence(self) -> float:
        """Combine supporting and opposing evidence by Dempster's rule."""
        pro, contra = _support(self.cited), _support(cited for other in self.opponents for cited in other.cited)
        return round(pro * (1 - contra) / (1 - pro * contra), 2)


def score_claims(sentences: Sequence[CitedSentence], comparer: SentenceComparer) -> tuple[list[ScoredClaim], float]:
    """Return the claims, best answer first, and the confidence in that answer."""
    claims: list[ScoredClaim] = []
    for sentence in sorted(sentences, key=lambda item: (-item.relevance, -item.citation.weight))[:_MAX_SENTENCES]:
        for claim in claims:
            relations = (comparer.relation(item.parsed, sentence.parsed) for item in claim.sentences)
            if next(relations) == AGREE and all(item in (AGREE, None) for item in relations):
                claim.sentences.append(sentence)
                break
        else:
            claims.append(ScoredClaim([sentence]))
    for index, claim in enumerate(claims):
        for other in claims[:index]:
            # A single page that says both things is more likely drawing a distinction.
            one_page = len({item.page for item in (*claim.sentences, *other.sentences)}) == 1
            if not one_page and (why := comparer.relation(claim.parsed, other.parsed)) not in (AGREE, None):
                claim.opponents[other] = other.opponents[claim] = str(why)
    if not claims:
        return [], 0
    leading = [item for item in claims if item.relevance >= claims[0].relevance - _RELEVANCE_MARGIN]
    claims.sort(key=lambda item: (item not in leading, -item.confidence))
    best = claims[0]
    # An undisputed side remark must not hide a dispute about the answer.
    disputes = [max(side.confidence for side in (item, *item.opponents)) for item in leading if item.opponents]
    confidence = min([best.confidence, *disputes]) * min(1, best.relevance / _FULL_RELEVANCE)
    shown = dict.fromkeys(side for item in claims for side in (item, *[*item.opponents][: MAX_CLAIMS // 2]))
    return [*shown][:MAX_CLAIMS], round(confidence, 2)


def _support(sentences: Iterable[CitedSentence]) -> float:
    """The probability that at least one origin is right, taking each weight as a probability."""
    weights: dict[str, float] = {}
    for cited in sentences:
        weights[cited.citation.origin] = max(cited.citation.weight, weights.get(cited.citation.origin, 0))
    return min(0.99, 1 - math.prod(1 - weight for weight in weights.values()))
