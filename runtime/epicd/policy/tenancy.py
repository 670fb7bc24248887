"""Decides which agents, and whose work, a caller may see."""

from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.domain.callers import Caller, Role
from epicd.domain.errors import ForbiddenError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.policy.access import may_use
from epicd.policy.active_config import ActiveConfig


def usable_agent(caller: Caller, config: Snapshot, name: str) -> Agent:
    """A tenant gets a 404 for an agent that it may not use, whose name and groups may be another tenant's."""
    if (agent := config.agents.get(name)) and may_use(caller, agent.groups):
        return agent
    if caller.tenant:
        hint = did_you_mean(name, (one.name for one in config.agents.values() if may_use(caller, one.groups)))
        raise NotFoundError(f'there is no agent "{name}"{hint or "; GET /v1/agents lists them"}')
    groups = config.definition(name).agent.groups
    raise ForbiddenError(f'only members of {", ".join(groups)} may use the agent "{name}"')


def may_see_history(caller: Caller, active: ActiveConfig, agent: str) -> bool:
    """An agent that was renamed or removed keeps its last groups."""
    groups = active.agent_groups.get(agent)
    return caller.role is Role.ADMIN or (groups is not None and may_use(caller, groups))


def may_see_work(caller: Caller, active: ActiveConfig, agent: str, tenant: str) -> bool:
    """Work is a thread, a job or a memory."""
    return caller.sees_tenant(tenant) and may_see_history(caller, active, agent)
