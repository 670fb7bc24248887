"""Debian's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from tests.console.desk import link
from tests.support import needs

expect.set_options(timeout=30_000)

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium():
    program = needs.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_QUIET, "--no-proxy-server"])
        try:
            yield browser
        finally:
            browser.close()


def paste_token(page, token):
    page.get_by_label("Paste a token").fill(token)
    page.get_by_role("button", name="Log in").click()


def log_in(page, d):
    with page.expect_response("**/v1/status"):
        page.goto(link(d))
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()


def log_in_with_a_token(page, d, **about):
    log_in(page, d)
    button(page, "Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    made = d.post("/v1/tokens", **about)
    paste_token(page, f" {made['token']} ")
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
    return made


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
