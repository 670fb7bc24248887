"""Which runs a caller may see."""

from collections.abc import Collection

from epicd.domain.callers import Role
from epicd.domain.errors import NotFoundError
from epicd.domain.runs import Run
from epicd.policy.access import may_use
from epicd.policy.viewer import Viewer
from epicd.runs.context import definition_of
from epicd.store.database import Transaction


def may_see_run(viewer: Viewer, tx: Transaction, run: Run) -> bool:
    """Checks the groups of the run's agent and of its ancestors' agents."""

    def groups(one: Run) -> tuple[str, ...]:
        known = viewer.active.agent_groups.get(one.agent)  # None if only another node has loaded the agent yet
        return definition_of(tx, one).agent.groups if known is None else known

    caller = viewer.caller
    if not caller.sees_tenant(run.caller.tenant):
        return False
    return caller.role is Role.ADMIN or all(may_use(caller, groups(one)) for one in (*tx.runs.ancestors(run), run))


def without_hidden_ancestors(viewer: Viewer, tx: Transaction, runs: Collection[str]) -> set[str]:
    """A child run's records quote its parent's task, so they are hidden from whoever may not see the parent."""
    above = tx.runs.ancestry.ancestor_agents_of(runs)
    return set(runs) - {run for run, agent in above if not viewer.may_see_records(agent)}


def visible_run(viewer: Viewer, tx: Transaction, run_id: str) -> Run:
    run = tx.runs.get(run_id)
    if run is None or not may_see_run(viewer, tx, run):
        raise NotFoundError(f'there is no run "{run_id}"')
    return run
