import httpx
import pytest
from tests.console.browser import DESKTOP, chromium
from tests.console.desk import HOSTILE, PERSON, QUESTION_PAGES
from tests.support.daemon import Daemon
from tests.support.documents import TIERS, TOOLS, agent, policy, runtime
from tests.support.vendors import OpenAI
from tests.support.web import free_port


@pytest.fixture(scope="module")
def console_daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("console"), scripted=True) as d, OpenAI() as d.openai:
        d.url = f"http://127.0.0.1:{free_port()}"
        d.listening = runtime(remote={"listen": d.url.removeprefix("http://")}, budget={"day": 5})
        (d.config / "work").mkdir()
        (d.config / "work/motd").write_text("hello\nold\n")
        (d.config / "runbooks").mkdir()
        (d.config / "runbooks/keys.md").write_text("# Signing keys\n\nRotate the signing keys on vault-7.\n")
        (d.config / "runbooks/owner.md").write_text(f"# Pagers\n\nThe pager rota is on rota-7, SSN {PERSON['ssn']}.\n")
        hits = [{"ip": "10.0.0.15", "count": 3}, {"ip": "10.0.0.1", "count": 41}]
        results = {"get_hits": hits, "get_page": HOSTILE, "get_person": PERSON, "get_news": QUESTION_PAGES}
        two = {"name": "two", "match": "s.other", "when": "size(args) < 9", "tier": "approve"}
        d.write(
            d.wire(tools=[*TOOLS, "unblock", *results], spec={"results": results}),
            {"kind": "Server", "name": "own", "builtin": ["files", "artifacts"], "root": "work"},
            {"kind": "Knowledge", "name": "runbooks", "paths": ["runbooks"]},
            agent(),
            agent("private", groups=["soc"]),
            agent("worded", generator=d.openai.generator(), knowledge=["runbooks"], budget={"day_tokens": 90_000}),
            agent("analyst", research={"sources": [{"tool": "s.get_news", "cost": 0.25}]}),
            policy(
                two | {"approval": {"quorum": 2, "reason_required": True}},
                tiers=TIERS | {"auto": [*TIERS["auto"], "show", "save"]},
            ),
        )
        yield d.write(d.listening, name="main.d/runtime.yaml").start()


@pytest.fixture
def d(console_daemon):
    """With both queues empty."""
    for queue, verb in (("approvals", "deny"), ("reviews", "accept")):
        for one in console_daemon.get(f"/v1/{queue}"):
            console_daemon.post(f"/v1/{queue}/{one['id']}/{verb}")
            console_daemon.settled({"id": one["run"]})
    return console_daemon


@pytest.fixture
def nobody(d):
    with httpx.Client(base_url=d.url, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def tab():
    """One for all of a file's tests, as a new one costs more than most of them."""
    with chromium() as browser:
        page = browser.new_context(**DESKTOP, has_touch=True, timezone_id="Europe/Berlin").new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.faults, page.asked = [], []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("console", lambda said: "Failed to load" in said.text or page.faults.append(said.text))
        page.on("request", lambda request: page.asked.append(request.url))
        yield page


@pytest.fixture
def page(tab, d):
    """A script's error, a breach of the content security policy or an outside request fails the test."""
    tab.set_viewport_size(DESKTOP["viewport"])
    tab.go = lambda place: tab.goto(f"{d.url}/#/{place}")
    yield tab
    tab.evaluate("localStorage.clear(), sessionStorage.clear()")
    tab.goto("about:blank")
    faults, asked = tab.faults[:], tab.asked[:]
    tab.faults.clear(), tab.asked.clear()
    assert faults == []
    assert [url for url in asked if not url.removeprefix("blob:").startswith(f"{d.url}/")] == []
