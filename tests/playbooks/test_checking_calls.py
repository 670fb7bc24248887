"""A playbook's tools and arguments are checked before any run."""

import json

import pytest
from tests.playbooks.books import call, made
from tests.support.daemon import epicctl, eventually
from tests.support.documents import agent, loaded, policy

from epicd.config.faults import ConfigError

CONFIG = """kind: Agent
name: a
tools: ["*"]
arguments: {"fw.list_*": {tenant: blue}}
steps:
  - %s
---
kind: Server
name: fw
adapter: own
url: https://fw.example.com
arguments: {site: hq}
---
{kind: Server, name: work, builtin: [files], undo: {%s}}
---
{kind: Server, name: mcp, command: [x]}
---
{kind: Server, name: host, commands: {get_uptime: {description: One., effect: read, run: [uptime]}}}
---
kind: Adapter
name: own
operations:
  block_ip:
    description: Blocks.
    effect: write
    parameters:
      address: {description: One., required: true}
      site: {description: One., required: true}
      hours: {description: One., type: integer, maximum: 24}
      side: {description: One., enum: [in, out]}
    steps: [{request: POST /, json: "{{ args }}"}]
  list_rules:
    description: Lists.
    effect: read
    parameters: {tenant: {description: One., required: true}}
    steps: [{request: GET /, query: {tenant: "{{ args.tenant }}"}}]
"""
BLOCK = "{call: fw.block_ip, with: {address: a, %s}}"


@pytest.mark.parametrize(
    ("step", "inverse", "said"),
    [
        ("{call: fw.blok_ip}", "", 'no tool "blok_ip"; did you mean "block_ip"?'),
        ("{call: fw.reboot}", "", "it has block_ip, list_rules"),
        ("{call: fw.block_ip, with: {adress: a}}", "", 'no argument "adress"; did you mean "address"?'),
        ("{call: fw.block_ip}", "", 'needs the argument "address"'),
        (BLOCK % "colour: red", "", "it takes address, site, hours, side"),
        (BLOCK % "hours: 25", "", "greater than the maximum"),
        (BLOCK % "hours: '1'", "", "not of type 'integer'"),
        (BLOCK % "hours: '{{ 1 }}h'", "", "not of type 'integer'"),
        (BLOCK % "side: both", "", "is not one of"),
        ("{call: mcp.any, undo: {call: fw.unblock_ip}}", "", 'no tool "unblock_ip"'),
        ("{call: mcp.any, undo: {call: fw.block_ip}}", "", 'needs the argument "address"'),
        ("{parallel: [{wait: 1s, on_error: [{call: work.read_fil}]}]}", "", 'did you mean "read_file"?'),
        ("{call: work.read_file, with: {pth: a}}", "", 'did you mean "path"?'),
        ("{call: host.get_uptme}", "", 'did you mean "get_uptime"?'),
        ("{call: host.get_uptime, with: {long: true}}", "", "it takes none"),
        ("", "writ_file: {call: delete_file}", 'did you mean "write_file"?'),
        ("", "write_file: {call: delet_file}", 'did you mean "delete_file"?'),
        ("", "write_file: {call: delete_file, with: {pth: '{{ args.path }}'}}", 'did you mean "path"?'),
    ],
)
def test_a_call_that_cannot_succeed_is_one_fault_at_its_line(step, inverse, said):
    with pytest.raises(ConfigError) as raised:
        loaded(CONFIG % (step or "{wait: 1s}", inverse))
    assert [(one.line, said in one.message) for one in raised.value.faults] == [(6 if step else 14, True)], raised.value


@pytest.mark.parametrize(
    "step",
    [
        BLOCK % "hours: '{{ event.hours }}', side: '{{ event.a }}{{ event.b }}'",
        "{call: fw.list_rules}",
        "{call: work.read_file, with: {path: a}}",
        "{call: mcp.anything, with: {at: all}}",
        "{call: undefined.tool}",
    ],
)
def test_a_call_that_may_succeed_loads(step):
    assert loaded(CONFIG % (step, "write_file: {call: delete_file}")).agents["a"].steps


def test_listed_tools_refuse_a_new_mistake_and_never_a_start_or_another_edit(daemon):
    d = daemon
    schema = {"type": "object", "properties": {"address": {"type": "string"}, "hours": {}}, "required": ["address"]}
    tools = [{"name": "get_ip", "inputSchema": schema}]
    server, old = d.wire(tools=tools), agent("old", steps=[call("gone")])
    d.write(server, old, policy()).start()
    assert 'in Agent "old", the server "s" has no tool "gone"' in d.log
    assert any('no tool "gone"' in one["text"] for one in d.get("/v1/doctor"))

    def refusal(*steps, server=server):
        d.write(server, old, policy(), agent(steps=list(steps)))
        return d.http.post("/v1/reload").json().get("error")

    assert refusal(call("get_ip", address="a", huors=1)) is None
    assert made(d.run("")) == [("get_ip", "succeeded")]
    checked = json.loads(d.ctl("check", d.config, "--json").stdout)
    assert [one["message"][-21:] for one in checked["warnings"]] == ['did you mean "hours"?']
    assert (["gone" in one["message"] for one in checked["faults"]], checked["unchecked_servers"]) == ([True], [])
    alone = epicctl("--socket", d.folder / "absent", "check", d.config)
    assert (alone.returncode, "Calls to s are checked once" in alone.stderr) == (0, True)

    said = refusal(call("get_ip", adress="a"))["message"]
    assert (said.startswith("main.d/main.yaml:"), said.endswith('did you mean "address"?')) == (True, True)
    assert "gone" not in said
    assert refusal(call("get_new"), server=server | {"env": {"VERSION": "2"}}) is None
    eventually(lambda: 'no tool "get_new"' in d.log)


def test_a_refused_reload_is_applied_once_the_server_lists_the_tool(daemon):
    d = daemon
    server = d.wire(tools=["get"], health_every="100ms")
    d.write(server, policy()).start().write(server, policy(), agent(steps=[call("get_new")]))
    eventually(lambda: 'no tool "get_new"' in (d.get("/v1/status")["config"]["error"] or ""))
    d.rewire("s", ["get", "get_new"])
    eventually(lambda: d.get("/v1/status")["config"]["error"] is None)
    assert made(d.run("")) == [("get_new", "succeeded")]
