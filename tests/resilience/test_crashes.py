"""Kills a busy daemon at seeded random moments. `make soak` sets EPICD_CRASH_ROUNDS; EPICD_CRASH_SEED picks others."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support.daemon import ROOT, eventually
from tests.support.documents import TOOLS, policy
from tests.support.traffic import AGENTS, Traffic, check, settle

ROUNDS, SEED = int(os.environ.get("EPICD_CRASH_ROUNDS", "4")), int(os.environ.get("EPICD_CRASH_SEED", "1"))


@pytest.mark.timeout(120 + 60 * ROUNDS)
def test_nothing_is_doubled_or_lost(daemon):
    daemon.write(daemon.wire("s", TOOLS), policy(), *AGENTS).start()
    chance, traffic, totals = random.Random(SEED), Traffic(daemon), Counter()
    for _ in range(ROUNDS):
        with ThreadPoolExecutor() as pool:
            kinds = (traffic.direct, traffic.planned, traffic.deliver, traffic.approve)
            working = [pool.submit(traffic.until_it_dies, work, chance.uniform(0.02, 0.1)) for work in kinds]
            try:
                eventually(lambda: traffic.runs)
                time.sleep(chance.uniform(0, 1))
            finally:
                daemon.stop(signal.SIGKILL)
        for one in working:
            one.result()
        if chance.random() < 0.3:  # and again, while it starts and recovers
            daemon.process = subprocess.Popen(daemon.command, env=daemon.env, cwd=ROOT, stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0.5, 3))
            daemon.stop(signal.SIGKILL)
        daemon.start()
        for n in list(traffic.unanswered):
            traffic.deliver(n)
        eventually(lambda: settle(daemon, traffic), 120)
        check(daemon, traffic)
        totals.update(runs=len(traffic.runs), approvals=len(traffic.approved))
        traffic.runs.clear()
        traffic.approved.clear()

    ticks = [one["data"]["occasion"] for one in daemon.records(type="trigger.fired", agent="t")]
    assert len(ticks) == len(set(ticks)) > 0 and totals["approvals"]
    totals.update(effects=len(daemon.effects()), unknown=len(daemon.records(type="call.unknown")))
    print(f"{ROUNDS} rounds: {dict(totals)}")
