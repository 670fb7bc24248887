from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from epicd.config.paths import cache_dir
from epicd.domain.models import CacheableText
from epicd.domain.planning import Example
from epicd.domain.tools import Tool
from epicd.models.embeddings import MiniLM
from epicd.planner import shortlist as shortlisting
from epicd.planner.shortlist import Shortlist

UNITS = {
    "$defs": {"Unit": {"anyOf": [{"enum": ["nginx", "postfix"]}]}},
    "properties": {"unit": {"$ref": "#/$defs/Unit"}},
}
TOOLS = (
    Tool("firewall", "block_ip", "Block an IP address.", {}),
    Tool("firewall", "unblock_ip", "Lift the block on an IP address.", {}),
    Tool("intel", "fileReport", "Look up a file hash.", {}),
    Tool("intel", "addressReport", "Look up an IP address.", {}),
    Tool("directory", "reset_password", "Reset a user's password.", {}),
    Tool("system", "restart", "Restart a service.", UNITS),
    Tool("jira", "create_issue", "Create an issue.", {}),
    Tool("gitlab", "create_issue", "Create an issue.", {}),
)
NUMBERED = tuple(Tool("plant", f"read_meter_{number}", "Read a meter.", {}) for number in range(120))


class Watched:
    def __init__(self, embedder):
        self.embedder, self.texts = embedder, []

    def embed(self, texts):
        self.texts += texts
        return self.embedder.embed(texts)


@pytest.fixture(scope="module")
def minilm():
    return MiniLM(cache_dir())


@pytest.fixture
def embedder(minilm):
    return Watched(minilm)


@pytest.fixture
def shortlist(embedder):
    return Shortlist(embedder)


def best(shortlist, query, tools, examples=()):
    return shortlist.search(query, tools, 1, examples)[0].tool.name


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ban 203.0.113.5", "firewall.block_ip"),
        ("unblock 203.0.113.5", "firewall.unblock_ip"),
        ("look up 203.0.113[.]5", "intel.addressReport"),
        ("look up 0f1e2d3c4b5a69788796a5b4c3d2e1f0", "intel.fileReport"),
        ("Sam forgot her passphrase", "directory.reset_password"),
        ("bounce postfix", "system.restart"),
        ("create an issue in GitLab", "gitlab.create_issue"),
        ("create an issue in Jira", "jira.create_issue"),
        ("read meter 87", "plant.read_meter_87"),
        ("帮我重置jsmith的密码", "directory.reset_password"),
        ("解封203.0.113.5", "firewall.unblock_ip"),
    ],
)
def test_the_right_tool_comes_first_in_a_crowd(shortlist, query, expected):
    assert best(shortlist, query, NUMBERED + TOOLS) == expected


@pytest.mark.parametrize(
    ("descriptions", "query"),
    [
        (["浇灌花园", "喂养鹦鹉"], "该给鹦鹉喂食了"),
        (["Полить сад", "Покормить попугая"], "попугай голоден"),
        (["庭に水をやる", "オウムに餌をやる"], "オウムがお腹をすかせている"),
        (["รดน้ำสวน", "ให้อาหารนกแก้ว"], "นกแก้วหิว"),
        (["发送邮件", "重启服务器"], "reboot the server"),
    ],
)
def test_other_scripts(shortlist, descriptions, query):
    tools = NUMBERED + tuple(Tool("s", f"t{number}", text, {}) for number, text in enumerate(descriptions))
    assert best(shortlist, query, tools) == "s.t1"


def test_a_score_means_something_even_for_one_tool(shortlist):
    scores = [shortlist.search(query, TOOLS[:1], 1)[0].score for query in ("block this IP", "bake a cake", "鹦鹉")]
    assert scores[0] > 0.6 > 0.25 > max(scores[1:])


def test_an_example_teaches_jargon_and_takes_nothing_else(shortlist):
    tools = NUMBERED + TOOLS
    examples = (Example("put 192.0.2.1 in the sin bin", "firewall.block_ip", {}), Example("sin bin", "gone.tool", {}))
    assert best(shortlist, "sin bin for that one", tools) != "firewall.block_ip"
    assert best(shortlist, "sin bin for that one", tools, examples) == "firewall.block_ip"
    assert best(shortlist, "unblock 192.0.2.1", tools, examples) == "firewall.unblock_ip"


@pytest.mark.parametrize("limit", [0, 3, 100, 500])
def test_limit_and_order(shortlist, limit):
    matches = shortlist.search("meter", NUMBERED, limit)
    assert len({match.tool.name for match in matches}) == min(limit, len(NUMBERED))
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)


@pytest.mark.parametrize("query", ["", "the", "?!", "\x00\ud800", "a." * 500_000], ids=range(5))
def test_odd_queries_and_tools_get_finite_scores(shortlist, query):
    odd = Tool("", "_", "", {"properties": {"a": True, "b": {"enum": 3, "description": None}}, "items": [1]})
    for tools in ([odd], [odd, *NUMBERED]):
        assert -1 < shortlist.search(query, tools, 1)[0].score < 1
    assert shortlist.search(query, [], 1) == []


def test_only_a_changed_tool_is_embedded_again(shortlist, embedder):
    shortlist.index(TOOLS)
    embedder.texts.clear()
    changed = (*map(replace, TOOLS[1:]), replace(TOOLS[0], description="Feed a parrot."))
    shortlist.index(changed)
    assert [text for text in embedder.texts if " " in text] == ["block ip: Feed a parrot.", "Feed a parrot."]
    assert best(shortlist, "the bird is hungry", changed) == "firewall.block_ip"


def test_a_list_may_change_between_searches(shortlist):
    tools = list(TOOLS[1:])
    shortlist.index(tools)
    tools.append(TOOLS[0])
    assert best(shortlist, "block an IP", tools) == "firewall.block_ip"


def test_indexes_are_bounded_and_passing_tools_evict_no_servers(shortlist, embedder):
    passing = [(Tool("", f"tool{number}", "Do a thing.", {}),) for number in range(shortlisting.MAX_PASSING + 1)]
    for tools in [TOOLS, *passing]:
        shortlist.index(tools)
    embedder.texts.clear()
    shortlist.index(TOOLS)
    assert not embedder.texts
    shortlist.index(passing[0])
    assert embedder.texts


def test_nothing_from_a_request_is_offered_to_the_disk(shortlist, embedder):
    shortlist.search("secret plan", [Tool("", "secret", "A secret.", {})], 1)
    shortlist.search("secret plan", TOOLS, 1, [Example("secret example", "system.restart", {})])
    lasting = [text for text in embedder.texts if isinstance(text, CacheableText)]
    assert "Restart a service." in lasting
    assert not any("secret" in text.lower() for text in lasting)


def test_concurrent_searches_share_one_index_and_agree(shortlist, embedder):
    tools = NUMBERED + TOOLS
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: shortlist.search("reset a password", tools, 3), range(16)))
    assert found == [shortlist.search("reset a password", tools, 3)] * 16
    assert embedder.texts.count("Restart a service.") == 1
