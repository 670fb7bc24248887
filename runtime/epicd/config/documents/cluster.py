"""The `cluster` section of the Runtime document."""

import re
import socket
from contextlib import suppress
from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Section, Text, checked_by, listen_address, short_for

_MIN_TIMEOUT, _MAX_TIMEOUT = timedelta(seconds=2), timedelta(minutes=10)


def _node(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", text):
        raise ValueError(f'"{text}" cannot name a node; use up to 40 ASCII letters, digits, ".", "_" and "-"')


def _database(text: str) -> None:
    """Hides libpq's error message, which would quote the password."""
    if not (find_spec("psycopg") and find_spec("temporalio")):
        raise ValueError('a cluster needs psycopg and temporalio; in a checkout, run: pip install ".[cluster]"')
    import psycopg

    with suppress(ValueError, psycopg.Error):
        parts = psycopg.conninfo.conninfo_to_dict(text)
        # A bare @ or / in the password would make a piece of it the host or the port, which errors quote.
        spilled = "@" in f"{parts.get('host')}{parts.get('dbname')}" or re.search(r"[^\d,]", str(parts.get("port", "")))
        if urlsplit(text).scheme in ("postgresql", "postgres") and not spilled:
            return
    raise ValueError("write a URL such as postgresql://epicd:PASSWORD@HOST/epicd, with the password percent-encoded")


NodeName = Annotated[str, checked_by(_node), AnyCase]


class TemporalConfig(Section):
    address: Annotated[str, checked_by(listen_address)]
    """The Temporal frontend, as `HOST:PORT`."""
    namespace: Annotated[Text, Field(min_length=1)] = "default"
    """A Temporal namespace that already exists."""
    tls: bool = False
    """Connect with TLS. Setting `ca`, `certificate` or `api_key` also turns TLS on."""
    ca: str | None = None
    """A PEM file with the only certificate authorities to trust."""
    certificate: str | None = None
    """A PEM file with this client's certificate."""
    key: str | None = None
    """A PEM file with the client certificate's private key."""
    api_key: Annotated[Text, Field(pattern=r"^[!-~]+$")] | None = Field(default=None, repr=False)
    """A Temporal API key, sent as a bearer token."""

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self


class ClusterConfig(Section):
    database: Annotated[str, checked_by(_database)] = Field(repr=False)
    """A PostgreSQL URL in libpq's format. Nothing else may use the database."""
    temporal: Annotated[TemporalConfig, short_for(TemporalConfig, "address")]
    """Temporal's address as `HOST:PORT`, or a mapping with more settings."""
    node: NodeName | None = None
    """This node's name. The default is the first part of the host name."""
    concurrency: int = Field(default=32, ge=1, le=1000)
    """The maximum number of active runs on this node."""
    timeout: Duration = timedelta(seconds=15)
    """How long a node may be unresponsive before another node takes its work. From 2s to 10m."""

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if not _MIN_TIMEOUT <= self.timeout <= _MAX_TIMEOUT:
            raise ValueError("timeout must be from 2s to 10m")
        _node(self.name)
        return self

    @property
    def name(self) -> str:
        return self.node or socket.gethostname().partition(".")[0].lower()

    @property
    def secrets(self) -> set[str]:
        url = urlsplit(self.database)
        found = {url.password or "", unquote(url.password or ""), self.temporal.api_key or ""}
        return found.union(parse_qs(url.query).get("password", ())) - {""}
