"""A skill, as a run keeps it."""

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
    tools: tuple[str, ...] | None = None  # globs; none if it leaves the agent's as they are
    steps: tuple[str, ...] = ()
    loose: bool = False  # its steps are only the sentences of its body

    @classmethod
    def from_json(cls, text: str) -> "Skill":
        kept: Json = {key: tuple(one) if isinstance(one, list) else one for key, one in json.loads(text).items()}
        return cls(**kept)


def forbidding_skill(skills: Iterable[Skill], tool: str) -> Skill | None:
    return next((one for one in skills if one.tools is not None and not any_glob_matches(one.tools, tool)), None)


def loads_a_skill(call: Call) -> bool:
    return call.own_name == "load_skill" and not call.arguments.get("file")


def describes_tools(call: Call) -> bool:
    """By its name alone, since its server may be gone by the time that its result would be disclosed."""
    return call.own_name == "read_tool_doc" or loads_a_skill(call)
