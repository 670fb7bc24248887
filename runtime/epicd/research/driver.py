"""A research run's next step: the next source to ask, or the answer."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from epicd.agent.steps import Finish
from epicd.domain.calls import Proposal, Source
from epicd.domain.errors import BudgetError, InvalidError, ModelError
from epicd.domain.events import RunInterrupted
from epicd.domain.models import Embedder
from epicd.domain.names import any_glob_matches
from epicd.domain.places import Place
from epicd.domain.records import RecordType
from epicd.domain.research import ResearchLog, Skip
from epicd.domain.runs import RunState
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.research import empty_query_cache, ledger
from epicd.research.answer import format_report
from epicd.research.fees import SearchFees
from epicd.research.searches import PlannedSearch, query_argument
from epicd.research.state import ResearchState
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

Describe = Callable[[str], Awaitable[Tool | None]]
_SKIP_RECORDS: dict[str, RecordType] = {"empty": "search.zero_memory_block", "budget": "budget.refused"}


@dataclass(frozen=True)
class ResearchDriver:
    store: Store
    journal: Journal
    current: CurrentConfig
    fees: SearchFees
    describe: Describe
    embedder: Embedder | None

    async def next_step(self, context: RunContext) -> Proposal | Finish:
        position = await asyncio.to_thread(self._position, context)
        if ask := await self.store.transact(partial(self._choose, position)):
            source = ask.source
            name = query_argument(source, await self.describe(source.tool))
            built = Source("request", detail=f"the question, {ask.side}, for the engine {source.engine}")
            sources = dict.fromkeys(source.with_, Source("config")) | {name: built}
            return Proposal(source.tool, source.with_ | {name: ask.text}, sources, place=Place(search=ask.step))
        run = context.run
        earlier = await self.store.transact(
            lambda tx: tx.ledger.newest_texts(run.agent, run.workspace, ledger.MOST_COMPARED)
        )
        disputes = await asyncio.to_thread(ledger.find_disputes, position.claims, earlier, position.comparison)
        report = await self.store.transact(partial(self._conclude, position, disputes))
        error = "no source could be asked" if position.all_failed else None
        ending = RunState.EXPIRED if position.expired else RunState.FAILED if error else RunState.COMPLETED
        return Finish(ending, error, answer=format_report(report))

    def _position(self, context: RunContext) -> ResearchState:
        config = self.current().config
        try:
            return ResearchState(context, config, self.embedder)
        except ModelError as error:
            notes = (*context.run.notes, f"Sentences were compared by their words alone: {error}")
            return ResearchState(replace(context, run=replace(context.run, notes=notes)), config, None)

    def _choose(self, position: ResearchState, tx: Transaction) -> PlannedSearch | None:
        """Each skip and each count is stored with the choice, so that being asked again repeats neither."""
        check_uninterrupted(tx, position.run)
        inquiry, chosen = self._count_empties(tx, position, tx.research_logs.of(position.run.id)), None
        for ask in () if inquiry.report or _out_of_calls(position) else position.pending(inquiry):
            if (skip := self._objection(tx, position, ask)) is None:
                try:
                    warnings = self.fees.reserve(tx, position, ask)
                except BudgetError as error:
                    skip = Skip(ask.step, ask.source.tool, ask.text, "budget", str(error))
                else:
                    inquiry, chosen = replace(inquiry, warnings=(*inquiry.warnings, *warnings)), ask
                    break
            type_ = _SKIP_RECORDS.get(skip.cause, "search.skipped")
            entry = ask.entry if skip.cause == "empty" else None
            self.journal.record(
                tx,
                type_,
                position.run,
                tool=skip.tool,
                purpose="research",
                query=ask.text,
                entry=entry,
                reason=skip.reason,
            )
            inquiry = replace(inquiry, skipped=(*inquiry.skipped, skip))
        tx.research_logs.put(inquiry)
        return chosen

    def _objection(self, tx: Transaction, position: ResearchState, ask: PlannedSearch) -> Skip | None:
        skip = partial(Skip, ask.step, ask.source.tool, ask.text)
        if not any_glob_matches(position.run.envelope.scopes, ask.source.tool):
            return skip("scope", "it is outside the scopes of this run")
        if ask.query is None:
            return skip("engine", ask.problem)
        entry = tx.empty_queries.get(ask.entry) if ask.source.premium else None
        if entry and (until := empty_query_cache.skipped_until(entry, position.settings.empty_results)):
            how_often = "once" if entry.count == 1 else f"{entry.count} times"
            return skip("empty", f"it has come back empty {how_often}, and is not sent again before {until[:16]}Z")
        return None

    def _count_empties(self, tx: Transaction, position: ResearchState, inquiry: ResearchLog) -> ResearchLog:
        for ask in position.searches:
            if ask.query and ask.source.premium and ask.step in position.pages and ask.step not in inquiry.counted:
                if position.pages[ask.step]:
                    tx.empty_queries.remove(ask.entry)
                else:
                    settings = position.settings.empty_results
                    empty_query_cache.record(tx, ask.entry, position.run, ask.source.tool, ask.query.text, settings)
                inquiry = replace(inquiry, counted=(*inquiry.counted, ask.step))
        return inquiry

    def _conclude(self, position: ResearchState, disputes: ledger.Disputes, tx: Transaction) -> Json:
        run = position.run
        check_uninterrupted(tx, run)
        if (inquiry := tx.research_logs.of(run.id)).report:
            return inquiry.report
        claims = ledger.add_claims(tx, run, position.claims, disputes)
        report = position.report(inquiry, out_of_calls=_out_of_calls(position) and bool(position.pending(inquiry)))
        facts = {name: report[name] for name in ("confidence", "enough", "stopped", "cost")}
        self.journal.record(tx, "research.concluded", run, claims=[claim.id for claim in claims], **facts)
        report["claims"] = [ledger.view(tx, claim) for claim in claims]
        tx.research_logs.put(replace(inquiry, report=report))
        return report


def _out_of_calls(position: ResearchState) -> bool:
    most = position.run.envelope.max_calls
    return most is not None and len(position.calls) >= most


def refuse_steering(_tx: Transaction, event: RunInterrupted) -> None:
    if event.how == "steered" and event.run.research:
        raise InvalidError("research cannot be steered; cancel it, and ask the new question")
