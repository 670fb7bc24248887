import os

import pytest
from tests.support.cluster import Cluster, Postgres, Temporal
from tests.support.documents import TOOLS, agent, policy
from tests.support.web import free_port

os.environ["EPICD_TEST_PRELOAD"] = "epicd.daemon.cluster.node"


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgres, temporal):
    with Cluster(tmp_path, postgres, temporal) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres, temporal):
    """Two nodes for a whole module, each with a TCP listener. A test gives both its own documents with `define`."""
    with Cluster(tmp_path_factory.mktemp("pair"), postgres, temporal) as cluster:
        for name in "ab":
            cluster[name].env["LISTEN"] = f"127.0.0.1:{free_port()}"
        prices = {"dear": {"input": 0, "output": 10_000}}
        cluster.write(cluster.wire(tools=TOOLS), policy(), agent(), remote={"listen": "${LISTEN}"}, prices=prices)
        cluster.start()
        yield cluster
