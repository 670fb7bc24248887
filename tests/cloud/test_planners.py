"""An orchestrator outside the daemon. These run `epicd` itself, with the real embedder."""

import json
import subprocess

import httpx
import pytest
from tests.support import needs
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.vendors import as_json
from tests.support.web import free_port

from epicd.config.documents.providers import SMALL_MODEL

ADDRESS = {"type": "object", "properties": {"ip": {"type": "string"}, "note": {"type": "string"}}, "required": ["ip"]}
TOOLS = [
    {"name": "get_attackers", "description": "List the addresses that attack us.", "inputSchema": {"type": "object"}},
    {"name": "block", "description": "Block an IP address at the firewall.", "inputSchema": ADDRESS},
]
FILLER = [{"name": f"get_recipe_{n}", "description": "Find a soup recipe.", "inputSchema": {}} for n in range(30)]
REQUEST = "Shut the door on our attacker, but not 192.0.2.1"


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai):
    with Daemon(tmp_path_factory.mktemp("planners")) as d:
        found = {"get_attackers": [{"ip": "203.0.113.9", "ssn": "078-05-1120"}]}
        d.write(d.wire(tools=[*FILLER, *TOOLS], spec={"results": found}), agent(), policy())
        yield d.write(
            runtime(orchestrator={"provider": "ollama", "model": "m", "base_url": openai.url}), name="r.d/r.yaml"
        ).start()


def use(d, vendor, **settings):
    orchestrator = {key: value for key, value in vendor.generator(**settings).items() if key != "cache"}
    d.reload(runtime(orchestrator=orchestrator), name="r.d/r.yaml")


def following(*said):
    remaining = list(said)
    return lambda _body: remaining.pop(0)


def test_a_planner_on_this_host_makes_native_calls_and_we_work_out_the_sources(d, openai):
    use(d, openai, provider="ollama")
    openai.script = following(
        ("s_get_attackers", {}), ("s_block", {"ip": "203.0.113.9", "note": "a hunch"}), "I found aliens."
    )
    run = d.decide(d.run(REQUEST))
    assert {name: source["kind"] for name, source in run["calls"][1]["sources"].items()} == {"ip": "result"}
    assert run["calls"][1]["arguments"] == {"ip": "203.0.113.9"}  # Nothing in the request speaks for a note.
    assert (run["state"], run["calls"][1]["confidence"], "aliens" in run["answer"]) == ("completed", 0, False)
    last = openai.requests[-1].json
    assert [message["role"] for message in last["messages"]] == ["system", "user", *["assistant", "tool"] * 2]
    assert (len(last["tools"]), "192.0.2.1" in openai.received, d.get("/v1/status")["model"]["model"]) == (
        32,
        True,
        "ollama gpt-4.1",
    )


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_planner_off_this_host_sees_schemas_but_only_placeholders(d, name, request):
    vendor = request.getfixturevalue(name)
    use(d, vendor, off_host=True)
    vendor.script = following(("s_get_attackers", {}), ("s_block", {"ip": "IP_002"}), "")
    run = d.decide(d.run(REQUEST))
    assert (run["state"], d.effects()[-1]) == ("completed", ("block", {"ip": "203.0.113.9"}))
    assert [part in vendor.received for part in ("at the firewall", "203.0", "192.0", "078-05")] == [
        True,
        False,
        False,
        False,
    ]
    assert [one["body"].encode() for one in d.get(f"/v1/runs/{run['id']}/disclosure")] == [
        one.body for one in vendor.requests
    ]


def test_what_such_a_planner_gets_wrong_runs_nothing(d, openai):
    use(d, openai, provider="vllm", retries=0)
    before = d.effects()
    openai.script = following(("s_block", {"ip": 7}), "Sorry.", ("s_wipe", {}), ("s_block", {}), "Which address?")
    assert d.run(REQUEST)["calls"][0]["rule"] == "arguments"
    assert "not offered" in d.run(REQUEST)["error"]
    assert d.post("/v1/plan", input=REQUEST, agent="a")["tool"] is None
    assert "Which address?" in d.run(REQUEST)["answer"]
    openai.override = lambda request: as_json({}, 500)
    assert ("the planner gave no call: it failed (500)" in d.run(REQUEST)["error"], d.effects()) == (True, before)


def test_a_pause_holds_its_runs_before_any_prompt_leaves(d, openai):
    use(d, openai, off_host=True)
    openai.script = following(("s_get_attackers", {}), "")
    d.post("/v1/pause")
    run = d.run(REQUEST)
    assert (run["state"], openai.requests) == ("waiting", [])
    d.post("/v1/resume")
    assert d.settled(run)["calls"][0]["state"] == "succeeded"


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    """SmolLM2's own template has no tools, so it is given one in the manner that llama-server parses."""
    template, port = tmp_path_factory.mktemp("llama") / "tools.jinja", free_port()
    template.write_text(TEMPLATE)
    model = epicctl("models", "pull", SMALL_MODEL).stdout.strip()
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--threads",
        "1",
        "--ctx-size",
        "4096",
        "--temp",
        "0",
        "--jinja",
    ]
    command = [needs.program("llama-server"), "--model", model, "--chat-template-file", template, *options]

    def healthy():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(healthy)
            yield {"provider": "llama-server", "model": "smol", "base_url": f"http://127.0.0.1:{port}", "timeout": "3m"}
        finally:
            process.kill()


TEMPLATE = """{%- if tools %}<|im_start|>system
You call tools. {% for tool in tools %}{{ tool | tojson }}{% endfor %}<|im_end|>
<|im_start|>user
Get the time in Oslo<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "clock", "arguments": {"city": "Oslo"}}
</tool_call><|im_end|>
<|im_start|>user
Unlock the account of ann<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "unlock", "arguments": {"user": "ann"}}
</tool_call><|im_end|>
{% endif %}{% for message in messages if not (tools and message.role == "system") %}<|im_start|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def test_the_real_llama_server_plans_and_words(d, llama_server):
    talker = agent("talker", [], generator=llama_server | {"max_tokens": 400})
    d.reload(
        runtime(orchestrator=llama_server | {"max_tokens": 200}),
        talker,
        agent("one", ["s.block"], max_steps=1),
        name="r.d/r.yaml",
    )
    run = d.run("Block the IP address 198.51.100.7", agent="one")
    assert [(call["tool"], call["arguments"]["ip"], call["sources"]["ip"]["kind"]) for call in run["calls"]] == [
        ("s.block", "198.51.100.7", "request")
    ]
    assert d.decide(run)["calls"][0]["state"] == "succeeded"
    worded = d.run("Say hello.", agent="talker")
    assert d.records(run=worded["id"], type="disclosure.*")[-1]["data"]["usage"]["state"] == "final"
    assert json.loads(d.ctl("usage", "--json").stdout)["rows"][0]["output"] > 0


def test_a_word_that_a_planner_makes_a_password_leaves_its_stored_prompt_and_reaches_no_generator(tmp_path, openai):
    properties = {"user": {"type": "string"}, "password": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    with Daemon(tmp_path) as d:
        server = d.wire(tools=[{"name": "admit", "description": "Let a user in.", "inputSchema": schema}])
        settings = runtime(orchestrator={"provider": "ollama", "model": "m", "base_url": openai.url})
        d.write(server, agent(generator=openai.generator(), disclosure="redacted"), policy(), settings).start()
        openai.script = following(("s_admit", {"user": "u1", "password": "marmalade"}), "", "Done.")
        run = d.decide(d.run("Our colleague u1 is locked out; marmalade would do for now"))
        assert d.effects() == [("admit", {"user": "u1", "password": "marmalade"})]
        assert [b"marmalade" in one.body for one in openai.requests] == [True, False, False]
        assert "marmalade" not in str([run, d.records(), d.sql("SELECT body FROM disclosures")])
