"""A skill, as stored with a run."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from epicd.domain.calls import Call
from epicd.domain.names import any_glob_matches
from epicd.domain.values import Json


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    tools: tuple[str, ...] | None = None  # globs; None if the skill does not restrict the agent's tools
    steps: tuple[str, ...] = ()
    loose: bool = False  # the steps are just the sentences of the body

    @classmethod
    def from_json(cls, text: str) -> "Skill":
        fields: Json = {key: tuple(one) if isinstance(one, list) else one for key, one in json.loads(text).items()}
        return cls(**fields)


def forbidding_skill(skills: Iterable[Skill], tool: str) -> Skill | None:
    return next((one for one in skills if one.tools is not None and not any_glob_matches(one.tools, tool)), None)


def loads_a_skill(call: Call) -> bool:
    return call.own_name == "load_skill" and not call.arguments.get("file")


def describes_tools(call: Call) -> bool:
    """Goes by the tool's name alone, since its server may be gone by the time the result is disclosed."""
    return call.own_name == "read_tool_doc" or loads_a_skill(call)
