"""Three busy nodes. One is killed, one is frozen and thawed, and the database crashes and comes back.

`make soak` sets EPICD_CLUSTER_ROUNDS; EPICD_CRASH_SEED picks other nodes and moments.
"""

import os
import random
import signal
import time
from collections import Counter
from datetime import datetime
from itertools import pairwise

import pytest
from tests.support.cluster import Cluster, Postgres
from tests.support.cluster_load import load
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, policy
from tests.support.traffic import AGENTS, Traffic, check, settle

ROUNDS, SEED = int(os.environ.get("EPICD_CLUSTER_ROUNDS", "1")), int(os.environ.get("EPICD_CRASH_SEED", "1"))


@pytest.mark.timeout(240 * (ROUNDS + 1))
def test_no_run_is_lost_no_effect_doubled_no_trigger_fired_twice_and_the_chain_verifies(tmp_path, temporal):
    def in_hand(node):
        return cluster.sql("SELECT id FROM runs WHERE node = %s AND ended_at IS NULL", [node.env["NODE"]])

    def work_goes_on():
        before = len(cluster.effects())
        eventually(lambda: len(cluster.effects()) > before + 10, 120)
        time.sleep(chance.uniform(0, 1))

    chance, totals = random.Random(SEED), Counter()
    with Postgres() as postgres, Cluster(tmp_path, postgres, temporal) as cluster:
        nodes = cluster.write(cluster.wire(tools=TOOLS, spec={"seconds": 0.2}), policy(), *AGENTS).start("abc")
        for _ in range(ROUNDS):
            killed, frozen, spared = chance.sample(nodes, 3)
            traffic = Traffic(spared)
            traffic.numbers = iter(range(totals["numbers"], 10**9))
            with load(traffic, nodes, chance):
                work_goes_on()
                eventually(lambda: in_hand(killed))  # noqa: B023
                killed.stop(signal.SIGKILL)
                work_goes_on()
                eventually(lambda: in_hand(frozen))  # noqa: B023
                frozen.process.send_signal(signal.SIGSTOP)
                eventually(lambda: not in_hand(frozen), 120)  # noqa: B023
                frozen.process.send_signal(signal.SIGCONT)
                work_goes_on()
                postgres.stop()
                postgres.start()
                work_goes_on()
            killed.start()
            for n in list(traffic.unanswered):
                traffic.deliver(n)
            eventually(lambda: settle(spared, traffic), 180)  # noqa: B023
            check(spared, traffic)
            totals.update(runs=len(traffic.runs), approvals=len(traffic.approved))
            totals["numbers"] = next(traffic.numbers)

        fires = spared.records(type="trigger.fired", agent="t")
        ticks = sorted(datetime.fromisoformat(one["data"]["occasion"]) for one in fires)
        assert min((later - one).total_seconds() for one, later in pairwise(ticks)) >= 1
        assert cluster.effects().count(("read", {})) <= len(spared.records(type="trigger.fired", agent="t"))
        assert all(node.get("/v1/audit/verify")["ok"] and "Traceback" not in node.log for node in nodes)
        totals.update(
            effects=len(cluster.effects()), unknown=len(spared.records(type="call.unknown")), ticks=len(ticks)
        )
        print(f"{ROUNDS} rounds: {dict(totals)}")
        assert totals["approvals"]
