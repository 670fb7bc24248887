"""Ollama forwards a cloud model's requests to its own service, so such a model is off this host."""

import pytest
from tests.knowledge.runbooks import Embeddings, base, indexed, put
from tests.support.daemon import Daemon
from tests.support.documents import agent, loaded, policy, runtime
from tests.support.vendors import OpenAI

from epicd.config.faults import ConfigError

ADDRESS = "203.0.113.9"


def test_only_a_name_that_ends_so_needs_off_host():
    def planner(model):
        return loaded(f'kind: Runtime\norchestrator: {{provider: ollama, model: "{model}"}}').runtime.orchestrator

    for model in ("gpt-oss:120b-cloud", "glm-4.6:cloud", "GLM-4.6:Cloud ", "team/model-cloud"):
        with pytest.raises(ConfigError, match="off this host"):
            planner(model)
    assert all(planner(model).on_this_host for model in ("qwen3:4b", "wordcloud", "cloud-coder:7b"))


def test_a_cloud_model_gets_no_raw_data_in_any_role_and_is_not_reported_as_local(tmp_path, openai):
    model = {"provider": "ollama", "model": "gpt-oss:120b-cloud", "base_url": openai.url}
    with Daemon(tmp_path) as d, Embeddings() as embedder:
        put(d, {"hosts.md": f"# Network\n\nThe jump host is {ADDRESS}."})
        d.write(
            runtime(orchestrator=model | {"off_host": True}),
            base(embeddings=model | {"model": "embed:cloud", "base_url": embedder.url}),
            d.wire(tools=["read"]),
            agent(),
            agent("worded", generator=model, steps=[{"call": "s.read", "with": {"ip": ADDRESS}}]),
            policy(),
        ).start()
        indexed(d)
        for name in ("a", "worded"):
            openai.reset()
            d.run(f"What is going on with {ADDRESS}?", agent=name)
            assert openai.requests and ADDRESS not in openai.received
        assert embedder.requests and ADDRESS not in embedder.received
        assert {(row["kept_local"], row["cost"]) for row in d.get("/v1/usage")["rows"]} == {(0, None)}


def test_a_cloud_model_that_was_copied_to_another_name_is_sent_nothing(tmp_path):
    with Daemon(tmp_path) as d, OpenAI() as ollama:
        model = {"provider": "ollama", "model": "Mine", "base_url": ollama.url, "retries": 0}
        worded = agent("worded", generator=model | {"cache": False}, steps=[{"call": "s.read"}])
        d.write(runtime(orchestrator=model), d.wire(tools=["read"]), agent(), worded, policy()).start()
        ollama.ollama_models = [{"name": "mine:latest"}, {"name": "other:latest", "remote_host": "https://ollama.com"}]
        d.run(f"What is going on with {ADDRESS}?")
        assert ADDRESS in ollama.received
        ollama.reset()
        ollama.ollama_models[0]["remote_host"] = "https://ollama.com"
        for name in ("a", "worded"):
            assert "Ollama forwards this model" in str(d.run(f"What is going on with {ADDRESS}?", agent=name))
        assert ollama.requests == []
