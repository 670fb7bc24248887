from epicd.domain.approvals import Terms, Vote
from epicd.domain.callers import Caller
from epicd.policy.access import vote_objection


def test_a_requester_is_known_on_a_node_where_their_account_has_another_number():
    terms = Terms(seconds=60, requester_may_approve=False)
    voters = Caller("ann", 1000), Caller("ann", 2000), Caller("bob", 2000)
    refused = [vote_objection(terms, Vote(one, True, None, ""), voters[0]) is not None for one in voters]
    assert refused == [True, True, False]
