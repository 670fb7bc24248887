"""The Runtime's `notifications`."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from epicd.config.documents.fields import AnyCase, Many, Name, Section, Text, Url, checked_by

NotifyOn = Literal["approval", "failure", "unknown"]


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
    """A URL that accepts Slack's incoming-webhook JSON. The URL's path is treated as a secret."""
    smtp: Smtp | None = None
    """A mail server and the recipients."""
    on: Many[Annotated[NotifyOn, AnyCase]] = Field(default=("approval", "failure", "unknown"), min_length=1)
    """The events to report: a pending `approval`, the `failure` of a run or job, or an `unknown` outcome."""
    agents: Many[str] = ("*",)
    """The agents to report on, as globs."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.webhook is None) == (self.smtp is None):
            raise ValueError("a notification has either webhook or smtp")
        return self

    @property
    def secrets(self) -> set[str]:
        if self.smtp:
            return {self.smtp.password or ""}
        parts = urlsplit(self.webhook or "")
        return {part for part in (parts.path, parts.query) if len(part) >= 20}  # a shorter part is not a key
