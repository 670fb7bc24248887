"""The state of a research run, computed from its passages and calls at each step."""

import json
from dataclasses import replace
from itertools import starmap

from epicd.config.snapshot import Snapshot
from epicd.domain import tenants
from epicd.domain.calls import Call, CallState
from epicd.domain.models import Embedder
from epicd.domain.research import ResearchLog, SearchPlace
from epicd.domain.threads import PASSAGE
from epicd.domain.values import Json, shorten
from epicd.policy import screening
from epicd.research.confidence import score_claims
from epicd.research.evidence import EvidenceCollector
from epicd.research.results import SearchHit, parse_date, parse_hits
from epicd.research.searches import PlannedSearch, ResearchQuestion, settings_of, target_confidence
from epicd.research.sentences import SentenceComparer
from epicd.runs.context import RunContext


class ResearchState:
    """The constructor blocks while it parses results and compares sentences."""

    def __init__(self, context: RunContext, config: Snapshot, embedder: Embedder | None) -> None:
        self.run = run = context.run
        assert run.research is not None
        self.agent = context.definition.agent
        self.settings = settings = settings_of(self.agent)
        self.question = question = ResearchQuestion(run.input, run.research["tier"])
        self.enough = target_confidence(settings, question.tier, config.runtime.strictness)
        self.max_cost: float | None = run.research.get("max_cost")
        self.searches = [*question.searches(config, tenants.qualified(run.caller.tenant, run.agent), settings)]
        self.calls = {call.place.search: call for call in context.calls if call.place.search}
        self.comparer = SentenceComparer(embedder)
        self._evidence = EvidenceCollector(
            run.input, question.node, self.comparer, settings.half_life, config.runtime.strictness
        )
        for passage in (one.as_evidence() for one in context.attachments if one.media_type == PASSAGE):
            chunk = passage.value
            text = chunk["text"].removeprefix(f"{chunk['section']}\n")  # a heading is not a claim
            hit = SearchHit(text, chunk["section"], chunk["source"], parse_date(chunk["modified"]))
            self._evidence.add(f"knowledge:{chunk['base']}", passage, [hit], settings.knowledge_authority)
        self.hits: dict[SearchPlace, list[SearchHit]] = {}  # of each search whose result could be parsed
        self._relevant: dict[SearchPlace, int] = {}
        self.cost = 0.0
        for place, call in self.calls.items():
            source = settings.sources[place.source]
            self.cost += source.cost if call.attempts else 0
            if call.result is not None and (hits := parse_hits(call.value, source.results)) is not None:
                self.hits[place] = hits
                self._relevant[place] = self._evidence.add(call.tool, call, hits, source.effective_authority)
        self.claims, self.confidence = score_claims(self._evidence.sentences, self.comparer)

    @property
    def confident(self) -> bool:
        return self.confidence >= self.enough

    @property
    def has_other_side(self) -> bool:
        return any(place.side == "other side" for place in self.hits)

    @property
    def expired(self) -> bool:
        return any(call.state is CallState.EXPIRED for call in self.calls.values())

    @property
    def all_failed(self) -> bool:
        """Every source that was tried failed, and nothing else was found."""
        return bool(self.calls) and not (self.hits or self.claims or self.expired)

    def pending(self, log: ResearchLog) -> list[PlannedSearch]:
        """The searches that are still needed, in order."""
        if self.expired:
            return []
        done = {*self.calls, *(skip.step for skip in log.skipped)}
        return [search for search in self.searches if search.place not in done and self._is_wanted(search, done)]

    def report(self, log: ResearchLog, *, out_of_calls: bool) -> Json:
        """The report, without its claims."""
        sources, tier = self.settings.sources, self.question.tier
        reasons = {
            "expired": self.expired,
            "confident": self.confident,
            "calls": out_of_calls,
            "budget": any(skip.cause == "budget" for skip in log.skipped),
            "tier": tier == "fast" and any(one.premium for one in sources),
            "exhausted": True,
        }
        warnings = [*self.question.warnings, *self.run.notes, *log.warnings, *self._evidence.warnings]
        sent = (search.query for search in self.searches if search.query and search.place in self.calls)
        warnings += [warning for query in sent for warning in query.warnings]
        if self.question.wants_other_side and not self.has_other_side:
            warnings.append("No source answered the opposing query.")
        tried = {*(call.tool for call in self.calls.values()), *(skip.tool for skip in log.skipped)}
        return {
            "tier": tier,
            "confidence": self.confidence,
            "enough": self.enough,
            "stopped": next(reason for reason, holds in reasons.items() if holds),
            "asked": [*starmap(self._describe_search, self.calls.items())],
            "skipped": [{name: one for name, one in vars(skip).items() if name != "step"} for skip in log.skipped],
            "not_asked": [*dict.fromkeys(one.tool for one in sources if one.tool not in tried)],
            "cost": round(self.cost, 9),
            "warnings": [*dict.fromkeys(warnings)],
        }

    def _is_wanted(self, search: PlannedSearch, done: set[SearchPlace]) -> bool:
        first = replace(search, side="as asked").place
        if search.side != "as asked" and first in self.calls and first not in self.hits:
            return False  # the source has just failed, or its call was denied
        if self.confident:
            # Still search for the opposing view, but not in a premium source that has not been used.
            is_opposing = search.side == "other side" and not self.has_other_side
            return is_opposing and (first in done or not search.source.premium)
        return search.side != "wider" or not self._relevant.get(first)

    def _describe_search(self, place: SearchPlace, call: Call) -> Json:
        if place in self.hits:
            count, relevant = len(self.hits[place]), self._relevant[place]
            outcome = f"{count} result{'s' * (count > 1)}{'' if relevant else ', none relevant'}"
            outcome = outcome if count else "nothing"
        elif call.state is CallState.SUCCEEDED:
            outcome = "its reply holds an error, or no results that can be read; say where they are under `results`"
        else:
            reason = shorten(" ".join(screening.without_injections(call.reason or "").split()), 200)
            outcome = f"{call.state} ({json.dumps(reason, ensure_ascii=False)})"
        query = next(call.arguments[name] for name, one in call.sources.items() if one.kind != "config")
        return {"tool": call.tool, "call": call.id, "side": place.side, "query": query, "outcome": outcome}
