import os
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.documents import loaded

from epicd.config.faults import ConfigError
from epicd.config.files import read_files
from epicd.config.snapshot import load
from epicd.domain.times import format_duration, parse_duration

AGENT = "kind: Agent\nname: a\ntools: [s.*]\n"
RULE = "kind: Policy\nname: p\nrules:\n  - name: r\n    tier: deny\n"
PLANNER = "kind: Runtime\norchestrator: "
SERVER = "kind: Server\nname: s\n"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (AGENT + "persnoa: x", 4, 'unknown key "persnoa" in Agent "a"; did you mean "persona"?'),
        (AGENT + "Persona: x", 4, 'did you mean "persona"?'),
        (AGENT + "persona: nobody", 4, 'no Persona "nobody"'),
        (AGENT + "disclosure: everything", 4, 'must be "pseudonymized", "summary" or "redacted", not "everything"'),
        (AGENT + "generator: {provider: openai}", 4, "openai needs a model"),
        (AGENT + "---\nkind: Agent\nname: A", 6, "already defined at a.d/x.yaml:1"),
        ("kind: Agent\nname: a\ntools: [logs]", 3, 'write "logs.*" for a whole server'),
        ("kind: Agent\nname: a\ntools: a.b, c.d", 3, "list each on its own"),
        ("kind: Agent\nname: a.b", 2, "is not a name"),
        ("kind: Agnet\nname: a", 1, 'unknown kind "Agnet"; did you mean "Agent"?'),
        ("name: a", 1, 'has no "kind"'),
        ("Kind: Agent", 1, 'did you mean "kind"?'),
        ("- kind: Agent", 1, "a document is a mapping"),
        ("kind: Runtime\n---\nkind: Runtime", 3, "merge the two"),
        ("kind: Runtime\nmetrics: {listen: 9464}", 2, "not a host and a port"),
        ("kind: Runtime\nstrictness: 2", 2, "less than or equal to 1"),
        ("kind: Runtime\nroles:", 2, "has no value"),
        ("kind: Runtime\nendpoints: ['https://*.example.com']", 2, "wildcards are not allowed"),
        ("kind: Runtime\norchestrator: {model: 'hf:nothing'}", 2, "hf:OWNER/REPO"),
        ("kind: Runtime\nmetrics: {listen: '127.0.0..1:9464'}", 2, "label empty"),
        ("kind: Runtime\npseudonyms: {CASE: '(?=x)'}", 2, "RE2"),
        (PLANNER + "{provider: openai, model: m}", 2, "off_host: true allows it"),
        (PLANNER + "{provider: vllm, model: m, base_url: 'http://gpu.example:8000'}", 2, "off_host: true allows it"),
        (PLANNER + "{provider: ollama}", 2, "ollama needs a model"),
        (PLANNER + "{provider: ollama, model: m, threads: 2}", 2, "threads is not a setting of ollama"),
        (
            PLANNER + "{provider: ollama, model: m}\n---\n" + AGENT + "generator: {provider: llama.cpp}",
            7,
            "orchestrator too",
        ),
        (AGENT + "generator: {provider: opnai, model: m}", 4, 'did you mean "openai"?'),
        (AGENT + "generator: {provider: openai-compatible, model: m}", 4, "needs a base_url"),
        (AGENT + "generator: {provider: openai, model: m, images: true}\ndisclosure: summary", 1, "no summary"),
        (SERVER, 1, "give either command"),
        (SERVER + "command: python3 x.py", 3, "must be a list"),
        (SERVER + "command: [x]\ntimeout: 30", 4, "a number and a unit"),
        (SERVER + "url: ftp://x", 3, "begins with http://"),
        (SERVER + "url: https://me:pw@x/", 3, "cannot hold credentials"),
        (SERVER + "url: https://x/\nauth: {type: basic, token: t}", 4, "basic takes password and username"),
        (SERVER + 'url: https://x/\nauth: {type: bearer, token: "a\\nb"}', 4, "no header can carry it"),
        (SERVER + "command: [x]\nenv:\n  T: ${NOT_SET}", 5, "the variable NOT_SET is not set"),
        (SERVER + "command: ['${oops']", 3, "write $${ for a plain ${"),
        (SERVER + 'command: ["a\\0b"]', 3, "holds a NUL"),
        (RULE + "    when: arg.ip == 'x'", 6, 'did you mean "args"?'),
        (RULE + "    when: tool + 'x'", 6, "gives a string, where a bool is needed"),
        (RULE + "    when: in_cidr(args.ip, '10.0.0.0/88')", 6, "10.0.0.0/88"),
        (RULE + "    when:", 6, "has no value"),
        (RULE + "    approval: {quorum: 2}", 4, "approval goes with tier: approve"),
        ("kind: Policy\nname: p\nagents: []", 3, "cannot be empty"),
        (AGENT + "steps:\n  - call: t.x", 5, "may not call t.x"),
        (AGENT + "steps:\n  - {call: s.x, ask: why}", 5, "this has call and ask"),
        (AGENT + "steps:\n  - {id: one, call: s.x}\n  - call: s.x\n    when: steps.onee > 1", 7, 'did you mean "one"?'),
        (AGENT + "steps:\n  - {id: x, call: s.x}\n  - {id: x, call: s.x}", 6, "already has the id"),
        (AGENT + "steps:\n  - call: s.x\n    with: {a: '{{ item }}'}", 6, "only inside a step with for_each"),
        (AGENT + "steps:\n  - call: s.x\n    with: {a: ['{{ 1 + }}']}", 6, "not valid CEL"),
        (AGENT + "steps:\n  - ask: 'say {{ input'", 5, "never closed"),
        (AGENT + "steps:\n  - call: s.x\n    with: {t: '${API_TOKEN}'}", 6, "a secret cannot go here"),
        (AGENT + "examples:\n  - {request: hi, tool: t.x}", 5, "may not call t.x"),
    ],
)
def test_each_mistake_gives_one_fault_with_its_line(text, line, message):
    with pytest.raises(ConfigError) as raised:
        loaded(text, {"API_TOKEN": "a-long-secret"})
    (fault,) = raised.value.faults
    assert (fault.line, message in fault.message) == (line, True), fault


def test_every_fault_is_reported_at_once(tmp_path):
    (tmp_path / "a.d").mkdir()
    (tmp_path / "a.d/1.yaml").write_text("a: [")
    (tmp_path / "a.d/2.yaml").write_text(AGENT + "x: 1\ny: 2\n---\nkind: Nope")
    (tmp_path / "a.d/3.yaml").symlink_to("gone")
    os.mkfifo(tmp_path / "a.d/4.yaml")
    (tmp_path / "a.d/5.yaml").write_text("#" * (5 << 20))
    with pytest.raises(ConfigError) as raised:
        load(read_files(tmp_path))
    assert [fault.file[4] for fault in raised.value.faults] == list("1222345")


def test_only_the_documents_of_d_folders_are_read(tmp_path):
    (tmp_path / "a.d").mkdir()
    for name in ("a.d/.x.yaml", "a.d/x.yaml~", "a.d/#x.yaml#", "a.d/x.yaml.swp", "a.d/x.yaml.dpkg-old", "top.yaml"):
        (tmp_path / name).write_text("not: [valid")
    (tmp_path / "a.d/README.md").write_text("# Notes\n\n---\n\nkind: of\n---\n")
    (tmp_path / "a.d/b.YML").write_text("kind: agent\nname: b")
    (tmp_path / "a.d/c.md").write_bytes(
        b"\xef\xbb\xbf---\r\nkind: Agent\r\nname: c\r\n---\r\nBe brief.\r\nBe kind.\r\n"
    )
    agents = load(read_files(tmp_path)).agents
    assert list(agents) == ["b", "c"]
    assert agents["c"].prompt == "Be brief.\nBe kind."


def test_variables_expand_once_and_in_values_only():
    text = SERVER + "command: ['${A}', '${B:-b}', '${EMPTY:-c}', '$${A}', '$A']\nenv: {'${A}': x}\ntimeout: ${T:-2m}"
    server = loaded(text, {"A": "${B}: [", "EMPTY": ""}).servers["s"]
    assert server.command == ("${B}: [", "b", "c", "${A}", "$A")
    assert (server.env, server.timeout) == ({"${A}": "x"}, timedelta(minutes=2))


def test_numbers_where_text_is_wanted_keep_their_spelling():
    server = loaded(SERVER + "command: [x, 1.10, 007]\nenv: {DEBUG: True, PORT: 80}").servers["s"]
    assert (server.command, server.env) == (("x", "1.10", "007"), {"DEBUG": "True", "PORT": "80"})


def test_secrets_come_from_files_and_credentials_and_are_known_as_such(tmp_path):
    (tmp_path / "one").write_bytes(b"\xef\xbb\xbffrom-a-file\r\n")
    (tmp_path / "two").write_text("from-systemd \r\n \r\n", "utf-16")
    text = SERVER + "command: [x]\nenv: {A: '${file:one}', B: '${credential:two}', C: '${MY_TOKEN}', D: '${REGION}'}"
    environment = {"CREDENTIALS_DIRECTORY": str(tmp_path), "MY_TOKEN": "from-the-env", "REGION": "eu-west-1"}
    config = loaded(text, environment, root=tmp_path)
    assert list(config.servers["s"].env.values()) == ["from-a-file", "from-systemd", "from-the-env", "eu-west-1"]
    assert config.secrets == {"from-a-file", "from-systemd", "from-the-env"}


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "hunter22", True),
        ("MYSQL_PWD", "hunter22", True),
        ("PROJECT_KEY", "SECOPS", False),
        ("TOKEN_FILE", "/etc/token", False),
    ],
)
def test_a_variable_is_a_secret_by_its_name(name, value, secret):
    assert bool(loaded(SERVER + f"command: [x]\nenv: {{{name}: {value}}}").secrets) is secret


def test_a_fault_does_not_repeat_a_secret():
    with pytest.raises(ConfigError, match=r"\[secret\]") as raised:
        loaded(SERVER + "command: [x]\ntimeout: ${MY_TOKEN}", {"MY_TOKEN": "hunter2hunter2"})
    assert "hunter2" not in str(raised.value)


def test_a_name_of_what_is_not_there_is_a_warning():
    config = loaded(SERVER + "command: [x]\n---\nkind: Policy\nname: p\nagents: [x]\ntiers: {deny: [ss.wipe]}")
    assert [str(warning) for warning in config.warnings] == [
        'a.d/x.yaml:7: warning: no Agent "x"',
        'a.d/x.yaml:8: warning: no Server "ss"',
    ]


@given(st.integers(1, 10**10))
def test_a_duration_reads_back_as_it_was_spelled(milliseconds):
    span = timedelta(milliseconds=milliseconds)
    assert parse_duration(format_duration(span)) == span
