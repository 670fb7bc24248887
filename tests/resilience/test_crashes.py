"""Harms a busy daemon at seeded random moments. `make soak` sets EPICD_CRASH_ROUNDS; EPICD_CRASH_SEED picks others."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support.daemon import eventually
from tests.support.faults import Faults
from tests.support.traffic import Traffic, check, settle

ROUNDS, SEED = int(os.environ.get("EPICD_CRASH_ROUNDS", "5")), int(os.environ.get("EPICD_CRASH_SEED", "1"))
BATCH = 20  # rounds on one store, so that checking a round does not get ever slower


def under_traffic(traffic, chance, *faults):
    kinds = (traffic.direct, traffic.planned, traffic.undoable, traffic.deliver, traffic.approve)
    traffic.stopped = False
    with ThreadPoolExecutor(len(kinds)) as pool:
        working = [pool.submit(traffic.until_it_dies, work, chance.uniform(0.04, 0.15)) for work in kinds]
        try:
            eventually(lambda: traffic.runs)
            for fault in faults:
                time.sleep(chance.uniform(0, 0.3))
                fault()
        finally:
            traffic.stopped = True
    for one in working:
        one.result()


@pytest.mark.timeout(120 + 60 * BATCH)
@pytest.mark.parametrize("first", range(0, ROUNDS, BATCH))
def test_nothing_is_doubled_or_lost(daemon, first):
    chance, traffic, totals = random.Random(f"{SEED} {first}"), Traffic(daemon), Counter()
    faults = Faults(daemon, chance)
    daemon.start()
    live = [faults.server_outage, faults.server_restart, faults.file_away, faults.full_disk]
    fatal = [faults.kill, faults.kill_twice, faults.kill_and_tear_checkpoints]
    for number in range(first, min(first + BATCH, ROUNDS)):
        chosen = [live[number % 4], *chance.sample(live, chance.randrange(2))]
        chosen += [fatal[number % 3]] if number % 5 < 4 else []
        under_traffic(traffic, chance, *chosen)
        if daemon.process.poll() is not None:
            daemon.start()
        for n in list(traffic.unanswered):
            traffic.deliver(n)
        eventually(lambda: settle(daemon, traffic), 120)
        check(daemon, traffic)
        totals.update([fault.__name__ for fault in chosen], runs=len(traffic.runs), approvals=len(traffic.approved))
        traffic.runs.clear()
        traffic.approved.clear()

    ticks = [one["data"]["occasion"] for one in daemon.records(type="trigger.fired", agent="t")]
    assert len(ticks) == len(set(ticks)) > 0 and totals["approvals"]
    totals.update(
        {
            type_: len(daemon.records(type=type_))
            for type_ in ("call.unknown", "call.postponed", "run.retried", "undo.done", "undo.failed")
        }
    )

    # A store that lost commits cannot know what it has sent, so it must send nothing until a person has looked.
    under_traffic(traffic, chance, lambda: eventually(lambda: traffic.approved), faults.kill_and_tear_store)
    before = daemon.effects()
    if daemon.start().get("/v1/status")["pauses"]:
        eventually(lambda: not any(daemon.get("/v1/runs", state=state) for state in ("queued", "running")))
        assert daemon.effects() == before and daemon.records(type="audit.rolled_back")
        totals.update(rollbacks=1)
    else:  # The torn end held no commit that mattered.
        eventually(lambda: settle(daemon, traffic), 120)
        check(daemon, traffic)
    print(dict(totals, effects=len(before)))
