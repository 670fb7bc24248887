import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from epicd.config.paths import cache_dir
from epicd.domain.models import CacheableText
from epicd.models import embeddings
from epicd.models.embeddings import MiniLM
from epicd.models.vector_cache import VectorCache

TELEMETRY = "ORT_DISABLE_TELEMETRY"


@pytest.fixture
def cache(tmp_path):
    """A cache with the model in it, and no vectors."""
    MiniLM.fetch(cache_dir())
    (tmp_path / "hub").symlink_to(cache_dir() / "hub")
    return tmp_path


@pytest.fixture
def computed(monkeypatch):
    """The texts that reach the model."""
    texts = []
    run = embeddings._Network.run_all
    monkeypatch.setattr(embeddings._Network, "run_all", lambda self, new: texts.extend(new) or run(self, new))
    return texts


def test_like_meanings_are_near(minilm):
    ban, block, lunch = minilm.embed(["ban this address", "block an IP", "what is for lunch"])
    assert ban @ block > ban @ lunch + 0.3


def test_any_text_gets_a_unit_vector(minilm):
    vectors = minilm.embed(["", "\x00\ud800", "防火墙", "word " * 100_000])
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert minilm.embed([]).shape == (0, embeddings.WIDTH)


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(cache, minilm):
    texts = [f"isolate host {number}" + " and more" * number for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: minilm.embed([text])[0], texts))
    assert np.array_equal(MiniLM(cache).embed(texts), alone)


def test_only_lasting_text_survives_a_restart(cache, computed):
    first = MiniLM(cache)
    first.embed(["a tool"])  # met in a request before it is met in a catalog
    before = first.embed([CacheableText("a tool"), "a request"])
    computed.clear()
    assert np.array_equal(MiniLM(cache).embed([CacheableText("a tool"), "a request"]), before)
    assert computed == ["a request"]


def test_memory_keeps_the_most_recently_used(cache, computed, monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_RECENT", 2)
    model = MiniLM(cache)
    for text in ["one", "two", "one", "three", "one", "two"]:
        model.embed([text])
    assert computed == ["one", "two", "three", "two"]


def test_the_file_drops_its_oldest(tmp_path):
    file = VectorCache(tmp_path / "vectors", capacity=2)
    file.write({"one": b"1", "two": b"2", "three": b"3"})
    assert file.read(["one", "two", "three"]) == {"two": b"2", "three": b"3"}


def test_a_damaged_file_is_replaced(tmp_path):
    (tmp_path / "vectors").write_bytes(b"rubbish" * 1000)
    file = VectorCache(tmp_path / "vectors")
    assert file.read(["one"]) == {}
    file.write({"one": b"1"})
    assert file.read(["one"]) == {"one": b"1"}


def test_a_cache_that_cannot_be_written_costs_one_warning(cache, minilm, caplog):
    (cache / "vectors").write_text("in the way")
    assert np.array_equal(MiniLM(cache).embed([CacheableText("a tool")]), minilm.embed(["a tool"]))
    assert caplog.text.count("cannot use") == 1


def test_the_runtime_loads_on_first_use_with_telemetry_off(cache):
    script = f"""
import os, pathlib, sys
from epicd.models.embeddings import MiniLM
model = MiniLM(pathlib.Path({str(cache)!r}))
assert not {{"onnxruntime", "tokenizers"}} & set(sys.modules)
def watch(event, about):
    if event == "import" and about[0] == "onnxruntime":
        print(os.getenv({TELEMETRY!r}))
sys.addaudithook(watch)
model.embed(["ready"])
"""
    environment = {name: value for name, value in os.environ.items() if name != TELEMETRY}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split() == ["1"]
