"""Where a research run stands, worked out afresh from its passages and calls."""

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
    """Making one blocks, while it reads and compares."""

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
        self.comparison = SentenceComparer(embedder)
        self._evidence = EvidenceCollector(
            run.input, question.node, self.comparison, settings.half_life, config.runtime.strictness
        )
        for passage in (one.as_evidence() for one in context.attachments if one.media_type == PASSAGE):
            found = passage.value
            text = found["text"].removeprefix(f"{found['section']}\n")  # a heading claims nothing
            page = SearchHit(text, found["section"], found["source"], parse_date(found["modified"]))
            self._evidence.add(f"knowledge:{found['base']}", passage, [page], settings.knowledge_authority)
        self.pages: dict[SearchPlace, list[SearchHit]] = {}  # of each step whose result could be read
        self._relevant: dict[SearchPlace, int] = {}
        self.cost = 0.0
        for step, call in self.calls.items():
            source = settings.sources[step.source]
            self.cost += source.cost if call.attempts else 0
            if call.result is not None and (pages := parse_hits(call.value, source.results)) is not None:
                self.pages[step] = pages
                self._relevant[step] = self._evidence.add(call.tool, call, pages, source.effective_authority)
        self.claims, self.confidence = score_claims(self._evidence.findings, self.comparison)

    @property
    def confident(self) -> bool:
        return self.confidence >= self.enough

    @property
    def has_other_side(self) -> bool:
        return any(step.side == "other side" for step in self.pages)

    @property
    def expired(self) -> bool:
        return any(call.state is CallState.EXPIRED for call in self.calls.values())

    @property
    def all_failed(self) -> bool:
        """Every source that was tried failed, and nothing else was found."""
        return bool(self.calls) and not (self.pages or self.claims or self.expired)

    def pending(self, inquiry: ResearchLog) -> list[PlannedSearch]:
        """What is still worth asking, in order."""
        if self.expired:
            return []
        done = {*self.calls, *(skip.step for skip in inquiry.skipped)}
        return [ask for ask in self.searches if ask.step not in done and self._is_wanted(ask, done)]

    def report(self, inquiry: ResearchLog, *, out_of_calls: bool) -> Json:
        """All of it but the claims."""
        sources, tier = self.settings.sources, self.question.tier
        reasons = {
            "expired": self.expired,
            "confident": self.confident,
            "calls": out_of_calls,
            "budget": any(skip.cause == "budget" for skip in inquiry.skipped),
            "tier": tier == "fast" and any(one.premium for one in sources),
            "exhausted": True,
        }
        warnings = [*self.question.warnings, *self.run.notes, *inquiry.warnings, *self._evidence.warnings]
        warnings += [one for ask in self.searches if ask.query and ask.step in self.calls for one in ask.query.warnings]
        if self.question.wants_other_side and not self.has_other_side:
            warnings.append("No source was heard on the other side.")
        met = {*(call.tool for call in self.calls.values()), *(skip.tool for skip in inquiry.skipped)}
        return {
            "tier": tier,
            "confidence": self.confidence,
            "enough": self.enough,
            "stopped": next(reason for reason, holds in reasons.items() if holds),
            "asked": [*starmap(self._asked, self.calls.items())],
            "skipped": [{name: one for name, one in vars(skip).items() if name != "step"} for skip in inquiry.skipped],
            "not_asked": [*dict.fromkeys(one.tool for one in sources if one.tool not in met)],
            "cost": round(self.cost, 9),
            "warnings": [*dict.fromkeys(warnings)],
        }

    def _is_wanted(self, ask: PlannedSearch, done: set[SearchPlace]) -> bool:
        first = replace(ask, side="as asked").step
        if ask.side != "as asked" and first in self.calls and first not in self.pages:
            return False  # it has just failed, or been refused
        if self.confident:
            # The other side is still owed a hearing, but not at the price of a premium source that was not needed.
            return ask.side == "other side" and not self.has_other_side and (first in done or not ask.source.premium)
        return ask.side != "wider" or not self._relevant.get(first)

    def _asked(self, step: SearchPlace, call: Call) -> Json:
        if step in self.pages:
            count, relevant = len(self.pages[step]), self._relevant[step]
            outcome = f"{count} result{'s' * (count > 1)}{'' if relevant else ', beside the point'}"
            outcome = outcome if count else "nothing"
        elif call.state is CallState.SUCCEEDED:
            outcome = "its reply holds an error, or no results that can be read; say where they are under `results`"
        else:
            reason = shorten(" ".join(screening.without_injections(call.reason or "").split()), 200)
            outcome = f"{call.state} ({json.dumps(reason, ensure_ascii=False)})"
        query = next(call.arguments[name] for name, one in call.sources.items() if one.kind != "config")
        return {"tool": call.tool, "call": call.id, "side": step.side, "query": query, "outcome": outcome}
