"""Loops, steps and undos in a real Chromium."""

import re

from playwright.sync_api import expect
from tests.console.browser import button, log_in
from tests.console.desk import blocks, play


def test_a_loop_is_one_row_and_one_decision_and_the_run_draws_its_steps(page, d):
    skipped = {"when": "1 > 2", "call": "s.read"}
    run, sent = play(d, skipped, blocks([1, 2, 3]), {"wait": "1h"}), len(d.effects())
    log_in(page, d)
    expect(page.locator(".queue a")).to_have_text([re.compile("s.block3 calls")])
    expect(page.locator(".count")).to_have_text("3")
    calls = page.locator(".selection > li")
    expect(calls.nth(2)).to_contain_text("Undone 1 h 30 min after it succeeds, by s.unblock n=3")
    calls.nth(1).get_by_role("checkbox").uncheck()
    page.get_by_label("Reason").fill("2 is ours")
    button(page, "Approve 2, deny 1").click()
    expect(calls.locator("header .badge:not(:has-text('risk'))")).to_have_text(["approved", "denied", "approved"])

    page.get_by_role("link", name=run["id"]).click()
    steps = ["skippedWhen 1 > 2", "1 denied2 done", "waitingWaits until 20"]
    expect(page.locator(".steps > li")).to_have_text([re.compile(one) for one in steps])
    expect(page.locator(".undos li")).to_have_text([re.compile(f"n={n}outstandingDue in") for n in (3, 1)])
    assert d.effects()[sent:] == [("block", {"n": 1}), ("block", {"n": 3})]
    assert d.records(type="approval.denied")[-1]["data"]["reason"] == "2 is ours"


def test_a_single_approval_shows_its_undo_and_a_long_run_and_its_undos_come_in_pages(page, d):
    run = play(d, blocks(range(100, 152)))
    log_in(page, d)
    page.go(f"approvals/{run['approvals'][1]}")
    expect(page.locator("article")).to_contain_text(re.compile("loop has 52 calls.*by s.unblock n=101", re.S))
    page.get_by_role("link", name="Decide them together").click()
    button(page, "Approve 52").click()
    expect(page.get_by_text("52 approved, 0 not")).to_be_visible()
    d.settled(run)
    page.go(f"runs/{run['id']}")
    button(page, "Show more calls (2 left)").click()
    expect(page.locator(".calls > li")).to_have_count(52)
    page.get_by_role("link", name="Undos").click()
    expect(page.locator(".undos li")).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".undos li").first).to_contain_text("n=101")
