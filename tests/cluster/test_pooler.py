"""Nodes that reach PostgreSQL through PgBouncer in session mode, whose server sessions outlive their clients."""

import signal

from tests.support.cluster import Cluster, PgBouncer, Postgres, Standby
from tests.support.cluster_load import Workload, is_down, node_states, refuses_calls, start_nodes, wait_until_all_serve
from tests.support.daemon import eventually


def test_status_shows_each_node_once_and_a_stopped_node_is_not_up(postgres, cluster):
    with PgBouncer(postgres) as pooler:
        a, b = start_nodes(cluster.connect_through(pooler))
        wait_until_all_serve(cluster)
        for node in (a, b):
            assert "warning" not in node.ctl("status").stdout and "nodes are named" not in node.log
        b.stop()
        eventually(lambda: node_states(a) in ([("a", "up")], [("a", "up"), ("b", "gone")]))
        b.start()
        wait_until_all_serve(cluster)
        assert "warning" not in b.ctl("status").stdout


def test_a_busy_node_dies_and_the_other_takes_its_runs(postgres, cluster):
    with PgBouncer(postgres) as pooler:
        a, b = start_nodes(cluster.connect_through(pooler))
        with Workload(cluster, busy=b).running() as workload:
            b.stop(signal.SIGKILL)
            eventually(lambda: workload.has_unknown_call(a))
            eventually(lambda: is_down(a, "b"))
            b.start()


def test_a_standby_is_promoted_behind_its_own_pooler(tmp_path, temporal):
    """PgBouncer greets each client with what the server said at first, so it goes on reporting a standby."""
    with (
        Postgres() as primary,
        Standby(primary) as standby,
        PgBouncer(primary) as first,
        PgBouncer(standby) as second,
        Cluster(tmp_path, primary, temporal) as cluster,
    ):
        a, b = start_nodes(cluster.connect_through(first, second))
        first.stop()
        primary.stop()
        assert refuses_calls(a) and refuses_calls(b)
        standby.promote()
        wait_until_all_serve(cluster)
        assert a.get("/v1/audit/verify")["ok"] and b.get("/v1/audit/verify")["ok"]
