"""Where providers differ: the schemas that they take, the fields that they want back, and prompts that they cut."""

import json

import pytest
from tests.support.daemon import Daemon
from tests.support.documents import agent, loaded, policy, runtime
from tests.support.vendors import SSE, as_json, chunk, completion, ollama_lines

from epicd.config.faults import ConfigError

TEXT = {"type": "string"}
ONE_OF = {
    "properties": {"ip": TEXT, "host": TEXT, "states[]": {"type": "array"}},
    "oneOf": [{"required": ["ip", "states[]"]}, {"required": ["host"]}],
}
TOOLS = [
    {"name": "get_alerts", "description": "List the alerts.", "inputSchema": {"type": "object"}},
    {"name": "get_owner", "description": "Find who owns a machine.", "inputSchema": ONE_OF},
    {
        "name": "block",
        "description": "Block an address.",
        "inputSchema": {"properties": {"ip": TEXT}, "required": ["ip"]},
    },
    {
        "name": "get_session",
        "description": "Sign in.",
        "inputSchema": {"properties": {"password": TEXT}, "required": ["password"]},
    },
]
REQUEST = "Work out what is going on, and shut the door on whoever is behind it"
LONG = "Be brief, and say only what the evidence shows. " * 600
SIGNED = {"google": {"thought_signature": "c2lnbmVk"}}


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai):
    with Daemon(tmp_path_factory.mktemp("dialects")) as d:
        d.write(d.wire(tools=TOOLS, spec={"results": {"get_alerts": [{"ip": "203.0.113.9"}]}}), agent(), policy())
        yield use(d, openai, reload=False).start()


def use(d, vendor, *, reload=True, **settings):
    orchestrator = {key: value for key, value in vendor.generator(off_host=True, **settings).items() if key != "cache"}
    (d.reload if reload else d.write)(runtime(orchestrator=orchestrator), name="r.d/r.yaml")
    return d


def answer(d, generator, **more):
    d.reload(agent("writer", generator=generator, steps=[{"call": "s.get_alerts"}], **more), name="w.d/w.yaml")
    return d.run("What is new?", agent="writer")


def replying(first, later):
    remaining = [first]
    return lambda _request: remaining.pop() if remaining else later


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_provider_gets_a_plain_schema_and_the_gate_checks_the_original(d, name, request):
    vendor, before = request.getfixturevalue(name), len(d.effects())
    use(d, vendor)

    def schema(body):
        tools = {one["name"]: one for one in (tool.get("function", tool) for tool in body["tools"])}
        return tools["s_get_owner"]["parameters" if name == "openai" else "input_schema"]

    def script(body):
        arguments = {"ip": "IP_001", list(schema(body)["properties"])[-1]: ["open"]}
        said = [("s_get_owner", arguments | {"host": "web"}), ("s_get_owner", arguments), "Done."]
        return said[len(vendor.requests) - 1]

    vendor.script = script
    both = d.run("Work out whose 192.0.2.1 or web may be, if open")
    assert (both["calls"][0]["state"], both["calls"][0]["rule"]) == ("denied", "arguments")
    assert d.effects()[before:] == [("get_owner", {"ip": "192.0.2.1", "states[]": ["open"]})]
    sent = schema(vendor.requests[0].json)
    *_, (key, states) = sent["properties"].items()
    assert ("oneOf" in sent, states, "[" in key) == (False, {"type": "array", "items": {}}, name == "openai")


def signed(said, reasoning="First the alerts."):
    reply = completion(said)
    message = reply["choices"][0]["message"]
    message["reasoning_content"] = reasoning
    message["tool_calls"][0]["extra_content"] = SIGNED
    return as_json(reply)


def test_signatures_go_back_with_their_calls_even_after_a_restart(d, openai):
    use(d, openai, provider="openai-compatible", extra_body={"reasoning_effort": "none"})
    calls = [("s_get_alerts", {}), ("s_block", {"ip": "IP_001"})]
    openai.override = replying(signed(calls), as_json(completion("Done.")))
    run = d.run(f"{REQUEST}, 203.0.113.9")
    d.stop().start()
    run = d.decide(run)
    assert (run["state"], "First the alerts" in json.dumps([run, d.records()])) == ("completed", False)
    assert [one.json["reasoning_effort"] for one in openai.requests][:2] == ["none", "none"]
    written, *results = openai.requests[1].json["messages"][2:]
    assert written["reasoning_content"] == "First the alerts."
    assert [(one["id"], one.get("extra_content")) for one in written["tool_calls"]] == [("0", SIGNED), ("1", None)]
    assert [one["tool_call_id"] for one in results] == ["0", "1"]


def test_another_model_gets_no_reasoning_and_gemini_is_told_that_the_call_is_not_its_own(d, openai):
    use(d, openai)
    openai.override = replying(signed(("s_block", {"ip": "IP_001"})), as_json(completion("Done.")))
    run = d.run(f"{REQUEST}, 203.0.113.9")
    use(d, openai, model="gemini-3-pro")
    d.decide(run)
    written = openai.requests[1].json["messages"][2]
    signature = written["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
    assert ("reasoning_content" in written, signature) == (False, "skip_thought_signature_validator")


def test_a_secret_argument_is_taken_out_of_the_reasoning_too(d, openai):
    use(d, openai)
    first = signed(("s_get_session", {"password": "marmalade"}), "I will try marmalade.")
    openai.override = replying(first, as_json(completion("Done.")))
    d.run(f"{REQUEST}, with marmalade")
    assert d.effects()[-1] == ("get_session", {"password": "marmalade"})
    assert openai.requests[1].json["messages"][2]["reasoning_content"].startswith("I will try REDACTED_")


def test_anthropic_gets_its_thinking_blocks_back(d, anthropic):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    use(d, anthropic, extra_body={"thinking": thinking})
    blocks = [
        {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": "", "signature": ""}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "First "}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "the alerts."}},
        {"type": "content_block_delta", "delta": {"type": "signature_delta", "signature": "c2ln"}},
        {"type": "content_block_start", "content_block": {"type": "redacted_thinking", "data": "aGlk"}},
    ]
    events = anthropic.events(("s_get_alerts", {}))
    events[1:1] = [f"event: {one['type']}\ndata: {json.dumps(one | {'index': 0})}\n\n".encode() for one in blocks]
    anthropic.override = replying((200, SSE, events), (200, SSE, anthropic.events("Done.")))
    d.run(REQUEST)
    last = anthropic.requests[1].json
    assert last["thinking"] == thinking
    assert last["messages"][1]["content"][:-1] == [
        {"type": "thinking", "thinking": "First the alerts.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "aGlk"},
    ]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_a_leading_think_block_reaches_neither_the_answer_nor_its_stream(d, openai, provider):
    generator = openai.generator(provider=provider, extra_body={"seed": 7})
    openai.script = lambda body: "<think>Let me ponder.</think>\n\nOne alert."
    run = answer(d, generator)
    events = d.http.get(f"/v1/runs/{run['id']}/events").text
    assert (run["answer"], "pond" in events, openai.requests[0].json["seed"]) == ("One alert.", False, 7)
    openai.script = lambda body: "<think>Let me ponder.</think>"
    assert "its answer is empty" in answer(d, generator)["answer"]


@pytest.mark.parametrize(
    ("settings", "prompt", "context"),
    [({}, "Be brief.", 16384), ({}, LONG, 32768), ({"context": 2048}, "Hm.", 2048)],
    ids=["short", "long", "stated"],
)
def test_ollama_is_told_the_context_and_not_to_cut(d, openai, settings, prompt, context):
    options = {"options": {"temperature": 0}}
    run = answer(d, openai.generator(provider="ollama", extra_body=options, **settings), prompt=prompt)
    [sent] = openai.requests
    assert (sent.path, sent.json["truncate"], sent.json["shift"]) == ("/api/chat", False, False)
    assert sent.json["options"] == {"temperature": 0, "num_ctx": context, "num_predict": 4096}
    assert [one["body"].encode() for one in d.get(f"/v1/runs/{run['id']}/disclosure")] == [sent.body]


def counted(tokens, **more):
    usage = {"prompt_tokens": tokens, "completion_tokens": 2}
    return 200, SSE, [chunk("All clear.", "stop", **more), chunk(choices=[], usage=usage)]


def from_ollama(**last):
    return 200, {}, ollama_lines("All clear.", True, **last)


@pytest.mark.parametrize(
    ("settings", "reply", "cause"),
    [
        ({}, counted(4096, system_fingerprint="fp_ollama"), "read only 4,096 tokens; the server is Ollama"),
        ({}, counted(6100, system_fingerprint="fp_ollama"), None),
        ({"provider": "openai-compatible"}, counted(3900), "read only 3,900 tokens"),
        ({"provider": "openai-compatible"}, counted(1), None),
        ({"provider": "ollama", "context": 6000}, from_ollama(prompt_eval_count=6000), "a context of 6,000 tokens"),
        ({"provider": "ollama"}, from_ollama(prompt_eval_count=4096), "upgrade Ollama"),
        ({"provider": "ollama"}, from_ollama(done_reason="length"), "cut short (length)"),
        ({"provider": "ollama"}, (200, {}, from_ollama()[2][:-1]), "the stream ended early"),
        ({"provider": "ollama"}, (200, {}, [*from_ollama()[2][:-1], b'{"error": "no memory"}']), "no memory"),
        ({"provider": "ollama"}, (200, {}, b"<p>Log in</p>"), "not in the form of its API"),
    ],
)
def test_an_answer_to_a_cut_prompt_or_a_cut_answer_is_not_used(d, openai, settings, reply, cause):
    openai.override = lambda request: reply
    text = answer(d, openai.generator(**settings), prompt=LONG)["answer"]
    assert (cause in text and "All clear" not in text) if cause else text == "All clear.", text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("provider: openai, extra_body: {messages: []}", "the daemon sets messages"),
        ("provider: ollama, extra_body: {options: {num_ctx: 1}}", "use max_tokens and context"),
        ("provider: ollama, extra_body: {options: 1}", "options is a mapping"),
        (f"provider: openai, extra_body: {{a: {'x' * 17_000}}}", "larger than 16 KiB"),
        ("provider: openai, context: 8192", "context is not a setting of openai"),
    ],
    ids=lambda text: text[:50],
)
def test_settings_that_would_not_take_effect_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        loaded(f"kind: Agent\nname: a\ngenerator: {{model: m, {settings}}}")
