"""The console in a real Chromium."""

import re

from playwright.sync_api import expect
from tests.console.browser import PHONE, button, log_in, log_in_with_a_token, paste_token
from tests.console.desk import HOSTILE, approval_of
from tests.gateway.clients import Bare
from tests.support.scripted import order


def test_an_outside_clients_argument_is_not_said_to_be_made_up(page, d):
    held = d.get(f"/v1/runs/{Bare(d.http).call('s.block', ip='203.0.113.9').run}")
    log_in(page, d)
    page.go(f"approvals/{approval_of(held)}")
    expect(page.locator(".argument")).to_contain_text(re.compile("From an outside model.*the MCP client gave it", re.S))
    button(page, "Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_it_logs_in_asks_approves_and_sees_the_run_finish(page, d):
    url, sent = d.ctl("console").stdout.strip(), len(d.effects())
    page.goto(url)
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    assert "code" not in page.url
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Agent").select_option("worded")
    page.get_by_label("Request").fill(order("s.get_hits") + 'CALL s.block {"ip": "10.0.0.\\u0031"}')
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Open the approval").click()
    expect(page.locator("mark")).to_have_text("10.0.0.1")
    expect(page.locator("article")).to_contain_text(re.compile(r'From s\.get_hits.*lists "block" under approve', re.S))
    assert d.effects()[sent:] == [("get_hits", {})]

    page.get_by_label("Reason").fill("It is a scanner")
    button(page, "Approve").click()
    page.get_by_role("link", name="See the run").click()
    expect(page.locator(".heading .badge")).to_have_text("completed")
    expect(page.locator(".talk")).to_contain_text("You sent:")
    expect(page.locator(".events li").last).to_contain_text("run.completed")
    assert d.effects()[sent + 1 :] == [("block", {"ip": "10.0.0.1"})]
    assert d.records(type="approval.approved")[-1]["data"]["reason"] == "It is a scanner"

    page.get_by_label("Reply").fill("Thanks")
    button(page, "Send").click()
    expect(page.locator(".asked .bubble")).to_have_text([re.compile("s.block"), "Thanks"])

    button(page, "Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    assert d.records(type="token.*")[-1]["type"] == "token.revoked"
    page.goto(url)
    expect(page.get_by_role("alert")).to_contain_text("This link has been used")


def test_a_call_shows_its_progress_and_then_its_note_as_text(page, d, tmp_path):
    noted = {"content": [{"type": "text", "text": "<b>partial</b>"}], "structuredContent": {"events": []}}
    arguments = {"do": "wait", "until": str(tmp_path / "go"), "progress": "<i>searching</i>", "result": noted}
    log_in(page, d)
    page.go(f"runs/{d.call('s.read', arguments, wait=0)['id']}")
    expect(page.get_by_text("1: <i>searching</i>")).to_be_visible()
    (tmp_path / "go").touch()
    expect(page.locator(".calls .note")).to_contain_text("<b>partial</b>")


def test_a_run_goes_on_live_with_its_widgets_and_what_tools_say_stays_text(page, d):
    chart = order("own.show_widget", type="line", title="Hits", columns=["hour", "tries"], rows=[["9", 4], ["10", -2]])
    kept = order("own.save_artifact", name="page.html", content="<h1>kept</h1>")
    odd = {"to": "\u05d0 1", "file": "admin\u202etxt.exe", "id": 2**63 + 1}
    run = d.run(order("s.get_page") + order("s.block", **odd) + chart + kept)
    log_in(page, d)
    expect(page.locator(".argument .value")).to_have_text([odd["to"], "adminU+202Etxt.exe", str(2**63 + 1)])
    expect(page.locator("article")).to_contain_text("It holds invisible characters")
    assert "\u202e" not in page.content()
    letter, digit = page.locator(".argument .value").first.evaluate("""(value) => [0, 2].map((at) => {
        const range = new Range();
        range.setStart(value.firstChild, at), range.setEnd(value.firstChild, at + 1);
        return range.getBoundingClientRect().x;
    })""")
    assert letter < digit  # a right-to-left letter does not carry the digit before it

    page.go(f"runs/{run['id']}")
    page.get_by_text("Result (").click()
    result = page.locator(".calls pre")
    expect(result).to_have_text(HOSTILE.replace("\u202e", "U+202E"))
    d.decide(run)
    expect(page.locator(".heading .badge")).to_have_text("completed")
    expect(result).to_be_visible()
    expect(page.locator("svg .axis")).to_have_text(["hour", "tries"])
    page.get_by_text("Show as a table").click()
    expect(page.get_by_role("cell")).to_have_text(["9", "4", "10", "-2"])
    with page.expect_download() as download:
        button(page, "Save page.html").click()
    assert download.value.path().read_text() == "<h1>kept</h1>"
    assert page.locator("main img").count() == 0
    markup = "try { document.body.innerHTML = 'x' } catch (error) { error.name }"
    assert page.evaluate(markup) == "TypeError" and "TrustedHTML" in page.faults.pop()


def test_nothing_moves_when_the_queue_changes_and_the_keyboard_is_enough(page, d):
    first, second = d.call("s.block", {"n": 1}), d.call("s.other", {"n": 2})
    log_in(page, d)
    rows = page.locator(".queue a")
    rows.first.focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="s.other")).to_be_focused()
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_have_text("This approval needs a reason.")
    page.keyboard.type("half a")
    places = [one.bounding_box() for one in (rows.nth(1), button(page, "Approve"))]

    d.decide(first, "deny")
    d.call("s.block", {"n": 3})
    expect(rows).to_have_text([re.compile(text) for text in ("denied.*n=1", "n=2", "n=3")])
    assert [one.bounding_box() for one in (rows.nth(1), button(page, "Approve"))] == places
    page.keyboard.type(" reason")
    for key in ("Enter", "Tab", "Tab", "Enter"):  # the first decides nothing
        page.keyboard.press(key)
    expect(page.get_by_text("Your approval is counted")).to_be_visible()
    assert [vote["reason"] for vote in d.get(f"/v1/approvals/{approval_of(second)}")["votes"]] == ["half a reason"]

    d.decide(second, "deny")
    expect(page.get_by_text("Denied. The call did not run.")).to_be_visible()
    # A click in the very moment that the next one appears was not meant for it.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        const approve = document.querySelector(".controls .primary");
        if (approve) approve.click(), observer.disconnect();
    }).observe(document.body, { childList: true, subtree: true })""")
    page.get_by_role("link", name="Next").click()
    expect(button(page, "Approve")).to_be_enabled()
    assert [one["arguments"] for one in d.get("/v1/approvals")] == [{"n": 3}]


def test_on_a_phone_a_write_is_denied_by_its_diff_and_a_review_is_flagged(page, d):
    run = d.call("own.write_file", {"path": "motd", "content": f"hello\n{'new' * 80}\n"})
    d.call("s.isolate", {"host": "web-1"})
    page.set_viewport_size(PHONE["viewport"])
    log_in(page, d)
    page.locator(".queue a").tap()
    expect(page.locator(".diff :is(.removed, .added)")).to_have_text(["-old", f"+{'new' * 80}"])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.get_by_label("Reason").fill("too long")
    button(page, "Deny").tap()
    page.get_by_role("link", name="Back to the list").tap()
    assert d.settled(run)["calls"][0]["reason"].endswith("denied it: too long")

    page.get_by_role("link", name="Reviews").tap()
    page.get_by_role("link", name="s.isolate").tap()
    expect(page.locator("article")).to_contain_text('{"host": "web-1"}')
    button(page, "Flag").tap()
    expect(page.get_by_text("Flagged by")).to_be_visible()
    assert d.get("/v1/reviews", all=True)[0]["state"] == "flagged"


def test_a_tenants_viewer_sees_only_its_own_cannot_decide_and_is_told_when_the_session_ends(page, d):
    d.call("s.other")
    with d.remote(tenant="initech", url=d.url) as operator:
        operator.post("/v1/calls", json={"agent": "a", "tool": "s.block", "wait": 60})
    made = log_in_with_a_token(page, d, name="vi", role="viewer", tenant="initech")
    expect(page.get_by_text("A viewer can look, and cannot decide")).to_be_visible()
    expect(page.locator(".queue strong")).to_have_text(["s.block"])
    expect(page.get_by_role("navigation", name="Pages").get_by_role("link")).to_have_text(["Inbox1", "Runs", "Undos"])
    assert button(page, "Approve").count() == 0
    page.go("dashboards")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    d.http.delete(f"/v1/tokens/{made['id']}")
    page.go("runs")
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    paste_token(page, made["token"])
    expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")


def test_audit_health_and_the_dashboards_show_what_is_stored(page, d):
    d.call("s.wipe")
    d.run("Rotate the signing keys.", "worded")
    d.post("/v1/research", question="Is CVE-2024-3400 exploited in the wild?", agent="analyst", wait=60)
    log_in(page, d)
    page.go("audit")
    expect(page.get_by_text("The chain is intact")).to_be_visible()
    page.get_by_text("Filters").click()
    page.get_by_label("Tool").fill("s.wi*")
    page.keyboard.press("Enter")
    expect(page.locator(".records .seq")).to_have_text([f"#{one['seq']}" for one in d.records(tool="s.wipe")][::-1])

    for name, axis in {
        "telemetry": "Runs",
        "economics": "US dollars",
        "retrieval": "Items",
        "ledger": "Claims",
    }.items():
        page.go(f"dashboards/{name}?span=7d")
        expect(page.locator(".chart").first.locator(".axis")).to_have_text(["Day (UTC)", axis])
    expect(page.locator(".claims")).to_contain_text("CVE-2024-3400 is not exploited")

    try:
        d.write("kind: Agnet", name="main.d/typo.yaml").http.post("/v1/reload")
        page.go("health")
        expect(page.locator("main")).to_contain_text(re.compile(r"reload was refused.*typo\.yaml:1", re.S))
    finally:
        d.reload("", name="main.d/typo.yaml")
    page.go("runs/none")
    expect(page.get_by_role("alert")).to_contain_text('There is no run "none"')

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    button(page, "Switch between light and dark").click()
    assert page.evaluate(background) == light
