"""`kind: Runtime`: the settings of the daemon itself."""

import re
from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, model_validator

from epicd.config.documents.cluster import ClusterConfig
from epicd.config.documents.fields import AnyCase, Duration, Many, Section, Text, Url, checked_by, listen_address
from epicd.config.documents.notifications import Notification
from epicd.config.documents.oidc import OidcConfig
from epicd.config.documents.plugins import Sink
from epicd.config.documents.providers import Budget, Orchestrator, Price
from epicd.config.documents.roles import Roles
from epicd.config.references import is_secret
from epicd.domain.endpoints import is_loopback
from epicd.domain.patterns import pattern_fault
from epicd.domain.transfers import check_header_value


def _label(text: str) -> None:
    if not re.fullmatch(r"[A-Z]{2,16}", text):
        raise ValueError(f'"{text}" cannot label placeholders; use 2 to 16 capital letters')


def _pattern(text: str) -> None:
    if problem := pattern_fault(text):
        raise ValueError(f"not a pattern in RE2's syntax: {problem}")


def _syslog(text: str) -> None:
    parts = urlsplit(text)
    if not (parts.path if parts.scheme == "unix" else parts.scheme in ("tcp", "udp") and parts.hostname and parts.port):
        raise ValueError("write tcp://HOST:PORT, udp://HOST:PORT or unix:///PATH")


class MetricsConfig(Section):
    listen: Annotated[str, checked_by(listen_address)] | None = None
    """Also serve `/metrics`, and nothing else, at this `HOST:PORT`."""


class WebhooksConfig(Section):
    listen: Annotated[str, checked_by(listen_address)] | None = None
    """Also accept webhooks, and nothing else, at this `HOST:PORT`. It is plain HTTP, so put TLS in front."""


class RemoteConfig(Section):
    listen: Annotated[str, checked_by(listen_address)]
    """Also serve the API, the console, MCP and A2A at this `HOST:PORT`. Clients need a token."""
    certificate: str | None = None
    """A PEM file with the TLS certificate and its chain. It is read again at each reload."""
    key: str | None = None
    """A PEM file with the certificate's private key, if that is not in the same file."""
    behind_proxy: bool = False
    """A proxy in front provides TLS. Without this or a certificate, `listen` must be a loopback address."""
    url: Url | None = None
    """The URL that clients use, such as `https://epicd.example.com`. Other host names are refused."""
    oidc: OidcConfig | None = None
    """The OpenID Connect provider through which people log in to the console."""

    @model_validator(mode="after")
    def _is_not_in_the_clear(self) -> Self:
        host = listen_address(self.listen)[0]
        if self.key and not self.certificate:
            raise ValueError("key goes with certificate")
        if not (is_loopback(host) or self.certificate or self.behind_proxy):
            raise ValueError(
                f"tokens sent to {host} would cross the network in the clear; "
                "give certificate and key, or say behind_proxy: true if a proxy provides TLS"
            )
        if not self.url and (self.behind_proxy or host in ("0.0.0.0", "::")):
            raise ValueError("give url too: the address at which clients reach it, such as https://epicd.example.com")
        if self.url and urlsplit(self.url)[2:] not in (("", "", ""), ("/", "", "")):
            raise ValueError("url is a scheme, a host and a port, with no path")
        return self

    @property
    def base(self) -> str:
        return (self.url or f"{'https' if self.certificate else 'http'}://{self.listen}").rstrip("/")


class RetentionConfig(Section):
    results: Duration | None = None
    """Delete a run's results, attachments and disclosed prompts this long after the run ends."""
    runs: Duration | None = None
    """Delete a run this long after it ends. The run's audit records stay."""


class TelemetryConfig(Section):
    endpoint: Url
    """The OTLP/HTTP endpoint, such as `http://127.0.0.1:4318`. It may end in `/v1/traces` or `/v1/logs`."""
    signals: Many[Annotated[Literal["traces", "logs"], AnyCase]] = Field(default=("traces", "logs"), min_length=1)
    """What to send. Leave out a signal that the backend does not take."""
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], Annotated[Text, checked_by(check_header_value)]
    ] = Field(default={}, repr=False)
    """Headers to send with each request."""

    @model_validator(mode="after")
    def _has_its_extra(self) -> Self:
        if not (find_spec("opentelemetry") and find_spec("opentelemetry.proto")):
            raise ValueError('it needs opentelemetry-proto; in a checkout, run: pip install ".[otel]"')
        return self


class AuditConfig(Section):
    signing_key: str | None = None
    """A PEM file with an Ed25519 private key. By default a key is generated in the state folder."""
    checkpoints: str | None = None
    """The file that signed checkpoints are appended to. The default is in the state folder."""
    checkpoint_every: Duration = timedelta(seconds=10)
    """How soon a signed checkpoint covers a new record."""
    syslog: Annotated[str, checked_by(_syslog)] | None = None
    """Forward new records and checkpoints to `tcp://HOST:PORT`, `udp://HOST:PORT` or `unix:///PATH`."""
    sinks: tuple[Sink, ...] = Field(default=(), max_length=20)
    """Plug-ins that receive every record, in order. A record is not pruned until every sink has received it."""
    max_age: Duration | None = None
    """Prune records older than this."""
    max_size: Annotated[ByteSize, Field(ge=1000)] | None = None
    """Prune the oldest records when the log is larger than this, such as `2GB`."""

    @model_validator(mode="after")
    def _sinks_have_their_own_names(self) -> Self:
        names = [one.title for one in self.sinks]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f'two sinks are named "{twice}"; give each a name of its own')
        return self


class Runtime(Section):
    """Settings of the daemon itself. A configuration has at most one Runtime, and needs none."""

    kind: Literal["Runtime"]
    orchestrator: Orchestrator = Orchestrator()
    """The model that chooses tools and fills their arguments."""
    metrics: MetricsConfig = MetricsConfig()
    """The listener for Prometheus metrics."""
    telemetry: TelemetryConfig | None = None
    """Where to send OpenTelemetry traces and logs."""
    webhooks: WebhooksConfig = WebhooksConfig()
    """The listener for webhook triggers."""
    remote: RemoteConfig | None = None
    """The TCP listener for the API. It is off by default."""
    notifications: tuple[Notification, ...] = Field(default=(), max_length=100)
    """The channels to notify when a person is needed."""
    retention: RetentionConfig = RetentionConfig()
    """How long to keep runs. By default they are kept forever."""
    roles: Roles | None = None
    """Who may use the socket. By default, root and the daemon's user are admins and nobody else can connect."""
    endpoints: Many[Url] = ()
    """URLs that requests and redirects may go to, besides those of servers and generators."""
    strictness: float = Field(default=0.75, ge=0, le=1)
    """How readily suspicious text is held or refused. No value turns a protection off."""
    personal_fields: Many[str] = ()
    """More field names whose values only admins see."""
    pseudonyms: dict[Annotated[str, checked_by(_label)], Annotated[str, checked_by(_pattern)]] = Field(default={})
    """More values to hide from generators. Each key is a placeholder label, and each value an RE2 pattern."""
    prices: dict[str, Price] = Field(default={})
    """Prices by model name. They override or extend the built-in prices."""
    budget: Budget | None = None
    """Spending limits for all agents together."""
    audit: AuditConfig = AuditConfig()
    """Checkpoints, forwarding and retention of the audit log."""
    cluster: ClusterConfig | None = None
    """PostgreSQL and Temporal, to run several daemons as a cluster. A change needs a restart."""
    drain: Duration = timedelta(seconds=30)
    """How long calls in flight may take to finish when the daemon shuts down."""

    @model_validator(mode="after")
    def _channels_have_their_own_names(self) -> Self:
        names = [one.name for one in self.notifications]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f'two notifications are named "{twice}"')
        return self

    @property
    def node(self) -> str | None:
        return self.cluster.name if self.cluster else None

    @property
    def secrets(self) -> set[str]:
        headers = self.telemetry.headers if self.telemetry else {}
        found = {text for name, text in headers.items() if name.lower() == "authorization" or is_secret(name, text)}
        if self.remote and self.remote.oidc:
            found.add(self.remote.oidc.client_secret or "")
        return found.union(*(one.secrets for one in (*self.notifications, self.cluster) if one))
