"""A phone's browser goes from a notification's link, through the provider and over TLS, to an approved call."""

import os
import re

import pytest
from playwright.sync_api import expect
from tests.console.browser import PHONE, button, chromium
from tests.console.desk import approval_of
from tests.notifications.receivers import Mailbox
from tests.support.daemon import eventually

LOG_IN = "Log in with 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def phone(browser, d):
    """A browser with no session. The certificate is self-signed."""
    with browser.new_context(**PHONE, ignore_https_errors=True) as context:
        faults, asked = [], []
        context.on("weberror", lambda fault: faults.append(str(fault.error)))
        context.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
    assert faults == [] and [url for url in asked if not url.startswith((f"{d.url}/", f"{d.provider.issuer}/"))] == []


def log_in_as(page, name):
    button(page, LOG_IN).tap()
    page.get_by_label("Name").fill(name)
    button(page, "Continue").tap()


def fits(page, name):
    if folder := os.environ.get("EPICD_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_from_a_delivered_notice_to_an_approved_call(d, web, phone):
    d.call("s.block", {"ip": "198.51.100.1"})  # an older approval, which the inbox would open by itself
    with Mailbox() as mail:
        d.configure({"notifications": [{"name": "mail", "smtp": mail.smtp}]})
        run = d.call("s.block", {"ip": "203.0.113.9"})
        [url] = re.findall(r"https://\S+", eventually(lambda: mail.messages)[0].get_content())
    assert web.get(url).status_code == 200  # as a mail filter would
    assert web.post(f"/v1/approvals/{approval_of(run)}/approve").status_code == 401
    phone.goto(url)
    expect(button(phone, LOG_IN)).to_be_visible()
    fits(phone, "login")
    log_in_as(phone, d.provider.add("ann"))
    expect(phone.locator(".argument")).to_contain_text("203.0.113.9")
    fits(phone, "approval")
    assert phone.url == url and d.get(f"/v1/approvals/{approval_of(run)}")["votes"] == []
    button(phone, "Approve").tap()
    expect(phone.get_by_text("The call succeeded.")).to_be_visible()
    assert d.settled(run)["state"] == "completed" and d.effects() == [("block", {"ip": "203.0.113.9"})]
    assert d.records(type="approval.approved")[-1]["actor"] == "oidc:ann@example.com"
    fits(phone, "approved")


def test_a_refusal_says_why_keeps_the_destination_and_leaves_the_other_ways_in(d, phone):
    phone.goto(f"{d.url}/#/runs")
    log_in_as(phone, d.provider.add("sam", groups=["<b>sales</b>"]))
    expect(phone.get_by_role("alert")).to_contain_text("sam@example.com no role; their groups are <b>sales</b>")
    assert phone.url == f"{d.url}/#/runs"
    phone.get_by_text("Other ways to log in").tap()
    expect(phone.get_by_label("Paste a token")).to_be_visible()
    fits(phone, "refused")


def test_a_link_with_somebody_elses_code_logs_nobody_in(d, web, phone):
    reply = d.provider.visit(web.post("/v1/console/oidc").json()["url"], d.provider.add("bob"))
    phone.goto(f"{d.url}/?code={reply['code']}&state={reply['state']}")
    expect(phone.get_by_role("alert")).to_contain_text("not begun in this browser")
    assert phone.url == f"{d.url}/"
