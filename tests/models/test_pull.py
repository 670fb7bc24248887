import json
import os
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest

from epicd.config.paths import cache_dir
from epicd.models.embeddings import MiniLM

CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "vocab_size": 4,
}
TOKENIZER = {"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}}
ROWS = np.repeat(np.arange(32, dtype=np.float32), 32).reshape(32, 32)


def safetensors(name):
    data = (ROWS.view(np.uint32) >> 16).astype("<u2").tobytes()
    header = json.dumps({name: {"dtype": "BF16", "shape": [32, 32], "data_offsets": [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


def repository(**changes):
    documents = {"config.json": CONFIG | changes, "tokenizer.json": TOKENIZER, "tokenizer_config.json": {}}
    shards = {f"model-{part}.safetensors": f"model.layers.0.self_attn.{part}_proj.weight" for part in "qv"}
    documents["model.safetensors.index.json"] = {"weight_map": {name: file for file, name in shards.items()}}
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {file: safetensors(name) for file, name in shards.items()}


@pytest.fixture
def hub():
    """A hub on loopback that serves `hub.files` for any repository, and notes what is asked of it."""

    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.rpartition("/")[2]
            server.asked.append(name)
            body = server.files.get(name)
            self.send_response(404 if body is None else 200)
            self.send_header(
                *("X-Error-Code", "EntryNotFound") if body is None else ("ETag", f'"{sha1(body).hexdigest()}"')
            )
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(hub, tmp_path):
    for file in MiniLM.fetch(cache_dir()):
        link = tmp_path / "cache" / file.relative_to(cache_dir())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    command = [sys.executable, "-m", "epicd.models.pull", "--cache", tmp_path / "cache"]
    pipe = subprocess.PIPE
    return lambda spec: subprocess.Popen([*command, spec], env=env, stdout=pipe, stderr=pipe, text=True)


def finish(process):
    out, err = process.communicate()
    return process.returncode, out.strip(), err


def test_a_repository_is_converted_once_even_by_two_at_a_time(hub, start):
    hub.files = repository()
    one, other = map(finish, [start("hf:some/model"), start("hf:some/model")])
    assert one[:2] == other[:2] == (0, one[1]), one[2] + other[2]
    assert (one[2] + other[2]).count("converting") == 1
    assert "downloading some/model/model-q.safetensors: 100%" in one[2] + other[2]

    tensors = {t.name: gguf.dequantize(t.data, t.tensor_type)[:, 0].round() for t in gguf.GGUFReader(one[1]).tensors}
    assert tensors["blk.0.attn_v.weight"].tolist() == list(range(32))
    assert tensors["blk.0.attn_q.weight"][:10].tolist() == [0, 4, 1, 5, 2, 6, 3, 7, 8, 12]

    hub.asked.clear()
    assert (finish(start("hf:some/model")), hub.asked) == ((0, one[1], ""), [])


def test_a_gguf_file_is_fetched_as_it_is(hub, start):
    hub.files = {"small.gguf": b"GGUF and so on"}
    status, path, _ = finish(start("hf:some/model/small.gguf"))
    assert (status, path.endswith("some/model/small.gguf")) == (0, True)


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, start):
    hub.files = repository(model_type="qwen3")
    status, _, said = finish(start("hf:some/model"))
    assert (status, set(hub.asked)) == (1, {"config.json"})
    assert 'only the Llama architecture can be converted, not "qwen3"' in said


def test_a_damaged_folder_leaves_no_model_behind(start, tmp_path):
    (tmp_path / "folder").mkdir()
    for name, body in repository().items():
        (tmp_path / "folder" / name).write_bytes(body[:-9] if name == "model-v.safetensors" else body)
    status, _, said = finish(start(tmp_path / "folder"))
    assert (status, "cannot convert" in said, "Traceback" in said) == (1, True, False)
    assert [file.suffix for file in (tmp_path / "cache/converted").iterdir()] == [".lock"]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("hf:model", "write hf:OWNER/REPO"),
        ("hf:some/../../model.gguf", "write hf:OWNER/REPO"),
        ("hf:some/model/absent.gguf", "the hub has no such file"),
        ("/no/such.gguf", "there is no model at"),
        (__file__, "is not a GGUF file"),
    ],
)
def test_a_bad_name_gives_its_reason(start, spec, reason):
    status, out, said = finish(start(spec))
    assert (status, out) == (1, "")
    assert reason in said
