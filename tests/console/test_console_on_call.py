"""From a link to a decision, and pages that stay true, in a real Chromium."""

import re

from playwright.sync_api import expect
from tests.console.browser import PHONE, button, log_in, log_in_with_a_token, paste_token
from tests.console.desk import approval_of, link, play
from tests.support.documents import agent
from tests.support.scripted import order

BROKEN_WORDS = """() => {
    const [broken, texts] = [[], document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT)];
    while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z0-9]{2,24}/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index), range.setEnd(texts.currentNode, word.index + word[0].length);
        const lines = new Set([...range.getClientRects()].map((box) => box.top));
        if (word[0].length < 24 && lines.size > 1) broken.push(word[0]);
    }
    return [broken, document.documentElement.scrollWidth];
}"""


def run_state(page):
    return page.locator(".heading .badge")


def test_tabs_share_a_session_and_a_login_ends_at_the_link_that_was_opened(page, d):
    run = d.call("s.read")
    d.call("s.block")
    page.go(f"runs/{run['id']}")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    with page.context.new_page() as second:
        second.goto(link(d))
        for tab in (second, page):
            expect(tab.locator(".facts")).to_contain_text(run["id"])
        second.reload()
        button(second, "Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    paste_token(page, d.post("/v1/tokens", name="ann", role="operator")["token"])
    expect(page.locator(".facts")).to_contain_text(run["id"])


def test_a_value_is_corrected_and_the_run_shows_who_approved_and_why(page, d):
    run, sent = d.call("s.block", {"ip": "192.0.2.1", "id": 1}), len(d.effects())
    log_in(page, d)
    page.get_by_text("Correct a value").click()
    page.get_by_label("id", exact=True).fill("one")
    expect(button(page, "Deny")).to_be_enabled()
    expect(button(page, "Approve")).to_be_disabled()
    button(page, "Make the corrected call").click()
    expect(page.get_by_role("alert")).to_contain_text("write its value as JSON")
    page.get_by_label("id", exact=True).fill(str(2**63 + 1))
    button(page, "Make the corrected call").click()
    expect(page.locator("article")).to_contain_text(f"Corrected by {run['caller']}")

    page.get_by_label("Reason").fill("It is a scanner")
    page.get_by_role("link", name=run["id"]).click()
    expect(page.locator(".calls > li").last).to_contain_text("held for approval by p/tiers")
    page.go_back()
    expect(page.get_by_label("Reason")).to_have_value("It is a scanner")
    button(page, "Approve").click()
    page.get_by_role("link", name="See the run").click()
    expect(run_state(page)).to_have_text("completed")
    expect(page.locator(".votes q")).to_have_text(["corrected id", "It is a scanner"])
    assert d.effects()[sent:] == [("block", {"ip": "192.0.2.1", "id": 2**63 + 1})]


def test_next_opens_the_following_one_and_several_are_decided_with_one_reason(page, d):
    go = d.folder / "go-on"
    given = [{"n": 0}, {"do": "wait", "until": str(go)}, {"do": "fail"}, {"n": 3}, {"n": 4}]
    runs = [d.call("s.block", one) for one in given]
    log_in(page, d)
    page.locator(".queue a").nth(1).click()
    expect(page.locator(".argument").first).to_contain_text("wait")
    for following in (2, 3):
        button(page, "Approve").click()
        page.get_by_role("link", name="Next").click()
        expect(page).to_have_url(re.compile(approval_of(runs[following])))
    go.touch()
    expect(page.locator(".queue a").nth(2)).to_contain_text("call failed")

    for place in (0, 4):
        page.locator(".queue input").nth(place).check()
    page.get_by_role("link", name="Decide 2 together").click()
    page.locator(".selection input").last.uncheck()
    page.get_by_label("Reason").fill("together")
    page.reload()
    button(page, "Approve 1, deny 1").click()
    expect(page.get_by_text("1 approved, 1 not")).to_be_visible()
    votes = [d.get(f"/v1/approvals/{approval_of(runs[place])}")["votes"] for place in (0, 3, 4)]
    assert [[(vote["approves"], vote["reason"]) for vote in one] for one in votes] == [
        [(True, "together")],
        [],
        [(False, "together")],
    ]


def test_a_run_is_resolved_retried_and_undone(page, d):
    go = d.folder / "go-late"
    stuck = {"call": "s.isolate", "with": {"do": "wait", "until": str(go)}, "timeout": "1s"}
    run = play(d, stuck | {"undo": {"call": "s.read", "with": {"undoes": True}}})
    go.touch()
    log_in(page, d)
    page.go(f"runs/{run['id']}")
    page.get_by_label("Reason").fill("not in its log")
    button(page, "It failed").click()
    button(page, "Retry").click()
    expect(run_state(page)).to_have_text("completed")
    assert d.settled(run)["calls"][0]["reason"].endswith("not in its log")
    button(page, "Undo now").click()
    expect(page.locator(".undos .badge")).to_have_text(["done", "cancelled"])
    assert d.effects()[-1] == ("read", {"undoes": True})


def test_a_pause_shows_in_the_inbox_and_old_checks_are_withdrawn(page, d):
    log_in(page, d)
    page.go("health")
    button(page, "Run the checks").click()
    expect(page.get_by_text("Run just now")).to_be_visible()
    try:
        d.write("kind: Agnet", name="main.d/typo.yaml").http.post("/v1/reload")
        expect(page.get_by_text("has changed since the checks")).to_be_visible()
    finally:
        d.reload("", name="main.d/typo.yaml")
    page.get_by_label("Reason").fill("drill")
    button(page, "Pause").click()
    expect(page.get_by_text("All agents are paused")).to_be_visible()
    page.go("approvals")
    expect(page.locator("main")).to_contain_text(re.compile("Inbox.*All agents are paused.*drill"))
    button(page, "Resume").click()
    expect(page.get_by_text("All agents are paused")).to_have_count(0)
    assert d.get("/v1/status")["pauses"] == []


def test_a_row_does_not_keep_waiting_and_no_form_invites_words_that_go_nowhere(page, d):
    play(d, {"call": "s.read"})
    run = d.run(order("s.block"))
    log_in_with_a_token(page, d, name="ann", role="operator")
    page.go("runs?state=waiting")
    page.get_by_label("Agent").select_option("book")
    expect(page.get_by_text("book follows a fixed playbook")).to_be_visible()
    expect(page.get_by_label("Request")).to_be_hidden()
    row = page.locator(f'.runs a[href$="{run["id"]}"]')
    expect(row).to_contain_text("waiting")
    d.decide(run)
    expect(row).to_contain_text("completed")
    row.click()
    expect(run_state(page)).to_have_text("completed")
    assert page.get_by_label("Reply").count() == 0


def test_pages_recover_when_the_daemon_is_back_and_times_have_an_age_and_a_zone(page, d):
    log_in(page, d)
    page.route("**/v1/**", lambda request: request.abort())
    page.go("audit")
    expect(page.get_by_role("alert")).to_have_text(["The daemon cannot be reached."] * 2)
    page.unroute("**/v1/**")
    expect(page.get_by_text("cannot be reached")).to_have_count(0)
    expect(page.get_by_text("records verified just now")).to_be_visible()
    expect(page.locator(".records time").first).to_have_text(re.compile(r":\d\d GMT\+[12]$"))
    assert re.search(r":\d\d CES?T ", d.ctl("audit", "list", env=d.env | {"TZ": "CET-1CEST"}).stdout)

    page.route("**/v1/**", lambda request: request.abort())
    page.reload()
    expect(page.get_by_role("heading", name="No answer")).to_be_visible()
    page.unroute("**/v1/**")
    expect(page.get_by_role("heading", name="Audit log")).to_be_visible()


def test_on_a_phone_a_long_name_wraps_between_its_words(page, d):
    name, tool = "production_perimeter_containment_responder", "perimeter_firewall.block_suspicious_source_address"
    server = d.wire("perimeter_firewall", [tool.partition(".")[2]])
    d.reload(agent(name), server, name="main.d/long.yaml")
    run = d.call(tool, {"suspicious_source_address_or_network_range": "x"}, name)
    page.set_viewport_size(PHONE["viewport"])
    log_in(page, d)
    for place in (f"approvals/{approval_of(run)}", f"runs/{run['id']}", "health", "audit", "dashboards"):
        if place == "health":
            d.decide(run)
        page.go(place)
        expect(page.locator("main")).to_contain_text(name)
        assert page.evaluate(BROKEN_WORDS) == [[], PHONE["viewport"]["width"]], place
