"""Work of every kind for a daemon that is about to be harmed, and the check that none of it was lost or doubled."""

import time
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx
from tests.support.documents import agent
from tests.support.scripted import order

KEY = "0123456789abcdef-key"
STEPS = ("isolate", "block", "read")
AGENTS = [
    agent(),
    agent(
        "h",
        steps=[{"call": f"s.{tool}", "with": {"n": "{{ event.n }}"}} for tool in STEPS],
        triggers=[{"webhook": {"token": KEY}, "overlap": "allow"}],
    ),
    agent("t", steps=[{"call": "s.read"}], triggers=[{"every": "1s"}]),
]


class Traffic:
    """Each piece of work has a number, which all its calls carry. What the daemon acknowledged is noted."""

    def __init__(self, daemon):
        self.daemon, self.numbers = daemon, count()
        self.runs, self.approved, self.unanswered = {}, set(), set()

    def direct(self):
        n = next(self.numbers)
        self.runs[self.daemon.call("s.isolate", {"n": n}, wait=0)["id"]] = (n, ["isolate"])

    def planned(self):
        n = next(self.numbers)
        self.runs[self.daemon.run(" ".join(order(f"s.{tool}", n=n) for tool in STEPS), wait=0)["id"]] = (n, STEPS)

    def deliver(self, n=None):
        self.unanswered.add(n := next(self.numbers) if n is None else n)
        reply = self.daemon.http.post("/v1/hooks/h/webhook", json={"n": n}, headers={"Authorization": f"Bearer {KEY}"})
        assert reply.status_code == 202, reply.text
        self.unanswered.remove(n)
        self.runs[reply.json()["run"]] = (n, STEPS)

    def approve(self):
        for approval in self.daemon.get("/v1/approvals"):
            self.daemon.post(f"/v1/approvals/{approval['id']}/approve")
            self.approved.add(approval["id"])

    def until_it_dies(self, work, pause):
        with suppress(httpx.TransportError):
            while True:
                work()
                time.sleep(pause)


def settle(daemon, traffic):
    """As an operator would: approve what waits, and look up what came of each unknown call."""
    traffic.approve()
    unfinished = [
        run for state in ("queued", "running", "waiting") for run in daemon.get("/v1/runs", state=state, results=False)
    ]
    for run in unfinished:
        if run["state"] == "waiting" and (call := run["calls"][-1])["state"] == "unknown":
            happened = (call["tool"][2:], call["arguments"]) in daemon.effects()
            daemon.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded" if happened else "failed")
    return all(run["agent"] == "t" for run in unfinished) and all(
        daemon.get(f"/v1/runs/{id_}")["ended_at"] for id_ in traffic.runs
    )


def check(daemon, traffic):
    effects = Counter((tool, arguments["n"]) for tool, arguments in daemon.effects() if "n" in arguments)
    assert [effect for effect, times in effects.items() if times > 1] == []
    for id_ in traffic.approved:
        assert daemon.get(f"/v1/approvals/{id_}")["state"] == "approved"
    for id_, (n, tools) in traffic.runs.items():
        calls = daemon.get(f"/v1/runs/{id_}")["calls"]
        done = [tool for tool in tools if effects[tool, n]]
        assert [call["tool"][2:] for call in calls if call["state"] == "succeeded"] == done, (done, calls)
        assert len(done) == len(tools) or any("found that it failed" in (call["reason"] or "") for call in calls)
    assert daemon.get("/v1/audit/verify")["ok"]
