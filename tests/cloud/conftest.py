import pytest
from tests.support.vendors import Anthropic


@pytest.fixture(scope="module")
def anthropic():
    with Anthropic() as vendor:
        yield vendor


@pytest.fixture(autouse=True)
def fresh(openai, anthropic):
    openai.reset()
    anthropic.reset()
