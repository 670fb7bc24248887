"""Builds an agent's A2A card and its list of skills."""

from importlib.metadata import version

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

from epicd.config.documents.a2a_card import CardSkill
from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.daemon.a2a.answers import redact_for_peer
from epicd.daemon.api.request import ApiRequest
from epicd.domain.callers import Role
from epicd.domain.values import Json
from epicd.policy.access import may_use

_VERSION = version("epicd")
_INPUTS = ["text/plain", "application/json", "text/csv", "text/markdown", "application/pdf"]
_IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"]


def offers(config: Snapshot, agent: Agent) -> dict[str, CardSkill]:
    assert agent.a2a
    listed = agent.a2a.skills or [CardSkill.model_construct(id=name) for name in (agent.name, *config.skills_of(agent))]
    return {one.id: one for one in listed}


def as_json(req: ApiRequest, agent: Agent) -> Json:
    """Includes the fields of protocol 0.3."""
    return agent_card_to_dict(card(req, agent))


def card(req: ApiRequest, agent: Agent) -> types.AgentCard:
    """Unless the card is public, a stranger sees only the agent's name, its address, and that a token is needed."""
    assert agent.a2a
    active = req.active
    remote = None if "on_socket" in req.http.scope["state"] else active.config.runtime.remote
    url = f"{remote.base if remote else str(req.http.base_url).rstrip('/')}/a2a/{agent.name}"
    known = req.caller.role not in (None, Role.AGENT_INTERNAL)
    in_full = agent.a2a.public or (known and may_use(req.caller, agent.groups))
    about = agent.a2a.description or agent.description or "Takes requests in plain words."
    about = redact_for_peer(active, about) if in_full else "Ask with a bearer token to see what it does."
    files = active.config.skills_of(agent) if in_full else {}
    skills = [
        types.AgentSkill(
            id=one.id,
            name=redact_for_peer(active, one.name or one.id),
            description=redact_for_peer(
                active, one.description or (files[one.id].skill.description if one.id in files else about)
            ),
            tags=[redact_for_peer(active, tag) for tag in one.tags or [one.id]],
            examples=[redact_for_peer(active, example) for example in one.examples],
        )
        for one in (offers(active.config, agent).values() if in_full else [CardSkill.model_construct(id=agent.name)])
    ]
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer", description="A token from the daemon's operator.")
    return types.AgentCard(
        name=agent.name,
        description=about,
        version=_VERSION if in_full else _VERSION.partition(".")[0],
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=one) for one in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False, extended_agent_card=True),
        security_schemes={"bearer": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})],
        default_input_modes=_INPUTS + _IMAGES * (in_full and any(one.images for one in agent.generators)),
        default_output_modes=["text/plain"],
        skills=skills,
    )
