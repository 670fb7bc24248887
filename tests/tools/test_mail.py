import asyncio
import email
import email.policy
import sqlite3
from contextlib import ExitStack, closing

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st
from tests.support.certificates import serving
from tests.support.daemon import Daemon, result
from tests.support.documents import agent, loaded, policy, runtime
from tests.support.web import free_port
from tests.tools.outposts import EVERYTHING, Site, ending, last

from epicd.config.faults import ConfigError
from epicd.domain.transfers import MailMessage
from epicd.federation.smtp import _compose

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")

PASSWORD = "open-sesame"
LETTER = {"to": "ana@example.com", "subject": "Hello", "body": "Hi."}
PICTURE = b"\x89PNG\r\n\x00\xff"


def read(content):
    return email.message_from_bytes(content, policy=email.policy.default)


class Mailbox(list):
    """A letter's subject says what the server does with it."""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return f"550 no such user, says {PASSWORD}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = read(envelope.content)
        if message["Subject"] == "refuse":
            return "554 that is spam"
        self.append((envelope.rcpt_tos, message))
        if message["Subject"] == "hang up":
            server.transport.abort()
        while message["Subject"] == "dawdle":
            await server.push("250-still thinking")
            await asyncio.sleep(0.1)
        return "250 OK"


@pytest.fixture(scope="module")
def mailbox():
    return Mailbox()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, mailbox):
    with ExitStack() as stack:
        daemon = stack.enter_context(Daemon(tmp_path_factory.mktemp("mail"), scripted=True))
        site = stack.enter_context(Site())
        site.pages["/chart-%C3%A9.png"] = (200, {"content-type": "image/png"}, PICTURE)
        tls = serving(daemon.config)

        def listening(**options):
            server = Controller(mailbox, "127.0.0.1", free_port(), **options)
            server.start()
            stack.callback(server.stop)
            return server.port

        def server(name, timeout="30s", **mail):
            common = {"host": "127.0.0.1", "from": "epicd@example.com", "recipients": ["*@Example.com", "bo@b.test"]}
            return {"kind": "Server", "name": name, "builtin": "mail", "timeout": timeout, "mail": common | mail}

        def login(*given):
            return AuthResult(success=given[-1].password == PASSWORD.encode(), handled=False)

        plain, secure = listening(), listening(tls_context=tls, auth_required=True, authenticator=login)
        account = {"port": secure, "username": "epicd", "password": PASSWORD}
        steps = [
            {"id": "got", "call": "web.http_request", "with": {"url": f"{site.url}/chart-%C3%A9.png"}},
            {"call": "mail.send_email", "with": LETTER | {"attachments": ["{{ steps.got.file.name }}"]}},
        ]
        yield daemon.write(
            runtime(endpoints=[site.url]),
            server("mail", **account, ca_file="cert.pem"),
            server("implicit", port=listening(ssl_context=tls), tls="implicit", ca_file="cert.pem"),
            server("quick", "1s", port=plain, tls="none"),
            server("unchecked", **account),
            server("wrong", **account | {"password": "not-the-word"}, ca_file="cert.pem"),
            server("bare", **account | {"port": plain}),
            server("down", port=free_port()),
            {"kind": "Server", "name": "web", "builtin": "web"},
            agent(),
            agent("held"),
            agent("reporter", steps=steps),
            EVERYTHING,
            policy(name="careful", tiers={"approve": ["send"]}, agents=["held", "reporter"]),
        ).start()


@pytest.fixture
def inbox(mailbox):
    mailbox.clear()
    return mailbox


def send(daemon, server="mail", agent="a", **more):
    return daemon.call(f"{server}.send_email", LETTER | more, agent)


@pytest.mark.parametrize("server", ["mail", "implicit"])
def test_a_letter_in_any_language_arrives_over_tls(daemon, inbox, server):
    text = "Grüße, 你好\n.\nFrom here\n" + "long " * 400
    run = send(daemon, server, to="ana@example.com, BO@b.test", cc=["cy@example.com"], subject="警告 🔥", body=text)
    [(recipients, message)] = inbox
    assert recipients == result(run)["recipients"] == ["ana@example.com", "BO@b.test", "cy@example.com"]
    assert (message["From"], message["Cc"], message["Subject"]) == ("epicd@example.com", "cy@example.com", "警告 🔥")
    assert message.get_content().splitlines() == text.splitlines()
    assert message["Message-ID"] == result(run)["message_id"]


def test_the_first_line_stands_in_for_a_subject(daemon, inbox):
    daemon.call("mail.send_email", {"to": "ana@example.com", "body": "\nThe backup failed\r\nBcc: eve@other.test"})
    assert [(to, message["Subject"]) for to, message in inbox] == [(["ana@example.com"], "The backup failed")]


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]), max_size=200), st.booleans())
def test_a_subject_stays_text(text, encoded):
    subject = (text + "=?utf-8?q?=0D=0ABcc:_x@y.test?=" * encoded).strip()
    letter = MailMessage("id", "2026-01-01T00:00:00Z", ("a@example.com",), subject, "")
    content = _compose("b@example.com", letter).as_bytes()
    assert content.isascii() and read(content)["Bcc"] is None and read(content)["Subject"].strip() == subject


def test_an_attachment_that_no_longer_has_its_hash_is_not_sent(daemon, inbox):
    held = daemon.run("", "reporter")
    with closing(sqlite3.connect(daemon.state / "epicd.db", isolation_level=None)) as store:
        [(content,)] = store.execute("SELECT content FROM contents")
        store.execute("UPDATE contents SET content = 'b3RoZXI='")
        state, reason = ending(daemon.decide(held))
        store.execute("UPDATE contents SET content = ?", [content])
    assert state == "failed" and "no longer matches its hash" in reason and not inbox


def test_the_approver_sees_the_attachment_that_is_sent(daemon, inbox):
    held = daemon.run("", "reporter")
    assert last(held)["state"] == "held" and not inbox
    assert "attachment chart-é.png, 8 bytes" in daemon.records(type="call.decided", run=held["id"])[-1]["data"]["diff"]
    daemon.decide(held)
    [file] = inbox[0][1].iter_attachments()
    assert (file.get_filename(), file.get_content_type(), file.get_content()) == ("chart-é.png", "image/png", PICTURE)
    of_another_run = daemon.call("mail.send_email", LETTER | {"attachments": ["chart-é.png"]})
    assert ending(of_another_run) == ("failed", 'this run has made no file "chart-é.png"')


@pytest.mark.parametrize(
    ("more", "state", "said"),
    [
        ({"subject": "Hi\r\nBcc: eve@other.test"}, "failed", "subject: a mail header cannot hold a newline"),
        ({"subject": "Hi\u2028there"}, "failed", "newline"),
        ({"to": "ana@example.com\nBcc: eve@other.test"}, "failed", "newline"),
        ({"cc": ["ana@example.com\n"]}, "failed", "newline"),
        ({"to": "eve%other.test@example.com"}, "failed", "not a plain e-mail address"),
        ({"to": "eve@other.test@example.com"}, "failed", "not a plain e-mail address"),
        ({"to": " "}, "failed", "at least one recipient"),
        ({"to": "eve@example.com.other.test"}, "denied", "add it to mail.recipients"),
        ({"cc": "eve@other.test"}, "denied", "eve@other.test may not be written to"),
    ],
)
def test_a_bad_letter_is_refused_before_anyone_is_asked(daemon, inbox, more, state, said):
    found, reason = ending(send(daemon, agent="held", **more))
    assert found == state and said in reason and not inbox and daemon.get("/v1/approvals") == []


@pytest.mark.parametrize(
    ("server", "more", "said"),
    [
        ("mail", {"cc": "nobody@example.com"}, "refused nobody@example.com: 550 no such user, says [secret]"),
        ("mail", {"subject": "refuse"}, "554 that is spam"),
        ("unchecked", {}, "certificate"),
        ("wrong", {}, "535"),
        ("bare", {}, "does not offer STARTTLS"),
        ("down", {}, "nothing was sent"),
    ],
)
def test_a_letter_that_was_not_taken_has_failed(daemon, inbox, server, more, said):
    state, reason = ending(send(daemon, server, **more))
    assert state == "failed" and said in reason and not inbox
    assert PASSWORD not in daemon.log + str(daemon.records())


@pytest.mark.parametrize(("server", "subject"), [("mail", "hang up"), ("quick", "dawdle")])
def test_a_letter_with_no_last_word_is_unknown_and_is_not_sent_again(daemon, inbox, server, subject):
    assert ending(send(daemon, server, subject=subject))[0] == "unknown" and len(inbox) == 1


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("", "recipients"),
        ("recipients: example.com", "not an address or a glob"),
        ("recipients: '*@*example.com'", "not an address or a glob"),
        ("recipients: '*', tls: none, username: u, password: p", "need tls"),
    ],
)
def test_settings_that_are_unsafe_are_refused(more, said):
    with pytest.raises(ConfigError, match=said):
        loaded(f"kind: Server\nname: m\nbuiltin: mail\nmail: {{host: mail.test, from: a@b.test, {more}}}")
