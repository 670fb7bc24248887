"""A Server's `web` and `mail`."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import Field

from epicd.config.documents.fields import AnyCase, Many, Section, Text, Url, checked_by
from epicd.config.documents.notifications import SmtpServer
from epicd.config.paths import find_program
from epicd.config.references import is_secret
from epicd.domain.endpoints import Endpoint
from epicd.domain.errors import UnavailableError
from epicd.domain.transfers import check_header_name, check_header_value

_BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
_Headers = dict[Annotated[str, checked_by(check_header_name)], Annotated[Text, checked_by(check_header_value)]]
_PROXY = re.compile(
    r"(?P<scheme>https?://)(?:[\w.~%+-]+(?::(?P<password>[\w.~%+-]*))?@)?(?P<host>[\w.:\[\]-]+)/?", re.A
)


def _proxy(text: str) -> None:
    """The error does not quote the text, which may contain a password."""
    try:
        if parts := _PROXY.fullmatch(text):
            Endpoint.parse(parts["scheme"] + parts["host"])
    except ValueError:
        parts = None
    if not parts:
        raise ValueError(
            "a proxy is http://HOST:PORT or https://HOST:PORT; percent-encode a USER:PASSWORD@ before HOST"
        )


def _recipient(text: str) -> None:
    if not re.fullmatch(r"\*|[\w.+'=*-]+@(\*|(\*\.)?[a-z0-9.-]+)", text, re.ASCII):
        raise ValueError(f'"{text}" is not an address or a glob, such as "*@example.com" or "*@*.example.com"')


class WebConfig(Section):
    endpoints: Many[Url] = ()
    """URLs that this server's web tools may reach, besides the Runtime's `endpoints`."""
    headers: dict[Url, _Headers] = Field(default={}, repr=False)
    """Headers, such as credentials, to send to each URL and the paths below it. This does not allow the URL."""
    ca_file: str | None = None
    """A PEM file with the only certificate authorities to trust."""
    proxy: Annotated[str, checked_by(_proxy)] | None = Field(default=None, repr=False)
    """An HTTP proxy for all of this server's requests. Overrides any proxy set in the environment."""
    browser: Annotated[str, Field(min_length=1)] | None = None
    """The Chromium executable. The default is `chromium`, `chromium-browser` or `google-chrome` on `PATH`."""

    def program(self, folder: Path) -> Path:
        """The path of the Chromium executable, with symlinks resolved."""
        for name in (names := [self.browser] if self.browser else _BROWSERS):
            if found := find_program(name, folder, {}):
                return Path(found).resolve()
        raise UnavailableError(
            f'there is no program "{names[0]}"; install Chromium (apt install chromium), or name it in web.browser'
        )

    @property
    def secrets(self) -> set[str]:
        given = [(name.lower(), text) for headers in self.headers.values() for name, text in headers.items()]
        found = {text for name, text in given if name in ("authorization", "cookie") or is_secret(name, text)}
        if (parts := _PROXY.fullmatch(self.proxy or "")) and parts["password"]:
            found |= {parts["password"], unquote(parts["password"])}
        return found | {text.rpartition(" ")[2] for text in found}  # a token is also secret without its scheme


class MailConfig(SmtpServer):
    recipients: Many[Annotated[str, AnyCase, checked_by(_recipient)]] = Field(min_length=1)
    """The allowed recipients, as addresses or globs such as `*@example.com`."""

    @property
    def secrets(self) -> set[str]:
        return {self.password or ""}
