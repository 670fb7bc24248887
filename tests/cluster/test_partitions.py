"""The network silently drops the packets between one busy node and PostgreSQL, Temporal or both, and then heals."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from tests.support.cluster import Cluster, Postgres, Temporal
from tests.support.cluster_load import Workload, is_down, node_states, refuses_calls, start_nodes
from tests.support.daemon import eventually
from tests.support.network import SERVERS, Network


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Network() as network, ExitStack() as stack:
        with network.servers.entered():
            postgres = stack.enter_context(Postgres(SERVERS))
            # Temporal's services call each other on loopback, so it listens on every address of the namespace.
            temporal = stack.enter_context(Temporal(host=SERVERS, listen="0.0.0.0"))
            cluster = stack.enter_context(Cluster(tmp_path_factory.mktemp("site"), postgres, temporal))
        for name in "ab":
            network.attach(cluster[name])
        a, b = start_nodes(cluster)
        yield SimpleNamespace(cut=network.cut, postgres=postgres, temporal=temporal, cluster=cluster, a=a, b=b)


def test_a_node_is_cut_off_from_the_database(site):
    with Workload(site.cluster, busy=site.b).running() as workload, site.cut(site.b, site.postgres):
        workload.finish_calls()  # the node has their outcomes, and cannot record them
        assert refuses_calls(site.b)
        eventually(lambda: is_down(site.a, "b"))
        workload.wait_for_progress()


def test_a_node_is_cut_off_from_temporal(site):
    with Workload(site.cluster, busy=site.b).running() as workload, site.cut(site.b, site.temporal):
        eventually(lambda: ("b", "detached") in node_states(site.a))
        assert "Temporal" in site.b.ctl("status").stdout
        workload.finish_calls()
        workload.wait_for_progress()


def test_a_node_is_cut_off_from_both(site):
    with Workload(site.cluster, busy=site.b).running() as workload, site.cut(site.b, site.postgres, site.temporal):
        eventually(lambda: workload.has_unknown_call(site.a))
        workload.finish_calls()
        eventually(lambda: is_down(site.a, "b"))
        workload.wait_for_progress()
