import pytest

from epicd.config.paths import cache_dir
from epicd.models.embeddings import MiniLM


@pytest.fixture(scope="session")
def minilm():
    return MiniLM(cache_dir())
