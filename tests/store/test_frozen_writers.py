"""A node that freezes while its writers wait for the audit chain's lock."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psycopg
from tests.support.daemon import eventually

from epicd.store.postgres import locks

FOUR_WRITERS = """
import asyncio, sys
from epicd.audit.log import append
from epicd.store.postgres.session import PostgresSettings
from epicd.store.postgres.store import PostgresStore

async def main():
    store = PostgresStore(PostgresSettings(sys.argv[1], 4))
    record = lambda tx: append(tx, "access.refused", {}, actor="ann")
    await asyncio.gather(*(store.transact(record, lock=name) for name in "abcd"))

asyncio.run(main())
"""


def waiters(postgres):
    """The transactions that wait for a lock."""
    return set(postgres.sql("SELECT virtualtransaction FROM pg_locks WHERE NOT granted"))


@contextmanager
def behind_the_chains_lock(postgres, url):
    with psycopg.connect(url) as holder:
        holder.execute(locks.CHAIN)
        with subprocess.Popen([sys.executable, "-c", FOUR_WRITERS, url]) as node:
            try:
                eventually(lambda: len(waiters(postgres)) == 4)
                yield holder, node
            finally:
                node.kill()


def test_a_frozen_nodes_writers_leave_the_queue(postgres):
    with behind_the_chains_lock(postgres, postgres.new_database()) as (_, node):
        node.send_signal(signal.SIGSTOP)
        eventually(lambda: not waiters(postgres))


def test_a_live_nodes_writers_queue_again_and_commit_once(postgres):
    with behind_the_chains_lock(postgres, url := postgres.new_database()) as (holder, node):
        first = waiters(postgres)
        eventually(lambda: len(waiters(postgres) - first) == 4)
        holder.commit()
        assert (node.wait(40), postgres.sql("SELECT COUNT(*) FROM audit", url=url)) == (0, [(4,)])
