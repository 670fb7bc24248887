"""The Runtime's `notifications`."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, Section, Text, Url, checked_by
from epicd.domain.transfers import check_header_value

NotifyOn = Literal["approval", "failure", "unknown"]
BodyFormat = Literal["slack", "teams", "ntfy"]


def _address(text: str) -> None:
    if not re.fullmatch(r"[\w.+'=%-]+@[A-Za-z0-9.-]+", text, re.ASCII):
        raise ValueError(f'"{text}" is not one plain e-mail address')


def _host(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", text):
        raise ValueError(f'"{text}" is not a host name or address; the port has a key of its own')


Address = Annotated[str, checked_by(_address)]


class SmtpServer(Section):
    host: Annotated[str, checked_by(_host)]
    """The mail server's host name or address."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """The mail server's port. The default is 587 for `starttls`, 465 for `implicit` and 25 for `none`."""
    tls: Annotated[Literal["starttls", "implicit", "none"], AnyCase] = "starttls"
    """The TLS mode. With TLS, the server's certificate is always verified."""
    ca_file: str | None = None
    """A PEM file with a private CA's certificate."""
    username: Text | None = None
    """The user name to log in with. Requires `password`."""
    password: Text | None = Field(default=None, repr=False)
    """The password to log in with. It is sent only over TLS."""
    from_: Address = Field(alias="from")
    """The sender's address."""

    @model_validator(mode="after")
    def _logs_in_safely(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.tls == "none" and (self.password or self.ca_file):
            raise ValueError("password and ca_file need tls: starttls or implicit")
        if not f"{self.username}{self.password}".isascii():
            raise ValueError("username and password must be in ASCII")
        return self


class Smtp(SmtpServer):
    to: Many[Address] = Field(min_length=1, max_length=100)
    """The recipients."""


class Notification(Section):
    name: Name
    """The channel's name in logs and metrics."""
    webhook: Url | None = Field(default=None, repr=False)
    """The URL of a Slack webhook, a Teams workflow or an ntfy topic. The URL's path is treated as a secret."""
    format: Annotated[BodyFormat, AnyCase] | None = None
    """What the webhook is sent. The default is `teams` or `ntfy` if the URL shows that service, and else `slack`."""
    token: Annotated[Text, checked_by(check_header_value)] | None = Field(default=None, repr=False)
    """A bearer token for the webhook, such as an ntfy access token."""
    smtp: Smtp | None = None
    """A mail server and the recipients."""
    on: Many[Annotated[NotifyOn, AnyCase]] = Field(default=("approval", "failure", "unknown"), min_length=1)
    """The events to report: a pending `approval`, the `failure` of a run or job, or an `unknown` outcome."""
    agents: Many[str] = ("*",)
    """The agents to report on, as globs."""
    evidence: bool = True
    """Quote a line or two of the results that a held call's arguments came from."""
    remind: bool = True
    """Send one reminder of an approval that is still pending."""
    remind_before: Duration = timedelta(hours=1)
    """How long before the approval expires to remind. A reminder never comes before half of its time has passed."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.webhook is None) == (self.smtp is None):
            raise ValueError("a notification has either webhook or smtp")
        if self.smtp and (self.format or self.token):
            raise ValueError("format and token go with webhook")
        if self.body_format == "ntfy" and not re.search(
            r"/[\w-]{1,64}/?$", urlsplit(self.webhook or "").path, re.ASCII
        ):
            raise ValueError("an ntfy webhook ends in its topic, as in https://ntfy.sh/TOPIC")
        return self

    @property
    def body_format(self) -> BodyFormat:
        """Teams and ntfy accept Slack's JSON and show nothing of use, so a wrong default would fail in silence."""
        parts = urlsplit(self.webhook or "")
        host = parts.hostname or ""
        is_teams = parts.path.endswith("/triggers/manual/paths/invoke") or host.endswith(".webhook.office.com")
        return self.format or ("teams" if is_teams else "ntfy" if host.startswith("ntfy.") else "slack")

    @property
    def secrets(self) -> set[str]:
        if self.smtp:
            return {self.smtp.password or ""}
        parts = urlsplit(self.webhook or "")
        keys = {part for part in (parts.path, parts.query) if len(part) >= 20}  # a shorter part is not a key
        return keys | {self.token or ""}
