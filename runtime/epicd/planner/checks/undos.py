"""Turns a request's time limit into the undo of its change, or into a doubt if the change cannot be undone."""

import math
from collections.abc import Sequence
from itertools import pairwise

from epicd.domain import times
from epicd.domain.calls import Inverse, Proposal
from epicd.domain.planning import Task
from epicd.planner.checks.coverage import Coverage
from epicd.planner.values.time_limits import TimeLimit

Accounts = Sequence[tuple[Coverage, bool]]  # for each clause; False if another call explains the clause


def undo_for(accounts: Accounts, proposal: Proposal, task: Task) -> tuple[Inverse | None, str | None]:
    """Returns the undo and the doubt."""
    own, opening = _limits_of(accounts), accounts[0][0].limit
    limits = own or ([opening] if opening and opening.opens else [])
    if not (limits := [one for one in limits if not one.is_an_argument]):
        return None, None
    period, words = limits[0].period, f'"{limits[0].text}"'
    if not task.has_inverse(proposal.tool, proposal.arguments):
        why = f"no inverse of {proposal.tool} is declared that this agent may call"
        return None, f"the change would be permanent, and not {words}: {why}"
    seconds = math.ceil(period.seconds) if period.end else round(period.seconds)  # never before a stated end
    undo = Inverse(after=max(seconds, 1), until=times.stamp(period.end) if period.end else None)
    is_clear = own and len({one.period.seconds for one in limits}) == 1
    guess = period.guess if is_clear else "how long this change lasts"
    return undo, f"{words} was taken as {guess}" if guess else None


def _limits_of(accounts: Accounts) -> list[TimeLimit]:
    """The limits in the clauses that order the call. `It attacked us for an hour, so block it` has none."""
    own = [one for one, is_own in accounts if is_own]
    ordering = [one for one in own if one.is_ordered]
    ordering = [one for one in ordering or own if one.states_a_value] or ordering or own[:1]
    # A clause that causes no doubt must not lose its limit. A pronoun is this call's only in the very next clause.
    silent = [one for one in own if not one.unused and not (one.is_ordered and one.has_a_pronoun)]
    following = [
        then for (one, _), (then, _) in pairwise(accounts) if one in ordering and then.is_full_but_for_pronouns
    ]
    return [one.limit for one in (*ordering, *silent, *following) if one.limit]
