"""An approver's correction: it denies a held call, and gives the run another with the approver's values."""

from dataclasses import dataclass, replace
from typing import Any

from epicd.domain import times
from epicd.domain.approvals import Approval, Vote
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Inverse, Source, Tier, Trust
from epicd.domain.errors import ForbiddenError, InvalidError
from epicd.domain.names import did_you_mean, new_id
from epicd.domain.text import MARKER
from epicd.domain.values import Json, as_text, canonical, changed, shorten
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CallChecker, Judgement
from epicd.gate.decisions import DecisionService, earlier_approvals
from epicd.policy.access import vote_objection
from epicd.policy.active_config import CurrentConfig
from epicd.policy.secret_parameters import secret_values
from epicd.policy.viewer import Viewer
from epicd.runs.context import RunContext, load_context
from epicd.store.database import Store, Transaction

_KEPT = ("run", "tool", "place", "confidence", "doubt", "following", "opaque", "limits", "withheld")


@dataclass(frozen=True)
class Corrector:
    store: Store
    current: CurrentConfig
    checks: CallChecker
    catalog: Catalog
    decisions: DecisionService

    async def correct(self, approval_id: str, caller: Caller, values: Json, reason: str | None) -> Call:
        """Returns the new call, which the run's next step takes to the gate. If this raises, nothing has changed."""

        def read(tx: Transaction) -> tuple[Approval, Call, RunContext]:
            approval, run, call = self.decisions.find(tx, caller, "approval", approval_id, tx.approvals.get)
            return approval, call, load_context(tx, run)

        approval, old, context = await self.store.read(read)
        vote = Vote(caller, False, self.decisions.clean_reason(reason), times.now())
        if problem := vote_objection(approval.terms, vote, context.run.caller):
            raise ForbiddenError(f"cannot correct it: {problem}")
        values = self._changed_values(old, values, Viewer(caller, self.current))
        new = _corrected(old, values, Source("approver", detail=caller.user, trust=Trust.STRUCTURED))
        # Judge it now as well, so that a slip of the finger leaves the first call waiting and does not end the run.
        trial = await self.checks.judge(self.current, context, changed(new, position=len(context.calls)), None)
        if trial.ending:
            error = InvalidError if trial.call.rule == "arguments" else ForbiddenError
            raise error(f"the corrected call would be refused: {trial.call.reason}")
        why = f"corrected {', '.join(values)}" + (f": {vote.reason}" if vote.reason else "")

        def swap(tx: Transaction) -> Call:
            self.decisions.cast_vote(tx, approval_id, replace(vote, reason=why, at=times.now()))
            tx.calls.update(tx.calls.get(old.id) or old, superseded=True)
            return tx.calls.add(changed(new, position=tx.calls.count_of(old.run)))

        return await self.store.transact(swap)

    def _changed_values(self, call: Call, values: Json, viewer: Viewer) -> Json:
        for name in values.keys() - call.arguments.keys():
            raise InvalidError(f'the call has no argument "{shorten(name, 200)}"{did_you_mean(name, call.arguments)}')
        shown = viewer.redact(call.arguments)  # or the reply would tell a right guess from a wrong one
        for name in (name for name in values if shown.get(name) != call.arguments[name]):
            raise ForbiddenError(f"{name} holds a personal field, which only an admin can see or correct")
        values = {name: one for name, one in values.items() if canonical(one) != canonical(call.arguments[name])}
        if not values:
            raise InvalidError("the correction changes no value")
        was_secret = MARKER.search(canonical([call.arguments[name] for name in values]))
        is_secret = self.current().redactor.without_secrets(values) != values
        if was_secret or is_secret or secret_values(values, self.catalog.schema_of(call.tool)):
            raise InvalidError("a value that holds a secret cannot be corrected; deny the call, and make another")
        return values


def held_again(judgement: Judgement, tx: Transaction) -> Judgement:
    """A corrected call needs at least the approval that the first needed, so that correcting avoids no quorum."""
    call, earlier = judgement.call, next(earlier_approvals(tx, judgement.call), None)
    if judgement.ending or earlier is None:
        return judgement
    if judgement.terms:
        return changed(judgement, terms=judgement.terms.together_with(earlier.terms))
    call = changed(call, tier=Tier.APPROVE, rule="correction", reason="it corrects a call that needed approval")
    return changed(judgement, call=call, terms=earlier.terms)


def _corrected(old: Call, values: Json, source: Source) -> Call:
    """The gate works out an undo again if nobody asked for it."""
    return Call(
        id=new_id("call"),
        arguments=old.arguments | values,
        sources={**old.sources, **dict.fromkeys(values, source)},
        undo=_corrected_undo(old, old.undo, values, source) if old.undo and not old.undo.is_implicit else None,
        replaces=old.id,
        tier=Tier.APPROVE,
        state=CallState.HELD,
        created_at=times.now(),
        **{name: getattr(old, name) for name in _KEPT},
    )


def _corrected_undo(call: Call, undo: Inverse, values: Json, source: Source) -> Inverse:
    """An undo's argument that repeats a corrected value follows it. One that is derived from the value cannot."""
    arguments, sources = dict(undo.arguments), dict(undo.sources)
    for key, theirs in undo.arguments.items():
        repeated = [
            name for name in values if theirs == call.arguments[name] and (name == key or _is_distinctive(theirs))
        ]
        if repeated:
            arguments[key], sources[key] = values[key if key in repeated else repeated[0]], source
        elif name := next((name for name in values if _derives(theirs, sources.get(key), call, name)), None):
            raise InvalidError(f'{name} cannot be corrected, since the undo\'s "{key}" is worked out from it')
    return replace(undo, arguments=arguments, sources=sources, command_line=None)


def _is_distinctive(value: Any) -> bool:
    """Two arguments may hold the same number or flag by chance."""
    return isinstance(value, str | list | dict) and bool(value)


def _derives(value: Any, source: Source | None, call: Call, name: str) -> bool:
    old, expression = call.arguments[name], call.sources[name].detail
    reads_the_same = bool(expression and source and expression in (source.detail or ""))
    return reads_the_same or (_is_distinctive(old) and as_text(old) in as_text(value))
