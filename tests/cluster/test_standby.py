"""A primary and a synchronous standby, both listed in the nodes' database URL."""

import pytest
from tests.support.cluster import Postgres, Standby
from tests.support.cluster_load import Workload, refuses_calls, start_nodes, wait_until_all_serve
from tests.support.daemon import eventually


@pytest.fixture
def postgres():
    """The primary is each test's own, since the test ends its life as a primary."""
    with Postgres() as server:
        yield server


@pytest.fixture
def standby(postgres):
    with Standby(postgres) as server:
        yield server


def test_the_primary_crashes_and_the_standby_is_promoted(postgres, standby, cluster):
    a, b = start_nodes(cluster.connect_through(postgres, standby))
    with Workload(cluster, busy=b).running() as workload:
        postgres.stop()
        workload.finish_calls()
        assert refuses_calls(a) and refuses_calls(b)  # each node has now tried the read-only standby
        standby.promote()


def test_nodes_pass_over_a_standby_that_is_listed_first(postgres, standby, cluster):
    start_nodes(cluster.connect_through(standby, postgres))
    wait_until_all_serve(cluster)


def test_nodes_pass_over_the_old_primary_when_it_returns_as_a_standby(postgres, standby, cluster):
    nodes = start_nodes(cluster.connect_through(postgres, standby))
    postgres.stop()
    standby.promote()
    with Standby(standby, port=postgres.port):
        standby.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname <> current_database()")
        wait_until_all_serve(cluster)
        assert all(node.get("/v1/audit/verify")["ok"] for node in nodes)


def test_nodes_leave_a_primary_that_turns_read_only(postgres, standby, cluster):
    """The old primary keeps its sessions open. A node that still read from it would see no new run."""
    a, b = start_nodes(cluster.connect_through(postgres, standby))
    with Workload(cluster, busy=b).running() as workload:
        postgres.configure("default_transaction_read_only", "on")
        workload.finish_calls()
        eventually(lambda: refuses_calls(a) and refuses_calls(b))
        standby.promote()
