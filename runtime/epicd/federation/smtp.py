"""Sends one message over SMTP, and reports whether the server may have accepted it."""

import asyncio
import smtplib
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from pathlib import Path

from epicd.config.documents.notifications import SmtpServer
from epicd.domain.errors import os_errors_as
from epicd.domain.transfers import MailMessage, TransferError

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")
_THREADS = ThreadPoolExecutor(64, "smtp")  # a slow server must not exhaust the default executor


async def send(folder: Path, relay: SmtpServer, mail: MailMessage, seconds: float, *, all_or_none: bool = True) -> str:
    """Returns the Message-ID, or raises TransferError. With `all_or_none`, one refused recipient stops the message."""

    def work() -> str:
        message = _compose(relay.from_, mail)
        _Session(folder, relay, seconds).deliver((*mail.to, *mail.cc), message.as_bytes(), all_or_none)
        return str(message["Message-ID"])

    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


def _compose(sender: str, mail: MailMessage) -> EmailMessage:
    message = EmailMessage(_POLICY)
    message["From"], message["To"] = sender, ", ".join(mail.to)
    if mail.cc:
        message["Cc"] = ", ".join(mail.cc)
    # With plain assignment, text that looks like an encoded word would be decoded, including line breaks.
    plain = mail.subject.isascii() and mail.subject.isprintable() and "=?" not in mail.subject
    message.set_raw("Subject", Header(mail.subject, "us-ascii" if plain else "utf-8", 76, "Subject").encode())
    message["Date"] = format_datetime(datetime.fromisoformat(mail.date))
    message["Message-ID"], message["Auto-Submitted"] = f"<{mail.id}@{sender.rpartition('@')[2]}>", "auto-generated"
    message.set_content(mail.text, cte="quoted-printable")
    for one in mail.attachments:
        kind, _, subtype = one.media_type.partition(";")[0].partition("/")
        message.add_attachment(one.data, kind, subtype, filename=one.name)
    return message


class _Session:
    def __init__(self, folder: Path, relay: SmtpServer, seconds: float) -> None:
        self._relay = relay
        self._seconds = seconds
        with os_errors_as(TransferError, f"cannot use the ca_file {relay.ca_file}"):
            self._tls = ssl.create_default_context(cafile=relay.ca_file and folder / relay.ca_file)
        domain = relay.from_.rpartition("@")[2]
        self._smtp = (
            smtplib.SMTP_SSL(local_hostname=domain, timeout=seconds, context=self._tls)
            if relay.tls == "implicit"
            else smtplib.SMTP(local_hostname=domain, timeout=seconds)
        )
        # The host name that TLS verifies. Passing it to the constructor would connect before the timer starts.
        vars(self._smtp)["_host"] = relay.host

    def deliver(self, recipients: tuple[str, ...], content: bytes, all_or_none: bool) -> None:
        # The socket's own time-out starts again with each byte.
        timer, deadline = threading.Timer(self._seconds, self._abort), time.monotonic() + self._seconds
        timer.start()
        sending = False
        with closing(self._smtp) as smtp:
            try:
                self._open()
                self._send_envelope(recipients, len(content), all_or_none)
                sending = True
                code, text = smtp.data(content)
                if code != 250:
                    raise smtplib.SMTPDataError(code, text)
                with suppress(OSError):  # the message is accepted, even if QUIT fails
                    smtp.quit()
            except (OSError, UnicodeError) as error:  # smtplib's errors are OSErrors
                late = time.monotonic() >= deadline
                raise self._classify(error, sending=sending, late=late) from None
            finally:
                timer.cancel()

    def _open(self) -> None:
        relay, smtp = self._relay, self._smtp
        code, text = smtp.connect(relay.host, relay.port or _PORTS[relay.tls])
        if code != 220:
            raise smtplib.SMTPConnectError(code, text)
        if relay.tls == "starttls":
            smtp.ehlo_or_helo_if_needed()
            if not smtp.has_extn("starttls"):
                raise TransferError("the mail server does not offer STARTTLS; set tls to implicit or none")
            smtp.starttls(context=self._tls)
        smtp.ehlo_or_helo_if_needed()
        if relay.username and relay.password:
            smtp.login(relay.username, relay.password)

    def _send_envelope(self, recipients: tuple[str, ...], size: int, all_or_none: bool) -> None:
        code, text = self._smtp.mail(self._relay.from_, [f"SIZE={size}"] if self._smtp.has_extn("size") else [])
        if code != 250:
            raise smtplib.SMTPSenderRefused(code, text, self._relay.from_)
        answers = {one: self._smtp.rcpt(one) for one in recipients}
        refused = [(one, code, text) for one, (code, text) in answers.items() if code not in (250, 251)]
        if refused and (all_or_none or len(refused) == len(answers)):
            who, code, text = refused[0]
            reason = f"nothing was sent, as the mail server refused {who}: {_format_reply(code, text)}"
            raise TransferError(reason, transient=code < 500)

    def _classify(self, error: Exception, *, sending: bool, late: bool) -> TransferError:
        if isinstance(error, smtplib.SMTPResponseException) and 400 <= error.smtp_code < 600:
            reply = _format_reply(error.smtp_code, error.smtp_error)
            return TransferError(f"the mail server refused: {reply}", transient=error.smtp_code < 500)
        cause = f"there was no answer within {self._seconds:g}s" if late else str(error) or type(error).__name__
        if sending:
            return TransferError(f"the mail server did not say whether it took the message: {cause}", in_doubt=True)
        transient = not isinstance(error, ssl.SSLError | smtplib.SMTPNotSupportedError)
        return TransferError(f"nothing was sent to the mail server {self._relay.host}: {cause}", transient=transient)

    def _abort(self) -> None:
        if connection := self._smtp.sock:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # SSLSocket.shutdown would drop the encryption


def _format_reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
