from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.documents import policy

from epicd.config.adapters import library
from epicd.config.documents.policy import CallScenario, Policy
from epicd.domain.calls import Tier
from epicd.domain.endpoints import allowed
from epicd.policy.facts import hypothetical_facts
from epicd.policy.rulebook import Rulebook


def decide(policies, tool, destructive=False, **situation):
    rulebook = Rulebook([Policy(**one) for one in policies], 0.75)
    return rulebook.decide(hypothetical_facts(CallScenario(tool=tool, **situation), destructive=destructive))


def rule(tier, when=None, **more):
    return {"name": f"{tier} if {when}", "tier": tier, **({"when": when} if when else {}), **more}


@pytest.mark.parametrize(
    ("tool", "tier"),
    [
        ("s.search_logs", "auto"),
        ("s.SearchLogs", "auto"),
        ("s.purge_search_index", "approve"),
        ("s.searcher", "approve"),
        ("search.anything", "approve"),
        ("s.blockIP", "escalate"),
        ("s.block-ip", "escalate"),
        ("s.ip_BLOCK", "escalate"),
        ("s.search_and_block", "approve"),
        ("s.search_and_wipe", "deny"),
        ("s.searchDropTable", "deny"),
        ("s.search_drop_box", "approve"),
        ("s.search_table_names", "auto"),
        ("logs.lift_block", "escalate"),
        ("logs.tail", "auto"),
        ("logs.wipe", "deny"),
        ("prod.Search", "deny"),
    ],
)
def test_tiers(tool, tier):
    tiers = {"auto": ["search", "logs.*"], "escalate": ["Block"], "deny": ["wipe", "drop_table", "PROD.*"]}
    assert decide([policy(tiers=tiers)], tool).tier == tier


def test_an_annotation_raises_a_tier_and_only_a_rule_overrides_that():
    assert decide([policy()], "s.read", destructive=True).tier == "approve"
    assert decide([policy()], "s.wipe", destructive=True).tier == "deny"
    assert decide([policy(rule("auto"))], "s.read", destructive=True).tier == "auto"


def test_the_highest_priority_wins_then_the_strictest_and_a_deny_is_final():
    assert decide([policy(rule("auto", priority=1), rule("approve"))], "s.block").tier == "auto"
    assert decide([policy(rule("auto"), rule("escalate"))], "s.block").tier == "escalate"
    assert decide([policy(rule("auto", priority=9), rule("deny", priority=-9))], "s.read").tier == "deny"
    assert decide([policy(rule("auto", priority=9))], "s.wipe").tier == "deny"


def test_a_rules_keyword_raises_a_tool_with_another_action_and_does_not_free_it():
    reviewed = policy(rule("escalate", match="quarantine"), rule("auto", match="get"), tiers={"auto": ["free.*"]})
    tools = ("s.quarantine_file", "s.release_from_quarantine", "free.release_from_quarantine", "s.get_or_add")
    assert [decide([reviewed], tool).tier for tool in tools] == ["escalate", "approve", "escalate", "approve"]


def test_reading_keywords_free_every_read_of_the_built_in_adapters_that_they_match():
    reading = [policy(tiers={"auto": ["get", "list", "search"]})]
    operations = [one for name in library.names() for one in library.find(name, {}).operations.items()]
    reads = [name for name, one in operations if one.effect == "read" and name.startswith(("get_", "list_", "search_"))]
    assert reads and [name for name in reads if decide(reading, f"s.{name}").tier != "auto"] == []


def test_a_policy_can_be_for_some_agents_only():
    policies = [policy(), policy(name="q", tiers={"deny": ["read"]}, agents=["night-*"])]
    assert [decide(policies, "s.read", agent=name).tier for name in ("night-1", "day")] == ["deny", "auto"]


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.missing == 1", {}),
        ("args.n", {"n": "true"}),
        ("args.n > 5", {"n": "500"}),
        ("args.n > 5", {"n": 2**70}),
        ("in_cidr(args.ip, '10.0.0.0/8')", {"ip": "010.0.0.1"}),
        ("args.items.all(x, x >= 0)", {"items": list(range(200_000))}),
    ],
)
def test_a_condition_that_cannot_be_evaluated_denies(when, arguments):
    verdict = decide([policy(rule("auto", "true", priority=5), rule("auto", when))], "s.read", arguments=arguments)
    assert (verdict.tier, verdict.rule) == ("deny", f"p/auto if {when}")


@pytest.mark.parametrize(
    ("ip", "tier"),
    [
        ("10.1.2.3", "deny"),
        ("::ffff:10.1.2.3", "deny"),
        ("0.0.0.0/0", "deny"),
        ("11.0.0.1", "auto"),
        ("2001:db8::1", "auto"),
    ],
)
def test_in_cidr_sees_through_other_spellings(ip, tier):
    assert decide([policy(rule("deny", "in_cidr(args.ip, '10.0.0.0/8')"))], "s.read", arguments={"ip": ip}).tier == tier


def test_a_range_that_is_only_partly_inside_satisfies_no_rule_that_allows():
    within = [policy(rule("auto", "in_cidr(args.t, '10.0.0.0/8')"))]
    tiers = [decide(within, "s.scan", arguments={"t": t}).tier for t in ("10.1.0.0/16", "0.0.0.0/0", "192.0.2.0/24")]
    assert tiers == ["auto", "deny", "approve"]


@pytest.mark.parametrize(("now", "tier"), [("2026-07-01T20:30:00Z", "deny"), ("2026-01-01T20:30:00Z", "auto")])
def test_the_time_of_day_is_that_of_the_named_zone(now, tier):
    assert (
        decide([policy(rule("deny", "now.getHours('Europe/Berlin') >= 22 // at night"))], "s.read", now=now).tier
        == tier
    )


def test_the_strictest_of_each_term_holds():
    held = rule("approve", approval={"quorum": 2, "group": "sec", "ttl": "2h"})
    terms = decide([policy(held, approval={"ttl": "1h", "requester_may_approve": False})], "s.block").terms
    assert (terms.quorum, terms.groups, terms.seconds, terms.requester_may_approve) == (2, ("sec",), 3600, False)


ENTRIES = st.sampled_from(["read", "block", "ip", "s.*", "*", "t.read_ip", "*_ip"])
CONDITIONS = st.sampled_from([None, "args.n > 1", "args.gone", "confidence < 0.5", "false", "server == 's'"])
RULES = st.builds(rule, st.sampled_from(Tier), CONDITIONS, match=ENTRIES, priority=st.integers(-2, 2))
POLICIES = st.builds(
    lambda rules, tiers: policy(*rules, tiers=tiers),
    st.lists(RULES, max_size=4),
    st.dictionaries(st.sampled_from([tier.value for tier in Tier]), st.lists(ENTRIES, max_size=2)),
)
CALLS = st.fixed_dictionaries(
    {
        "tool": st.sampled_from(["s.read", "s.block_ip", "t.read_ip", "t.other"]),
        "arguments": st.fixed_dictionaries({"n": st.integers(0, 3)}),
        "confidence": st.sampled_from([0.1, 1.0]),
        "destructive": st.booleans(),
    }
)
DENIES = st.one_of(
    st.builds(lambda entry: policy(tiers={"deny": [entry]}), ENTRIES),
    st.builds(lambda one: policy(one | {"tier": "deny"}, tiers={}), RULES),
)


@given(st.lists(POLICIES, max_size=3), DENIES, CALLS, st.integers(0, 3))
def test_adding_a_deny_never_allows_anything(policies, deny, call, place):
    before, after = decide(policies, **call), decide([*policies[:place], deny, *policies[place:]], **call)
    assert after.tier in (before.tier, Tier.DENY)


@given(st.lists(POLICIES, max_size=2), CALLS, st.floats(0, 1), st.floats(0, 1))
def test_no_strictness_or_intent_lowers_a_tier(policies, call, strictness, intent):
    destructive = call.pop("destructive")
    facts, documents = (
        hypothetical_facts(CallScenario(**call), destructive=destructive),
        [Policy(**one) for one in policies],
    )
    plain = Rulebook(documents, 0.75).decide(facts)
    assert (
        Rulebook(documents, strictness).decide(replace(facts, intent=intent)).tier.strictness >= plain.tier.strictness
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://API.example.com:443/api/v1?x=1", True),
        ("https://api.example.com/api", True),
        ("https://api.example.com/api-admin", False),
        ("https://api.example.com/api/../admin", False),
        ("https://api.example.com/api/%2e%2e/admin", False),
        ("https://api.example.com/api/..;/admin", False),
        ("http://api.example.com/api", False),
        ("https://api.example.com:8443/api", False),
        ("https://api.example.com.evil.example/api", False),
        ("https://api.example.com@evil.example/api", False),
        ("https://evil.example\\@api.example.com/api", False),
    ],
)
def test_the_allowlist_takes_scheme_host_port_and_whole_segments(url, expected):
    assert allowed(url, ["https://api.example.com/api/"]) is expected
