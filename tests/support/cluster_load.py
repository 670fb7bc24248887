"""Load on every node of a cluster that is about to be harmed, and the checks that follow."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from itertools import count

import httpx
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, policy
from tests.support.traffic import AGENTS, Traffic, check, settle

# The database is away, Temporal is slow, another node has approved it first, or the queue is full.
REFUSALS = ('"store_unavailable"', "Temporal at", '"conflict"', '"busy"')


@contextmanager
def load(traffic, nodes, chance):
    over = threading.Event()

    def repeat(work, pause):
        while not over.wait(pause):
            try:
                work()
            except httpx.TransportError:
                pass
            except AssertionError as error:
                if not any(code in str(error) for code in REFUSALS):
                    raise

    with ThreadPoolExecutor(4 * len(nodes)) as pool:
        working = []
        for node in nodes:
            own = copy(traffic)  # it shares the numbers and the notes
            own.daemon = node
            kinds = (own.direct, own.planned, own.deliver, own.approve)
            working += [pool.submit(repeat, work, chance.uniform(1, 2)) for work in kinds]
        try:
            yield
        finally:
            over.set()
            for node in nodes:
                node.process.send_signal(signal.SIGCONT)
    for one in working:
        one.result()


def start_nodes(cluster):
    """Starts nodes a and b. Each also has a server of its own, whose calls no other node can make."""
    own = [cluster.wire(f"on_{name}", ["read"], node=name) for name in "ab"]
    shared = cluster.wire(tools=TOOLS, spec={"seconds": 0.2}, timeout="3m")
    return cluster.write(shared, *own, policy(), *AGENTS).start("ab", seconds=40)


def refuses_calls(node):
    reply = node.http.post("/v1/calls", json={"agent": "a", "tool": "s.read"})
    return reply.status_code == 503 and "PostgreSQL" in reply.text


def node_states(node):
    """The (name, state) of each node in this node's status, or nothing while the status is refused."""
    reply = node.http.get("/v1/status")
    return [(one["name"], one["state"]) for one in reply.json()["cluster"]["nodes"]] if reply.is_success else []


def is_down(observer, name):
    return (states := node_states(observer)) and (name, "up") not in states


def wait_until_all_serve(cluster):
    """Every node sees every node as up, accepts a call, and makes the call itself."""

    def serves(name):
        body = {"agent": "a", "tool": f"on_{name}.read", "wait": 30}
        reply = cluster[name].http.post("/v1/calls", json=body)
        return reply.is_success and reply.json()["state"] == "completed"

    everyone = [(name, "up") for name in sorted(cluster.nodes)]
    eventually(lambda: all(node_states(node) == everyone for node in cluster.nodes.values()))
    eventually(lambda: all(map(serves, cluster.nodes)))


class Workload:
    """Calls that stay in flight on one node until `finish_calls`, and mixed traffic on every node."""

    _numbers = count()  # tests may share a cluster, and so a file of effects

    def __init__(self, cluster, busy):
        self._cluster, self._busy = cluster, busy
        self._traffic = Traffic(cluster["a"])
        self._traffic.numbers = self._numbers
        self._finish = cluster.folder / f"finish-{next(self._numbers)}"
        self._slow_runs = []

    @contextmanager
    def running(self):
        """Harm the cluster inside the block, and repair it. The checks run when the block ends."""
        wait_until_all_serve(self._cluster)
        eventually(self._start_slow_call)
        with load(self._traffic, list(self._cluster.nodes.values()), random.Random(1)):
            self.wait_for_progress()
            yield self
            self.finish_calls()
            wait_until_all_serve(self._cluster)
            self.wait_for_progress()
        self._check()

    def finish_calls(self):
        self._finish.touch()

    def wait_for_progress(self):
        """Waits until a few more calls of the traffic have had their effect."""

        def effects():
            return sum("n" in arguments for _, arguments in self._cluster.effects())

        before = effects()
        eventually(lambda: effects() > before + 5, 90)

    def has_unknown_call(self, node):
        return any(node.get(f"/v1/runs/{id_}")["calls"][0]["state"] == "unknown" for id_ in self._slow_runs)

    def _start_slow_call(self):
        """Any node may take the run. Returns true if the busy node took it."""
        arguments = {"n": next(self._numbers), "do": "wait", "until": str(self._finish)}
        run = self._busy.call("s.isolate", arguments, wait=0)
        self._slow_runs.append(run["id"])
        self._traffic.runs[run["id"]] = (arguments["n"], ["isolate"])
        eventually(lambda: ("isolate", arguments) in self._cluster.effects())
        (record,) = self._busy.records(run=run["id"], type="call.dispatched")
        return record["data"]["node"] == self._busy.env["NODE"]

    def _check(self):
        traffic = self._traffic
        for n in list(traffic.unanswered):
            traffic.deliver(n)
        eventually(lambda: settle(traffic.daemon, traffic), 90)
        for node in self._cluster.nodes.values():
            check(node, traffic)
            assert "Traceback" not in node.log
