"""A call's place: the part of its run's work that it serves. A driver reads the places to find what comes next."""

from dataclasses import dataclass
from typing import Literal

from epicd.domain.research import SearchPlace

# For each level of a playbook's nesting: the step's index there, and the item of its loop (0 if it has no loop).
StepPath = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class SkillPlace:
    name: str
    step: int  # from 1
    sentence: int


@dataclass(frozen=True, kw_only=True)
class Place:
    """Places nest: a playbook's `ask` step may be planned by a skill, whose sentence has several parts."""

    search: SearchPlace | None = None
    playbook: StepPath | None = None
    is_reply: bool = False  # planned from a reply together with the earlier request that raised the question
    shortcut: Literal["entity_lookup", "delegation"] | None = None  # planned by that rule, not by the planner
    is_probe: bool = False  # it only tests the connection to its server
    skill: SkillPlace | None = None
    part: int | None = None  # of the request, as the planner divides it
    is_look_up: bool = False  # a read that finds the part's targets

    @property
    def waits_for_server(self) -> bool:
        """Research and an entity lookup go on to other sources, and name the ones that they could not ask."""
        return not (self.search or self.shortcut == "entity_lookup" or self.is_probe)

    @property
    def own_part(self) -> int | None:
        """The part of the request that this call carries out. None for look-ups, and calls planned elsewhere."""
        return self.part if self == Place(part=self.part) else None


NOWHERE = Place()  # of a direct call, and of an attachment that is shown as a result
