import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.store import values as a
from tests.support.daemon import eventually
from tests.support.documents import agent, policy, runtime
from tests.support.web import Web

from epicd.notifications.defanging import defang_hosts, defang_urls
from epicd.notifications.evidence import Origin, evidence_line
from epicd.notifications.wording import notice_text
from epicd.policy.redaction import Redactor

ROWS = [{"ip": "10.0.0.15", "user": "ann"}, {"ip": "10.0.0.1", "user": "bob"}, {"ip": "10.0.0.1", "user": "ann"}]


@pytest.mark.parametrize(
    ("text", "arguments", "quoted"),
    [
        (json.dumps(ROWS), {"ip": "10.0.0.1", "who": "ann"}, '{"ip": "10.0.0.1", "user": "ann"}'),
        (json.dumps({"hits": ROWS}), {"ips": ["10.0.0.1"]}, '{"ip": "10.0.0.1", "user": "bob"}, and 1 more like it'),
        ('[{"name": "x", "id": 7}]', {"id": "7"}, '{"id": 7, "name": "x"}'),
        ("ok from 10.0.0.15\nfailed from 10.0.0.1 port 22\nbye", {"ip": "10.0.0.1"}, "failed from 10.0.0.1 port 22"),
        ('["10.0.0.15", "10.0.0.1"]', {"ip": "10.0.0.1"}, '["10.0.0.15", "10.0.0.1"]'),
        ("two\nhosts", {"n": 2}, "no argument stands in it word for word. It begins: two hosts"),
        ("host,ssn\ndb-1,123456789\ndb-2,987654321\n", {"host": "db-2"}, "db-2,[personal]"),
        ("password=" + "x" * 300 + "9 on db-1", {"host": "db-1"}, "password=[secret] on db-1"),
        ("x" * 2_000_001, {"host": "db-1"}, "it is too large to quote."),
    ],
    ids=range(9),
)
def test_the_record_or_line_that_holds_the_arguments_is_quoted(text, arguments, quoted):
    call, origin = a.call("c", arguments=arguments), Origin("s.get", text, tuple(arguments))
    assert evidence_line(Redactor(), call, origin) == f"Evidence from s.get: {quoted}"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see HTTPS://a.example:8/x.html", "see HTTPS[:]//a[.]example:8/x.html"),
        ("http://203.0.113.9/a", "http[:]//203[.]0[.]113[.]9/a"),
        (
            "www.a.example or //b.example/x or c.example:81?q",
            "www[.]a[.]example or //b[.]example/x or c[.]example:81?q",
        ),
        ("mailto:a tel:1", "mailto[:]a tel[:]1"),
        ("firewall.block_ip on db.example, 10.0.0.0/8, /var/log/auth.log", None),
    ],
)
def test_urls_are_spoiled_and_plain_values_are_not(text, shown):
    assert defang_urls(text) == (shown or text)


PIECES = st.lists(
    st.sampled_from(["http", ":", "/", "//", "www", ".", "[", "]", "com", "a", "\n", "\u2028", " ", "\\"])
)


@given(PIECES.map("".join))
def test_no_text_becomes_a_link_or_another_line(text):
    line = notice_text(Redactor(), [text])
    assert len(line.splitlines()) <= 1 and not re.search(r"\w://|\bwww\.\w", line)
    assert not re.search(r"\w\.com", defang_hosts(text))


@pytest.mark.parametrize("origin", ["steps.made", "event"])
def test_a_value_that_fills_a_secret_parameter_leaves_its_origin_and_the_notice(daemon, origin):
    given = {"user": "bob", "value": "Tr0ub4dorHorse9"}
    tool = {"name": "block", "inputSchema": {"type": "object", "properties": {"code": {"writeOnly": True}}}}
    server = daemon.wire(tools=["read", tool], spec={"results": {"read": given if origin != "event" else "nothing"}})
    use = {"call": "s.block", "with": {"user": f"{{{{ {origin}.user }}}}", "code": f"{{{{ {origin}.value }}}}"}}
    with Web() as chat:
        chat.override = lambda request: (200, {}, b"ok")
        settings = runtime(notifications=[{"name": "chat", "webhook": chat.url}])
        daemon.write(server, settings, policy(), agent(steps=[{"id": "made", "call": "s.read"}, use, dict(use)]))
        run = daemon.start().run("", event=given if origin == "event" else None)
        seen = [daemon.get(f"/v1/console/approvals/{run['approvals'][0]}"), eventually(lambda: chat.requests)[0].json]
        seen += [daemon.decide(daemon.decide(run)), daemon.records()]
    assert daemon.effects()[1:] == [("block", {"user": "bob", "code": given["value"]})] * 2
    assert [given["value"] in str(one) for one in seen] == [False] * 4
