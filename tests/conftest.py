import os

import pytest
from hypothesis import HealthCheck, settings
from tests.support.daemon import Daemon
from tests.support.vendors import OpenAI

from epicd.config.documents.providers import SMALL_MODEL

os.environ["EPICD_MODEL"] = SMALL_MODEL
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def daemon(tmp_path):
    """Not yet started, and with the scripted planner."""
    with Daemon(tmp_path, scripted=True) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def openai():
    with OpenAI() as vendor:
        yield vendor
