"""`epicctl test`: what a case can say, and that each kind of expectation can fail."""

import json
import os
from pathlib import Path

import pytest
from tests.docs.pages import blocks
from tests.support.daemon import epicctl
from tests.support.documents import loaded
from tests.support.web import Web

from epicd.config.faults import ConfigError
from epicd.config.files import ConfigFiles
from epicd.config.offline import load_offline
from epicd.daemon.rehearsal.suites import run_suites

BLOCK = """
kind: Agent
name: timed-block
tools: ["intel.*", "firewall.*", "chat.*"]
triggers:
  - {name: alerts, webhook: {token: "${UNSET_TOKEN}"}}
steps:
  - parallel:
      - {id: score, call: intel.get_score, with: {ip: "{{ event.ip }}"}, retry: 3, timeout: 5s}
      - {id: owner, call: intel.get_owner, with: {ip: "{{ event.ip }}"}, optional: true}
  - {id: bad, set: "steps.score.value > 80"}
  - when: steps.bad
    steps:
      - call: firewall.block_ip
        with: {ip: "{{ event.ip }}"}
        undo: {call: firewall.unblock_ip, with: {ip: "{{ event.ip }}"}, after: 1h}
        on_error:
          - {call: chat.post, with: {text: "Not blocked: {{ error.reason }}"}}
  - wait: 10m
  - {id: ticket, playbook: open-ticket, with: {ip: "{{ event.ip }}"}}
output: steps.bad
---
{kind: Agent, name: open-ticket, tools: ["tickets.*"], steps: [{call: tickets.open, with: {ip: "{{ event.ip }}"}}]}
---
kind: Policy
name: p
tiers: {auto: [get, "chat.*", "tickets.*", "state.*", "slow.*", "host.*"]}
rules:
  - {name: ours, match: firewall.block_ip, when: 'in_cidr(args.ip, "10.0.0.0/8")', tier: deny}
  - {name: two, match: "firewall.*", tier: approve, approval: {quorum: 2, group: net, reason_required: true, ttl: 2h}}
  - {name: not-bob, when: 'caller.user == "bob"', tier: deny}
---
{kind: Server, name: state, builtin: state}
---
{kind: Server, name: slow, command: [x], rate: 1/m}
---
kind: Server
name: host
commands:
  get_route:
    {description: One., effect: read, parameters: {ip: {description: One., format: ip}}, run: [ip, "{{ args.ip }}"]}
"""
BAD = "event: {ip: 203.0.113.9}, results: {intel.get_score: {value: 95}}"
LOOP = "[{id: r, for_each: '[1, 2, 3]', call: intel.get, with: {n: '{{ item }}'}}], output: steps.r"
COUNT = "[{id: n, call: state.increment_key, with: {key: '{{ event }}', ttl: 1h}}], output: steps.n.value"
ASK = "[{id: t, ask: 'Open a ticket for {{ event }}'}], output: steps.t"


def report(case, steps=None, suite=""):
    agent = f"{{kind: Agent, name: own, tools: ['*'], steps: {steps}}}" if steps else ""
    head = f"kind: PlaybookTest\nname: t\nagent: {'own' if steps else 'timed-block'}\n{suite}\ncases:\n"
    contents = {"a.d/a.yaml": f"{BLOCK}---\n{agent}".encode(), "t.d/t.yaml": f"{head}  - {{name: c, {case}}}".encode()}
    (one,) = run_suites(load_offline(ConfigFiles(Path("/nowhere"), contents, ())))
    return one


@pytest.mark.parametrize(
    ("case", "steps"),
    [
        (
            f"{BAD}, state: completed, output: true, never: [chat.post], expect: [{{tool: intel.get_score, at: 0s}}, "
            "{tool: firewall.block_ip, tier: approve}, {tool: tickets.open, at: 10m}, {tool: 'firewall.un*', at: 1h}]",
            None,
        ),
        (
            f"{BAD}, approvals: [{{answer: deny, after: 3m, reason: ours}}], never: ['firewall.*'], expect: ["
            "{tool: firewall.block_ip, state: denied, at: 3m}, "
            "{tool: chat.post, arguments: {text: 'Not blocked: approver-1 denied it: ours'}}]",
            None,
        ),
        (f"{BAD}, approvals: [{{after: 3h}}], expect: [{{tool: firewall.block_ip, state: expired, at: 2h}}]", None),
        (
            "event: {ip: 10.1.1.1}, results: {intel.get_score: {value: 95}}, "
            "expect: [{tool: firewall.block_ip, tier: deny}, chat.post]",
            None,
        ),
        (
            f"{BAD}, mocks: [{{tool: intel.get_score, outage: timeout, times: 2}}], "
            "expect: [{tool: firewall.block_ip, at: {min: 10s, max: 13s}}]",
            None,
        ),
        (f"{BAD}, mocks: [{{tool: intel.get_score, error: no}}], state: failed, never: ['firewall.*']", None),
        (
            f"{BAD}, earlier: [{{ago: 30m, event: {{ip: 203.0.113.9}}}}], "
            "expect: [{tool: firewall.block_ip, at: 0s}, {tool: firewall.unblock_ip, at: 1h}]",
            None,
        ),
        ("mocks: [{tool: chat.post, outage: timeout}], state: waiting", "[{call: chat.post}]"),
        (
            "mocks: [{tool: chat.post, outage: down}], expect: [{tool: chat.post, state: failed, at: 10m}]",
            "[{call: chat.post}]",
        ),
        ("approvals: none, state: expired, never: ['*'], output: null", "[{call: firewall.flush}]"),
        ("mocks: [{tool: intel.get, sequence: [a, null]}], output: [a, null, null]", LOOP),
        (
            "mocks: [{tool: '*', arguments: {n: 2}, result: null}], results: {intel.get: []}, output: [[], null, []]",
            LOOP,
        ),
        ("ordered: false, expect: [intel.get, {tool: intel.get, arguments: {n: 1}}, intel.get]", LOOP),
        ("expect: [{tool: slow.put, at: {min: 119s, max: 2m}}]", "[{for_each: '[1, 2, 3]', call: slow.put}]"),
        ("expect: [{tool: chat.unpin, at: 400d}]", "[{call: chat.pin, undo: {call: chat.unpin, after: 400d}}]"),
        ("now: 2027-05-01T23:00:00+02:00, output: '2027-05-01T21:00:00.000000Z'", "[{wait: 1d}], output: now"),
        ("caller: {user: bob}, expect: [{tool: chat.post, tier: deny}]", "[{call: chat.post}]"),
        ("event: a, earlier: [{ago: 2h, event: a}, {ago: 5m, event: a}, {ago: 1m, event: b}], output: 2", COUNT),
        ("event: a, results: {state.increment_key: {value: 9}}, output: 9", COUNT),
        ("event: nonsense, state: failed, never: ['*']", "[{call: host.get_route, with: {ip: '{{ event }}'}}]"),
        (
            "event: h1, asks: [{request: '*h1', calls: [{tool: tickets.new}]}], results: {tickets.new: 7}, output: 7",
            ASK,
        ),
        (
            "mocks: [{tool: a.get, result: 1, note: partial}], output: partial",
            "[{id: r, call: a.get}], output: notes.r",
        ),
        ("asks: [{error: no tool fits}], state: failed", ASK),
        (
            "event: {p: hunter2-hunter2}, "
            "expect: [{tool: chat.login, arguments: {to: '${UNSET}', password: hunter2-hunter2}}]",
            "[{call: chat.login, with: {to: '${UNSET}', password: '{{ event.p }}'}}]",
        ),
    ],
)
def test_a_case_that_holds(case, steps):
    assert report(case, steps).failures == []


@pytest.mark.parametrize(
    ("case", "steps", "said"),
    [
        (f"{BAD}, expect: [{{tool: firewall.block_ip, arguments: {{ip: x}}}}]", None, 'made firewall.block_ip ip="203'),
        (f"{BAD}, expect: [firewall.unblock_ip, firewall.block_ip]", None, "came too early"),
        (f"{BAD}, expect: [{{tool: firewall.unblock_ip, at: 2h}}]", None, "at 2h, but it made firewall.unblock_ip"),
        (f"{BAD}, approvals: deny, expect: [firewall.block_ip]", None, "[approve] denied: approver-1 denied it"),
        ("expect: [{tool: intel.get, tier: approve}]", LOOP, "[approve], but it made intel.get n=1 at 0s [auto]"),
        ("expect: [{tool: intel.get, arguments: {n: true}}]", LOOP, "expected intel.get n=true"),
        ("ordered: false, expect: [intel.get, intel.get, intel.get, intel.get]", LOOP, "met another expectation"),
        ("expect: [chat.post]", LOOP, "it made no such call"),
        ("never: [{tool: 'intel.*', arguments: {n: 3}}]", LOOP, "expected no intel.* n=3, but it made"),
        ("output: []", LOOP, "expected the output [], but it is [null, null, null]"),
        ("state: failed", LOOP, "to be failed, but it is completed"),
        ("event: {ip: a}", None, 'to be completed, but it is failed: step "bad" could not be evaluated'),
    ],
)
def test_a_case_that_fails_says_where_and_why(case, steps, said):
    (failure,) = report(case, steps).failures
    assert (failure.file, failure.line, said in failure.message) == ("t.d/t.yaml", 6, True), failure


def test_a_tool_that_is_marked_destructive_is_held():
    case = "approvals: deny, never: ['*']"
    assert report(case, "[{call: chat.purge}]", "destructive: [chat.purge]").failures == []
    assert report(case, "[{call: chat.purge}]").failures


@pytest.mark.parametrize(
    ("case", "steps", "said"),
    [
        ("never: [intel.gte]", LOOP, 'no step calls intel.gte; did you mean "intel.get"?'),
        ("event: h1", ASK, 'the ask "Open a ticket for h1" made no call'),
        ("expect: []", LOOP, "holds for any run"),
        ("never: ['*']", "[{id: x, set: event.absent}]", "the run is failed"),
    ],
)
def test_a_case_that_tests_less_than_it_seems_to_gets_a_warning(case, steps, said):
    found = report(case, steps)
    assert (found.failures, [said in one.message for one in found.warnings]) == ([], [True]), found.warnings


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("agent: bok, cases: [{name: c}]", 'did you mean "book"'),
        ("agent: plain, cases: [{name: c}]", "has no steps"),
        ("agent: book, cases: [{name: c, expects: []}]", 'did you mean "expect"'),
        ("agent: book, cases: [{name: c, mocks: [{tool: a.b}]}]", "give one of result"),
        ("agent: book, cases: [{name: c, approvals: maybe}]", 'must be "approve"'),
        ("agent: book, cases: [{name: c, results: {get: 1}}]", "is not one tool"),
        ("agent: book, cases: [{name: c, expect: [{tool: a.b, at: soon}]}]", "not a duration"),
    ],
)
def test_a_malformed_test_is_a_fault(rest, said):
    agents = "{kind: Agent, name: book, steps: [{wait: 1s}]}\n---\n{kind: Agent, name: plain}\n---\n"
    with pytest.raises(ConfigError) as raised:
        loaded(f"{agents}{{kind: PlaybookTest, name: t, {rest}}}")
    assert [(one.line, said in one.message) for one in raised.value.faults] == [(5, True)], raised.value


OUTSIDE = """
kind: Runtime
cluster: {name: n1, database: "${UNSET_DATABASE}"}
audit: {checkpoints: checkpoints.jsonl, signing_key: absent.pem}
notifications: [{name: chat, webhook: "${WEB}"}]
---
{kind: Server, name: intel, url: "${WEB}", auth: {type: bearer, token: "${vault:secret/data/a#b}"}, timeout: "${UNSET}"}
---
{kind: Server, name: firewall, command: [touch, started], arguments: {key: "${vault:secret/data/a#b}"}}
---
{kind: Server, name: chat, url: "${UNSET_URL}", auth: {type: bearer, token: "${credential:chat}"}}
---
{kind: Server, name: splunk, adapter: splunk, url: "${UNSET_URL}", credentials: {token: "${file:absent}"}, ca: absent}
---
{kind: Server, name: mail, builtin: [mail], mail: {host: "${UNSET}", from: "${UNSET}", recipients: "${UNSET}"}}
---
{kind: Agent, name: writer, generator: {provider: openai, model: m, base_url: "${WEB}", api_key: "${UNSET_KEY}"}}
---
{kind: PolicyTest, name: tiers, cases: [{name: a block is held, tool: firewall.block_ip, expect: approve}]}
"""


def test_the_manuals_example_runs_with_no_secrets_and_touches_nothing(tmp_path):
    example = blocks("yaml", pages=["docs/how-to/rehearse.md"])[0].text
    (tmp_path / "a.d").mkdir()
    (tmp_path / "a.d/outside.yaml").write_text(OUTSIDE)
    (tmp_path / "a.d/block.yaml").write_text(example)
    with Web() as web:
        seen, web.override = [], lambda request: seen.append(request) or (500, {}, b"")
        env = os.environ | {"WEB": web.url, "VAULT_ADDR": web.url, "VAULT_TOKEN": "a-vault-token"}
        passed = epicctl("test", tmp_path, env=env)
        assert (passed.returncode, passed.stdout.splitlines()[-1:], passed.stderr) == (0, ["4 of 4 cases hold."], "")
        assert (seen, [path.name for path in tmp_path.iterdir()]) == ([], ["a.d"])

    (tmp_path / "a.d/block.yaml").write_text(example.replace("after: 1h", "after: 2h"))
    (tmp_path / "a.d/outside.yaml").write_text(OUTSIDE.replace("expect: approve", "expect: auto"))
    failed = epicctl("test", tmp_path, "--json")
    cases = json.loads(failed.stdout)["cases"]
    assert (failed.returncode, [one["ok"] for one in cases]) == (1, [False, False, True, True])
    (failure,) = cases[1]["failures"]
    assert "at: 1h25m" in example.splitlines()[failure["line"] - 1]
    assert [call["seconds"] for call in cases[1]["calls"]] == [0, 1500, 8700]
