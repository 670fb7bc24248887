"""The real Ollama, with SmolLM2-135M and a template that has tools."""

import os
import subprocess

import httpx
import pytest
from tests.support import needs
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.web import free_port

from epicd.config.documents.providers import SMALL_MODEL

DEFAULT_CONTEXT = 256  # in place of Ollama's 4,096, so that a prompt which overflows it is quick to read
MODELFILE = '''FROM MODEL
PARAMETER temperature 0
PARAMETER num_thread 1
TEMPLATE """{{ if .Tools }}<|im_start|>system
You call tools. {{ range .Tools }}{{ .Function }}{{ end }}<|im_end|>
<|im_start|>user
Block the IP address 192.0.2.44<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "s_block", "arguments": {"ip": "192.0.2.44"}}
</tool_call><|im_end|>
<|im_start|>user
Please block the IP address 203.0.113.200<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "s_block", "arguments": {"ip": "203.0.113.200"}}
</tool_call><|im_end|>
{{ end }}{{ range .Messages }}{{ if not (and $.Tools (eq .Role "system")) }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}
</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
'''
ADDRESS = {"properties": {"ip": {"type": "string"}}, "allOf": [{"required": ["ip"]}]}
TOOLS = [{"name": "block", "description": "Block an IP address at the firewall.", "inputSchema": ADDRESS}]
RULES = "Be brief and be polite. "


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    program, home, url = needs.program("ollama"), tmp_path_factory.mktemp("ollama"), f"http://127.0.0.1:{free_port()}"
    (home / "Modelfile").write_text(MODELFILE.replace("MODEL", epicctl("models", "pull", SMALL_MODEL).stdout.strip()))
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_CONTEXT_LENGTH"] = str(DEFAULT_CONTEXT)

    def up():
        assert process.poll() is None, (home / "log").read_text()
        try:
            return httpx.get(url).is_success
        except httpx.TransportError:
            return False

    with (
        (home / "log").open("w") as log,
        subprocess.Popen([program, "serve"], env=env, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(up)
            subprocess.run([program, "create", "smol"], cwd=home, env=env, check=True, capture_output=True)
            yield {"provider": "ollama", "model": "smol", "base_url": url, "timeout": "3m", "max_tokens": 300}
        finally:
            process.terminate()  # so that it stops its runners


@pytest.fixture(scope="module")
def d(tmp_path_factory, ollama):
    with Daemon(tmp_path_factory.mktemp("real-ollama")) as d:
        d.write(d.wire(tools=TOOLS), agent(), policy())
        yield d.write(runtime(orchestrator=ollama), name="r.d/r.yaml").start()


def answer(d, generator, prompt):
    d.reload(agent("writer", [], generator=generator, prompt=prompt), name="w.d/w.yaml")
    return d.run("Say hello.", agent="writer")


def tokens_read(d, run):
    return [one["tokens"]["input"] for one in d.get(f"/v1/runs/{run['id']}/timeline") if one["kind"] == "model"]


def test_it_plans_and_reads_all_of_each_step(d):
    run = d.decide(d.run("Kindly block the naughty IP address 198.51.100.7"))
    assert d.effects() == [("block", {"ip": "198.51.100.7"})]
    first, second = tokens_read(d, run)
    assert second > max(first, DEFAULT_CONTEXT)


def test_it_reads_a_prompt_beyond_its_default_context(d, ollama):
    run = answer(d, ollama, RULES * 40)
    assert "made locally" not in run["answer"] and tokens_read(d, run)[0] > DEFAULT_CONTEXT


def test_a_prompt_that_does_not_fit_is_refused(d, ollama):
    assert "does not fit the model's context" in answer(d, ollama, RULES * 1500)["answer"]
    d.reload(runtime(orchestrator=ollama | {"context": 512}), name="r.d/r.yaml")
    run = d.run(f"NEVER block 192.0.2.1. {RULES * 100} Block the naughty IP address 198.51.100.8")
    assert (run["state"], run["calls"]) == ("failed", [])
    assert "does not fit a context of 512 tokens; raise `context`" in run["error"]


def test_a_prompt_that_its_openai_api_has_cut_is_refused(d, ollama):
    generator = ollama | {"provider": "openai", "base_url": f"{ollama['base_url']}/v1"}
    assert "it cut the prompt, and read only 256 tokens" in answer(d, generator, RULES * 100)["answer"]
