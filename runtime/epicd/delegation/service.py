"""`delegate_task`: who may be asked, with which tools, and what leaves the daemon."""

import asyncio
from textwrap import indent

from epicd.config.documents.agent import Agent
from epicd.config.documents.delegation import RemoteAgent
from epicd.delegation.remote_tasks import OutgoingTask, RemoteTaskService
from epicd.domain import endpoints
from epicd.domain.approvals import ApprovalState
from epicd.domain.calls import CallState, MandatoryPreview, Outcome, Preview
from epicd.domain.delegation import MAX_TASKS
from epicd.domain.errors import ConflictError, ForbiddenError
from epicd.domain.names import any_glob_matches
from epicd.domain.text import MARKER
from epicd.domain.tools import CallContext
from epicd.domain.values import digest, shorten
from epicd.egress.prompts import DisclosureFilter
from epicd.gate.catalog import Catalog
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, RunLimits, RunRequest
from epicd.runs.children import ChildRuns
from epicd.runs.context import RunContext, load_context
from epicd.runs.inheritance import may_quote_results
from epicd.store.database import Store, Transaction

_DISCLOSES = "the task sends real names or addresses to an agent outside this daemon"


class DelegationService:
    """It reads the call as it is stored, so a secret in the task is still a stand-in."""

    def __init__(
        self,
        store: Store,
        current: CurrentConfig,
        catalog: Catalog,
        admission: Admission,
        children: ChildRuns,
        following: RemoteTaskService,
    ) -> None:
        self._store = store
        self._current = current
        self._catalog = catalog
        self._admission = admission
        self._children = children
        self._following = following

    async def preview(self, context: CallContext) -> Preview:
        if isinstance(order := await self._prepare(context), OutgoingTask):
            sent = f"It is outside this daemon, at {order.remote.urls[0]}, and is sent:\n{indent(order.text, '  ')}"
            shown = f"{_title(order.remote)}\n{sent}", _fingerprint(order)
            return MandatoryPreview(*shown, _DISCLOSES) if order.needs_approval else Preview(*shown)
        child = (await self._children.prepare(context, order)).context
        tools = shorten(", ".join(child.run.envelope.scopes), 1000) or "no tools"
        return Preview(f"{_title(child.definition.agent)}\nIt may use {tools}. Each call meets the policy.", "")

    async def start(self, context: CallContext) -> Outcome:
        order, shown = await self._prepare(context), context.call.preview
        if shown and shown.base != _fingerprint(order):
            raise ConflictError("it was not sent: the delegate, or what it would be sent, has changed; ask again")
        if isinstance(order, OutgoingTask):
            # The gate holds such a call, unless it was judged before a reload or the operator calls the tool a read.
            if order.needs_approval and not await self._is_approved(context):
                raise ForbiddenError(f"it was not sent: {_DISCLOSES}, and nobody has approved that")
            return await self._following.send(context, order)
        return await self._children.start(context, order)

    async def _is_approved(self, context: CallContext) -> bool:
        approval = await self._store.read(lambda tx: tx.approvals.of(context.call.id))
        return approval is not None and approval.state is ApprovalState.APPROVED

    async def _prepare(self, context: CallContext) -> RunRequest | OutgoingTask:
        run, name, config = context.run, context.call.arguments["agent"], self._current().config

        def look(tx: Transaction) -> tuple[RunContext, int]:
            standing = load_context(tx, run)
            return standing, tx.runs.ancestry.tasks(standing.root.run, besides=context.call.id)

        standing, handed_on = await self._store.transact(look)
        listed = config.agents[run.agent].delegates if run.agent in config.agents else ()
        if name not in listed:
            hint = f"; it may ask {', '.join(listed)}" if listed else ""
            raise ForbiddenError(f'"{shorten(name, 80)}" is not among the delegates of "{run.agent}"{hint}')
        if name not in standing.definition.agent.delegates:
            raise ForbiddenError(f'this run may not ask "{name}": it is a test, or began before that was listed')
        if handed_on >= MAX_TASKS:
            raise ForbiddenError(f"a run and those under it may hand on {MAX_TASKS} tasks, and this would be one more")
        chain = (*run.chain, self._admission.seals.of_agent(run.agent))
        self._admission.check_chain(chain, name)
        if remote := config.remotes.get(name):
            return await asyncio.to_thread(self._outgoing_task, standing, context, remote, chain)
        scopes = self._shared_scopes(run.envelope.scopes, config.agents[name])
        return RunRequest(name, RunLimits(scopes), context.call.arguments["task"], chain=chain)

    def _shared_scopes(self, scopes: tuple[str, ...], delegate: Agent) -> tuple[str, ...]:
        """Where two globs overlap and neither covers the other, the tools on offer that match both are named."""
        shared = [glob for glob in delegate.tools if any_glob_matches(scopes, glob)]
        shared += [glob for glob in scopes if any_glob_matches(delegate.tools, glob)]
        offered = (tool.name for tool in self._catalog.granted(delegate.tools))
        shared += [name for name in offered if any_glob_matches(scopes, name) and not any_glob_matches(shared, name)]
        if delegate.tools and not (shared or delegate.knowledge):
            raise ForbiddenError(
                f'a delegate keeps only the tools that this run has too, and those of "{delegate.name}" are '
                + shorten(", ".join(delegate.tools), 200)
            )
        return tuple(dict.fromkeys(shared))

    def _outgoing_task(
        self, standing: RunContext, context: CallContext, remote: RemoteAgent, chain: tuple[str, ...]
    ) -> OutgoingTask:
        task, narrowed = context.call.arguments["task"], context.run.envelope.endpoints
        if narrowed is not None and not endpoints.allowed(remote.urls[0], narrowed):
            raise ForbiddenError(f'the endpoint of "{remote.name}" is outside those of this run')
        disclosure = DisclosureFilter(self._current(), standing.definition.agent)
        if disclosure.is_summary and (may_quote_results(context.call) or _asked_from_results(standing)):
            raise ForbiddenError("under disclosure: summary, a task that may quote results cannot leave the daemon")
        if MARKER.search(task) or self._current().redactor.without_either(task) != task:
            raise ForbiddenError("the task holds a secret or a personal field, which cannot leave the daemon")
        disclosure.scan_prose(task, [one.run.request for one in (*standing.ancestors, standing)])
        disclosure.scan_prose([turn.run.request for turn in standing.recent])
        ended = [call for call in standing.calls if call.state not in (CallState.HELD, CallState.RUNNING)]
        disclosure.scan_calls([*standing.family_calls, *standing.background, *ended])
        # Words that a result or a model supplied are evidence, in whatever language.
        cover = (
            disclosure.apply
            if may_quote_results(context.call) or _asked_from_results(standing)
            else disclosure.apply_prose
        )
        return OutgoingTask(remote, task, chain, needs_approval=cover(task) != task)


def _asked_from_results(context: RunContext) -> bool:
    """A playbook's own words, such as `Look into {{ input }}`, are no better than the request that fills them."""
    return any(one.parent_call and may_quote_results(one.parent_call) for one in (*context.ancestors, context))


def _title(agent: Agent | RemoteAgent) -> str:
    return f"To {agent.name}" + (f": {shorten(' '.join(agent.description.split()), 300)}" if agent.description else ".")


def _fingerprint(order: RunRequest | OutgoingTask) -> str:
    return digest([order.remote.urls, order.remote.skill, order.text]) if isinstance(order, OutgoingTask) else ""
