"""Each mistake in an adapter, or in its Server, is named with its line."""

import json
import textwrap

import jsonschema
import pytest
from tests.support.daemon import ROOT
from tests.support.documents import loaded

from epicd.config import yaml12
from epicd.config.adapters import library
from epicd.config.faults import ConfigError

HEAD = """\
kind: Adapter
name: mine
credentials: {key: {description: A key.}}
operations:
  it:
    description: Does it.
    effect: read
    parameters: {host: {description: A host.}, hosts: {type: array, description: Hosts.}}
    steps:
      - request: GET /a
"""
SERVER = "kind: Server\nname: s\n"
SPLUNK = SERVER + "adapter: splunk\nurl: https://splunk.example\n"


WRITES = """\
kind: Adapter
name: mine
operations:
  get: {description: Reads., effect: read, steps: [{request: GET /a}]}
  lift:
    description: Lifts it.
    effect: write
    parameters: {address: {description: An address., required: true}}
    steps: [{request: DELETE /a}]
  ban:
    description: Bans it.
    effect: write
    parameters: {ip: {description: An address., required: true}, why: {description: A reason.}}
    steps: [{request: POST /a}]
    undo: """


def step(text):
    return HEAD + textwrap.indent(text, " " * 8)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (step("itmes: body"), 11, 'did you mean "items"?'),
        (step("items:"), 11, "has no value"),
        (step("items: '{{ body }}'"), 11, "here it goes without {{ }}"),
        (step("items: bdoy.rows"), 11, 'did you mean "body"?'),
        (step("""items: '[{"a": body.?a}]'"""), 11, ".orValue(DEFAULT)"),
        (step("""json: '{{ {"a": args.?host, "b": 1} }}'"""), 11, ".orValue(DEFAULT)"),
        (step("""items: 'body.?rows.or(optional.of([{"a": body[?"a"]}]))'"""), 11, ".orValue(DEFAULT)"),
        (step("query: {a: '{{ args.hots }}'}"), 11, "there is no args.hots here; did you mean"),
        (step("query: {a: '{{ args.host'}"), 11, "never closed"),
        (step("query: {a: '{{ credentials.key }}'}"), 11, 'there is no "credentials" here'),
        (step("query: {a: '{{ page.size }}'}"), 11, 'there is no "page" here'),
        (step("query: {a: '{{ steps.later.body }}'}"), 11, "there is no steps.later"),
        (step("query: {a: 'host={{ args.host }}'}"), 11, "args.host goes inside other text"),
        (step("query: {a: {$join: ' ', $of: ['{{ args.host }}']}}"), 11, "args.host goes inside other text"),
        (step("""query: {a: '{{ has(args.host) ? "h=" + args.host : "" }}'}"""), 11, "goes inside other text"),
        (step("""query: {a: '({{ args.hosts.join(",") }})'}"""), 11, "args.hosts goes inside other text"),
        (step("query: {a: {$join: ' '}}"), 11, "{$join: TEXT, $of: LIST}"),
        (step("headers: {Host: elsewhere}"), 11, "not a header that an adapter may set"),
        (step("host: login"), 11, 'there is no host "login"'),
        (step("json: {}\nform: {}"), 10, "only one of json, form"),
        (step("total: body.n"), 10, "total goes with items"),
        (step("items: body\npaging: {style: cursor}"), 12, "the style cursor needs cursor"),
        (HEAD.replace("GET /a", "/a"), 10, "write a method and a path"),
        (HEAD.replace("GET /a", "GET /a?b=c"), 10, "put parameters under query"),
        (HEAD.replace("    effect: read\n", ""), 5, 'needs "effect"'),
        (step("until: body").replace("effect: read", "effect: write"), 5, "a write needs a step that is sent once"),
        (HEAD.replace("A host.", "A host., pattern: '(?=a)'"), 8, "not RE2"),
        (HEAD.replace("A host.", "A host., default: 3"), 8, "its default does not fit"),
        (HEAD + "auth: [{oauth2: {path: /t}}]", 11, "there is no credentials.client_"),
        (HEAD + "auth: [{headers: {A: '{{ session.token }}'}}]", 11, "there is no session.token"),
        (HEAD.replace("effect: read", "effect: write") + "test: {operation: it}", 11, "the test must be a read"),
        (WRITES + "{call: lfit}", 15, 'did you mean "lift"?'),
        (WRITES + "{call: get}", 15, "get only reads"),
        (WRITES + "{call: ban}", 15, "would repeat ban"),
        (WRITES + "{call: lift}", 15, "lift needs address"),
        (WRITES + "{call: lift, with: {address: a, adress: a}}", 15, 'did you mean "address"?'),
        (WRITES + "{call: lift, with: {address: '{{ args.pi }}'}}", 15, "ban has no args.pi"),
        (WRITES + "{call: lift, with: {address: a}, when: args.why == 'x'}", 15, "test it with has(args.why)"),
        (SPLUNK + "credentials: {token: a-token}\nundo: {run_querry: {call: x}}", 6, 'did you mean "run_query"?'),
        (HEAD.replace("effect: read", "effect: read\n    idempotent: true"), 5, "idempotent is for a write"),
        (SERVER + "adapter: splnuk", 3, 'did you mean "splunk"?'),
        (SERVER + "adapter: splunk\ncredentials: {token: a-token}", 3, "needs url: The management port"),
        (SPLUNK, 1, "needs credentials: token, or username and password"),
        (SPLUNK + "credentials: {tokne: a-token}", 5, 'did you mean "token"?'),
        (SPLUNK + "credentials: {token: a-token}\nca: none.pem", 6, "cannot use none.pem as a CA"),
        (SPLUNK + f"credentials: {{token: a-token}}\nca: {ROOT}/README.md", 6, "holds no PEM certificate"),
        (SPLUNK + "read_only: ['*']", 1, "read_only is for an MCP server"),
        (SERVER + "url: https://a.example\ncredentials: {token: t}", 1, "credentials goes with adapter"),
    ],
    ids=lambda one: str(one)[-30:],
)
def test_a_mistake_is_named(text, line, message):
    with pytest.raises(ConfigError) as raised:
        loaded(text)
    assert {(fault.line, message in fault.message) for fault in raised.value.faults} == {(line, True)}, raised.value


def test_an_argument_that_is_escaped_or_only_tested_is_no_mistake():
    query = """query: {a: '({{ args.hosts.map(h, quoted(h)).join(",") }}) {{ args.host == "a" ? "b" : "c" }}'}"""
    assert list(loaded(step(query)).adapters) == ["mine"]


def test_the_server_of_a_faulty_adapter_is_not_blamed():
    with pytest.raises(ConfigError) as raised:
        loaded(step("itmes: body") + "\n---\n" + SERVER + "adapter: mine")
    assert len(raised.value.faults) == 1


def test_defaults_reach_the_allowlist_and_only_secret_credentials_are_secrets():
    config = loaded(SERVER + "adapter: crowdstrike-falcon\ncredentials: {client_id: client-1, client_secret: 12345678}")
    assert (config.endpoints, config.secrets) == ({"https://api.crowdstrike.com"}, {"12345678"})


def test_an_adapter_of_ones_own_hides_a_built_in_one():
    config = loaded(HEAD.replace("mine", "splunk") + "---\n" + SPLUNK)
    assert list(config.servers["s"].definition.operations) == ["it"]


def test_an_editor_accepts_a_built_in_adapter():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas/epicd.schema.json").read_text()))
    (node,) = yaml12.parse("", (library.FOLDER / "splunk.yaml").read_bytes())
    assert (list(validator.iter_errors(node.plain())), validator.is_valid(node.plain() | {"atuh": []})) == ([], False)
