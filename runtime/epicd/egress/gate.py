"""The gate for data sent to providers and remote agents: checks envelope, endpoint, pause and budget, and audits."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import Provider
from epicd.domain import times
from epicd.domain.chat import BeforeSend, TokenCounts
from epicd.domain.cloud import SentPrompt, Usage
from epicd.domain.errors import BudgetError, ConflictError, EpicdError, PausedError, ProviderError
from epicd.domain.names import new_id
from epicd.domain.records import RecordType
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext
from epicd.domain.values import Json, storable
from epicd.egress.budgets import Budgets
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import check_uninterrupted
from epicd.runs.envelope import endpoint_fault, envelope_fault
from epicd.runs.journal import DAEMON, Journal
from epicd.runs.seals import Seals
from epicd.runs.waiting import is_paused
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class EgressRequest:
    purpose: str  # `answer`, `plan`, `batch`, `file`, `embedding` or `vectors`
    subject: str  # the id of the run, batch or file
    provider: Provider
    agent: Agent | None
    run: Run | None = None
    actor: str = DAEMON
    share: float = 1  # of the list price


@dataclass
class EgressPermit:
    before_send: BeforeSend
    before_request: Callable[[str, str, bytes], Coroutine[Any, Any, None]]  # records only the body's hash
    requested: bool = False  # `before_request` has recorded a request, so its outcome must be recorded too
    usage: Usage | None = None
    warnings: list[str] = field(default_factory=list)
    tokens: TokenCounts | None = None  # set by the sender, once the provider reports usage
    settles_later: bool = False  # set by the sender of a batch


class EgressGate:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig, seals: Seals, budgets: Budgets) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._seals = seals
        self._budgets = budgets

    @asynccontextmanager
    async def permit(self, request: EgressRequest, tokens: TokenCounts | None) -> AsyncIterator[EgressPermit]:
        """`tokens` is the most that the request could use, if any. Raises ProviderError, with secrets removed."""
        refusals: list[EpicdError] = []

        async def before_sending(record: Callable[..., None], *details: object) -> None:
            try:
                await self._transact(request, partial(record, request, *details))
            except EpicdError as error:
                refusals.append(error)  # an SDK would report it as a network error
                raise

        async def before_request(method: str, url: str, body: bytes) -> None:
            await before_sending(self._record_request, method, url, body)
            permit.requested = True

        permit = EgressPermit(partial(before_sending, self._record_body), before_request)
        try:
            await self._transact(request, partial(self._admit, request, tokens, permit))
            yield permit
        except (ProviderError, ConflictError) as error:
            cause = refusals[0] if refusals else error
            if refusals or (isinstance(cause, ProviderError) and not cause.billed):
                permit.tokens = permit.tokens or TokenCounts()
            reason = self._current().redactor.without_secrets(storable(str(cause)))
            type_: RecordType = "budget.refused" if isinstance(cause, BudgetError) else "disclosure.failed"
            await self._transact(request, partial(self._close, request, permit, type_, reason))
            raise type(cause)(reason) from None
        if (permit.usage or permit.requested) and not permit.settles_later:
            await asyncio.shield(
                self._transact(request, partial(self._close, request, permit, "disclosure.answered", None))
            )

    async def record_task(self, context: CallContext, remote: str, url: str, body: bytes) -> None:
        """Checks and records a task just before it is sent to a remote agent. Raises EpicdError if it may not be."""
        run = context.run

        def record(tx: Transaction) -> None:
            self._check_destination(run, url)
            if is_paused(tx, run):
                raise PausedError("effects are paused")
            check_uninterrupted(tx, run)
            sent = _store_body(tx, run.id, "task", "a2a", remote, url, body)
            facts: Json = {"purpose": "task", "model": f"a2a {remote}", "mode": "redacted"}  # It has real values.
            self._journal.record(tx, "disclosure.sent", run, context.call, **(sent | facts))

        await self._store.transact(record, run=run.id)

    async def _transact(self, request: EgressRequest, work: Callable[[Transaction], None]) -> None:
        await self._store.transact(work, run=request.run.id if request.run else None)

    def _admit(self, request: EgressRequest, tokens: TokenCounts | None, permit: EgressPermit, tx: Transaction) -> None:
        self._check(request, tx)
        if tokens is not None:
            held = self._budgets.reserve(tx, request.subject, request.agent, request.provider, tokens, request.share)
            permit.usage, permit.warnings = held
        for warning in permit.warnings:
            self._record(tx, request, "budget.exceeded", reason=warning)

    def _check_destination(self, run: Run | None, url: str) -> None:
        problem = run and envelope_fault(self._seals, run)
        if problem := problem or (url and endpoint_fault(self._current().config, run, url)):
            raise ProviderError(problem)

    def _check(self, request: EgressRequest, tx: Transaction) -> None:
        self._check_destination(request.run, request.provider.url)
        if is_paused(tx, request.run) if request.run else tx.pauses.covers(request.agent.name if request.agent else ""):
            raise PausedError("effects are paused")
        if request.run:
            check_uninterrupted(tx, request.run)

    def _record_body(self, request: EgressRequest, body: bytes, tx: Transaction) -> None:
        """Runs before each attempt, so that a pause also stops retries."""
        self._check(request, tx)
        provider = request.provider
        url = provider.ollama_chat_url or provider.url
        sent = _store_body(tx, request.subject, request.purpose, provider.provider, provider.model, url, body)
        self._record(tx, request, "disclosure.sent", mode=request.agent and request.agent.disclosure, **sent)

    def _record_request(self, request: EgressRequest, method: str, url: str, body: bytes, tx: Transaction) -> None:
        self._check(request, tx)
        sent = {"method": method, "endpoint": url, "sha256": sha256(body).hexdigest(), "bytes": len(body)}
        self._record(tx, request, "disclosure.sent", **sent)

    def _close(
        self, request: EgressRequest, permit: EgressPermit, type_: RecordType, reason: str | None, tx: Transaction
    ) -> None:
        usage = permit.usage and self._budgets.settle(tx, permit.usage, request.provider, permit.tokens, request.share)
        used = usage and {"input": usage.input, "output": usage.output, "cost": usage.cost, "state": usage.state}
        self._record(tx, request, type_, reason=reason, usage=used)

    def _record(self, tx: Transaction, request: EgressRequest, type_: RecordType, **data: Any) -> None:
        about: Json = {
            "purpose": request.purpose,
            "model": request.provider.title,
            "subject": None if request.run else request.subject,
        }
        agent = request.agent.name if request.agent else ""
        self._journal.record(tx, type_, request.run, actor=request.actor, agent=agent, **about, **data)


def _store_body(tx: Transaction, subject: str, purpose: str, provider: str, model: str, url: str, body: bytes) -> Json:
    """Stores the body, and returns the fields for its audit record."""
    sent = SentPrompt(
        id=new_id("disclosure"),
        subject=subject,
        purpose=purpose,
        provider=provider,
        model=model,
        endpoint=url,
        body=body.decode(),
        sha256=sha256(body).hexdigest(),
        created_at=times.now(),
    )
    return {"endpoint": url, "sha256": tx.disclosures.add(sent).sha256, "bytes": len(body)}
