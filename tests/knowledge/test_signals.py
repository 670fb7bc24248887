"""Knowledge bases with the real models, a remote embedding model, and Qdrant."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
from tests.knowledge.runbooks import FILES, Embeddings, base, indexed, put, search, sources, status
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy
from tests.support.vendors import as_json
from tests.support.web import Web

KEY = "sk-embeddings-0123456789"
SENSES = {
    "river.md": "We sat on the grassy bank and watched the river flow past.",
    "money.md": "She paid the cheque into her savings account at the bank.",
}
TOOLS = [
    {
        "name": "block_ip",
        "description": "Block an IP address at the firewall",
        "inputSchema": {"type": "object", "properties": {"ip": {"type": "string"}}, "required": ["ip"]},
    },
    {"name": "failed_logins", "description": "List addresses with failed logins", "inputSchema": {"type": "object"}},
]


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("signals")) as d:
        put(d, FILES)
        put(d, SENSES, "senses")
        put(d, {"hosts.md": "# Network\n\nThe jump host is 192.0.2.7."}, "network")
        logins = json.dumps([{"ip": "203.0.113.9", "count": 50}, {"ip": "203.0.113.10", "count": 5}])
        d.write(
            base(),
            base("senses", fusion="rrf"),
            d.wire(tools=TOOLS, spec={"results": {"failed_logins": logins}}),
            base("network"),
            agent(knowledge=["runbooks", "network"]),
            policy(tiers={"auto": ["s.*"]}),
        )
        yield d.start()


@pytest.fixture
def remote(d):
    with Embeddings() as remote:

        def use(**more):
            settings = {"model": "small", "base_url": f"{remote.url}/v1", "api_key": KEY, "retries": 0} | more
            d.reload(base("remote", embeddings=settings), name="remote.d/remote.yaml")

        put(d, FILES, "remote")
        remote.use = use
        yield remote
        d.reload("", name="remote.d/remote.yaml")


def test_a_runbook_is_cited_in_the_answer_to_a_question_in_other_words(d):
    assert status(d)["signals"] == ["dense", "sparse", "bm25"]
    run = d.run("How should I respond to someone guessing SSH passwords?")
    assert run["calls"] == [] and "From runbooks/ssh.md (SSH brute force > " in run["answer"]
    assert d.run("What is the capital of France?")["briefs"] == []


@pytest.mark.parametrize(
    "question",
    ["How long do we keep backups?", "How long should we block an attacking address?", "节假日谁负责值班？"],
)
def test_a_question_that_a_runbook_answers_ends_with_the_runbook(d, question):
    run = d.run(question)
    assert run["calls"] == [] and all(line.startswith(("From ", "  >")) for line in run["answer"].splitlines())


def test_an_order_that_cannot_be_carried_out_says_so_though_a_runbook_bears_on_it(d):
    run = d.run("Purge the reported phishing message from every mailbox")
    assert run["briefs"] and "No tool fits" in run["answer"]


def test_another_record_of_the_series_is_no_answer(d):
    assert d.run("What is the role and owner of srv-0999?")["briefs"] == []
    (brief,) = d.run("What is the role and owner of SRV-0418?")["briefs"]
    assert brief["name"] == "runbooks/assets.json (srv-0418)"


def test_the_dense_signal_needs_no_shared_word(d):
    query = "how long are saved copies of our data retained"
    assert sources(d, query, ranking="bm25") == [] and sources(d, query)[0] == "runbooks/backups.txt"


def test_the_sparse_signal_tells_two_senses_of_a_word_apart(d):
    for query, source in (("the muddy bank of a stream", "river.md"), ("a loan from the bank", "money.md")):
        first, second = search(d, query, "senses", ranking="sparse")
        assert first["source"] == f"senses/{source}" and first["score"] > second["score"] > 0
        assert sources(d, query, "senses")[0] == first["source"]


@pytest.mark.parametrize("ranking", ["weighted", "rrf"])
def test_identifiers_and_chinese_are_found_by_either_fusion(d, ranking):
    assert search(d, "who owns srv-0418?", ranking=ranking)[0]["section"] == "srv-0418"
    assert sources(d, "发现勒索软件怎么办", ranking=ranking)[0] == "runbooks/zh/勒索.md"
    assert sources(d, "节假日谁负责", ranking=ranking)[0] == "runbooks/zh/值班.md"


def test_a_runbooks_example_does_not_replace_the_requests_value(d):
    run = d.decide(d.run("Block the attacking address 203.0.113.5"))
    assert "198.51.100.77" in run["answer"] and [call["arguments"] for call in run["calls"]] == [{"ip": "203.0.113.5"}]


def test_a_runbooks_example_replaces_neither_a_look_up_nor_a_question(d):
    run = d.run("Block the worst address with failed logins")
    assert run["briefs"] and [call["arguments"] for call in run["calls"]] == [{}, {"ip": "203.0.113.9"}]
    run = d.run("Block the attacking address")
    assert run["briefs"] and run["calls"] == []


def test_what_a_runbook_states_fills_a_call_as_an_untrusted_value(d):
    call = d.run("Block the jump host")["calls"][0]
    assert call["arguments"] == {"ip": "192.0.2.7"}
    assert (call["sources"]["ip"]["tool"], call["sources"]["ip"]["trust"]) == (
        "attached.passage",
        "unstructured_external",
    )


def test_a_remote_model_reads_only_what_changed_and_a_new_model_reads_all(d, remote):
    remote.use()
    assert indexed(d, "remote")["model"].startswith("openai small") and len(remote.texts) == 8
    assert remote.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "edge firewall" in remote.received
    assert "198.51.100.77" not in remote.received and "555 0143" not in remote.received
    sent = [one["data"] for one in d.records(type="disclosure.sent")]
    assert (sent[-1]["purpose"], sent[-1]["bytes"]) == ("embedding", len(remote.requests[-1].body))
    assert sources(d, "archive", "remote", ranking="dense")[0] == "remote/backups.txt"

    remote.reset()
    put(d, {"ssh.md": FILES["ssh.md"].replace("More than 20", f"By {KEY}, more than 30")}, "remote")
    eventually(lambda: remote.requests and indexed(d, "remote"))
    assert len(remote.texts) == 1 and "more than 30" in remote.received and KEY not in remote.received

    remote.reset()
    remote.use(model="large", dimensions=512)
    assert indexed(d, "remote")["model"].startswith("openai large") and len(remote.texts) == 8
    assert sources(d, "archive", "remote", ranking="dense")[0] == "remote/backups.txt"


def test_retention_drops_what_was_sent_to_be_embedded(d, remote):
    def kept():
        with closing(sqlite3.connect(d.state / "epicd.db")) as store:
            return store.execute("SELECT COUNT(*) FROM disclosures WHERE purpose = 'embedding'").fetchone()[0]

    remote.use(model="another")
    assert indexed(d, "remote") and kept()
    d.reload({"kind": "Runtime", "retention": {"results": "1ms"}}, name="retention.d/r.yaml")
    eventually(lambda: d.post("/v1/reload") and not kept())
    d.reload(name="retention.d/r.yaml")


def test_a_pause_holds_text_back_and_words_are_still_found(d, remote):
    d.post("/v1/pause")
    try:
        remote.use()
        assert "paused" in eventually(lambda: status(d, "remote")["error"])
        assert sources(d, "nightly snapshots", "remote")[0] == "remote/backups.txt" and not remote.requests
    finally:
        d.post("/v1/resume")
    indexed(d, "remote")
    remote.override = lambda request: (500, {}, b"{}")
    assert list(search(d, "nightly snapshots", "remote")[0]["signals"]) == ["sparse", "bm25"]


def test_a_reply_that_is_not_vectors_shows_in_the_status(d, remote):
    remote.override = lambda request: as_json({"data": [{"index": 0, "embedding": [1, 2]}]})
    remote.use()
    assert "one vector" in eventually(lambda: status(d, "remote")["error"])
    assert status(d, "remote")["state"] == "degraded" and eventually(lambda: d.get("/v1/status")["ready"])


def test_qdrant_in_its_local_mode_finds_what_sqlite_does_and_follows_changes(d):
    put(d, FILES, "q")
    d.reload(base("q", store="qdrant"), name="q.d/q.yaml")
    query = "how long are saved copies of our data retained"
    assert indexed(d, "q")["store"] == "qdrant" and list((d.state / "knowledge").glob("q-*/qdrant/collection/*"))
    assert [one["score"] for one in search(d, query, "q")] == [one["score"] for one in search(d, query)] != []
    (d.config / "q/backups.txt").rename(d.config / "q/moved.txt")
    assert eventually(lambda: sources(d, query, "q")[:1] == ["q/moved.txt"])
    d.reload(base("q", store="qdrant", fusion="rrf"), name="q.d/q.yaml")
    indexed(d, "q")
    assert sources(d, query, "q")[0] == "q/moved.txt"


def test_a_qdrant_server_that_fails_is_reported_and_words_are_still_found(d):
    with Web() as server:
        store = {"provider": "qdrant", "url": f"{server.url}/qdrant", "api_key": KEY}
        d.reload(base("q", paths="runbooks", store=store), name="q.d/q.yaml")
        assert "cannot use Qdrant" in eventually(lambda: status(d, "q")["error"])
        assert (server.requests[0].path, server.requests[0].headers["api-key"]) == ("/qdrant/collections", KEY)
        assert sources(d, "nightly snapshots", "q")[0] == "runbooks/backups.txt"
        d.reload("", name="q.d/q.yaml")


def _as_qdrant(request):
    path, result = request.path.partition("?")[0], {"operation_id": 1, "status": "completed"}
    if path.endswith("/collections"):
        result = {"collections": []}
    elif path.endswith("/query"):
        result = {"points": []}
    elif not path.endswith("/points"):
        result = True
    elif request.command == "POST":
        result = []
    return as_json({"result": result, "status": "ok", "time": 0})


def test_each_request_to_a_qdrant_server_is_audited_and_a_pause_stops_them(d):
    with Web() as server:
        server.override = _as_qdrant
        d.reload(base("q", paths="runbooks", store={"provider": "qdrant", "url": server.url}), name="q.d/q.yaml")
        indexed(d, "q")
        search(d, "nightly snapshots", "q")
        d.post("/v1/pause")
        search(d, "nightly snapshots", "q")
        d.post("/v1/resume")
        d.reload("", name="q.d/q.yaml")
    records = [one for one in d.records() if one["data"].get("purpose") == "vectors"]
    sent = [one for one in records if one["data"].get("endpoint", "").startswith(f"{server.url}/coll")]
    assert [(one["data"]["method"], one["data"]["endpoint"], one["data"]["sha256"]) for one in sent] == [
        (one.command, server.url + one.path, sha256(one.body).hexdigest()) for one in server.requests
    ]
    assert [one.path.endswith("/query") for one in server.requests].count(True) == 1 and len(sent) >= 4
    assert sent[-1]["actor"] != sent[0]["actor"] == "epicd"
    assert [one["type"] for one in records[-3:]] == ["disclosure.sent", "disclosure.answered", "disclosure.failed"]
