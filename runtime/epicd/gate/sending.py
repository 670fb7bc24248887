"""Sends a dispatched call, sends it again where that is safe, and has its outcome recorded."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from epicd.domain import times
from epicd.domain.backoff import backoff
from epicd.domain.calls import Call, CallState, Outcome, Risk, Tier
from epicd.domain.errors import ConflictError, StoppingError, StoreError
from epicd.domain.runs import Run
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.tools import CallContext, Servers, Tool
from epicd.domain.values import changed, shorten, storable
from epicd.gate.checks import Judgement
from epicd.gate.outcomes import OutcomeRecorder
from epicd.gate.routing import CallRouter
from epicd.gate.throttle import LONGEST_HOLD_SECONDS, Throttle
from epicd.policy.active_config import CurrentConfig
from epicd.policy.known_secrets import restore
from epicd.runs.context import RunContext, check_lease, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.runs.waiting import is_paused
from epicd.store.database import Store, Transaction

_MAX_STALL = timedelta(seconds=1)  # half of the shortest time after which a silent node loses its runs


class CallSender:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        current: CurrentConfig,
        seals: Seals,
        servers: Servers,
        throttle: Throttle,
        router: CallRouter,
        judge: Callable[[RunContext, Call], Awaitable[tuple[Judgement, str | None]]],
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._seals = seals
        self._servers = servers
        self._throttle = throttle
        self._router = router
        self._judge = judge
        self._outcomes = OutcomeRecorder(store, journal, current, seals)

    async def send(self, context: RunContext, call: Call, tool: Tool) -> Outcome:
        run, list_items = context.run, context.definition.list_uses.get(call.tool)
        # Check the lease again: another node may have taken the run during a stall, and sent or ended the call.
        if self._store.shared and (call.sent_at or "") < times.after(-_MAX_STALL):
            await self._store.read(lambda tx: check_lease(tx, run))
        arguments = restore(call.arguments, self._seals.secrets_of(run, call))
        limits = [call.limits.timeout, call.limits.deadline and times.seconds_until(call.limits.deadline)]
        seconds = min((one for one in limits if isinstance(one, float | int)), default=None)
        try:
            async with asyncio.timeout(seconds):
                outcome = await self._servers.call(tool, arguments, CallContext(run, call, list_items=list_items))
        except TimeoutError:
            state = CallState.EXPIRED if call.risk is Risk.LOW and seconds != call.limits.timeout else CallState.UNKNOWN
            return Outcome(state, "it gave no answer within the step's timeout")
        await self._throttle.hold(call.server, outcome.retry_after)
        return outcome

    async def record_outcome(self, context: RunContext, call: Call, outcome: Outcome) -> Call:
        if outcome.state is CallState.RUNNING:
            return call
        in_doubt = False
        with suppress(StoppingError, StoreError, ConflictError):  # the latest outcome then stands
            while (
                not outcome.unsent
                and self._may_retry(context.run, call, outcome)
                and (again := await self._retry(context, call, outcome))
            ):
                call, latest = again
                in_doubt, outcome = in_doubt or outcome.state is CallState.UNKNOWN, latest
            if outcome.unsent and not in_doubt:
                return await self._store.transact(partial(self._put_back, context, call, outcome), run=call.run)
        if call.limits.retries and call.attempts == 1 and outcome.state in (CallState.FAILED, CallState.UNKNOWN):
            outcome = changed(outcome, text=f"{outcome.text} (not retried: {_why_not_retried(call)})")
        if in_doubt and outcome.state is CallState.FAILED:
            outcome = Outcome(CallState.UNKNOWN, f"one attempt had no outcome, and a later one failed: {outcome.text}")
        return await self._outcomes.record(context, call, outcome)

    def _put_back(self, context: RunContext, call: Call, outcome: Outcome, tx: Transaction) -> Call:
        check_uninterrupted(tx, context.run, after_dispatch=True)
        return self._router.await_server(tx, context, call, self._reason(context.run, call, outcome))

    def _reason(self, run: Run, call: Call, outcome: Outcome) -> str:
        secrets = self._seals.secrets_of(run, call).values()
        return shorten(self._current().redactor.without_secrets(storable(outcome.text), secrets), 500)

    def _may_retry(self, run: Run, call: Call, outcome: Outcome) -> bool:
        """Retries only tools that the operator marked safe to repeat. An approval covers a single attempt."""
        server, asked = self._current().config.servers.get(call.server), call.limits.retries
        is_retryable = outcome.state is CallState.UNKNOWN or outcome.transient
        is_retryable |= outcome.state is CallState.FAILED and bool(asked)
        if not is_retryable or server is None or call.attempts > (server.retries if asked is None else asked):
            return False
        if (call.tier is Tier.APPROVE and not run.undo) or _is_late(call):
            return False
        is_safe = server.may_repeat(call.own_name) or (call.is_declared_read and bool(asked))
        return is_safe and outcome.retry_after <= LONGEST_HOLD_SECONDS

    async def _retry(self, context: RunContext, call: Call, earlier: Outcome) -> tuple[Call, Outcome] | None:
        """Judges the call under the current policy and sends it again. Returns None if it may not be sent."""
        run = context.run

        def redispatch(tx: Transaction) -> Call | None:
            check_lease(tx, run)
            if (tx.runs.get(run.id) or run).cancelled_by or is_paused(tx, run) or _is_late(call):
                return None
            if tx.approvals.of(call.id) or (judgement.call.tier, judgement.terms) != (call.tier, None):
                return None
            reason, node = self._reason(run, call, earlier), self._current().config.runtime.node
            self._journal.record(tx, "call.retried", run, call, attempt=call.attempts + 1, reason=reason, node=node)
            return tx.calls.update(call, attempts=call.attempts + 1)

        seconds = backoff(call.attempts, first=0.25, longest=30) * random.uniform(0.5, 1)
        await wait_for_event(self._throttle.closed, seconds)
        async with self._throttle.slot(call.server, run):
            judgement, _ = await self._judge(context, call)
            if judgement.ending or judgement.tool is None:
                return None
            again = await self._store.transact(redispatch, run=run.id)
            return (again, await self.send(context, again, judgement.tool)) if again else None


def _is_late(call: Call) -> bool:
    return call.limits.deadline is not None and call.limits.deadline <= times.now()


def _why_not_retried(call: Call) -> str:
    if call.tier is Tier.APPROVE:
        return "an approval covers one attempt"
    return "a retry needs time left, and a tool that its Server marks read_only or idempotent"
