"""`delegate_task`: who may be asked, with which tools, and what leaves the daemon."""

import asyncio
from textwrap import indent

from epicd.config.documents.agent import Agent
from epicd.config.documents.delegation import RemoteAgent
from epicd.domain import endpoints
from epicd.domain.approvals import ApprovalState
from epicd.domain.calls import CallState, Caution, Outcome, Preview
from epicd.domain.delegation import MAX_TASKS
from epicd.domain.errors import ConflictError, ForbiddenError
from epicd.domain.names import any_glob_matches
from epicd.domain.text import MARKER
from epicd.domain.tools import Purpose
from epicd.domain.values import digest, shorten
from epicd.gate.admission import Admission, Narrowing, Request
from epicd.gate.catalog import Catalog
from epicd.gate.children import Children
from epicd.gate.inheritance import may_quote_results
from epicd.gate.prompt import Veil
from epicd.gate.remote_tasks import Following, Parcel
from epicd.gate.standing import Standing, standing_of
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction

_DISCLOSES = "the task sends real names or addresses to an agent outside this daemon"


class Delegation:
    """It reads the call as it is stored, so a secret in the task is still a stand-in."""

    def __init__(
        self,
        store: Store,
        current: Current,
        catalog: Catalog,
        admission: Admission,
        children: Children,
        following: Following,
    ) -> None:
        self._store = store
        self._current = current
        self._catalog = catalog
        self._admission = admission
        self._children = children
        self._following = following

    async def preview(self, purpose: Purpose) -> Preview:
        if isinstance(order := await self._order(purpose), Parcel):
            sent = f"It is outside this daemon, at {order.remote.urls[0]}, and is sent:\n{indent(order.text, '  ')}"
            shown = f"{_title(order.remote)}\n{sent}", _mark(order)
            return Caution(*shown, _DISCLOSES) if order.needs_approval else Preview(*shown)
        child = (await self._children.prepare(purpose, order)).standing
        tools = shorten(", ".join(child.run.envelope.scopes), 1000) or "no tools"
        return Preview(f"{_title(child.definition.agent)}\nIt may use {tools}. Each call meets the policy.", "")

    async def start(self, purpose: Purpose) -> Outcome:
        order, shown = await self._order(purpose), purpose.call.preview
        if shown and shown.base != _mark(order):
            raise ConflictError("it was not sent: the delegate, or what it would be sent, has changed; ask again")
        if isinstance(order, Parcel):
            # The gate holds such a call, unless it was judged before a reload or the operator calls the tool a read.
            if order.needs_approval and not await self._is_approved(purpose):
                raise ForbiddenError(f"it was not sent: {_DISCLOSES}, and nobody has approved that")
            return await self._following.send(purpose, order)
        return await self._children.start(purpose, order)

    async def _is_approved(self, purpose: Purpose) -> bool:
        approval = await self._store.read(lambda tx: tx.approvals.of(purpose.call.id))
        return approval is not None and approval.state is ApprovalState.APPROVED

    async def _order(self, purpose: Purpose) -> Request | Parcel:
        run, name, config = purpose.run, purpose.call.arguments["agent"], self._current().config

        def look(tx: Transaction) -> tuple[Standing, int]:
            if not tx.runs.get(run.id):  # a spelled-out call is previewed before its run is stored
                return Standing(run, config.definition(run.agent), ()), 0
            standing = standing_of(tx, run)
            return standing, tx.runs.families.tasks(standing.top.run, besides=purpose.call.id)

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
            return await asyncio.to_thread(self._parcel, standing, purpose, remote, chain)
        scopes = self._shared(run.envelope.scopes, config.agents[name])
        return Request(name, Narrowing(scopes), purpose.call.arguments["task"], chain=chain)

    def _shared(self, scopes: tuple[str, ...], delegate: Agent) -> tuple[str, ...]:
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

    def _parcel(self, standing: Standing, purpose: Purpose, remote: RemoteAgent, chain: tuple[str, ...]) -> Parcel:
        task, narrowed = purpose.call.arguments["task"], purpose.run.envelope.endpoints
        if narrowed is not None and not endpoints.allowed(remote.urls[0], narrowed):
            raise ForbiddenError(f'the endpoint of "{remote.name}" is outside those of this run')
        veil = Veil(self._current(), standing.definition.agent)
        if veil.summarises and (may_quote_results(purpose.call) or _asked_from_results(standing)):
            raise ForbiddenError("under disclosure: summary, a task that may quote results cannot leave the daemon")
        if MARKER.search(task) or self._current().redactor.without_either(task) != task:
            raise ForbiddenError("the task holds a secret or a personal field, which cannot leave the daemon")
        veil.learn_prose(task, [one.run.request for one in (*standing.above, standing)])
        veil.learn_prose([turn.run.request for turn in standing.recent])
        ended = [call for call in standing.calls if call.state not in (CallState.HELD, CallState.RUNNING)]
        veil.learn_calls([*standing.kin, *standing.background, *ended])
        # Words that a result or a model supplied are evidence, in whatever language.
        cover = veil.cover if may_quote_results(purpose.call) or _asked_from_results(standing) else veil.cover_prose
        return Parcel(remote, task, chain, needs_approval=cover(task) != task)


def _asked_from_results(standing: Standing) -> bool:
    """A playbook's own words, such as `Look into {{ input }}`, are no better than the request that fills them."""
    return any(one.asked_by and may_quote_results(one.asked_by) for one in (*standing.above, standing))


def _title(agent: Agent | RemoteAgent) -> str:
    return f"To {agent.name}" + (f": {shorten(' '.join(agent.description.split()), 300)}" if agent.description else ".")


def _mark(order: Request | Parcel) -> str:
    return digest([order.remote.urls, order.remote.skill, order.text]) if isinstance(order, Parcel) else ""
