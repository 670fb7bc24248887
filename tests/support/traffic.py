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


def _step(tool, inverse=None):
    arguments = {"with": {"n": "{{ event.n }}"}}
    undo = {"undo": {"call": f"s.{inverse}", "after": "300ms", **arguments}} if inverse else {}
    return {"call": f"s.{tool}", **arguments, **undo}


AGENTS = [
    agent(),
    agent(
        "h",
        steps=[*map(_step, STEPS)],
        triggers=[{"webhook": {"token": KEY}, "overlap": "allow"}],
    ),
    agent(
        "u",
        steps=[
            {"parallel": [_step("isolate", "lift"), {"steps": [{"wait": "200ms"}, _step("block", "other")]}]},
            _step("read"),
        ],
    ),
    agent("t", steps=[{"call": "s.read"}], triggers=[{"every": "1s"}]),
]


class Traffic:
    """Each piece of work has a number, which all its calls carry. What the daemon acknowledged is noted."""

    def __init__(self, daemon):
        self.daemon, self.numbers = daemon, count()
        self.runs, self.approved, self.unanswered = {}, set(), set()
        self.stopped = False

    def _post(self, path, body, **options):
        """None if the daemon did not accept it: its disk is full, or the agent's file is away."""
        reply = self.daemon.http.post(path, json=body, **options)
        assert reply.status_code in (200, 202, 401, 404, 429, 503), reply.text
        return reply.json() if reply.is_success else None

    def direct(self):
        n = next(self.numbers)
        if run := self._post("/v1/calls", {"agent": "a", "tool": "s.isolate", "arguments": {"n": n}}):
            self.runs[run["id"]] = (n, ["isolate"])

    def planned(self):
        n = next(self.numbers)
        if run := self._post("/v1/runs", {"agent": "a", "input": " ".join(order(f"s.{tool}", n=n) for tool in STEPS)}):
            self.runs[run["id"]] = (n, STEPS)

    def undoable(self):
        n = next(self.numbers)
        if run := self._post("/v1/runs", {"agent": "u", "event": {"n": n}}):
            self.runs[run["id"]] = (n, STEPS)

    def deliver(self, n=None):
        self.unanswered.add(n := next(self.numbers) if n is None else n)
        body = {"n": n, "event_id": f"e{n}"}  # without an id, a retry that follows another body is a recurrence
        if fire := self._post("/v1/hooks/h/webhook", body, headers={"Authorization": f"Bearer {KEY}"}):
            self.unanswered.remove(n)
            self.runs[fire["run"]] = (n, STEPS)

    def approve(self):
        for approval in self.daemon.get("/v1/approvals"):
            if self._post(f"/v1/approvals/{approval['id']}/approve", {}):
                self.approved.add(approval["id"])

    def until_it_dies(self, work, pause):
        with suppress(httpx.TransportError):
            while not self.stopped:
                work()
                time.sleep(pause)


def settle(daemon, traffic):
    """As an operator would: approve what waits, look up what came of each unknown call, and retry what failed."""
    traffic.approve()
    unfinished = [
        run for state in ("queued", "running", "waiting") for run in daemon.get("/v1/runs", state=state, results=False)
    ]
    unknown = {call["id"]: (run, call) for run in unfinished for call in run["calls"] if call["state"] == "unknown"}
    for run, call in unknown.values():
        outcome = "succeeded" if (call["tool"][2:], call["arguments"]) in daemon.effects() else "failed"
        daemon.post(f"/v1/runs/{run['id']}/resolve", call=call["id"], outcome=outcome)
    states = set()
    for id_ in traffic.runs:
        run = daemon.get(f"/v1/runs/{id_}")
        undos = {undo["state"] for undo in run["undos"]}
        if run["state"] == "failed":
            daemon.post(f"/v1/runs/{id_}/retry")
        if "failed" in undos:
            daemon.post(f"/v1/runs/{id_}/undo")
        states |= {run["state"], *undos}
    return all(run["agent"] == "t" for run in unfinished) and states <= {"completed", "done", "cancelled"}


def check(daemon, traffic):
    effects = Counter((tool, arguments["n"]) for tool, arguments in daemon.effects() if "n" in arguments)
    assert [effect for effect, times in effects.items() if times > 1] == []
    for id_ in traffic.approved:
        assert daemon.get(f"/v1/approvals/{id_}")["state"] == "approved"
    for id_, (n, tools) in traffic.runs.items():
        run = daemon.get(f"/v1/runs/{id_}")
        succeeded = [call["tool"][2:] for call in run["calls"] if call["state"] == "succeeded"]
        assert sorted(succeeded) == sorted(tool for tool in tools if effects[tool, n]) == sorted(tools), run
        assert run["state"] == "completed" and not run["undone"], run
        assert run["agent"] != "u" or effects["lift", n] == effects["other", n] == 1, run
    assert daemon.get("/v1/audit/verify")["ok"]
