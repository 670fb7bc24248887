import os

import pytest
from hypothesis import HealthCheck, settings
from tests.support.cluster import Postgres, Temporal
from tests.support.daemon import Daemon
from tests.support.vendors import OpenAI

from epicd.config.documents.providers import SMALL_MODEL

os.environ["EPICD_MODEL"] = SMALL_MODEL
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="start each daemon as a one-node cluster")


def pytest_collection_modifyitems(config, items):
    if config.getoption("cluster"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("single_machine")])
        items[:] = [item for item in items if not item.get_closest_marker("single_machine")]


@pytest.fixture(scope="session", autouse=True)
def one_node_clusters(request):
    """With `--cluster`, each Daemon gets a database of its own on this worker's PostgreSQL."""
    if not request.config.getoption("cluster"):
        yield
        return
    os.environ["EPICD_TEST_PRELOAD"] = "epicd.daemon.cluster.node"
    with Postgres() as postgres, Temporal() as temporal:
        postgres.configure("fsync", "off")
        # A killed daemon's runs wait for the time-out, so the default would slow each test of a crash.
        settings = {"temporal": temporal.address, "node": "a", "timeout": "4s"}
        Daemon.new_cluster = lambda: settings | {"database": postgres.new_database()}
        yield


@pytest.fixture
def daemon(tmp_path):
    """Not yet started, and with the scripted planner."""
    with Daemon(tmp_path, scripted=True) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def openai():
    with OpenAI() as vendor:
        yield vendor
