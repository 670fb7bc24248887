"""The gate for tool calls: judge, hold for a person, record the dispatch, send, record the outcome."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import timedelta
from functools import partial

from epicd.domain import times
from epicd.domain.backoff import backoff
from epicd.domain.calls import (
    Call,
    CallState,
    MandatoryPreview,
    Outcome,
    Preview,
    Proposal,
    Source,
    Tier,
    least_trusted,
)
from epicd.domain.errors import ConflictError, EpicdError, ForbiddenError, StoppingError, StoreError
from epicd.domain.names import any_glob_matches, new_id
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext, Servers, Tool
from epicd.domain.values import changed, shorten, storable
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CONFINEMENT, CallChecker, Judgement
from epicd.gate.outcomes import OutcomeRecorder
from epicd.gate.routing import CallRouter
from epicd.gate.secret_arguments import SecretArguments
from epicd.gate.throttle import LONGEST_HOLD_SECONDS, Throttle
from epicd.policy.active_config import CurrentConfig
from epicd.policy.facts import with_trust
from epicd.policy.redaction import restore
from epicd.runs.children import ChildRuns
from epicd.runs.context import RunContext, check_lease, check_uninterrupted, is_paused
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

_MAX_STALL = timedelta(seconds=1)  # half of the shortest time after which a silent node loses its runs


class Gate:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        current: CurrentConfig,
        checks: CallChecker,
        seals: Seals,
        servers: Servers,
        children: ChildRuns,
        catalog: Catalog,
    ) -> None:
        self._secret_arguments = SecretArguments(store, catalog, seals)
        self._catalog = catalog
        self._children = children
        self._store = store
        self._journal = journal
        self._current = current
        self._checks = checks
        self._seals = seals
        self._servers = servers
        self.throttle = Throttle(current, store)
        self._outcomes = OutcomeRecorder(store, journal, current, seals)
        self.router = CallRouter(journal, current, seals)

    def close(self) -> None:
        """Stops sending new calls. Calls in flight may finish."""
        self.throttle.closed.set()

    async def wake_for_server(self, server: str) -> None:
        with suppress(StoreError):  # each of those runs also has a timer
            while await self._store.transact(partial(self.router.wake_for_server, server)):
                pass

    async def submit(self, context: RunContext, proposal: Proposal) -> Call:
        context, [proposal] = await self._replace_secrets(context, [proposal])
        return await self._process(context, _new_call(context, proposal), stored=False)

    async def submit_together(self, context: RunContext, proposals: Sequence[Proposal]) -> int:
        """Sends the calls at once, and returns how many it took. Calls that would be held are left for `submit`."""
        context, proposals = await self._replace_secrets(context, proposals)
        pending = (self._process(context, _new_call(context, one), stored=False, alone=False) for one in proposals)
        results = await asyncio.gather(*pending, return_exceptions=True)
        if error := next((one for one in results if isinstance(one, BaseException)), None):
            raise error
        return sum(isinstance(one, Call) and one.state is not CallState.HELD for one in results)

    async def resume(self, context: RunContext, call: Call) -> Call:
        """Evaluates a held call again under the current policy."""
        return await self._process(context, call, stored=True)

    async def check_in_flight(self, context: RunContext, call: Call) -> Call:
        """Looks up the outcome of a dispatched call. The call stays `running` while another agent serves it."""

        def outcome(tx: Transaction) -> Outcome:
            if known := self._children.outcome(tx, CallContext(context.run, call)):
                return known
            node = tx.records.sender(call.run, call.id)
            what = f'the node "{node}" was lost' if node else "the daemon stopped"
            return Outcome(CallState.UNKNOWN, f"{what} while the call was in flight")

        return await self._record_outcome(context, call, await self._store.transact(outcome))

    async def _replace_secrets(
        self, context: RunContext, proposals: Sequence[Proposal]
    ) -> tuple[RunContext, Sequence[Proposal]]:
        for one in proposals:  # an on-demand server must start before it can list its secret parameters
            if not self._catalog.find(one.tool) and any_glob_matches(context.run.envelope.scopes, one.tool):
                await self._servers.reach(one.tool.partition(".")[0])
        return await self._secret_arguments.replace_secrets(context, proposals)

    async def _process(self, context: RunContext, call: Call, *, stored: bool, alone: bool = True) -> Call:
        run = context.run
        fresh = not stored or bool(call.unreachable_since and not call.preview)  # it has had no preview yet
        judgement, unreachable = await self._judge(context, call, fresh=fresh)

        def decide(tx: Transaction) -> Call:
            check_uninterrupted(tx, run)
            if not alone and (judgement.terms or is_paused(tx, run)):
                return call
            judged = self.router.record_decision(tx, run, call, judgement, stored=stored)
            approval = tx.approvals.of(call.id) if stored else None
            return self.router.route(tx, context, judged, judgement, unreachable, approval)

        # Queue for a slot before recording the dispatch, so a crash or a pause while queued leaves no call `unknown`.
        may_send = not (judgement.ending or unreachable) and (stored or not judgement.terms)
        async with self.throttle.slot(call.server, run) if may_send else nullcontext(False) as waited:
            if waited:
                judgement, unreachable = await self._judge(context, call, fresh=fresh)
            call = await self._store.transact(decide)
            if call.state is not CallState.RUNNING or judgement.tool is None:
                return call
            outcome = await self._send(run, call, judgement.tool)
        return await self._record_outcome(context, call, outcome)

    async def _judge(self, context: RunContext, call: Call, *, fresh: bool = False) -> tuple[Judgement, str | None]:
        unreachable = None
        if any_glob_matches(context.run.envelope.scopes, call.tool):
            unreachable = await self._servers.reach(call.server)
            unreachable = unreachable and self._current().redactor.without_secrets(unreachable)
        if self.throttle.closed.is_set():
            raise StoppingError
        judgement = await self._checks.judge(self._current, context, call, unreachable)
        if fresh and judgement.tool and not (judgement.ending or unreachable):
            judgement = await self._add_preview(context.run, judgement, judgement.tool)
            if judgement.call.doubt != call.doubt:
                judgement = await self._checks.judge(self._current, context, judgement.call, unreachable)
        return judgement, unreachable

    async def _add_preview(self, run: Run, judgement: Judgement, tool: Tool) -> Judgement:
        """Ends the call if its preview fails, so that nobody is asked to approve a call that cannot run."""
        call, secrets = judgement.call, self._seals.decrypt(run.withheld)

        def clean(text: str) -> str:
            return str(self._current().redactor.without_secrets(storable(text), secrets.values()))

        try:
            preview = await self._servers.preview(tool, restore(call.arguments, secrets), CallContext(run, call))
        except ForbiddenError as error:
            return Judgement(
                changed(call, tier=Tier.DENY, rule=CONFINEMENT, reason=clean(str(error))), CallState.DENIED
            )
        except EpicdError as error:
            return Judgement(changed(call, reason=clean(str(error))), CallState.FAILED)
        if preview is None:
            return judgement
        if isinstance(preview, MandatoryPreview):
            call = changed(call, doubt="; ".join(filter(None, [call.doubt, preview.reason])))
        shown = Preview(await asyncio.to_thread(clean, preview.diff), preview.base)
        return changed(judgement, call=changed(call, preview=shown))

    async def _send(self, run: Run, call: Call, tool: Tool) -> Outcome:
        # Check the lease again: another node may have taken the run during a stall, and sent or ended the call.
        if self._store.shared and (call.sent_at or "") < times.after(-_MAX_STALL):
            await self._store.read(lambda tx: check_lease(tx, run))
        arguments = restore(call.arguments, self._seals.decrypt(run.withheld))
        outcome = await self._servers.call(tool, arguments, CallContext(run, call))
        await self.throttle.hold(call.server, outcome.retry_after)
        return outcome

    async def _record_outcome(self, context: RunContext, call: Call, outcome: Outcome) -> Call:
        if outcome.state is CallState.RUNNING:
            return call
        in_doubt = False
        with suppress(StoppingError, StoreError, ConflictError):  # the latest outcome then stands
            while (
                not outcome.unsent
                and self._may_retry(call, outcome)
                and (again := await self._retry(context, call, outcome))
            ):
                call, latest = again
                in_doubt, outcome = in_doubt or outcome.state is CallState.UNKNOWN, latest
            if outcome.unsent and not in_doubt:
                return await self._store.transact(partial(self._put_back, context, call, outcome))
        if in_doubt and outcome.state is CallState.FAILED:
            outcome = Outcome(CallState.UNKNOWN, f"one attempt had no outcome, and a later one failed: {outcome.text}")
        return await self._outcomes.record(context.run, call, outcome, self._seals.decrypt(context.run.withheld))

    def _put_back(self, context: RunContext, call: Call, outcome: Outcome, tx: Transaction) -> Call:
        check_uninterrupted(tx, context.run)
        secrets = self._seals.decrypt(context.run.withheld).values()
        reason = shorten(self._current().redactor.without_secrets(storable(outcome.text), secrets), 500)
        return self.router.await_server(tx, context, call, reason)

    def _may_retry(self, call: Call, outcome: Outcome) -> bool:
        """Retries only tools that the operator marked safe to repeat. An approval covers a single attempt."""
        server = self._current().config.servers.get(call.server)
        if server is None or call.attempts > server.retries or call.tier is Tier.APPROVE:
            return False
        transient = outcome.transient or outcome.state is CallState.UNKNOWN
        return transient and outcome.retry_after <= LONGEST_HOLD_SECONDS and server.may_repeat(call.own_name)

    async def _retry(self, context: RunContext, call: Call, earlier: Outcome) -> tuple[Call, Outcome] | None:
        """Judges the call under the current policy and sends it again. Returns None if it may not be sent."""
        run = context.run

        def redispatch(tx: Transaction) -> Call | None:
            check_lease(tx, run)
            if (tx.runs.get(run.id) or run).cancelled_by or is_paused(tx, run):
                return None
            if tx.approvals.of(call.id) or (judgement.call.tier, judgement.terms) != (call.tier, None):
                return None
            secrets = self._seals.decrypt(run.withheld).values()
            reason = shorten(self._current().redactor.without_secrets(storable(earlier.text), secrets), 500)
            node = self._current().config.runtime.node
            self._journal.record(tx, "call.retried", run, call, attempt=call.attempts + 1, reason=reason, node=node)
            return tx.calls.update(call, attempts=call.attempts + 1)

        with suppress(TimeoutError):
            async with asyncio.timeout(backoff(call.attempts, first=0.25, longest=30) * random.uniform(0.5, 1)):
                await self.throttle.closed.wait()
        async with self.throttle.slot(call.server, run):
            judgement, _ = await self._judge(context, call)
            if judgement.ending or judgement.tool is None or not (again := await self._store.transact(redispatch)):
                return None
            return again, await self._send(run, again, judgement.tool)


def _new_call(context: RunContext, proposal: Proposal) -> Call:
    earlier = [*context.background, *context.calls]
    sources = {
        name: with_trust(proposal.sources.get(name, Source("model")), context.run.trust, earlier)
        for name in proposal.arguments
    }
    # An outside model wrote this request, and may have read its values anywhere: they are not a person's words.
    if channel := context.run.channel:
        outside = Source("model", detail=f"the {channel.upper()} client gave it", trust=context.run.trust)
        sources |= {name: outside for name, one in sources.items() if one.kind == "request"}
    # A child's request comes from its parent's call, so its values get the lowest trust of that call's arguments.
    if context.parent_call and context.parent_call.sources:
        inherited = least_trusted(context.parent_call.sources.values())
        sources |= {
            name: inherited
            for name, one in sources.items()
            if one.kind == "request" and inherited.kind in ("result", "model")
        }
    return Call(
        id=new_id("call"),
        run=context.run.id,
        position=len(context.calls),
        place=proposal.place,
        tool=proposal.tool,
        arguments=proposal.arguments,
        sources=sources,
        confidence=proposal.confidence,
        doubt=proposal.doubt,
        following=proposal.following,
        replaces=proposal.replaces,
        opaque=proposal.opaque,
        state=CallState.HELD,
        created_at=times.now(),
    )
