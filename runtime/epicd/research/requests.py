"""Builds the run request for a research question."""

from epicd.config.documents.agent import Agent
from epicd.domain.research import Depth
from epicd.research.query import parse
from epicd.research.searches import settings_of
from epicd.runs.admission import RunLimits, RunRequest


def request_for(agent: Agent, question: str, tier: Depth | None, max_cost: float | None = None) -> RunRequest:
    """Raise InvalidError if the question cannot be researched. `max_cost` can only lower the agent's limit."""
    settings = settings_of(agent)
    parse(question)
    limit = min((cost for cost in (max_cost, settings.max_cost) if cost is not None), default=None)
    return RunRequest(agent.name, RunLimits(), question, research={"tier": tier or settings.tier, "max_cost": limit})
