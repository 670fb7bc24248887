"""Stores a run's claims in the ledger, linked to the claims that contradict them."""

from collections.abc import Sequence

from epicd.domain import tenants, times
from epicd.domain.names import new_id
from epicd.domain.research import Claim
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.research.confidence import ScoredClaim
from epicd.research.sentences import AGREE, SentenceComparer, overlap, parse_sentence
from epicd.store.database import Transaction

MAX_CLAIMS = 10_000  # for each agent and tenant
MOST_COMPARED = 2_000
_MAX_CANDIDATES = 10
_MAX_SHOWN = 20

Disputes = dict[ScoredClaim, list[tuple[str, str]]]  # each contradicting earlier claim's id, and the reason


def find_disputes(
    claims: Sequence[ScoredClaim], earlier: Sequence[tuple[str, str]], comparer: SentenceComparer
) -> Disputes:
    """`earlier` is newest first. Only the newest claim with a given text counts, unless this run found it too."""
    again = {other.parsed.text for claim in claims for other in claim.sentences}
    ids = {parse_sentence(text): id_ for id_, text in reversed(earlier) if text not in again}
    found: Disputes = {}
    for claim in claims:
        scores = {other: score for other in ids if (score := overlap(claim.parsed, other))}
        likely = sorted(scores, key=scores.__getitem__, reverse=True)[:_MAX_CANDIDATES]
        comparer.embed(other.text for other in likely)
        relations = ((ids[other], comparer.relation(claim.parsed, other)) for other in likely)
        found[claim] = [(id_, why) for id_, why in relations if why and why != AGREE]
    return found


def add_claims(tx: Transaction, run: Run, claims: Sequence[ScoredClaim], earlier: Disputes) -> list[Claim]:
    stored: dict[ScoredClaim, Claim] = {}
    for scored in claims:
        claim = Claim(
            id=new_id("claim"),
            run=run.id,
            agent=run.agent,
            tenant=run.caller.tenant,
            workspace=run.workspace,
            text=scored.parsed.text,
            confidence=scored.confidence,
            citations=tuple(sentence.citation for sentence in scored.cited),
            created_at=times.now(),
        )
        stored[scored] = tx.ledger.add(claim)
    tx.ledger.keep_newest(run.agent, run.caller.tenant, MAX_CLAIMS)
    for scored, claim in stored.items():
        own = [(stored[other].id, why) for other, why in scored.opponents.items() if other in stored]
        for other, why in (*own, *earlier[scored]):
            if tx.ledger.get(other):  # it may have been pruned since it was read
                tx.ledger.add_contradiction(claim.id, other, why)
    return [*stored.values()]


def view(tx: Transaction, claim: Claim) -> Json:
    opposing = tx.ledger.contradictions(claim.id, _MAX_SHOWN)
    return {name: value for name, value in vars(claim).items() if name != "number"} | {
        "tenant": claim.tenant or None,
        "workspace": tenants.unqualified(claim.workspace),
        "citations": [vars(citation) for citation in claim.citations],
        "contradictions": [dict(zip(("claim", "run", "text", "why"), row, strict=True)) for row in opposing],
    }
