import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from tests.support.daemon import eventually, is_alive
from tests.support.models import MODEL

from epicd.config.paths import cache_dir
from epicd.domain.errors import ModelError
from epicd.domain.models import ModelPrompt, ModelSettings
from epicd.models.local import LocalModels
from epicd.models.pull import pull
from epicd.models.supervisor import Supervisor
from epicd.models.threads import threads_for

SETTINGS = ModelSettings(MODEL, threads=1, context=512)


def workers(parent="self"):
    children = [pid for file in Path(f"/proc/{parent}/task").glob("*/children") for pid in file.read_text().split()]
    return {int(pid) for pid in children if b"epicd.models.worker" in Path(f"/proc/{pid}/cmdline").read_bytes()}


@pytest.fixture
def started(monkeypatch):
    """Models of this test's own, and their worker."""
    monkeypatch.setenv("FIREWALL_TOKEN", "hunter2")
    monkeypatch.setenv("HF_HOME_TOKEN", "hunter2")
    before = workers()
    with closing(LocalModels(cache_dir())) as models:
        models.load(SETTINGS)
        (worker,) = workers() - before
        yield models, worker


def ask(models):
    return models.language.choose(ModelPrompt("", ["Hello"]), "", ["Hello", "Goodbye"])


def test_a_killed_worker_is_replaced_and_the_request_in_flight_is_answered(started):
    models, worker = started
    assert b"hunter2" not in Path(f"/proc/{worker}/environ").read_bytes()
    expected = ask(models)
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        answers = [pool.submit(ask, models) for _ in range(3)]
        eventually(lambda: all(answer.running() for answer in answers))
        os.kill(worker, signal.SIGKILL)
        assert [answer.result()[0] for answer in answers] == [pytest.approx(expected[0], abs=0.3)] * 3


def test_closing_ends_a_request_under_way(started):
    models, worker = started
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, models)
        eventually(answer.running)
        models.close()
        with pytest.raises(ModelError, match="shut down"):
            answer.result()
    assert not is_alive(worker)
    with pytest.raises(ModelError, match="shut down"):
        models.embedder.embed(["An index that is being built must not hold up the daemon's exit."])


def test_a_reload_keeps_the_old_model_until_a_new_one_works(started, tmp_path):
    models, worker = started
    (tmp_path / "cut.gguf").write_bytes(b"GGUF" + bytes(100))
    models.load(ModelSettings(str(tmp_path / "cut.gguf")))
    assert (models.status.model, models.status.state) == (MODEL, "ready")
    assert "cut.gguf" in models.status.detail
    assert ask(models)

    models.load(SETTINGS)
    assert (models.status.detail, is_alive(worker)) == (None, True)
    models.load(ModelSettings(MODEL, context=256))
    assert ask(models)
    assert not is_alive(worker)


def test_a_worker_that_hangs_is_timed_out_and_replaced():
    before = workers()
    with closing(Supervisor(pull(MODEL, cache_dir()), SETTINGS, timeout=2)) as supervisor:
        supervisor.start()
        (worker,) = workers() - before
        os.kill(worker, signal.SIGSTOP)
        with pytest.raises(ModelError, match="did not answer within 2 s"):
            supervisor.ask("count_tokens", "one")
        assert supervisor.ask("count_tokens", "one") == 1


def test_without_a_model_everything_says_why():
    with closing(LocalModels(cache_dir())) as models:
        with pytest.raises(ModelError, match="not loaded yet"):
            ask(models)
        models.load(ModelSettings("/no/such.gguf"))
        assert models.status.state == "failed"
        with pytest.raises(ModelError, match=r"there is no model at /no/such\.gguf"):
            ask(models)
        assert models.embedder.embed(["text"]).any()


def test_closing_ends_a_download_that_has_stalled(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        models = LocalModels(tmp_path)
        loading = pool.submit(models.load, ModelSettings("hf:some/model/file.gguf"))
        with silent.accept()[0]:
            assert models.status.state == "loading"
            models.close()
            loading.result(60)


_DAEMON = f"""
import sys
from epicd.domain.models import ModelSettings
from epicd.config.paths import cache_dir
from epicd.models.local import LocalModels
models = LocalModels(cache_dir())
models.load(ModelSettings("{MODEL}"))
print(models.status.state, sorted({{"llama_cpp", "gguf", "huggingface_hub"}} & set(sys.modules)), flush=True)
input()
"""


def test_a_cached_model_loads_offline_and_its_worker_dies_with_the_daemon():
    pull(MODEL, cache_dir())
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", _DAEMON], stdin=pipe, stdout=pipe, env=offline) as daemon:
        assert daemon.stdout.readline() == b"ready []\n"
        (worker,) = workers(daemon.pid)
        daemon.kill()
    eventually(lambda: not is_alive(worker))


@pytest.mark.parametrize(("busy", "threads"), [(0, 4), (0.6, 4), (2, 3), (5, 2), (8, 1), (20, 1)])
def test_threads_give_way_to_other_work(busy, threads):
    assert threads_for(busy, seconds=2, cores=4, most=8) == threads
