"""What one heavy job does to another agent's calls, and how its cost grows: `python -m bench.interference [PART...]`.

Each part runs at one tenth of its size and in full. The targets are that another agent's median call takes at most 10
times its idle time, and that ten times the work costs at most 15 times the daemon's CPU.
"""

import argparse
import socket
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from bench.load import governed
from tests.support.daemon import BIN, SCRIPTED, Daemon, eventually
from tests.support.documents import agent, policy

from epicd.daemon.listeners.connections import raise_descriptor_limit

MAX_SLOWDOWN, MAX_GROWTH = 10, 15
KEY = "k" * 32


@contextmanager
def loop_filter(d, size):
    """A per-item `when` over two lists."""
    names = [f"host-{number}" for number in range(size)]
    results = {"get_seen": names, "get_known": names[5:]}
    steps = [
        {"id": "seen", "call": "t.get_seen"},
        {"id": "known", "call": "t.get_known"},
        {"for_each": "steps.seen", "when": "!(item in steps.known)", "call": "t.read", "with": {"host": "{{ item }}"}},
    ]
    start(d, agent("heavy", steps=steps), tools=["read", *results], spec={"results": results})
    yield lambda: expect(len(d.run("", "heavy")["calls"]), 7)


@contextmanager
def long_run(d, size):
    loop = {"for_each": f"lists.range({size // 5})", "call": "t.read", "with": {"n": "{{ item }}"}}
    start(d, agent("heavy", steps=[dict(loop) for _ in range(5)]))
    yield lambda: expect(len(d.run("", "heavy")["calls"]), size)


@contextmanager
def shared_approval(d, size):
    """Approving one of 10 approvals, which have `size` runs behind them."""
    steps = [{"call": "t.block", "with": {"n": "{{ event.n }}"}}]
    start(d, agent("heavy", steps=steps, triggers=[{"webhook": {"token": KEY}}], queue=size), idempotent=["block"])
    for number in range(size):
        d.post("/v1/triggers/heavy/webhook/fire", event={"n": number % 10, "id": number})
    eventually(lambda: metric(d, 'epicd_runs_open{state="waiting"}') == size, 600)

    def approve():
        d.post(f"/v1/approvals/{d.get('/v1/approvals')[0]['id']}/approve")
        while len(d.get("/v1/runs", agent="heavy", state="completed", limit=1)) < 1 or is_at_work(d):
            time.sleep(0.1)

    yield approve
    expect(len(d.effects("t")), 1)


@contextmanager
def idle_clients(d, size):
    """They connect at once and stay for two seconds, under a hard limit of 1,024 descriptors."""
    raise_descriptor_limit()
    d.program = ["/bin/sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", *SCRIPTED]
    start(d)
    with ExitStack() as stack:

        def connect():
            for _ in range(size):
                stack.enter_context(socket.socket(socket.AF_UNIX)).connect(str(d.socket))
            governed(d, 1, 1)
            time.sleep(2)

        yield connect


@contextmanager
def oversize_replies(d, size):
    start(d, agent("heavy"))

    def call():
        for _ in range(size):
            expect(d.call("t.read", {"do": "large", "size": 33 << 20}, "heavy")["calls"][0]["state"], "failed")

    yield call


@contextmanager
def audit_verify(d, size):
    """Seven requests at once, over the records of `size` calls."""
    start(d)
    governed(d, size, 4)
    with ThreadPoolExecutor(7) as pool:
        yield lambda: expect(all(one["ok"] for one in pool.map(d.get, ["/v1/audit/verify"] * 7)), True)


@contextmanager
def stalled_model(d, size):
    """Runs that wait for a download which never answers, beside one run of a playbook."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        d.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}
        d.env |= {"EPICD_CACHE": str(d.folder / "cache"), "HF_HOME": str(d.folder / "hf")}
        d.program = [str(BIN / "epicd")]
        start(d, agent("heavy", concurrency=size), agent("playbook", steps=[{"call": "t.read"}]), ready=False)

        def ask():
            for _ in range(size):
                d.run("read the log", "heavy", wait=0)
            expect(d.run("read the log", "playbook")["state"], "completed")

        yield ask


PARTS = {
    part.__name__: (part, size)
    for part, size in (
        (loop_filter, 9000),
        (long_run, 1000),
        (shared_approval, 2000),
        (idle_clients, 1100),
        (oversize_replies, 10),
        (audit_verify, 5000),
        (stalled_model, 60),
    )
}


def start(d, *documents, tools=("read", "block"), ready=True, **server):
    servers = d.wire("s", ["read"]), d.wire("t", tools, read_only=["read"], **server)
    d.write(*servers, policy(), agent(), *documents).start(ready=ready)


def expect(found, wanted):
    assert found == wanted, f"{found} where {wanted} was expected"


def metric(d, name):
    return float(d.http.get("/metrics").text.partition(f"\n{name} ")[2].split()[0])


def is_at_work(d):
    return any(d.get("/v1/runs", agent="heavy", state=state, limit=1) for state in ("queued", "running"))


def cpu_seconds(d):
    """The daemon's own CPU clock, which is finer than the ticks in /proc."""
    return time.clock_gettime((~d.process.pid << 3) | 2)


def cost(part, size):
    """The job's CPU seconds, with no other calls."""
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d, part(d, size) as job:
        governed(d, 5, 1)
        before = cpu_seconds(d)
        job()
        return cpu_seconds(d) - before


def slowdown(part, size):
    """Another agent's median and longest call during the job, as multiples of its idle median."""
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d, part(d, size) as job:
        idle, during = statistics.median(probe(d) for _ in range(50)), []
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(job)
            while not (during and running.done()):
                during.append(probe(d))
            running.result()
    return statistics.median(during) / idle, max(during) / idle


def probe(d):
    time.sleep(0.01)
    return governed(d, 1, 1)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for name in parser.parse_args().parts or PARTS:
        part, size = PARTS[name]
        small, full = cost(part, size // 10), cost(part, size)
        median, longest = slowdown(part, size)
        verdict = "ok" if median <= MAX_SLOWDOWN and full <= MAX_GROWTH * small else "MISSED"
        print(
            f"{name} {size // 10:,} and {size:,}: {small:.2f} and {full:.2f} CPU s, {full / small:.1f}x; "
            f"another agent's call {median:.1f}x its idle time, at most {longest:.0f}x; {verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main()
