import pytest
from tests.support.cluster import Cluster, Postgres, Temporal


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
