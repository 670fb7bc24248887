"""Replays recorded calls under a proposed policy, and lists those whose tier would change."""

from datetime import datetime
from functools import partial

from epicd.config.expressions import evaluating
from epicd.domain.calls import Call
from epicd.domain.values import Json
from epicd.gate import guards
from epicd.gate.checks import CONFINEMENT, facts_of
from epicd.policy.rulebook import Rulebook, Verdict
from epicd.policy.viewer import Viewer
from epicd.runs.context import RunContext, load_context
from epicd.runs.visibility import may_see_run
from epicd.store.database import Store, Transaction

MAX_DIFFERENCES = 10_000


async def replay(store: Store, viewer: Viewer, rulebook: Rulebook, since: str) -> Json:
    def page(past: int | None, tx: Transaction) -> tuple[int | None, list[RunContext]]:
        runs = tx.runs.page(past=past, limit=5, newest_first=True)
        visible = [load_context(tx, run) for run in runs if may_see_run(viewer, tx, run)]
        return runs[-1].number if runs else None, visible

    differences: list[Json] = []
    replayed, changed, past = 0, 0, None
    while True:
        past, contexts = await store.read_page(partial(page, past))
        if past is None:
            return {"replayed": replayed, "changed": changed, "differences": differences}
        for context in contexts:
            for call in (one for one in context.calls if _is_decided_by_policy(one) and one.decided_at >= since):
                of_guards = [Verdict(call.tier, call.rule, "")] if call.rule.startswith(guards.RULE) else []
                facts = facts_of(context, call, datetime.fromisoformat(call.decided_at))
                verdict = await evaluating(rulebook.decide, facts, of_guards)
                replayed += 1
                changed += verdict.tier is not call.tier
                if verdict.tier is not call.tier and changed <= MAX_DIFFERENCES:
                    place = {"time": call.decided_at, "run": call.run, "agent": context.run.agent, "tool": call.tool}
                    change = {"was": call.tier, "was_rule": call.rule, "now": verdict.tier, "rule": verdict.rule}
                    arguments = viewer.redact({"arguments": viewer.without_secrets(call.arguments)})
                    differences.append(place | change | arguments)


def _is_decided_by_policy(call: Call) -> bool:
    """A call that the gate's own checks or a built-in tool refused would be refused under any policy."""
    return call.risk is not None and call.rule != CONFINEMENT
