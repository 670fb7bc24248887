"""A run as one step finds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile

from epicd.config.documents.agent import AgentDefinition
from epicd.domain.calls import Call, CallState
from epicd.domain.entities import Entity
from epicd.domain.errors import ConflictError
from epicd.domain.runs import Run
from epicd.domain.skills import Skill, loads_a_skill
from epicd.domain.threads import COMPUTED, EVENT, SKILL, Attachment, Turn
from epicd.store.database import Transaction

RECENT_TURNS = 6
COLLAPSED_TURNS = 30


@dataclass(frozen=True)
class RunContext:
    run: Run
    definition: AgentDefinition
    calls: Sequence[Call]
    attachments: Sequence[Attachment] = ()
    recent: Sequence[Turn] = ()  # the thread's last turns before this one
    older: Sequence[Run] = ()  # some before those, without their calls
    omitted_turns: int = 0  # how many there are before even those
    parent_call: Call | None = None  # the parent's call, in a child run
    entities: Sequence[Entity] = ()  # worked out only for the answer
    ancestors: Sequence["RunContext"] = ()  # the runs above a child run, the top one first, each without its family
    child_calls: Mapping[str, Sequence[Call]] = field(default_factory=dict)  # by call, what its child read and did

    @property
    def root(self) -> "RunContext":
        return self.ancestors[0] if self.ancestors else self

    @property
    def family_calls(self) -> list[Call]:
        """All that the rest of its family has read and done."""
        above = [call for one in self.ancestors for call in (*one.background, *one.skills_read, *one.calls)]
        return [*above, *(call for calls in self.child_calls.values() for call in calls)]

    @property
    def skills_read(self) -> list[Call]:
        return [one.as_evidence() for one in self.attachments if one.media_type == SKILL]

    @cached_property
    def skills(self) -> list[Skill]:
        return _skills(self.attachments)

    @property
    def limiting_skills(self) -> list[Skill]:
        """The skills that narrow its tools. A call must suit them all."""
        return [one for run in (*self.ancestors, self) for one in run.skills if one.tools is not None]

    @property
    def attached(self) -> list[Call]:
        return _evidence(self.attachments)

    @property
    def event(self) -> Call | None:
        return next((one.as_evidence() for one in self.attachments if one.media_type == EVENT), None)

    @property
    def unanswered(self) -> list[str]:
        """The requests of the thread's last turns that made no call and ended with a question."""
        turns = takewhile(lambda turn: turn.run.asking and not turn.calls, reversed(self.recent))
        return [turn.run.request for turn in turns][::-1]

    @property
    def background(self) -> list[Call]:
        """All that was read before this run's first call."""
        return [*(call for turn in self.recent for call in turn.calls), *self.attached]


def load_context(tx: Transaction, run: Run) -> RunContext:
    own = _load_one(tx, run)
    if run.direct and not run.parent:
        return own
    above = [_load_one(tx, one) for one in tx.runs.ancestors(run)]
    top, line = above[0] if above else own, {run.id, *(one.run.id for one in above)}
    tops = [top.run.id, *(turn.run.id for turn in top.recent)]
    others = [one for one in tx.runs.ancestry.descendants(tops) if one[0] not in line]
    done = {id_: _evidence(tx.attachments.of(id_)) if attached else [] for id_, _, attached in others}
    for call in tx.calls.of_descendants(tops) if others else ():
        if call.run in done:
            done[call.run].append(call)
    return replace(own, ancestors=above, child_calls={call: done[id_] for id_, call, _ in others})


def is_paused(tx: Transaction, run: Run) -> bool:
    """A pause of an agent holds what it has handed on, too."""
    return tx.pauses.covers(run.agent) or any(map(tx.pauses.covers, tx.runs.ancestry.ancestor_agents(run)))


def _load_one(tx: Transaction, run: Run) -> RunContext:
    definition, calls = definition_of(tx, run), tx.calls.of(run.id)
    if run.direct:
        return RunContext(run, definition, calls)
    asked_by = tx.calls.get(run.parent) if run.parent else None
    ids = tx.threads.run_ids(run.thread) if run.thread else []
    ids = ids[: ids.index(run.id)] if run.id in ids else []
    earlier = [one for id_ in ids[-RECENT_TURNS - COLLAPSED_TURNS :] if (one := tx.runs.get(id_))]
    recent = [_turn(tx, one) for one in earlier[-RECENT_TURNS:]]
    older = earlier[:-RECENT_TURNS]
    attachments, forgotten = tx.attachments.of(run.id), len(ids) - len(earlier)
    return RunContext(run, definition, calls, attachments, recent, older, forgotten, asked_by)


def definition_of(tx: Transaction, run: Run) -> AgentDefinition:
    return _definition(tx.runs.definition(run.definition))


def check_uninterrupted(tx: Transaction, run: Run) -> None:
    """Raises if the run was cancelled, steered or taken over since the step began. The step is then taken afresh."""
    if tx.runs.interruptions(run.id) != (run.cancelled_by, len(run.steering), run.claim):
        raise ConflictError(f"{run.id} was cancelled or steered")


def check_lease(tx: Transaction, run: Run) -> None:
    if (now := tx.runs.interruptions(run.id)) is None or now[2] != run.claim:
        raise ConflictError(f"{run.id} was taken over by another node")


@lru_cache(maxsize=256)
def _definition(body: str) -> AgentDefinition:
    return AgentDefinition.model_validate_json(body)


def _turn(tx: Transaction, run: Run) -> Turn:
    ended = [call for call in tx.calls.of(run.id) if call.state not in (CallState.HELD, CallState.RUNNING)]
    # Each turn is briefed afresh, so that a deleted memory or an edited note does not linger.
    files = [one for one in tx.attachments.of(run.id) if not one.is_context]
    given, answered = ([one for one in files if (one.media_type == COMPUTED) == late] for late in (False, True))
    return Turn(run, [*_evidence(given), *(call for call in ended if not loads_a_skill(call)), *_evidence(answered)])


def _evidence(attachments: Sequence[Attachment]) -> list[Call]:
    """A skill says what to do. The values in it are not findings."""
    return [one.as_evidence() for one in attachments if not one.is_image and one.media_type != SKILL]


def _skills(attachments: Sequence[Attachment]) -> list[Skill]:
    return [Skill.from_json(one.content) for one in attachments if one.media_type == SKILL]
