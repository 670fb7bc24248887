"""Snapshot of a run, loaded at the start of a step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from epicd.config.documents.agent import AgentDefinition
from epicd.domain.calls import OPEN_STATES, Call, CallState
from epicd.domain.entities import Entity
from epicd.domain.errors import ConflictError, StoreError
from epicd.domain.playbooks import StepRecord
from epicd.domain.runs import Run
from epicd.domain.skills import Skill, loads_a_skill
from epicd.domain.threads import COMPUTED, EVENT, SKILL, Attachment, Turn
from epicd.domain.values import changed
from epicd.runs.run_secrets import RunSecrets
from epicd.runs.waiting import Obstacle, obstacles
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
    older: Sequence[Run] = ()  # turns before `recent`, without their calls
    omitted_turns: int = 0  # the number of turns before `older`
    parent_call: Call | None = None  # in a child run, the call that started it
    entities: Sequence[Entity] = ()  # filled in only for the answer
    ancestors: Sequence["RunContext"] = ()  # root first; their own `ancestors` and `child_calls` are empty
    child_calls: Mapping[str, Sequence[Call]] = field(default_factory=dict)  # each child's work, by its call's id
    has_relatives: bool = False
    flagged_relatives: Sequence[Call] = ()  # see `load_for_step`
    known_calls: int | None = 0  # the number of calls of the root and all runs under it; None if they are not loaded
    step_records: Sequence[StepRecord] = ()
    open_calls: Sequence[Call] = ()  # held, running or unknown
    obstacles: Mapping[str, Obstacle | None] = field(default_factory=dict)  # of each open call
    was_retried: bool = False
    # Calls with signs of injection or a lost result. Searching all calls at each step would be quadratic.
    flagged_calls: Sequence[Call] = ()
    # Passed from step to step until the run waits. A driver keeps here only what it can work out again from the rows.
    cache: dict[str, Any] = field(default_factory=dict)
    secrets: RunSecrets = field(default_factory=RunSecrets)  # shared by the contexts of successive steps
    erased: int = 0  # `secrets.erased`, when the rows were read

    def without_superseded(self) -> "RunContext":
        """The run as its driver and its answer see it. The policy still sees every call."""
        if not self.was_retried:
            return self
        return replace(self, calls=[call for call in self.calls if not call.superseded])

    @property
    def root(self) -> "RunContext":
        return self.ancestors[0] if self.ancestors else self

    @property
    def family_calls(self) -> list[Call]:
        """The evidence and calls of this run's ancestors and of the other runs under its root."""
        ancestors = [call for one in self.ancestors for call in (*one.background, *one.skills_read, *one.calls)]
        return [*ancestors, *self.flagged_relatives, *(call for calls in self.child_calls.values() for call in calls)]

    @property
    def skills_read(self) -> list[Call]:
        return [one.as_evidence() for one in self.attachments if one.media_type == SKILL]

    @cached_property
    def skills(self) -> list[Skill]:
        return [Skill.from_json(one.content) for one in self.attachments if one.media_type == SKILL]

    @property
    def limiting_skills(self) -> list[Skill]:
        """The skills that restrict the run's tools. Each of them must allow a call."""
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
        """The evidence from before this run's first call: earlier turns and attachments."""
        return [*(call for turn in self.recent for call in turn.calls), *self.attached]


def load_context(tx: Transaction, run: Run, earlier: RunContext | None = None) -> RunContext:
    """Given the context of the step before, reads only what can have changed. This keeps a long run linear."""
    return _with_relatives(tx, _refresh(tx, run, earlier) if earlier else _load_one(tx, run))


def load_for_step(tx: Transaction, run: Run, earlier: RunContext | None) -> RunContext:
    """Leaves out the calls of a playbook's relatives, or a loop over sub-playbooks would be quadratic.

    The gate then loads what the policy needs: all of them, or only those `with_flagged_relatives`.
    """
    own = _refresh(tx, run, earlier) if earlier else _load_one(tx, run)
    if run.driver != "playbook" or own.definition.agent.generators:
        return _with_relatives(tx, own)
    if not (own.has_relatives or run.parent or tx.runs.ancestry.has_descendants(_roots(own))):
        return changed(own, known_calls=len(own.calls))
    ancestors = own.ancestors or [
        _with_conversation(tx, RunContext(one, definition_of(tx, one), ())) for one in tx.runs.ancestors(run)
    ]
    return changed(own, ancestors=ancestors, has_relatives=True, known_calls=None)


def with_flagged_relatives(tx: Transaction, context: RunContext) -> RunContext:
    """Adds the relatives' calls and attachments that have signs of injection."""
    roots = _roots(context.root)
    found = [*tx.calls.flagged_under(roots), *_evidence(tx.attachments.flagged_under(roots))]
    return changed(context, flagged_relatives=[one for one in found if one.run != context.run.id])


def _roots(root: RunContext) -> list[str]:
    return [root.run.id, *(turn.run.id for turn in root.recent)]


def _with_relatives(tx: Transaction, own: RunContext) -> RunContext:
    if (run := own.run).direct and not run.parent:
        return own
    ancestors = [_load_one(tx, one) for one in tx.runs.ancestors(run)]
    root, lineage = ancestors[0] if ancestors else own, {run.id, *(one.run.id for one in ancestors)}
    others = [one for one in tx.runs.ancestry.descendants(_roots(root)) if one[0] not in lineage]
    calls_by_run = {id_: _evidence(tx.attachments.of(id_)) if attached else [] for id_, _, attached in others}
    for call in tx.calls.of_descendants(_roots(root)) if others else ():
        if call.run in calls_by_run:
            calls_by_run[call.run].append(call)
    return changed(
        own,
        ancestors=ancestors,
        child_calls={call: calls_by_run[id_] for id_, call, _ in others},
        has_relatives=bool(ancestors or others),
        flagged_relatives=(),
        known_calls=tx.runs.ancestry.calls(root.run) if ancestors or others else len(own.calls),
    )


def _refresh(tx: Transaction, run: Run, earlier: RunContext) -> RunContext:
    if earlier.erased != (erased := earlier.secrets.erased):  # the gate has rewritten rows
        earlier = RunContext(run, earlier.definition, (), secrets=earlier.secrets, erased=erased)
    new = tx.calls.of(run.id, len(earlier.calls))
    again = [tx.calls.get(call.id) or call for call in earlier.open_calls]
    calls = [*earlier.calls, *new]
    for call in again:
        calls[call.position] = call
    open_calls = [call for call in (*again, *new) if call.state in OPEN_STATES]
    ended = [call for call in (*again, *new) if call.state not in OPEN_STATES]
    kept = earlier.step_records
    records = tx.step_records.of(run.id, len(kept)) if run.driver == "playbook" else []
    context = changed(
        earlier,
        run=run,
        calls=calls,
        step_records=[*kept, *records] if records else kept,
        open_calls=open_calls,
        obstacles=obstacles(tx, run, open_calls),
        flagged_calls=[*earlier.flagged_calls, *(call for call in ended if call.signals or call.lost_its_result)],
        was_retried=earlier.was_retried or any(call.superseded for call in (*again, *new)),
        cache={} if any(call.superseded for call in again) else earlier.cache,  # as after a correction
    )
    return context if run.direct else _with_conversation(tx, context)


def _load_one(tx: Transaction, run: Run) -> RunContext:
    return _refresh(tx, run, RunContext(run, definition_of(tx, run), ()))


def _with_conversation(tx: Transaction, context: RunContext) -> RunContext:
    run = context.run
    parent_call = tx.calls.get(run.parent) if run.parent else None
    ids = tx.threads.run_ids(run.thread) if run.thread else []
    ids = ids[: ids.index(run.id)] if run.id in ids else []
    earlier = [one for id_ in ids[-RECENT_TURNS - COLLAPSED_TURNS :] if (one := tx.runs.get(id_))]
    recent = [_turn(tx, one) for one in earlier[-RECENT_TURNS:]]
    is_current = tx.attachments.count_of(run.id) == len(context.attachments)  # they are only ever added
    return changed(
        context,
        attachments=context.attachments if is_current else tx.attachments.of(run.id),
        recent=recent,
        older=earlier[:-RECENT_TURNS],
        omitted_turns=len(ids) - len(earlier),
        parent_call=parent_call,
    )


def definition_of(tx: Transaction, run: Run) -> AgentDefinition:
    return _definition(tx.runs.definition(run.definition))


def check_uninterrupted(tx: Transaction, run: Run, *, after_dispatch: bool = False) -> None:
    """Raises ConflictError if the run was cancelled, steered or taken over during this step, which then restarts.

    Raises StoreError if the step began from work whose commit has failed. A dispatch shows that it did not.
    """
    if not after_dispatch and (why := tx.rolled_back.get(run.id)):
        raise StoreError(why)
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
    # Drop earlier turns' context items, so that a deleted memory or an edited note does not linger.
    files = [one for one in tx.attachments.of(run.id) if not one.is_context]
    given, answered = ([one for one in files if (one.media_type == COMPUTED) == late] for late in (False, True))
    return Turn(run, [*_evidence(given), *(call for call in ended if not loads_a_skill(call)), *_evidence(answered)])


def _evidence(attachments: Sequence[Attachment]) -> list[Call]:
    """Leaves out images, and skills: a skill gives instructions, so its values are not findings."""
    return [one.as_evidence() for one in attachments if not one.is_image and one.media_type != SKILL]
