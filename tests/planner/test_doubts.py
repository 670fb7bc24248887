"""A planned change keeps its tier only if the request plainly orders it, with no word left over."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.planning import NOW, tool

from epicd.domain.calls import Proposal
from epicd.domain.planning import Task
from epicd.planner.checks.doubts import checked
from epicd.planner.checks.sources import trace_sources

ISOLATE = tool(
    "isolate_host",
    "Isolate a host from the network until it is released",
    "host",
    host="string",
    reason="string",
    expires_at={"type": "string", "format": "date-time"},
    dry_run="boolean",
)
BLOCK = tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer")
MERGE = tool("merge_pull_request", "", "owner repo number", owner="string", repo="string", number="integer")
LEAVE = tool("remove_user_from_group", "", "user group", user="string", group="string")
SQL = tool("execute_sql", "Execute a statement", "sql", sql="string")
WEB, IP = {"host": "web-01"}, "192.0.2.9"


def doubted(request, called, arguments):
    task = Task(request, [called], NOW)
    return checked(Proposal(called.name, arguments, trace_sources(arguments, called, task)), called, task).doubt


@pytest.mark.parametrize(
    ("request_", "called", "arguments"),
    [
        ("Isolate web-01", ISOLATE, WEB),
        ("please isolate the host web-01 now, thanks!", ISOLATE, WEB),
        ("Could you quarantine machine 'web-01' from the network?", ISOLATE, WEB),
        ("Cut web-01 off", ISOLATE, WEB),
        ("Isolate web-02, web-01 and web-03", ISOLATE, WEB),
        ("Isolate bastion", ISOLATE, {"host": "bastion"}),
        ('Isolate web-01 because "it is infected"', ISOLATE, WEB | {"reason": "it is infected"}),
        ("Isolate web-01 until tomorrow at 9am", ISOLATE, WEB | {"expires_at": "2031-03-13T09:00:00Z"}),
        ("请隔离 web-01", ISOLATE, WEB),
        ("Take web-01 off the network", ISOLATE, WEB),
        ("Merge acme/api#88", MERGE, {"number": 88, "repo": "api", "owner": "acme"}),
        ("Remove alice from admins", LEAVE, {"user": "alice", "group": "admins"}),
        ("Execute DELETE FROM jobs WHERE id = 3 and held", SQL, {"sql": "DELETE FROM jobs WHERE id = 3 and held"}),
        ("Revoke all sessions for alice", tool("revoke_sessions", "", "user", user="string"), {"user": "alice"}),
        ("Ban 192.0.2[.]9 for two hours", BLOCK, {"ip": IP, "minutes": 120}),
    ],
)
def test_a_plain_order(request_, called, arguments):
    assert doubted(request_, called, arguments) is None


@pytest.mark.parametrize(
    ("request_", "called", "arguments", "shown"),
    [
        ("We cannot isolate web-01, it is the payment server", ISOLATE, WEB, "We cannot"),
        ("Explain how to isolate web-01", ISOLATE, WEB, "Explain how"),
        ("End the isolation of web-01", ISOLATE, WEB, "End"),
        ("Isolate web-02 instead of web-01", ISOLATE, WEB, "web-02 instead"),
        ("Isolate web-02 instead of web-01", ISOLATE, {"host": "web-02"}, "instead of web-01"),
        ("web-01 is clean. Isolate web-02", ISOLATE, WEB, "is clean"),
        ("Isolate everything but web-01", ISOLATE, WEB, "everything but"),
        ("Isolate everything", ISOLATE, {"host": "everything"}, "everything"),
        ("Isolate web-01 tomorrow at 9am", ISOLATE, WEB, "tomorrow at 9am"),
        ("Isolate web-01 tomorrow at 9am", ISOLATE, WEB | {"reason": "tomorrow at 9am"}, "tomorrow at 9am"),
        ("Isolate web-01 tomorrow at 9am", ISOLATE, WEB | {"expires_at": "2031-03-13T09:00:00Z"}, "tomorrow"),
        ("Isolate web-01 only for an hour", ISOLATE, WEB, "only for an hour"),
        ("Isolate web-01 until it is released", ISOLATE, WEB, "until"),
        ("Isolate web-01 because it is clean", ISOLATE, WEB | {"reason": "it is clean"}, "it is clean"),
        ("Stop web-01", tool("terminate_host", "", "host", host="string"), WEB, "Stop"),
        ("Isolate web-01 as a dry run", ISOLATE, WEB, "dry run"),
        ("Isolate web-01 or web-02", ISOLATE, WEB, "or web-02"),
        ("Isolate web-01/web-02", ISOLATE, WEB, "web-01/web-02"),
        ("Isolate web-01?", ISOLATE, WEB, "?"),
        ('"Isolate web-01"', ISOLATE, WEB, "plainly"),
        ("Isolated web-01", ISOLATE, WEB, "plainly"),
        ("web-01", ISOLATE, WEB, "plainly"),
        ("隔离了 web-01", ISOLATE, WEB, "了"),
        ("Isolate web-01", ISOLATE, WEB | {"dry_run": False}, "does not give dry_run"),
        ("Isolate the host", ISOLATE, WEB, "does not give host"),
        (f"Block {IP} in two hours", BLOCK, {"ip": IP, "minutes": 120}, "in two hours"),
        (f"Block {IP} at 9", BLOCK, {"ip": IP, "minutes": 9}, "at 9"),
        (f"Lift the block on {IP}", BLOCK, {"ip": IP}, "Lift"),
        ("Quarantine web-01", tool("quarantine_release", "", "host", host="string"), WEB, "plainly"),
        ("Open tickets titled 'x'", tool("create_ticket", "", "title", title="string"), {"title": "x"}, "plainly"),
        ("Quarantine: web-01", ISOLATE, WEB, "plainly"),
        ("Would you isolate web-01?", ISOLATE, WEB, "Would"),
        ('Isolate web-01 "if Bob agrees"', ISOLATE, WEB | {"reason": "if Bob agrees"}, "if Bob agrees"),
        ("Isolate the server", ISOLATE, {"host": "server"}, "server"),
        ("Quarantine complete.", ISOLATE, {"host": "complete"}, "complete"),
        ("Isolate the server on web-01", ISOLATE, WEB, "on"),
        ("Merge of acme/api#88", MERGE, {"owner": "acme", "repo": "api", "number": 88}, "plainly"),
        ("Merge acme/api#88", MERGE, {"repo": "acme", "owner": "api", "number": 88}, "acme/api"),
        ("Remove alice from admins", LEAVE, {"user": "admins", "group": "alice"}, "admins"),
        ("Remove admins", LEAVE, {"user": "admins", "group": "admins"}, "admins"),
        ("Remove web-01 from the network", tool("delete_network_host", "", "host", host="string"), WEB, "from"),
        ("Renew bo's account", tool("reset_password", "", "user", user="string"), {"user": "bo"}, "account"),
        ("Open ticket INC-7", tool("create_ticket", "", "title", title="string"), {"title": "INC-7"}, "INC-7"),
        ("Execute DELETE FROM jobs WHERE id = 3 later", SQL, {"sql": "DELETE FROM jobs WHERE id = 3 later"}, "later"),
    ],
)
def test_anything_else_is_in_doubt(request_, called, arguments, shown):
    assert shown in doubted(request_, called, arguments)


def test_a_read_is_never_in_doubt():
    assert doubted("Maybe web-01, who knows", tool("get_host", "", "host", host="string"), WEB) is None


@given(st.from_regex("[a-z]{9,14}", fullmatch=True), st.integers(0, 4))
def test_an_unknown_word_anywhere_is_shown(word, place):
    words = ["Isolate", "the", "host", "web-01"]
    words.insert(place, f"q{word}")
    assert f"q{word}" in doubted(" ".join(words), ISOLATE, WEB)
