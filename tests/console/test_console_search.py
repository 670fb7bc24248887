"""Finding runs and records afterwards, in a real Chromium."""

from playwright.sync_api import expect
from tests.console.browser import PHONE, button, log_in
from tests.console.desk import approval_of, play
from tests.support.daemon import eventually


def find(page, words):
    page.get_by_label("Words to find").fill(words)
    page.keyboard.press("Enter")


def row_of(page, run):
    return page.locator(f'.runs a[href$="{run["id"]}"]')


def test_one_box_says_who_approved_the_block_of_an_address(page, d):
    run = d.call("s.other", {"ip": "203.0.113.9"})
    d.decide(d.call("s.block", {"ip": "203.0.113.99"}))
    d.remote("ann", url=d.url).post(f"/v1/approvals/{approval_of(run)}/approve", json={"reason": "scanner"})
    log_in(page, d)
    page.set_viewport_size(PHONE["viewport"])
    page.go("audit")
    find(page, "approval ann 203.0.113.9")
    expect(page.locator(".records .approvers")).to_have_text(["Votes in favour: ann@remote"])
    expect(page.locator(".records .values")).to_have_text(['ip="203.0.113.9"'])

    page.locator(".records summary").click()
    page.get_by_role("link", name=run["id"]).click()
    expect(page.locator(".heading .badge")).to_have_text("waiting")
    page.go_back()
    expect(page.get_by_label("Words to find")).to_have_value("approval ann 203.0.113.9")
    expect(page.locator(".records li")).to_have_count(1)
    find(page, "203.0.113.98")
    expect(page.get_by_text("No record matches")).to_be_visible()


def test_a_row_says_what_went_wrong_and_each_state_has_a_tab(page, d):
    waiting, cancelled = d.call("s.block", {"n": 1}), d.call("s.block", {"n": 2})
    d.post(f"/v1/runs/{cancelled['id']}/cancel")
    expired = play(d, {"steps": [{"call": "s.block"}], "timeout": "1s"})
    excused = play(d, {"call": "s.read", "with": {"do": "fail"}, "optional": True})
    log_in(page, d)
    page.go("runs")
    expect(row_of(page, waiting)).to_contain_text("waits for approval of s.block")
    expect(row_of(page, excused).locator(".made")).to_have_text("1 failed")
    expect(row_of(page, expired).locator(".state")).to_have_text("expired", timeout=20_000)
    for tab, run in (("Cancelled", cancelled), ("Expired", expired), ("Waiting", waiting)):
        page.get_by_role("link", name=tab, exact=True).click()
        expect(row_of(page, run)).to_be_visible()
        expect(row_of(page, excused)).to_have_count(0)


def test_runs_are_filtered_and_going_back_keeps_the_filter_the_rows_and_the_place(page, d):
    runs = [d.call("s.read", {"host": "db-7"}, "private") for _ in range(55)]
    other = d.call("s.read", {"host": "db-7"})
    log_in(page, d)
    page.go("runs?state=completed")
    find(page, "db-7")
    expect(row_of(page, other)).to_be_visible()
    page.get_by_text("Filters").click()
    page.get_by_role("search").get_by_label("Agent").fill("private")
    page.keyboard.press("Enter")
    expect(row_of(page, other)).to_have_count(0)
    button(page, "Show older runs").click()
    expect(page.locator(".runs li")).to_have_count(55)
    expect(button(page, "Show older runs")).to_be_hidden()

    row_of(page, runs[0]).click()
    expect(page.locator(".heading .badge")).to_have_text("completed")
    page.get_by_role("link", name="All runs").click()
    expect(page.locator(".runs li")).to_have_count(55)
    expect(row_of(page, runs[0])).to_be_in_viewport()
    expect(page.get_by_role("link", name="Completed", exact=True)).to_have_attribute("aria-current", "page")
    page.get_by_label("Before").fill("2020-01-01T00:00")
    button(page, "Search").click()
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_retried_runs_row_follows_it_and_flags_no_replaced_call(page, d):
    run = play(d, {"call": "s.read", "with": {"n": 1}}, {"steps": [{"call": "s.block"}], "timeout": "3s"})
    log_in(page, d)
    page.set_viewport_size(PHONE["viewport"])
    eventually(lambda: d.settled(run)["state"] == "expired")
    page.go("runs?state=expired")
    expect(row_of(page, run).locator(".made")).to_have_text("1 expired")
    assert row_of(page, run).locator(".who").bounding_box()["width"] > 100
    d.decide(d.post(f"/v1/runs/{run['id']}/retry", wait=30))
    expect(row_of(page, run).locator(".state")).to_have_text("completed")
    expect(row_of(page, run).locator(".made")).to_have_text("3 calls")
