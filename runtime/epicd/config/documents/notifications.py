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
    """The mail server."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """If left out, 587, 465 or 25, by `tls`."""
    tls: Annotated[Literal["starttls", "implicit", "none"], AnyCase] = "starttls"
    """The server's certificate is always checked."""
    ca_file: str | None = None
    """A private CA's certificate, in PEM."""
    username: Text | None = None
    """With `password`, to log in."""
    password: Text | None = Field(default=None, repr=False)
    """It is sent only over TLS."""
    from_: Address = Field(alias="from")
    """The sender."""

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
    """What logs and metrics call this channel."""
    webhook: Url | None = Field(default=None, repr=False)
    """A URL that takes Slack's incoming-webhook JSON. Its path is kept secret."""
    smtp: Smtp | None = None
    """A mail server, and whom to write to."""
    on: Many[Annotated[NotifyOn, AnyCase]] = Field(default=("approval", "failure", "unknown"), min_length=1)
    """Which of a pending `approval`, a run's or job's `failure` and an `unknown` outcome to tell of."""
    agents: Many[str] = ("*",)
    """Globs over agents' names."""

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
        return {part for part in (parts.path, parts.query) if len(part) >= 20}  # shorter is a route, and no key
