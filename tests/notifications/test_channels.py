"""What each kind of channel is sent, as its maker's own server, parser or renderer reads it."""

import html
import json
import os
import re
from types import SimpleNamespace

import pytest
from slack_sdk.models.blocks import Block
from tests.console.browser import PHONE, chromium
from tests.notifications.receivers import Mailbox, ntfy_server
from tests.support import needs
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, loaded, policy, runtime
from tests.support.web import Web, free_port

from epicd.config.faults import ConfigError

WORKFLOW = "/workflows/0123/triggers/manual/paths/invoke?api-version=2016-06-01&sig=a-signature-of-the-flow"
HOSTILE = (
    "<!channel> ``` <at>all</at> **now** [here](https://evil.example/a) evil.example\r\nBcc: x "
    "{{DATE(2017-02-14T06:00:00Z)}}"
)
HITS = [
    {"ip": "203.0.113.90", "count": 3},
    {"count": 41, "ssn": "123-45-6789", "password": "hunter2hunter2", "note": HOSTILE, "ip": "203.0.113.9"},
]
STEPS = [
    {"id": "hits", "call": "s.get_hits"},
    {
        "call": "s.block",
        "with": {"ip": "{{ steps.hits[1].ip }}"},
        "undo": {"call": "s.isolate", "with": {"ip": "{{ steps.hits[1].ip }}"}, "after": "1h"},
    },
]
TWO = {"name": "two-people", "match": "s.block", "tier": "approve", "approval": {"quorum": 2}}
RENDER = """card => {
  AdaptiveCards.AdaptiveCard.onProcessMarkdown = () => { throw new Error("some text is Markdown"); };
  const [shown, context] = [new AdaptiveCards.AdaptiveCard(), new AdaptiveCards.SerializationContext()];
  shown.parse(card, context);
  shown.onExecuteAction = (action) => (window.opened = action.url);
  document.body.append(shown.render());
  return context.eventCount + shown.validateProperties().validationEvents.length;
}"""


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    folder = tmp_path_factory.mktemp("channels")
    with Daemon(folder, scripted=True) as d, Web() as d.web, Mailbox() as d.mail, ntfy_server(folder) as d.ntfy:
        d.web.override = lambda request: (202, {}, b"")
        d.url = f"http://127.0.0.1:{free_port()}"
        channels = [
            {"name": "slack", "webhook": f"{d.web.url}/slack"},
            {"name": "terse", "webhook": f"{d.web.url}/terse", "evidence": False},
            {"name": "teams", "webhook": d.web.url + WORKFLOW},
            {"name": "ntfy", "webhook": d.ntfy.url, "format": "ntfy", "token": d.ntfy.token},
            {"name": "mail", "smtp": d.mail.smtp},
        ]
        loop = [STEPS[0], {"for_each": "steps.hits", "call": "s.block", "with": {"ip": "{{ item.ip }}"}}]
        yield d.write(
            runtime(remote={"listen": d.url.removeprefix("http://")}, notifications=channels),
            d.wire(tools=[*TOOLS, "get_hits"], spec={"results": {"get_hits": HITS}}),
            *(agent(), agent("guard", steps=STEPS), agent("loop", steps=loop), policy(TWO)),
        ).start()


def told(d, cause):
    """The run, and what each channel got because of it."""
    wanted = len(d.records(type="notification.sent")) + 5
    run = cause()
    eventually(lambda: len(d.records(type="notification.sent")) == wanted)
    posts = {request.path: request for request in d.web.requests}
    hooks = {"slack": posts["/slack"].json, "terse": posts["/terse"].json, "teams": posts[WORKFLOW]}
    return SimpleNamespace(run=run, ntfy=d.ntfy.messages()[-1], mail=d.mail.messages[-1], **hooks)


@pytest.fixture(scope="module")
def held(d):
    got = told(d, lambda: d.run("", agent="guard"))
    got.link = f"{d.url}/#/approvals/{got.run['calls'][-1]['approval']}"
    return got


def check_text(text):
    lines = text.splitlines()
    assert lines[0] == 'ip = "203.0.113.9" (from: s.get_hits)'
    assert re.match(r'Evidence from s.get_hits.*: \{"ip": "203.0.113.9", "count": 41, "ssn": "\[personal\]"', lines[1])
    assert "<at>all</at> **now** [here](https[:]//evil[.]example/a) evil[.]example\\r\\nBcc: x {{" in lines[1]
    assert lines[2] == 'Undo: s.isolate {"ip": "203.0.113.9"}, 1h after the call'
    assert lines[3:5] == ['Why it is held: rule "two-people" of policy "p". Risk: high.', "It needs 2 approvers."]
    assert "hunter2" not in text and "6789" not in text


def slack_blocks(body):
    """Slack's SDK checks each block's fields and limits."""
    for block in Block.parse_all(body["blocks"]):
        block.to_dict()
    assert all(len(one["text"]["text"]) <= 3000 for one in body["blocks"])
    return [one["text"] for one in body["blocks"]]


def test_slack(held):
    title, text, link = slack_blocks(held.slack)
    assert (title["text"], link["text"]) == ("guard asks to call s.block", f"<{held.link}|Open in the console>")
    assert text["verbatim"] and "<" not in text["text"] + held.slack["text"] and text["text"].count("`") == 6
    check_text(html.unescape(text["text"]).strip("`\n"))
    assert held.slack["epicd"]["url"] == held.link and held.slack["text"].endswith(f"```\n{held.link}")
    assert "Evidence" not in json.dumps(held.terse) and "Why it is held" in held.terse["text"]


def test_teams(held):
    [attachment] = held.teams.json["attachments"]
    assert (held.teams.json["type"], attachment["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE["viewport"])
        page.add_script_tag(path=needs.node_package("adaptivecards") / "dist/adaptivecards.min.js")
        assert page.evaluate(RENDER, attachment["content"]) == 0
        title, *lines = page.locator(".ac-richTextBlock").all_text_contents()
        page.get_by_role("link", name="Open in the console").click()
        assert (title, page.evaluate("opened")) == ("guard asks to call s.block", held.link)
        assert page.locator("a, at, strong").count() == 0 and "DATE(2017" in lines[1]
        if folder := os.environ.get("EPICD_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/teams.png")
    check_text("\n".join(lines))


def test_ntfy(d, held):
    assert (held.ntfy["title"], held.ntfy["priority"]) == ("guard asks to call s.block", 4)
    assert [held.ntfy["click"], *(one["url"] for one in held.ntfy["actions"])] == [held.link] * 2
    assert "content_type" not in held.ntfy  # which would be Markdown
    check_text(held.ntfy["message"])
    assert d.ntfy.token not in d.log + d.ctl("notifications").stdout + str(d.records())


def test_mail(held):
    text = held.mail.get_content()
    assert (held.mail["Subject"], held.mail["Bcc"]) == ("[epicd] guard asks to call s.block", None)
    assert held.mail.get_content_type() == "text/plain" and re.findall(r"\w+://\S+", text) == [held.link]
    check_text(text)


@pytest.mark.parametrize("letter", ["&", "\U0001f600", "\u202e"])
def test_the_largest_notice_fits_each_service_and_keeps_every_line(d, letter):
    got = told(d, lambda: d.call("s.block", {f"{n}{letter * 400}": letter * 400 for n in range(25)}))
    assert len(got.teams.body) < 28_000 and "attachment" not in got.ntfy
    for text in (slack_blocks(got.slack)[1]["text"].strip("`\n"), got.ntfy["message"]):
        lines = text.splitlines()
        assert (len(lines), lines[20]) == (25, "And 5 more arguments.")
        assert lines[-1].endswith(f"epicctl deny {got.run['calls'][0]['approval']}")


def test_a_loop_links_to_all_its_calls_and_a_failure_to_its_run(d):
    got = told(d, lambda: d.run("", agent="loop"))
    assert got.ntfy["click"] == f"{d.url}/#/approvals/{d.get('/v1/approvals')[-1]['batch']}"
    assert got.ntfy["message"].splitlines()[1].endswith('{"ip": "203.0.113.90", "count": 3}')
    for cause, priority in ((lambda: d.run("CRASH"), 3), (lambda: d.call("s.isolate", {"do": "exit"}), 4)):
        got = told(d, cause)
        assert (got.ntfy["click"], got.ntfy["priority"]) == (f"{d.url}/#/runs/{got.run['id']}", priority)


def channel(**settings):
    return loaded(json.dumps(runtime(notifications=[{"name": "n", **settings}]))).runtime.notifications[0]


@pytest.mark.parametrize(
    ("url", "format_"),
    [
        ("https://hooks.slack.com/services/T/B/x", "slack"),
        ("https://chat.example.com/hooks/ntfy.x", "slack"),
        (f"https://prod-05.westeurope.logic.azure.com:443{WORKFLOW}", "teams"),
        (f"https://x.environment.api.powerplatform.com/powerautomate/automations/direct{WORKFLOW}", "teams"),
        ("https://ntfy.sh/topic", "ntfy"),
        ("https://ntfy.example.com/topic/?auth=x", "ntfy"),
    ],
)
def test_the_url_gives_the_format(url, format_):
    assert (channel(webhook=url).body_format, channel(webhook=url, format="Slack").body_format) == (format_, "slack")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"webhook": "https://ntfy.sh"}, "ends in its topic"),
        ({"webhook": "https://ntfy.sh/a", "token": "a\nb"}, "token"),
        ({"smtp": {"host": "h", "from": "a@b", "to": "a@b"}, "format": "teams"}, "go with webhook"),
    ],
)
def test_a_bad_channel_is_a_fault(settings, said):
    with pytest.raises(ConfigError, match=said):
        channel(**settings)
