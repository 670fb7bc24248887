"""Streams, failures, fallbacks, the cache and plug-ins."""

import json
import os
import pty
import subprocess
import threading
import time

import pytest
from tests.support.daemon import BIN, Daemon, eventually
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order
from tests.support.vendors import SSE, as_json, chunk, completion, streamed

KEY = "the-vendors-key"
READ = order("s.read", ip="203.0.113.9")
PLUGIN = """
async def generate(body, *, base_url, api_key):
    if body["model"] == "broken":
        raise KeyError(api_key)
    yield "The plug-in saw IP_0"
    yield "01." if "203.0" not in str(body) else "too much"
"""


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai, anthropic):
    folder = tmp_path_factory.mktemp("generators")
    (folder / "mine-1.dist-info").mkdir()
    (folder / "mine-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (folder / "mine-1.dist-info/entry_points.txt").write_text("[epicd.generators]\nmine = mine:generate\n")
    (folder / "mine.py").write_text(PLUGIN)
    search = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with Daemon(
        folder, scripted=True, env={"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, "PYTHONPATH": search}
    ) as d:
        yield d.write(
            d.wire(tools=TOOLS),
            agent(generator=openai.generator()),
            agent("hasty", generator=openai.generator(timeout="3s", retries=0)),
            agent("chain", generator=openai.generator(retries=0), fallbacks=[anthropic.generator(retries=0)]),
            agent("cached", generator=openai.generator(cache=True)),
            agent(
                "plugin",
                generator={"provider": "mine", "model": "broken", "api_key": KEY},
                fallbacks=[{"provider": "mine", "model": "m"}],
            ),
            agent("vllm", generator=openai.generator(provider="vllm", base_url=openai.url)),
            agent("other", generator=openai.generator(provider="openai-compatible")),
            policy(),
        ).start()


def gated(first, rest):
    """A stream that stops after its first part until the event is set."""
    go = threading.Event()

    def body():
        yield from first
        go.wait(60)
        yield from rest

    return go, lambda request: (200, SSE, body())


@pytest.mark.parametrize("name", ["vllm", "other"])
def test_servers_with_openais_api(d, openai, name):
    assert d.run(READ, agent=name)["answer"].startswith("You sent")
    assert (openai.requests[0].path, openai.requests[0].json["max_tokens"]) == ("/v1/chat/completions", 4096)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda: as_json({"error": {"message": f"bad key {KEY}"}}, 401), "it refused the key (401)"),
        (lambda: as_json({}, 429), "rate limited (429)"),
        (lambda: as_json({}, 500), "it failed (500)"),
        (lambda: (200, SSE, streamed("")), "is empty"),
        (lambda: (200, SSE, streamed("Half of", "length")), "cut short (length)"),
        (lambda: (200, SSE, streamed("Half of")[:2]), "the stream ended early"),
        (lambda: (200, SSE | {"content-length": 9999}, streamed("Half of")[:2]), "cut off"),
        (lambda: (200, SSE, [chunk("Half of"), b'data: {"error": {"message": "overloaded"}}\n\n']), "overloaded"),
        (lambda: (200, {"content-type": "text/html"}, b"<p>Log in</p>"), "not in the form of its API"),
        (lambda: time.sleep(5), "did not answer within 3s"),
    ],
)
def test_when_the_generator_fails_the_answer_is_local_and_no_tool_runs_again(d, openai, reply, reason):
    openai.override, before = lambda request: reply(), len(d.effects())
    run = d.run(READ, agent="hasty")
    assert (run["state"], len(d.effects()) - before, reason in run["answer"]) == ("completed", 1, True), run["answer"]
    assert [part in run["answer"] for part in ("gave: ip", "made locally", "Half of", KEY)] == [
        True,
        True,
        False,
        False,
    ]
    assert KEY not in str(openai.requests[0].headers)


def test_a_server_that_cannot_stream_still_answers(d, openai):
    openai.override = lambda request: as_json(completion("All is well."))
    assert d.run(READ)["answer"] == "All is well."


def test_a_retry_waits_as_long_as_it_is_told_and_each_attempt_is_recorded(d, openai):
    arrivals = []

    def limited(request):
        arrivals.append(time.monotonic())
        return (429, {"retry-after": 2}, b"{}") if len(arrivals) == 1 else None

    openai.override = limited
    run = d.run(READ)
    assert (run["answer"].startswith("You sent"), arrivals[1] - arrivals[0] >= 2) == (True, True)
    assert len(d.records(run=run["id"], type="disclosure.sent")) == 2


def test_fallbacks_are_tried_in_order_and_end_in_the_local_answer(d, openai, anthropic):
    openai.override = lambda request: as_json({}, 503)
    answer = d.run(READ, agent="chain")["answer"]
    assert (answer.startswith("You sent"), "openai gpt-4.1 gave no answer" in answer) == (True, True)
    assert KEY not in str(anthropic.requests[0].headers)
    anthropic.override = lambda request: (200, SSE, anthropic.events("Half of it")[:-1])
    answer = d.run(READ, agent="chain")["answer"]
    assert [part in answer for part in ("gave: ip", "the stream ended early", "Half")] == [True, True, False]


def test_anthropic_is_asked_to_cache_the_system_message_and_the_history(d, openai, anthropic):
    openai.override = lambda request: as_json({}, 503)
    d.run("And now?", agent="chain", thread=d.run(READ, agent="chain")["thread"])
    body = anthropic.requests[1].json
    marked = [
        "cache_control" in blocks[-1] for blocks in (body["system"], *(one["content"] for one in body["messages"]))
    ]
    assert marked == [True, False, True, False]


def test_the_very_same_prompt_is_answered_from_the_cache(d, openai):
    answers = [d.run(request, agent="cached")["answer"] for request in (READ, READ, READ.replace(".9", ".8"))]
    assert (answers[0] == answers[1], "203.0.113.8" in answers[2], len(openai.requests)) == (True, True, 2)


def test_a_plug_in_gets_a_veiled_prompt_and_its_failure_is_only_a_fallback(d):
    run = d.run(READ, agent="plugin")
    assert run["answer"] == "The plug-in saw 203.0.113.9.\nmine broken gave no answer: it raised KeyError: '[secret]'"
    assert "IP_001" in d.get(f"/v1/runs/{run['id']}/disclosure")[1]["body"]


def test_an_answer_streams_restored_to_any_reader_and_a_cut_one_is_withdrawn(d, openai, anthropic):
    go, openai.override = gated([chunk("It is IP_"), chunk("001 and IP")], [])
    anthropic.script = lambda _: "Whole."
    run, seen = d.run(READ, agent="chain", wait=0), []
    for reader in ("first", "second"):
        with d.http.stream("GET", f"/v1/runs/{run['id']}/events") as reply:
            text = ""
            for event in (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")):
                seen.append(event["type"])
                text += event["data"].get("text", "")
                if text == "It is 203.0.113.9 and ":
                    if reader == "first":
                        break
                    go.set()
    assert (seen[-1], "answer.reset" in seen, event["answer"].startswith("Whole.")) == ("run.completed", True, True)


def test_a_terminal_shows_the_answer_as_it_comes_and_once(d, openai):
    go, openai.override = gated([chunk("It is \x1b[2JIP_001 ")], streamed("indeed."))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [BIN / "epicctl", "--socket", d.socket, "run", "a", READ], stdout=theirs, stderr=subprocess.DEVNULL
    ):
        os.close(theirs)
        screen = b""
        while not screen.endswith(b"\n"):
            screen += os.read(ours, 4096)
            if b"113.9" in screen:
                go.set()
    os.close(ours)
    assert screen == b"It is \\x1b[2J203.0.113.9 indeed.\r\n"


def test_cancelling_ends_a_stream(d, openai):
    go, openai.override = gated([chunk("It is ")], streamed("too late"))
    run = d.run(READ, wait=0)
    eventually(lambda: openai.requests)
    d.post(f"/v1/runs/{run['id']}/cancel")
    go.set()
    run = d.settled(run)
    assert (run["state"], "too late" in run["answer"], len(openai.requests)) == ("cancelled", False, 1)
