"""Who has which role, who may use an agent, and whose approval counts."""

from collections.abc import Collection, Sequence

from epicd.config.documents.roles import Roles
from epicd.domain.approvals import Terms, Vote
from epicd.domain.callers import Caller, Role


def role_of(caller: Caller, roles: Roles | None, own_uid: int) -> Role | None:
    if roles is None:
        return Role.ADMIN if caller.uid in (0, own_uid) else None
    for role, members in roles:
        if caller.user in members.users or str(caller.uid) in members.users or _in_any(caller, members.groups):
            return Role(role)
    return None


def is_host_admin(caller: Caller) -> bool:
    """A tenant's admin controls that tenant's work only, and not the configuration."""
    return caller.role is Role.ADMIN and not caller.tenant


def may_use(caller: Caller, agent_groups: Collection[str]) -> bool:
    return is_host_admin(caller) or not agent_groups or _in_any(caller, agent_groups)


def same_person(one: Caller, other: Caller) -> bool:
    """One account may have different uids on two nodes of a cluster."""
    return one.uid == other.uid or one.user == other.user or _person(one) == _person(other)


def earlier_vote_objection(terms: Terms, votes: Sequence[Vote], caller: Caller) -> str | None:
    """The reason why the caller's approval would add nothing to these votes, or None."""
    earlier = next((vote.by for vote in votes if same_person(vote.by, caller)), None)
    if earlier is None:
        return None
    who = "you have" if earlier.user == caller.user else f"{_one_person(caller, earlier)}, who has"
    return f"{who} already approved this; it takes {terms.quorum} different people"


def vote_objection(terms: Terms, vote: Vote, requester: Caller) -> str | None:
    """The reason why an approving vote does not count, or None."""
    if not terms.requester_may_approve and same_person(vote.by, requester):
        why = "" if vote.by.user == requester.user else f"; {_one_person(vote.by, requester)}"
        return f"the person who started the run may not approve its call{why}"
    for group in terms.groups:
        if group not in vote.by.groups:
            return f'only a member of "{group}" may approve this call'
    if terms.reason_required and not vote.reason:
        return "this approval needs a reason"
    return None


def has_quorum(terms: Terms, votes: Sequence[Vote], requester: Caller) -> bool:
    counting = {vote.by.uid for vote in votes if vote.approves and not vote_objection(terms, vote, requester)}
    return len(counting) >= terms.quorum


def _person(caller: Caller) -> str:
    return caller.counts_as or caller.user


def _one_person(caller: Caller, other: Caller) -> str:
    return f"{caller.user} counts as the same person as {other.user}"


def _in_any(caller: Caller, groups: Collection[str]) -> bool:
    return any(group in caller.groups for group in groups)
