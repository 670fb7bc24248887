"""Ends a run so that its rows keep no secret."""

from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.runs import RunState
from epicd.domain.values import Json, as_text
from epicd.policy.known_secrets import StandIns
from epicd.policy.password_requests import likely_passwords
from epicd.runs.context import RunContext
from epicd.runs.erasure import Eraser
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Transaction


def unused_passwords(context: RunContext) -> list[str]:
    """The likely passwords of the request that no call or result has shown to be something else."""
    if not (likely := likely_passwords(context.run.request)):
        return []
    calls = [*context.background, *context.calls, *(call for some in context.child_calls.values() for call in some)]
    calls = [call for call in calls if call.id not in context.child_calls]  # a delegate's task repeats the request
    used = "\n".join(f"{as_text(call.arguments)}\n{call.result or ''}" for call in calls).casefold()
    return [word for word in likely if word.casefold() not in used]


@dataclass(frozen=True)
class RunCloser:
    journal: Journal
    seals: Seals

    def close(
        self, tx: Transaction, context: RunContext, state: RunState, changes: Json, unused: Sequence[str]
    ) -> bool:
        """Returns whether a secret was erased from any row."""
        run, secrets, has_erased = context.run, context.secrets, False
        if secrets.revealed or secrets.last_mark:
            tx.calls.drop_secrets(run.id)
        if secrets.revealed:  # again, for the calls that were open and the runs that have ended since
            eraser = Eraser(tx, self.seals, secrets.revealed)
            run = eraser.from_family(context, with_descendants=True)
            changes, has_erased = eraser.in_texts(run, changes), eraser.has_erased
        run = self.journal.set_state(tx, run, state, **changes)
        if unused and not run.asking:  # the reply to a question is planned together with this request
            Eraser(tx, self.seals, StandIns.of(unused)).from_run(run)
            return True
        return has_erased
