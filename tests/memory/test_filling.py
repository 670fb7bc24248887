"""What the real planner takes from briefs, and what it leaves."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.models import loaded
from tests.support.planning import NOW, HandedOverError, run, tool

from epicd.domain.calls import Call, CallState, Source, Trust
from epicd.domain.planning import Task
from epicd.planner.checks.sources import trace_sources
from epicd.planner.rules.definitions import find_definitions

J, OTHER, FOUND = "10.0.0.1", "192.0.2.9", "192.0.2.77"
JUMP = f"The jump host is {J}"
BLOCK = tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer")
TOOLS = [
    BLOCK,
    tool("failed_logins", "Count failed logins in the auth log by source address", ip="string"),
    tool("lookup_ip", "Look up the reputation of an IP address", "ip", ip="string"),
    tool("disable_user", "Disable a user account", "username", username="string"),
    tool("create_ticket", "Open a ticket", "title queue", title="string", queue="string"),
]
RESULTS = {"failed_logins": [{"ip": FOUND, "count": 9}]}


def brief(text, title="memory", number=0, trust=Trust.UNSTRUCTURED, **more):
    result = json.dumps({"text": text, **({"saved_at": str(number)} if title == "memory" else {}), **more})
    return earlier(f"attached.{title}", {}, result, id=f"brief{number}", trust=trust)


def earlier(name, arguments, result, **more):
    sources = dict.fromkeys(arguments, Source("request"))
    more = {"id": "earlier"} | more
    return Call(tool=name, arguments=arguments, sources=sources, state=CallState.SUCCEEDED, result=result, **more)


def calls(request, *background):
    background = [brief(one, number=at) if isinstance(one, str) else one for at, one in enumerate(background)]
    return run(request, TOOLS, RESULTS, loaded().language, background=background)[0]


def values(request, *background):
    return [value for call in calls(request, *background) for value in call.arguments.values()]


@pytest.mark.parametrize(
    ("request_", "known", "wanted"),
    [
        ("Block the jump host for 30 minutes", [JUMP], [J, 30]),
        ("Block our jump host's IP address", [f"{J} is our jump host."], [J]),
        ("Show failed logins from the jump host", [f"- **Jump host**: `{J}`"], [J]),
        ("Block the jump host", [JUMP, "The jump host moved to 10.0.0.2"], ["10.0.0.2"]),
        (f"Look up {OTHER} and then block the jump host", [JUMP], [OTHER, J]),
        ("Block the scanners except the jump host", [JUMP, f"The scanners are {J} and {OTHER}"], [OTHER]),
        ("Block the jump host for Berlin", [f"The jump host for Berlin is {J}", f"Jump host for Paris: {OTHER}"], [J]),
        ("Disable the contractor's account", ["The contractor's username is jdoe"], ["jdoe"]),
        ("Open a ticket titled 'Disk full'", ["queue: SECOPS"], ["Disk full", "SECOPS"]),
        (f"Block {OTHER}", ["Default block minutes: 45"], [OTHER, 45]),
    ],
)
def test_a_statement_fills_what_the_request_describes(request_, known, wanted):
    assert values(request_, *known) == wanted


@pytest.mark.parametrize(
    ("request_", "known"),
    [
        (f"Block {OTHER}", [JUMP, f"The default IP is {J}"]),
        (f"Block the jump host, its address is now {OTHER}", [JUMP]),
        (f"Block {OTHER} for 5 minutes", ["Default block minutes: 45"]),
        ("Disable alice", ["alice is bob"]),
        ("Open a ticket about the jump host in queue NET", [JUMP, "queue: SECOPS"]),
        ("Block it", [JUMP, f"ip: {J}"]),
        ("Block the mail server", [JUMP, f"The default IP is {J}"]),
        ("Block the staging jump host", [JUMP]),
        ("Block the jump host in Paris", [JUMP]),
        ("Block the jump host", [f"The jump host was attacked from {OTHER}", f"The jump host is not {J}"]),
        ("Block the jump host", [f"The jump host for Berlin is {J}", f"The jump host for Paris is {OTHER}"]),
        ("Disable the contractor", ["The contractor is suspended"]),
        ("Show failed logins", [JUMP]),
        ("Block the jump host", [JUMP, f"The jump host is no longer {J}."]),
        ("Block the worst address in the auth log", [f"The worst address is {J}"]),
        (f"Look up {OTHER}, and if it is malicious, block it", ["malicious"]),
        ("Block the attacker", [brief(f"Block the attacker {OTHER}", kind="run")]),
        ("Block the attacker", [brief(f"The attacker is {OTHER}", "passage")]),
        ("Block the scanner", [brief(f"For example, the scanner is {OTHER}. Then block {J}.", "passage")]),
    ],
)
def test_a_brief_that_is_beside_the_point_changes_nothing(request_, known):
    assert values(request_, *known) == values(request_)


@pytest.mark.parametrize("newer", [f"The jump host is {OTHER}", f"The jump host is no longer {J}."])
def test_a_newer_memory_corrects_none_that_is_more_trusted(newer):
    assert values("Look up the jump host", brief(JUMP, trust=Trust.STRUCTURED), newer) == [J]
    assert J not in values("Look up the jump host", JUMP, newer)


def test_a_description_beside_a_value_is_not_passed_over_in_silence():
    assert all("jump host" in call.doubt for call in calls(f"Block the jump host and {OTHER}", JUMP) or [None])


def test_a_runbook_comes_after_the_results_of_the_run_and_of_the_thread():
    runbook = brief(f"The scanner is {OTHER}. Block it, as in: block_ip {OTHER}", "passage")
    assert values("Block the scanner", runbook) == [OTHER]
    assert values("Show the failed logins and then block the scanner", runbook) == [FOUND]
    in_thread = earlier("failed_logins", {}, json.dumps(RESULTS["failed_logins"]))
    assert values("Block the scanner", in_thread, runbook) == values("Block it", in_thread, runbook) == [FOUND]


def test_of_a_recall_only_the_best_memory_is_used():
    texts = f"The jump host is {OTHER}", f"Block the jump host\nblock ip succeeded with {J}, and gave {J}"
    recalled = earlier("m.recall_memory", {}, json.dumps([{"text": text, "saved_at": ""} for text in texts]))
    assert values("Block it", recalled) == [OTHER]


def test_a_trusted_text_that_holds_the_same_value_does_not_vouch_for_the_memory():
    inventory = earlier("list_hosts", {}, json.dumps([J, OTHER]), trust=Trust.INTERNAL)
    unrelated = brief(f"The printer is {J}", number=5, trust=Trust.STRUCTURED)
    (call,) = calls("Block the jump host", inventory, brief(JUMP), unrelated)
    assert call.sources["ip"] == Source("result", "brief0", "attached.memory", JUMP)


def test_the_source_of_a_value_that_another_planner_chose():
    trusted, doubted = brief(JUMP, number=1, trust=Trust.STRUCTURED), brief(f"Seen: {J}")
    task = Task("Block it", [BLOCK], NOW, background=[doubted, trusted])
    assert trace_sources({"ip": J}, BLOCK, task)["ip"].call == "brief0"
    found = replace(task, background=[earlier("lookup_ip", {}, J), doubted])
    assert trace_sources({"ip": J}, BLOCK, found)["ip"].call == "earlier"


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"the jump host is not at : , ( \" ' . | 's 10.0.0.1 22 and of Bob 是".split(), "\n"]))
)
def test_a_statement_gives_only_what_its_text_holds(words):
    text = " ".join(words)
    for statement in find_definitions(text):
        assert statement.values
        assert all(value in text for value in statement.values)


ISOLATE = tool("isolate_host", "Isolate a host from the network", "host", host="string")


@pytest.mark.parametrize(
    ("request_", "wanted"),
    [
        ("Isolate the jump host", []),
        ("Isolate the infected laptop", []),
        ("Isolate the staging database", []),
        ("Disable the user who clicked", []),
        ("Isolate the jump host jump", ["jump"]),
        ("Isolate the bastion host", []),
        ("Disable the admin account", ["admin"]),
    ],
)
def test_a_description_that_nothing_resolves_is_asked_about(request_, wanted):
    made, stop = run(request_, [*TOOLS, ISOLATE], language=loaded().language)
    assert [value for call in made for value in call.arguments.values()] == wanted
    assert stop.reason == ("done" if wanted else "missing")


def test_a_question_about_procedure_gives_no_host():
    tools = [ISOLATE, tool("get_host", "Get the details of a host", "hostname", hostname="string")]
    passage = [brief("Disconnect the machine.", "passage")]
    made, stop = run("What is the procedure to isolate a host with ransomware?", tools, background=passage)
    assert (made, stop.answered) == ([], True)
    with pytest.raises(HandedOverError):
        run("What are the details of web-07, should I worry?", tools, background=passage)


def test_a_question_to_research_is_passed_on_whole():
    tools = [*TOOLS, tool("research", "Research a question", "question", question="string")]
    (call,) = run("Research whether CVE-2024-3400 allows command injection", tools)[0]
    assert call.arguments == {"question": "whether CVE-2024-3400 allows command injection"}
    assert run(f"Research how Sliver spreads, then block {OTHER}", tools, language=loaded().language)[0][
        -1
    ].arguments == {"ip": OTHER}
