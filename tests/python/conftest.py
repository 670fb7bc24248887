import pytest
from tests.support.scripted import Scripted


@pytest.fixture
def scripted(monkeypatch):
    """Runtimes in this process get the scripted planner."""
    monkeypatch.setattr("epicd.daemon.app.EmbeddedModels", lambda _on_latency: Scripted())
