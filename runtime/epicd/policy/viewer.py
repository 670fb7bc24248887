"""What one caller may see and use: agents, others' work, and personal fields."""

from dataclasses import dataclass
from typing import Any

from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.domain import tenants
from epicd.domain.approvals import EVERY_AGENT
from epicd.domain.callers import Caller, Role
from epicd.policy.access import is_host_admin, may_use
from epicd.policy.active_config import ActiveConfig, CurrentConfig
from epicd.policy.tenancy import may_see_history, may_see_work, usable_agent


@dataclass(frozen=True)
class Viewer:
    """A caller, with the current configuration, which decides what they are shown."""

    caller: Caller
    current: CurrentConfig

    @property
    def active(self) -> ActiveConfig:
        return self.current()

    @property
    def config(self) -> Snapshot:
        return self.current().config

    def agent(self, name: str) -> Agent:
        return usable_agent(self.caller, self.config, name)

    def usable_agents(self) -> list[Agent]:
        return [agent for agent in self.config.agents.values() if may_use(self.caller, agent.groups)]

    def may_see(self, agent: str, tenant: str) -> bool:
        """Whether the caller may see the work that a tenant, or the host, has done with an agent."""
        return may_see_work(self.caller, self.active, agent, tenant)

    def may_see_records(self, agent: str) -> bool:
        """For the audit log and its sums, where a record may also be of no agent, or of all."""
        return agent in ("", EVERY_AGENT) or may_see_history(self.caller, self.active, agent)

    def stored_name(self, name: str) -> str:
        """The name under which the caller's workspace or calendar is stored."""
        return tenants.qualified(self.caller.tenant, name)

    def visible_name(self, stored: str) -> str:
        return tenants.visible_name(self.caller.tenant, stored)

    def without_secrets(self, value: Any) -> Any:
        return self.current().redactor.without_secrets(value)

    def redact(self, value: Any) -> Any:
        """Hides the personal fields in data from people or tools, unless the caller is an admin."""
        return value if self.caller.role is Role.ADMIN else self.current().redactor.without_personal(value)

    def redact_host_data(self, value: Any) -> Any:
        """Like `redact`, for the host's passages and skills, whose personal fields a tenant's admin may not see."""
        return value if is_host_admin(self.caller) else self.current().redactor.without_personal(value)
