"""Routes that list skills and show which skill a request would get."""

import asyncio
from dataclasses import dataclass

from pydantic import Field

from epicd.config.skills import SkillFile
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import MAX_INPUT, ApiRequest, RequestModel
from epicd.domain.errors import NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.values import Json
from epicd.planner.run_planner import RunPlanner
from epicd.policy.access import is_host_admin
from epicd.tools.discovery import reference_files


class _Listing(RequestModel):
    agent: str | None = None


class _Request(RequestModel):
    agent: str
    input: str = Field(max_length=MAX_INPUT)


@dataclass(frozen=True)
class SkillsApi:
    planner: RunPlanner

    @operation("List skills")
    async def index(self, req: ApiRequest, query: _Listing) -> list[Json]:
        agent, skills = query.agent and req.agent(query.agent).name, req.config.skills
        return [_view(req, skills[one], users) for one, users in _visible(req).items() if not agent or agent in users]

    @operation("Get a skill")
    async def show(self, req: ApiRequest) -> Json:
        visible, name, config = _visible(req), req.id.lower(), req.config
        if name not in visible:
            hint = did_you_mean(name, visible) or "; `epicctl skills` lists them"
            raise NotFoundError(f'there is no skill "{req.id}"{hint}')
        found = config.skills[name]
        files = await asyncio.to_thread(reference_files, (config.root / found.file).parent)
        more = {"steps": found.skill.steps, "body": found.skill.body, "files": files}
        return _view(req, found, visible[name]) | dict(req.redact_host_data(req.without_secrets(more)))

    @operation("The skill that a request would get")
    async def route(self, req: ApiRequest, body: _Request) -> Json:
        agent = req.agent(body.agent)
        routing = await self.planner.route(agent, agent.tools, req.without_secrets(body.input))
        scores = [{"skill": name, "score": score} for name, score in routing.scores]
        return {"skill": routing.skill and routing.skill.name, "reason": routing.reason, "scores": scores}


def _visible(req: ApiRequest) -> dict[str, list[str]]:
    """Maps each skill to the caller's agents that may use it. Only the host's admin sees a skill with none."""
    config = req.config
    users: dict[str, list[str]] = {name: [] for name in sorted(config.skills)}
    for agent in req.usable_agents():
        for name in config.skills_of(agent):
            users[name].append(agent.name)
    return {name: agents for name, agents in users.items() if agents or is_host_admin(req.caller)}


def _view(req: ApiRequest, found: SkillFile, agents: list[str]) -> Json:
    skill = found.skill
    text = {
        "description": skill.description,
        "license": found.license,
        "compatibility": found.compatibility,
        "metadata": found.metadata,
    }
    own = {"name": skill.name, "file": found.file, "agents": agents, "allowed_tools": skill.tools}
    return own | {"by_name_only": found.by_name_only} | dict(req.redact_host_data(req.without_secrets(text)))
