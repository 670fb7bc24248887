"""The default model writes the query for words that no rule knows, and the check refuses what it makes up."""

import pytest
from tests.support.daemon import Daemon, epicctl
from tests.support.documents import agent, policy, runtime
from tests.support.planning import tool

from epicd.config.documents.providers import DEFAULT_MODEL

pytestmark = pytest.mark.timeout(3600)  # The first test waits for the download.
ROOMS = "room,building,status\nAspen,north,free\nBirch,north,occupied\nCedar,south,maintenance\nElm,south,free"
TOOLS = tool("list_rooms", "List the meeting rooms"), tool("close_room", "Close a room", "room", room="string")


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    if (pulled := epicctl("models", "pull", DEFAULT_MODEL)).returncode:
        pytest.skip(pulled.stderr.splitlines()[-1])
    with Daemon(tmp_path_factory.mktemp("queries"), env={"EPICD_MODEL": ""}) as d:
        tools = [{"name": one.own_name, "description": one.description, "inputSchema": one.schema} for one in TOOLS]
        server, model = d.wire("campus", tools, spec={"results": {"list_rooms": ROOMS}}), {"threads": 1}
        yield d.write(
            runtime(orchestrator=model), server, agent("a", ["campus.*"]), policy(tiers={"auto": ["*"]})
        ).start()


def test_a_word_that_means_a_value_selects_its_rows(d):
    run = d.run("List the rooms and close all vacant rooms", wait=300)
    assert run["state"] == "waiting", run["answer"]
    assert run["calls"][1]["sources"]["room"]["detail"].endswith("WHERE status = 'free'")


def test_a_word_that_no_column_holds_ends_in_a_question(d):
    run = d.run("List the rooms and close all soundproof rooms", wait=300)
    assert (len(run["calls"]), "Which rows are meant?" in run["answer"]) == (1, True)
