"""Routes for research runs, the ledger of claims and the cache of empty queries."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from pydantic import Field, model_validator
from starlette.responses import Response

from epicd.config.documents.agent import Agent
from epicd.config.documents.fields import Duration, Name
from epicd.config.documents.research import ResearchConfig, Tier
from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ListQuery, RequestModel, WaitOption
from epicd.daemon.api.runs import RunsApi
from epicd.domain import times
from epicd.domain.errors import InvalidError, NotFoundError
from epicd.domain.research import MAX_QUESTION, Claim, EmptyQuery
from epicd.domain.values import Json
from epicd.knowledge.words import fold
from epicd.reports.run_view import RunView
from epicd.research import empty_query_cache, ledger
from epicd.research.dialects import EngineQuery, QueryDialect, engine_named
from epicd.research.requests import request_for
from epicd.research.searches import ResearchQuestion, can_research, settings_of
from epicd.runs.admission import RunLimits
from epicd.runs.journal import Journal
from epicd.runs.visibility import may_see_run
from epicd.store.database import Store, Transaction


class _Question(RequestModel):
    question: str = Field(max_length=MAX_QUESTION)
    agent: str | None = Field(None, max_length=200)
    tier: Tier | None = None


class _Start(_Question, WaitOption):
    max_cost: float | None = Field(None, ge=0)
    scopes: tuple[str, ...] | None = Field(None, max_length=1000)
    expires: Duration | None = None
    workspace: Name | None = None


class _Preview(_Question):
    engine: Name | None = None


class _Search(ListQuery):
    run: str | None = None
    text: str = Field("", max_length=MAX_QUESTION)
    contradicted: bool = False


class _Clear(RequestModel):
    id: str | None = None
    agent: str | None = None
    all: bool = False

    @model_validator(mode="after")
    def _has_one_selector(self) -> Self:
        if (self.id is not None) + (self.agent is not None) + self.all != 1:
            raise ValueError("give one of id, agent and all")
        return self


class ResearchRunView(RunView):
    research: Json | None


@dataclass(frozen=True)
class ResearchApi:
    store: Store
    journal: Journal
    runs: RunsApi

    @operation("Start a run that researches a question")
    async def start(self, req: ApiRequest, body: _Start) -> ResearchRunView:
        request = request_for(_researcher(req, body.agent), body.question, body.tier, body.max_cost)
        limits = RunLimits(body.scopes, expires=body.expires)
        request = replace(request, limits=limits, workspace=body.workspace, trace=req.trace)
        return await self._with_report(req, await self.runs.launch(req, request, body.wait))

    @operation("Get a research run, or wait for it")
    async def show(self, req: ApiRequest, query: WaitOption) -> ResearchRunView:
        return await self._with_report(req, await self.runs.wait_for_run(req, req.id, query.wait))

    @operation("The queries that a question would lead to")
    async def queries(self, req: ApiRequest, body: _Preview) -> Json:
        active = req.active
        text, _ = active.redactor.withhold(body.question)
        if body.engine:
            question = ResearchQuestion(text, body.tier or ResearchConfig().tier)
            written = question.queries(QueryDialect(engine_named(active.config, body.engine), question.tier))
            found = [_query(None, body.engine, side, query) for side, query in written.items()]
        else:
            settings = settings_of(agent := _researcher(req, body.agent))
            question = ResearchQuestion(text, body.tier or settings.tier)
            searches = question.searches(active.config, agent.name, settings)
            found = [_query(one.source.tool, one.source.engine, one.side, one.query or one.problem) for one in searches]
        return {"tier": question.tier, "queries": found, "warnings": question.warnings}

    @operation("Search the ledger of claims", list[Json])
    async def claims(self, req: ApiRequest, query: _Search) -> Response:
        wanted = fold(query.text).split()

        def view(tx: Transaction, claim: Claim) -> Json | None:
            # Search the redacted text, so that a match cannot reveal a personal field.
            text = fold(req.redact(claim.text))
            shown = _claim(req, tx, claim) if all(word in text for word in wanted) else None
            return shown if shown and (shown["contradictions"] or not query.contradicted) else None

        return await stream_rows(self.store, lambda tx: tx.ledger, view, query.limit, agent=query.agent, run=query.run)

    @operation("Get a claim, with its citations and contradictions")
    async def claim(self, req: ApiRequest) -> Json:
        if shown := await self.store.read(lambda tx: _claim(req, tx, one) if (one := tx.ledger.get(req.id)) else None):
            return shown
        raise NotFoundError(f'there is no claim "{req.id}"; `epicctl ledger` lists them')

    @operation("List the premium queries that have come back empty", list[Json])
    async def empty_queries(self, req: ApiRequest, query: ListQuery) -> Response:

        def view(_tx: Transaction, entry: EmptyQuery) -> Json | None:
            if entry.forget_at <= times.now() or not req.may_see(entry.agent, entry.tenant):
                return None
            agent = req.config.agents.get(entry.agent)
            settings = ((agent and agent.research) or ResearchConfig()).empty_results
            return {name: value for name, value in vars(entry).items() if name != "number"} | {
                "tenant": entry.tenant or None,
                "query": req.redact(entry.query),
                "weight": round(empty_query_cache.weight(entry, settings), 2),
                "skipped_until": empty_query_cache.skipped_until(entry, settings),
            }

        return await stream_rows(self.store, lambda tx: tx.empty_queries, view, query.limit, agent=query.agent)

    @operation("Forget that queries came back empty")
    async def clear(self, req: ApiRequest, body: _Clear) -> Json:

        def remove(tx: Transaction) -> int:
            counts: Counter[str] = Counter()
            if body.id is None:
                only = None if body.agent is None else req.agent(body.agent).name
                for agent, tenant in tx.empty_queries.owners():
                    if only in (None, agent) and req.may_see(agent, tenant):
                        counts[agent] += tx.empty_queries.remove_all(agent, tenant)
            elif (entry := tx.empty_queries.get(body.id)) and req.may_see(entry.agent, entry.tenant):
                tx.empty_queries.remove(entry.id)
                counts[entry.agent] = 1
            else:
                raise NotFoundError(f'there is no entry "{body.id}"; `epicctl ledger empty` lists them')
            for name, count in counts.items():
                self.journal.record(
                    tx, "search.zero_memory_cleared", actor=req.caller.user, agent=name, entry=body.id, count=count
                )
            return sum(counts.values())

        return {"cleared": await self.store.transact(remove)}

    async def _with_report(self, req: ApiRequest, run: RunView) -> ResearchRunView:
        inquiry = await self.store.read(lambda tx: tx.research_logs.of(run["id"]))
        return {**run, "research": req.redact(inquiry.report) if run["ended_at"] else None}


def _researcher(req: ApiRequest, name: str | None) -> Agent:
    if name is not None:
        return req.agent(name)
    capable = [one for one in req.usable_agents() if can_research(one)]
    if not capable:
        raise InvalidError("no agent can research; give one knowledge, or sources under research")
    if len(capable) > 1:
        raise InvalidError(
            f"several agents can research; name one with --agent: {', '.join(one.name for one in capable)}"
        )
    return capable[0]


def _query(tool: str | None, engine: str, side: str, query: EngineQuery | str) -> Json:
    about: Json = {"tool": tool, "engine": engine, "side": side}
    if isinstance(query, str):
        return about | {"query": None, "problem": query, "warnings": []}
    return about | {"query": query.text, "problem": None, "warnings": query.warnings}


def _claim(req: ApiRequest, tx: Transaction, claim: Claim) -> Json | None:
    run = tx.runs.get(claim.run)
    if run is None or not may_see_run(req, tx, run):
        return None
    return dict(req.redact(ledger.view(tx, claim) | {"question": run.input}))
