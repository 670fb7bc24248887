"""`delegate_task`: who may be asked, with which tools, and what leaves the daemon."""

import asyncio
from dataclasses import dataclass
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


@dataclass(frozen=True)
class DelegationService:
    """Reads the call as stored, so a secret in the task is still a stand-in."""

    store: Store
    current: CurrentConfig
    catalog: Catalog
    admission: Admission
    children: ChildRuns
    remote_tasks: RemoteTaskService

    async def preview(self, context: CallContext) -> Preview:
        if isinstance(handoff := await self._prepare(context), OutgoingTask):
            sent = f"It is outside this daemon, at {handoff.remote.urls[0]}, and is sent:\n{indent(handoff.text, '  ')}"
            shown = f"{_title(handoff.remote)}\n{sent}", _fingerprint(handoff)
            return MandatoryPreview(*shown, _DISCLOSES) if handoff.needs_approval else Preview(*shown)
        child = (await self.children.prepare(context, handoff)).context
        tools = shorten(", ".join(child.run.envelope.scopes), 1000) or "no tools"
        return Preview(f"{_title(child.definition.agent)}\nIt may use {tools}. Each call meets the policy.", "")

    async def start(self, context: CallContext) -> Outcome:
        handoff, shown = await self._prepare(context), context.call.preview
        if shown and shown.base != _fingerprint(handoff):
            raise ConflictError("it was not sent: the delegate, or what it would be sent, has changed; ask again")
        if isinstance(handoff, OutgoingTask):
            # The gate holds such a call, unless it was judged before a reload or the operator marked it read-only.
            if handoff.needs_approval and not await self._is_approved(context):
                raise ForbiddenError(f"it was not sent: {_DISCLOSES}, and nobody has approved that")
            return await self.remote_tasks.send(context, handoff)
        return await self.children.start(context, handoff)

    async def _is_approved(self, context: CallContext) -> bool:
        approval = await self.store.read(lambda tx: tx.approvals.of(context.call.id))
        return approval is not None and approval.state is ApprovalState.APPROVED

    async def _prepare(self, context: CallContext) -> RunRequest | OutgoingTask:
        run, name, config = context.run, context.call.arguments["agent"], self.current().config

        def load(tx: Transaction) -> tuple[RunContext, int]:
            run_context = load_context(tx, run)
            return run_context, tx.runs.ancestry.tasks(run_context.root.run, besides=context.call.id)

        run_context, delegated = await self.store.read(load)
        listed = config.agents[run.agent].delegates if run.agent in config.agents else ()
        if name not in listed:
            hint = f"; it may ask {', '.join(listed)}" if listed else ""
            raise ForbiddenError(f'"{shorten(name, 80)}" is not among the delegates of "{run.agent}"{hint}')
        if name not in run_context.definition.agent.delegates:
            raise ForbiddenError(f'this run may not ask "{name}": it is a test, or began before that was listed')
        if delegated >= MAX_TASKS:
            raise ForbiddenError(f"a run and those under it may hand on {MAX_TASKS} tasks, and this would be one more")
        chain = (*run.chain, self.admission.seals.of_agent(run.agent))
        self.admission.check_chain(chain, name)
        if remote := config.remotes.get(name):
            return await asyncio.to_thread(self._outgoing_task, run_context, context, remote, chain)
        scopes = self._shared_scopes(run.envelope.scopes, config.agents[name])
        return RunRequest(name, RunLimits(scopes), context.call.arguments["task"], chain=chain)

    def _shared_scopes(self, scopes: tuple[str, ...], delegate: Agent) -> tuple[str, ...]:
        """Where two globs overlap and neither covers the other, lists the tools that match both by name."""
        shared = [glob for glob in delegate.tools if any_glob_matches(scopes, glob)]
        shared += [glob for glob in scopes if any_glob_matches(delegate.tools, glob)]
        offered = (tool.name for tool in self.catalog.granted(delegate.tools))
        shared += [name for name in offered if any_glob_matches(scopes, name) and not any_glob_matches(shared, name)]
        if delegate.tools and not (shared or delegate.knowledge):
            raise ForbiddenError(
                f'a delegate keeps only the tools that this run has too, and those of "{delegate.name}" are '
                + shorten(", ".join(delegate.tools), 200)
            )
        return tuple(dict.fromkeys(shared))

    def _outgoing_task(
        self, run_context: RunContext, context: CallContext, remote: RemoteAgent, chain: tuple[str, ...]
    ) -> OutgoingTask:
        task, narrowed = context.call.arguments["task"], context.run.envelope.endpoints
        if narrowed is not None and not endpoints.allowed(remote.urls[0], narrowed):
            raise ForbiddenError(f'the endpoint of "{remote.name}" is outside those of this run')
        disclosure = DisclosureFilter(self.current(), run_context.definition.agent)
        quotes_results = may_quote_results(context.call) or _asked_from_results(run_context)
        if disclosure.is_summary and quotes_results:
            raise ForbiddenError("under disclosure: summary, a task that may quote results cannot leave the daemon")
        if MARKER.search(task) or self.current().redactor.without_either(task) != task:
            raise ForbiddenError("the task holds a secret or a personal field, which cannot leave the daemon")
        disclosure.scan_prose(task, [one.run.request for one in (*run_context.ancestors, run_context)])
        disclosure.scan_prose([turn.run.request for turn in run_context.recent])
        ended = [call for call in run_context.calls if call.state not in (CallState.HELD, CallState.RUNNING)]
        disclosure.scan_calls([*run_context.family_calls, *run_context.background, *ended])
        # Text from a result or a model is filtered as evidence, whatever its language.
        filtered = disclosure.apply(task) if quotes_results else disclosure.apply_prose(task)
        return OutgoingTask(remote, task, chain, needs_approval=filtered != task)


def _asked_from_results(context: RunContext) -> bool:
    """Whether an ancestor's call may quote results, which a template such as `Look into {{ input }}` passes on."""
    return any(one.parent_call and may_quote_results(one.parent_call) for one in (*context.ancestors, context))


def _title(agent: Agent | RemoteAgent) -> str:
    return f"To {agent.name}" + (f": {shorten(' '.join(agent.description.split()), 300)}" if agent.description else ".")


def _fingerprint(handoff: RunRequest | OutgoingTask) -> str:
    return (
        digest([handoff.remote.urls, handoff.remote.skill, handoff.text]) if isinstance(handoff, OutgoingTask) else ""
    )
