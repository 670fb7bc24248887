"""A question as the request for a run."""

from epicd.config.documents.agent import Agent
from epicd.domain.research import Depth
from epicd.research.query import parse
from epicd.research.searches import settings_of
from epicd.runs.admission import RunLimits, RunRequest


def request_for(agent: Agent, question: str, tier: Depth | None, max_cost: float | None = None) -> RunRequest:
    """Raises InvalidError if it could not be researched. A caller can lower the agent's limit, and never raise it."""
    settings = settings_of(agent)
    parse(question)
    most = min((one for one in (max_cost, settings.max_cost) if one is not None), default=None)
    return RunRequest(agent.name, RunLimits(), question, research={"tier": tier or settings.tier, "max_cost": most})
