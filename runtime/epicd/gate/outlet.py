"""The gate for what goes to providers and remote agents: envelope, endpoint, pause, budget, and a record of it."""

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
from epicd.domain.chat import Tokens, Witness
from epicd.domain.cloud import Disclosed, Usage
from epicd.domain.errors import BudgetError, ConflictError, EpicdError, PausedError, ProviderError
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.tools import Purpose
from epicd.domain.values import Json, storable
from epicd.gate.budgets import Budgets
from epicd.gate.checks import Checks
from epicd.gate.journal import DAEMON, Journal
from epicd.gate.standing import check_undisturbed, is_paused
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class Errand:
    purpose: str  # `answer`, `plan`, `batch`, `file`, `embedding` or `vectors`
    subject: str  # the id of the run, batch or file
    provider: Provider
    agent: Agent | None
    run: Run | None = None
    actor: str = DAEMON
    share: float = 1  # of the list price


@dataclass
class Passage:
    witness: Witness
    witness_request: Callable[[str, str, bytes], Coroutine[Any, Any, None]]  # keeps only the body's hash
    requested: bool = False  # `witness_request` has recorded a request, which is owed an outcome
    usage: Usage | None = None
    warnings: list[str] = field(default_factory=list)
    tokens: Tokens | None = None  # set by the sender, once the provider has said
    settles_later: bool = False  # set by the sender of a batch


class Outlet:
    def __init__(self, store: Store, journal: Journal, current: Current, checks: Checks, budgets: Budgets) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._checks = checks
        self._budgets = budgets

    @asynccontextmanager
    async def opened(self, errand: Errand, most: Tokens | None) -> AsyncIterator[Passage]:
        """`most` is the most tokens that it could use, if it uses any. Raises ProviderError, with no secret in it."""
        stopped: list[EpicdError] = []

        async def before_sending(record: Callable[..., None], *request: object) -> None:
            try:
                await self._store.transact(partial(record, errand, *request))
            except EpicdError as error:
                stopped.append(error)  # an SDK would report it as a fault of the network
                raise

        async def witness_request(method: str, url: str, body: bytes) -> None:
            await before_sending(self._record_request, method, url, body)
            passage.requested = True

        passage = Passage(partial(before_sending, self._record_body), witness_request)
        try:
            await self._store.transact(partial(self._admit, errand, most, passage))
            yield passage
        except (ProviderError, ConflictError) as error:
            cause = stopped[0] if stopped else error
            if stopped or (isinstance(cause, ProviderError) and not cause.billed):
                passage.tokens = passage.tokens or Tokens()
            reason = self._current().redactor.without_secrets(storable(str(cause)))
            type_ = "budget.refused" if isinstance(cause, BudgetError) else "disclosure.failed"
            await self._store.transact(partial(self._close, errand, passage, type_, reason))
            raise type(cause)(reason) from None
        if (passage.usage or passage.requested) and not passage.settles_later:
            await asyncio.shield(
                self._store.transact(partial(self._close, errand, passage, "disclosure.answered", None))
            )

    async def record_task(self, purpose: Purpose, remote: str, url: str, body: bytes) -> None:
        """Just before a task leaves for a remote agent. Raises EpicdError if it may not."""
        run = purpose.run

        def record(tx: Transaction) -> None:
            if objection := self._checks.objection_to_sending(self._current(), run, url):
                raise ProviderError(objection)
            if is_paused(tx, run):
                raise PausedError("effects are paused")
            check_undisturbed(tx, run)
            sent = _keep(tx, run.id, "task", "a2a", remote, url, body)
            facts = {"purpose": "task", "model": f"a2a {remote}", "mode": "redacted"}  # It has real values.
            self._journal.record(tx, "disclosure.sent", run, purpose.call, **(sent | facts))

        await self._store.transact(record)

    def _admit(self, errand: Errand, most: Tokens | None, passage: Passage, tx: Transaction) -> None:
        self._check(errand, tx)
        if most is not None:
            reserved = self._budgets.reserve(tx, errand.subject, errand.agent, errand.provider, most, errand.share)
            passage.usage, passage.warnings = reserved
        for warning in passage.warnings:
            self._record(tx, errand, "budget.exceeded", reason=warning)

    def _check(self, errand: Errand, tx: Transaction) -> None:
        if objection := self._checks.objection_to_sending(self._current(), errand.run, errand.provider.url):
            raise ProviderError(objection)
        if is_paused(tx, errand.run) if errand.run else tx.pauses.covers(errand.agent.name if errand.agent else ""):
            raise PausedError("effects are paused")
        if errand.run:
            check_undisturbed(tx, errand.run)

    def _record_body(self, errand: Errand, body: bytes, tx: Transaction) -> None:
        """For each attempt, so a retry meets a pause that came meanwhile."""
        self._check(errand, tx)
        provider = errand.provider
        sent = _keep(tx, errand.subject, errand.purpose, provider.provider, provider.model, provider.url, body)
        self._record(tx, errand, "disclosure.sent", mode=errand.agent and errand.agent.disclosure, **sent)

    def _record_request(self, errand: Errand, method: str, url: str, body: bytes, tx: Transaction) -> None:
        self._check(errand, tx)
        sent = {"method": method, "endpoint": url, "sha256": sha256(body).hexdigest(), "bytes": len(body)}
        self._record(tx, errand, "disclosure.sent", **sent)

    def _close(self, errand: Errand, passage: Passage, type_: str, reason: str | None, tx: Transaction) -> None:
        usage = passage.usage and self._budgets.settle(tx, passage.usage, errand.provider, passage.tokens, errand.share)
        used = usage and {"input": usage.input, "output": usage.output, "cost": usage.cost, "state": usage.state}
        self._record(tx, errand, type_, reason=reason, usage=used)

    def _record(self, tx: Transaction, errand: Errand, type_: str, **data: Any) -> None:
        about: Json = {
            "purpose": errand.purpose,
            "model": errand.provider.title,
            "subject": None if errand.run else errand.subject,
        }
        agent = errand.agent.name if errand.agent else ""
        self._journal.record(tx, type_, errand.run, actor=errand.actor, agent=agent, **about, **data)


def _keep(tx: Transaction, subject: str, purpose: str, provider: str, model: str, url: str, body: bytes) -> Json:
    """Stores the body, and returns what its audit record says of it."""
    sent = Disclosed(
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
