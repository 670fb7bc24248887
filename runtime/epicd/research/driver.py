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
        state = await asyncio.to_thread(self._load_state, context)
        run = context.run
        transact = partial(self.store.transact, run=run.id, lock=f"research {run.agent}")
        if search := await transact(partial(self._choose, state)):
            source = search.source
            name = query_argument(source, await self.describe(source.tool))
            built = Source("request", detail=f"the question, {search.side}, for the engine {source.engine}")
            sources = dict.fromkeys(source.with_, Source("config")) | {name: built}
            return Proposal(source.tool, source.with_ | {name: search.text}, sources, place=Place(search=search.place))
        earlier = await self.store.read(
            lambda tx: tx.ledger.newest_texts(run.agent, run.workspace, ledger.MOST_COMPARED)
        )
        disputes = await asyncio.to_thread(ledger.find_disputes, state.claims, earlier, state.comparer)
        report = await transact(partial(self._conclude, state, disputes))
        error = "no source could be asked" if state.all_failed else None
        ending = RunState.EXPIRED if state.expired else RunState.FAILED if error else RunState.COMPLETED
        return Finish(ending, error, answer=format_report(report))

    def _load_state(self, context: RunContext) -> ResearchState:
        config = self.current().config
        try:
            return ResearchState(context, config, self.embedder)
        except ModelError as error:
            notes = (*context.run.notes, f"Sentences were compared by their words alone: {error}")
            return ResearchState(replace(context, run=replace(context.run, notes=notes)), config, None)

    def _choose(self, state: ResearchState, tx: Transaction) -> PlannedSearch | None:
        """Picks the next search. Skips and counts commit with the choice, so a repeated step repeats neither."""
        check_uninterrupted(tx, state.run)
        log, chosen = self._count_empty_results(tx, state, tx.research_logs.of(state.run.id)), None
        for search in () if log.report or _out_of_calls(state) else state.pending(log):
            if (skip := self._reason_to_skip(tx, state, search)) is None:
                try:
                    warnings = self.fees.reserve(tx, state, search)
                except BudgetError as error:
                    skip = Skip(search.place, search.source.tool, search.text, "budget", str(error))
                else:
                    log, chosen = replace(log, warnings=(*log.warnings, *warnings)), search
                    break
            type_ = _SKIP_RECORDS.get(skip.cause, "search.skipped")
            entry = search.entry if skip.cause == "empty" else None
            self.journal.record(
                tx,
                type_,
                state.run,
                tool=skip.tool,
                purpose="research",
                query=search.text,
                entry=entry,
                reason=skip.reason,
            )
            log = replace(log, skipped=(*log.skipped, skip))
        tx.research_logs.put(log)
        return chosen

    def _reason_to_skip(self, tx: Transaction, state: ResearchState, search: PlannedSearch) -> Skip | None:
        skip = partial(Skip, search.place, search.source.tool, search.text)
        if not any_glob_matches(state.run.envelope.scopes, search.source.tool):
            return skip("scope", "it is outside the scopes of this run")
        if search.query is None:
            return skip("engine", search.problem)
        entry = tx.empty_queries.get(search.entry) if search.source.premium else None
        if entry and (until := empty_query_cache.skipped_until(entry, state.settings.empty_results)):
            how_often = "once" if entry.count == 1 else f"{entry.count} times"
            return skip("empty", f"it has come back empty {how_often}, and is not sent again before {until[:16]}Z")
        return None

    def _count_empty_results(self, tx: Transaction, state: ResearchState, log: ResearchLog) -> ResearchLog:
        for search in state.searches:
            if (
                search.query
                and search.source.premium
                and search.place in state.hits
                and search.place not in log.counted
            ):
                if state.hits[search.place]:
                    tx.empty_queries.remove(search.entry)
                else:
                    settings = state.settings.empty_results
                    empty_query_cache.record(
                        tx, search.entry, state.run, search.source.tool, search.query.text, settings
                    )
                log = replace(log, counted=(*log.counted, search.place))
        return log

    def _conclude(self, state: ResearchState, disputes: ledger.Disputes, tx: Transaction) -> Json:
        run = state.run
        check_uninterrupted(tx, run)
        if (log := tx.research_logs.of(run.id)).report:
            return log.report
        claims = ledger.add_claims(tx, run, state.claims, disputes)
        report = state.report(log, out_of_calls=_out_of_calls(state) and bool(state.pending(log)))
        facts = {name: report[name] for name in ("confidence", "enough", "stopped", "cost")}
        self.journal.record(tx, "research.concluded", run, claims=[claim.id for claim in claims], **facts)
        report["claims"] = [ledger.view(tx, claim) for claim in claims]
        tx.research_logs.put(replace(log, report=report))
        return report


def _out_of_calls(state: ResearchState) -> bool:
    max_calls = state.run.envelope.max_calls
    return max_calls is not None and len(state.calls) >= max_calls


def refuse_steering(_tx: Transaction, event: RunInterrupted) -> None:
    if event.how == "steered" and event.run.research:
        raise InvalidError("research cannot be steered; cancel it, and ask the new question")
