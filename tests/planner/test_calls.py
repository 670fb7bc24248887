"""One request, one call, by the quick path."""

from dataclasses import replace

import pytest
from tests.support.planning import HandedOverError, made, run, tool

from epicd.domain.errors import InvalidError
from epicd.domain.planning import Example

TOOLS = (
    tool("block_ip", "Block an address at the firewall", "ip", ip="string", minutes="integer"),
    tool("unblock_ip", "Remove an address from the firewall's block list", "ip", ip="string"),
    tool("lock_account", "Stop a user from signing in", "username", username="string"),
    tool("end_process", "End a process", "pid", pid="integer"),
    tool("file_ticket", "File a ticket", "title", title="string", priority={"enum": ["low", "high"]}),
    tool("local_time", "Tell the time in a time zone", "timezone", timezone="string"),
)


@pytest.mark.parametrize(
    ("request_", "name", "arguments"),
    [
        ("Ban 192.0.2.9 for three hours", "block_ip", {"ip": "192.0.2.9", "minutes": 180}),
        ("Lift the block on 192.0.2.9", "unblock_ip", {"ip": "192.0.2.9"}),
        ("Please suspend the account of vnovak", "lock_account", {"username": "vnovak"}),
        (
            "Open a high priority ticket: 'Block 192.0.2.9'",
            "file_ticket",
            {"title": "Block 192.0.2.9", "priority": "high"},
        ),
        ("What time is it in Lima?", "local_time", {"timezone": "America/Lima"}),
        ("请封禁 192.0.2.9 三十分钟", "block_ip", {"ip": "192.0.2.9", "minutes": 30}),
        ("Don't forget to block 192.0.2.9", "block_ip", {"ip": "192.0.2.9"}),
    ],
)
def test_a_plain_request(request_, name, arguments):
    (call,), stop = run(request_, TOOLS)
    assert (call.tool, call.arguments, stop.reason) == (name, arguments, "done")
    assert {source.kind for source in call.sources.values()} == {"request"}
    assert 0.3 < call.confidence <= 1


@pytest.mark.parametrize(
    "request_",
    [
        "",
        "Do not block 192.0.2.9",
        "192.0.2.9 must not be blocked",
        "We decided not to block 192.0.2.9",
        "Never lock vnovak's account",
        "不要封禁 192.0.2.9",
        "192.0.2.9",
    ],
)
def test_no_call_where_none_is_asked_for(request_):
    calls, stop = run(request_, TOOLS)
    assert (calls, stop.reason) == ([], "declined")


@pytest.mark.parametrize(
    ("request_", "name"), [("Block that address", "ip"), ("End the process", "pid"), ("Lock the account", "username")]
)
def test_a_missing_value_is_asked_for(request_, name):
    calls, stop = run(request_, TOOLS)
    assert (calls, stop.reason) == ([], "missing")
    assert f"needs {name}" in stop.message and stop.message.endswith("?")


@pytest.mark.parametrize(
    "request_",
    [
        "Recommend a film for tonight",
        "Can we get 192.0.2.9 blocked?",
        "Block 192.0.2.9, it failed 90 logins in 5 minutes",
        "Why did you block 192.0.2.9?",
        "Re-enable the account of vnovak",
        "Restart process 4242",
        "Block 192.0.2.9 instead of 192.0.2.1",
    ],
)
def test_a_request_with_a_word_left_over_is_for_the_model(request_):
    with pytest.raises(HandedOverError):
        run(request_, TOOLS)


def test_examples_teach_a_wording_and_a_constant():
    examples = (Example("give 192.0.2.1 a time-out", "block_ip", {"ip": "192.0.2.1", "minutes": 15}),)
    taught = [("block_ip", {"ip": "192.0.2.77", "minutes": 15})]
    with pytest.raises(HandedOverError):
        made("give 192.0.2.77 a time-out", TOOLS)
    (call,), _ = run("give 192.0.2.77 a time-out", TOOLS, examples=examples)
    assert ([(call.tool, call.arguments)], call.sources["minutes"].kind) == (taught, "config")
    assert made("Block 192.0.2.77 for 2 hours", TOOLS, examples=examples)[0][1]["minutes"] == 120


def with_schema(**schema):
    return [replace(tool("add_rule", "Add a firewall rule"), schema={"type": "object", **schema})]


def test_references_alternatives_and_nesting():
    target = {"properties": {"ip": {"type": "string"}, "port": {"type": "integer"}}, "required": ["ip"]}
    tools = with_schema(
        properties={
            "target": {"$ref": "#/$defs/Target"},
            "action": {"oneOf": [{"const": "accept"}, {"const": "reject"}]},
            "hours": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None},
            "owner": {"properties": {"email": {"type": "string", "format": "email"}}, "required": ["email"]},
            "options": {"type": "object", "properties": {"verbose": {"type": "boolean"}}},
        },
        required=["target", "action", "options"],
        **{"$defs": {"Target": {"allOf": [target]}}},
    )
    assert made("Add a rule to reject 192.0.2.9 on port 8080 for two days", tools) == [
        ("add_rule", {"target": {"ip": "192.0.2.9", "port": 8080}, "action": "reject", "hours": 48, "options": {}})
    ]


@pytest.mark.parametrize(("value", "key"), [("192.0.2.9", "ip"), ("0a:1b:2c:3d:4e:5f", "mac_address")])
def test_the_alternative_that_the_request_can_fill(value, key):
    options = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("ip", "mac_address")]
    tools = with_schema(properties={"match": {"anyOf": options}}, required=["match"])
    assert made(f"Add a firewall rule for {value}", tools) == [("add_rule", {"match": {key: value}})]


def test_a_value_that_the_schema_refuses_is_not_sent():
    tools = with_schema(properties={"port": {"type": "integer", "maximum": 65535}}, required=["port"])
    with pytest.raises(HandedOverError):
        run("Add a firewall rule for port 70000", tools)


@pytest.mark.parametrize("reference", ["#/$defs/absent", "other.json#/a", "#/properties/ip"])
def test_a_schema_that_cannot_be_followed_is_an_error(reference):
    with pytest.raises(InvalidError, match="cannot plan with the schema of add_rule"):
        run("Add a firewall rule for 192.0.2.9", with_schema(properties={"ip": {"$ref": reference}}, required=["ip"]))


def test_a_request_beyond_any_context_is_an_error():
    with pytest.raises(InvalidError, match="context"):
        run("Block 192.0.2.9. " + "word " * 50_000, TOOLS)


def test_a_day_and_a_time_of_day_are_one_moment():
    moment = {"type": "string", "description": "The start datetime of the event."}
    event = tool("create_event", "Create an event in the calendar.", "title start", title="string", start=moment)
    ((_, arguments),) = made('Create the event "Patch review" on Monday at 10am', [event])
    assert arguments["start"].startswith("2031-03-17T10:00")
