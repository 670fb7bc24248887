import pytest
from tests.playbooks.books import Books


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Books(tmp_path_factory.mktemp("playbooks"), scripted=True) as d:
        yield d.configure().start()


@pytest.fixture(autouse=True)
def _forget_effects(request):
    if "d" in request.fixturenames:
        request.getfixturevalue("d").spec("s").with_suffix(".calls").unlink(missing_ok=True)
