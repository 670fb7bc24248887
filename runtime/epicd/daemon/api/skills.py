"""Skills, and which of them a request is for."""

import asyncio

from pydantic import Field

from epicd.config.skills import SkillFile
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.api.runs import MAX_INPUT
from epicd.domain.errors import NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.values import Json
from epicd.policy.access import is_host_admin, may_use
from epicd.tools.discovery import reference_files


class _Listing(RequestModel):
    agent: str | None = None


class _Request(RequestModel):
    agent: str
    input: str = Field(max_length=MAX_INPUT)


@operation("List skills")
async def index(x: ApiRequest, query: _Listing) -> list[Json]:
    agent, skills = query.agent and x.agent(query.agent).name, x.parts.live.active.config.skills
    return [_view(x, skills[one], users) for one, users in _visible(x).items() if not agent or agent in users]


@operation("Get a skill")
async def show(x: ApiRequest) -> Json:
    visible, name, config = _visible(x), x.id.lower(), x.parts.live.active.config
    if name not in visible:
        raise NotFoundError(
            f'there is no skill "{x.id}"{did_you_mean(name, visible) or "; `epicctl skills` lists them"}'
        )
    found = config.skills[name]
    more = {
        "steps": found.skill.steps,
        "body": found.skill.body,
        "files": await asyncio.to_thread(reference_files, (config.root / found.file).parent),
    }
    return _view(x, found, visible[name]) | dict(x.shown_of_host(x.without_secrets(more)))


@operation("The skill that a request would get")
async def route(x: ApiRequest, body: _Request) -> Json:
    agent = x.agent(body.agent)
    routing = await x.parts.planner.route(agent, agent.tools, x.without_secrets(body.input))
    scores = [{"skill": name, "score": score} for name, score in routing.scores]
    return {"skill": routing.skill and routing.skill.name, "reason": routing.reason, "scores": scores}


def _visible(x: ApiRequest) -> dict[str, list[str]]:
    """Each with those of the caller's agents that may use it. Only the host's admin sees one that none may."""
    config = x.parts.live.active.config
    users: dict[str, list[str]] = {name: [] for name in sorted(config.skills)}
    for agent in config.agents.values():
        for name in config.skills_of(agent) if may_use(x.caller, agent.groups) else ():
            users[name].append(agent.name)
    return {name: agents for name, agents in users.items() if agents or is_host_admin(x.caller)}


def _view(x: ApiRequest, found: SkillFile, agents: list[str]) -> Json:
    skill = found.skill
    written = {
        "description": skill.description,
        "license": found.license,
        "compatibility": found.compatibility,
        "metadata": found.metadata,
    }
    own = {"name": skill.name, "file": found.file, "agents": agents, "allowed_tools": skill.tools}
    return own | {"by_name_only": found.by_name_only} | dict(x.shown_of_host(x.without_secrets(written)))
