"""Which runs a caller may see."""

from epicd.domain.callers import Role
from epicd.domain.errors import NotFoundError
from epicd.domain.runs import Run
from epicd.policy.access import may_use
from epicd.policy.viewer import Viewer
from epicd.runs.context import definition_of
from epicd.store.database import Transaction


def may_see_run(viewer: Viewer, tx: Transaction, run: Run) -> bool:
    """Checks the groups of the run's agent and of its ancestors' agents. A removed agent keeps its old groups."""
    caller = viewer.caller
    if not caller.sees_tenant(run.caller.tenant):
        return False
    if caller.role is Role.ADMIN:
        return True
    agents, lineage = viewer.config.agents, (*tx.runs.ancestors(run), run)
    return all(may_use(caller, (agents.get(one.agent) or definition_of(tx, one).agent).groups) for one in lineage)


def visible_run(viewer: Viewer, tx: Transaction, run_id: str) -> Run:
    run = tx.runs.get(run_id)
    if run is None or not may_see_run(viewer, tx, run):
        raise NotFoundError(f'there is no run "{run_id}"')
    return run
