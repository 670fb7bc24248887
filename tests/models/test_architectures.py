"""Qwen3 and a hybrid of attention and convolution, as tiny models with random weights and the real tokenizer."""

import json

import gguf
import numpy as np
import pytest
from tests.models.test_template import AS_JSON, TURNS
from tests.support.models import MODEL, loaded
from tests.support.planning import run, tool

from epicd.config.paths import cache_dir
from epicd.domain.models import ModelPrompt
from epicd.models import convert, hub

WIDTH, HEAD = 64, 32
FEED_FORWARD = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)} | dict.fromkeys(
    ("ffn_gate", "ffn_up", "ffn_down"), (WIDTH, WIDTH)
)
ATTENTION = {f"attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")} | {
    "attn_q_norm": (HEAD,),
    "attn_k_norm": (HEAD,),
}
CONVOLUTION = {
    "shortconv.conv": (WIDTH, 3),
    "shortconv.in_proj": (3 * WIDTH, WIDTH),
    "shortconv.out_proj": (WIDTH, WIDTH),
}


@pytest.fixture(scope="module", params=["qwen3", "lfm2"])
def language(request, tmp_path_factory):
    loaded()  # which fetches the tokenizer
    folder = hub.cached_path(MODEL.removeprefix("hf:"), "config.json", cache_dir()).parent
    config, is_hybrid = json.loads((folder / "config.json").read_bytes()), request.param == "lfm2"
    writer = gguf.GGUFWriter(path := tmp_path_factory.mktemp("tiny") / "tiny.gguf", request.param)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(2)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(2)
    writer.add_head_count_kv([0, 2] if is_hybrid else 2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_shortconv_l_cache(3)
    convert._add_tokenizer(writer, folder, config)
    writer.add_chat_template(TURNS.replace("CALL", AS_JSON))
    shapes = {"token_embd": (config["vocab_size"], WIDTH), "token_embd_norm" if is_hybrid else "output_norm": (WIDTH,)}
    for layer, mixer in enumerate([CONVOLUTION if is_hybrid else ATTENTION, ATTENTION]):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in (FEED_FORWARD | mixer).items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(float("norm" in name), 0.2, shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return loaded(str(path), 2048).language


def test_the_cache_changes_no_answer(language):
    options = ["red wine", "red rose", "blue sky", "blue moon"]

    def asked(system, text):
        return language.choose(ModelPrompt(system, ["Some words that every prompt has. " + text]), f"{text} ", options)

    first = asked("kind", "one")
    assert asked("kind", "two two") != pytest.approx(first, abs=0.1)
    for other in ("three", "one more", "two two"):
        asked("kind", other)
        assert asked("kind", "one") == pytest.approx(first, abs=0.1)


def test_even_a_model_that_writes_noise_gives_a_valid_call_or_none(language):
    assert language.call_format().native
    tools = [tool("get_lamp", "Get a lamp", "colour", colour={"enum": ["red", "blue"]}, lit="boolean")]
    calls, stop = run("how about the red one, lit, over yonder", tools, language=language)
    assert [call.arguments["colour"] in ("red", "blue") for call in calls] == [True] or stop.reason == "declined"
