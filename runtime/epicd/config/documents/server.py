"""`kind: Server`: a source of tools."""

import re
from base64 import b64encode
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, TypeAdapter, ValidationInfo, field_validator, model_validator

from epicd.config.documents.builtin import GROUPS
from epicd.config.documents.cluster import NodeName
from epicd.config.documents.commands import Command, CommandName
from epicd.config.documents.fields import AnyCase, Duration, Glob, Many, Name, Rate, Section, Text, Url, checked_by
from epicd.config.documents.inverses import DeclaredInverse
from epicd.config.documents.plugins import PluginName
from epicd.config.documents.sandbox import GitConfig, SandboxConfig
from epicd.config.documents.web_and_mail import MailConfig, WebConfig
from epicd.config.references import is_secret
from epicd.domain.calls import ListItems, Trust
from epicd.domain.endpoints import Endpoint, is_loopback
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.schemas import require_checkable

_NEEDED = {"bearer": {"token"}, "basic": {"username", "password"}, "api-key": {"key"}}
_OAUTH_KEYS = {"grant", "issuer", "client_id", "client_secret", "scopes", "resource", "redirect_uri"}
_NOT_FOR_BUILTIN = set(
    "command env url adapter credentials settings urls ca auth health_every read_only idempotent".split()
)
_NOT_FOR_PLUGIN = set("command env url adapter builtin credentials urls ca auth health_every".split())
_ONLY_FOR_MCP = {"max_timeout", "result_types"}
_NOT_FOR_COMMANDS = set(
    "command url adapter builtin plugin credentials settings urls ca auth health_every read_only sandbox".split()
)
_REDIRECT_URI = "http://127.0.0.1:8976/{issuer_hash}/callback"


def _header_value(text: str) -> None:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", text):
        raise ValueError(
            "this is empty, or holds a line break, outer spaces or non-ASCII text, so no header can carry it"
        )


def _variable(text: str) -> None:
    if not text or "=" in text:
        raise ValueError(f'"{text}" cannot name a variable')


def _check_oauth_url(url: str) -> None:
    endpoint = Endpoint.parse(url)
    if endpoint.scheme != "https" and not is_loopback(endpoint.host):
        raise ValueError("OAuth needs https://, except on loopback")
    if "#" in url or not url.isascii():
        raise ValueError("OAuth needs a URL in ASCII, with no #")


def _redirect_uri(url: str) -> None:
    _check_oauth_url(url)
    if "{" in url.replace("/{issuer_hash}", "") or "?" in url:
        raise ValueError("it cannot hold ?, or any placeholder but /{issuer_hash}")


def _resource(uri: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*:[\w:/.~?&=+-]+", uri, re.ASCII) or re.search(r"/\.\.?(/|\?|$)", uri):
        raise ValueError("write a plain URI, such as https://mcp.example.com/mcp or api://ID")


def _group(name: str) -> None:
    if name not in GROUPS:
        hint = did_you_mean(name, GROUPS) or f"; there are {', '.join(GROUPS)}"
        raise ValueError(f'there is no group "{name}"{hint}')
    if missing := GROUPS[name].missing_packages():
        raise ValueError(f"the group {name} needs {missing}")


HeaderValue = Annotated[Text, checked_by(_header_value)]


class Auth(Section):
    type: Annotated[Literal["bearer", "basic", "api-key", "oauth"], AnyCase]
    """`bearer` uses `token`, `basic` uses `username` and `password`, `api-key` uses `key`, `oauth` the rest."""
    token: HeaderValue | None = Field(default=None, repr=False)
    """Sent as `Authorization: Bearer`."""
    username: Text | None = None
    """The user name, for `basic`."""
    password: Text | None = Field(default=None, repr=False)
    """The password, for `basic`."""
    key: HeaderValue | None = Field(default=None, repr=False)
    """The API key, for `api-key`."""
    header: str = Field(default="X-API-Key", pattern=r"^[A-Za-z0-9_-]+$")
    """The header that carries `key`."""
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    """The OAuth grant. `authorization_code` needs `epicctl servers login`; the other, `issuer` and a client."""
    issuer: Annotated[str, checked_by(_check_oauth_url)] | None = None
    """The authorization server. The default is the one that the MCP server names, which must be allowlisted."""
    client_id: Annotated[Text, Field(min_length=1)] | None = None
    """The id of a client registered at `issuer`. If left out, a client is registered at login."""
    client_secret: Annotated[Text, Field(min_length=1)] | None = Field(default=None, repr=False)
    """The client's secret. `client_credentials` needs this, `client_id` and `issuer`."""
    scopes: Many[str] = ()
    """The scopes to request. The default is the scopes that the MCP server suggests."""
    resource: Annotated[str, checked_by(_resource)] | None = None
    """The resource to request tokens for (RFC 8707). The default is the server's `url`."""
    redirect_uri: Annotated[str, checked_by(_redirect_uri)] = _REDIRECT_URI
    """The URL that the browser is sent to after login. Nothing needs to listen there."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "oauth":
            self._fits_oauth()
            return self
        needed = _NEEDED[self.type]
        if self.model_fields_set - {"type", "header" if self.type == "api-key" else ""} != needed:
            raise ValueError(f"{self.type} takes {' and '.join(sorted(needed))}, and nothing else")
        return self

    def _fits_oauth(self) -> None:
        given = self.model_fields_set
        if stray := sorted(given - _OAUTH_KEYS - {"type"}):
            raise ValueError(f"oauth does not take {stray[0]}")
        if self.grant == "client_credentials" and not {"issuer", "client_id", "client_secret"} <= given:
            raise ValueError("client_credentials needs issuer, client_id and client_secret")
        for key, base in {"client_secret": "client_id", "client_id": "issuer", "redirect_uri": "issuer"}.items():
            if key in given and base not in given:
                raise ValueError(f"{key} goes with {base}")
        if self.client_secret and "grant" not in given:
            raise ValueError("with a client_secret, say grant: client_credentials or grant: authorization_code")

    @property
    def credential(self) -> str:
        if self.type == "oauth":
            return self.client_secret or ""
        return self.token or self.key or b64encode(f"{self.username}:{self.password}".encode()).decode()

    @property
    def headers(self) -> dict[str, str]:
        if self.type == "oauth":
            return {}
        if self.type == "api-key":
            return {self.header: self.credential}
        return {"Authorization": f"{self.type.title()} {self.credential}"}


class Server(Section):
    """A source of tools: an MCP server, an API through an adapter, host commands, or groups of built-in tools."""

    kind: Literal["Server"]
    name: Name
    """The first part of each tool's full name, as in `SERVER.TOOL`."""
    command: tuple[Text, ...] | None = Field(default=None, min_length=1)
    """The program and arguments of a stdio server. It starts in the configuration folder, with no shell."""
    commands: dict[CommandName, Command] = Field(default={}, min_length=1, max_length=1000)
    """Programs of the host, each as a tool of this name."""
    privileged: bool = False
    """With `commands`: the helper runs them as root. The file must be root's, and in `privileged.d`."""
    env: dict[Annotated[str, checked_by(_variable)], Text] = Field(default={}, repr=False)
    """The program's whole environment, apart from `PATH`."""
    url: Url | None = None
    """The endpoint of an MCP server, on streamable HTTP or SSE, or the base URL of an adapter's API."""
    adapter: Name | None = None
    """The name of a built-in adapter or of your own Adapter."""
    builtin: Many[Annotated[str, AnyCase, checked_by(_group)]] = ()
    """Groups of built-in tools, such as `files` and `shell`."""
    plugin: PluginName | None = None
    """A plug-in that provides the tools, by its name in the entry point group `epicd.tools`."""
    root: Annotated[str, Field(min_length=1)] | None = None
    """The folder that built-in tools or a sandboxed command work in. The default is each run's workspace."""
    sandbox: SandboxConfig | None = None
    """Limits for the `shell` and `git` groups. With `command`, runs the program in the same sandbox."""
    hide_daemon_files: bool = True
    """For `command` or `commands`. If false, the program can read the daemon's keys and forge the audit log."""
    git: GitConfig | None = None
    """Settings of the `git` group."""
    web: WebConfig | None = None
    """Settings of the `web` group."""
    mail: MailConfig | None = None
    """Settings of the `mail` group."""
    themes: str | None = None
    """A folder of your own themes for the `documents` group."""
    credentials: dict[str, Annotated[Text, Field(min_length=1)]] = Field(default={}, repr=False)
    """The adapter's credentials. `epicctl adapters show` lists them."""
    settings: dict[str, Any] = Field(default={}, repr=False)
    """The settings of the adapter or plug-in, such as a tenant id."""
    urls: dict[str, Url] = Field(default={})
    """The base URLs of the adapter's other hosts, such as its token endpoint's host."""
    ca: str | None = None
    """For an adapter: a PEM file with the only certificate authorities to trust."""
    auth: Auth | None = None
    """Credentials for `url`. With an adapter, they replace the adapter's own auth schemes."""
    timeout: Duration = timedelta(seconds=30)
    """The time limit for a call, a health check, an adapter's request, or connecting (at least 10s)."""
    max_timeout: Duration = timedelta(minutes=10)
    """The longest that an MCP call may take. Until then, each report of progress restarts `timeout`."""
    max_outage: Duration = timedelta(minutes=10)
    """How long a call that could not be sent waits for this server before it fails."""
    health_every: Duration = timedelta(seconds=15)
    """The interval between health checks while the server is idle."""
    arguments: dict[Text, JsonValue] = Field(default={})
    """Fixed argument values by parameter, for every tool that has the parameter. No call can override them."""
    read_only: Many[Glob] = ()
    """Globs for the tools that change nothing, without the server prefix. Their outcome is never `unknown`."""
    idempotent: Many[Glob] = ()
    """Globs for the tools that are safe to call twice with the same arguments, without the server prefix."""
    undo: dict[Text, DeclaredInverse] = Field(default={})
    """The inverse of each tool that has one, by the tool's name without the server prefix."""
    retries: int = Field(default=2, ge=0, le=10)
    """How many times to retry a `read_only` or `idempotent` tool after a transient failure."""
    rate: Rate | None = None
    """The rate limit for calls, such as `5/s`, `100/m` or `4/15s`."""
    burst: int | None = Field(default=None, ge=1, le=100_000)
    """How many calls may be sent at once after an idle period. The default is the count in `rate`."""
    concurrency: int = Field(default=64, ge=1, le=1000)
    """The maximum number of calls in flight. In a cluster, the limit is per node."""
    node: NodeName | None = None
    """In a cluster, the only node that runs this server. A run moves to that node to call the server."""
    trust: Annotated[Trust, AnyCase] = Trust.UNSTRUCTURED
    """The trust level of the server's results."""
    result_types: dict[Glob, Annotated[Literal["list", "single"], AnyCase]] = Field(default={})
    """By tool glob, for MCP tools that state no type: whether the result is a `list` or a `single` value."""
    result_schemas: dict[Text, Annotated[dict[str, Any], AfterValidator(require_checkable)]] = Field(default={})
    """JSON Schemas by tool name. If any are set, only a result that matches its schema gets `trust`."""

    @field_validator("settings")
    @classmethod
    def _are_text_unless_for_a_plugin(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        return settings if info.data.get("plugin") else TypeAdapter(dict[str, str]).validate_python(settings)

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        self._check_unused_keys()
        if self.commands:
            if stray := sorted(self.model_fields_set & _NOT_FOR_COMMANDS):
                raise ValueError(f"{stray[0]} does not go with commands")
        elif self.privileged:
            raise ValueError("privileged goes with commands")
        elif self.plugin:
            if stray := sorted(self.model_fields_set & _NOT_FOR_PLUGIN):
                raise ValueError(f"{stray[0]} does not go with plugin; a plug-in takes settings")
        elif self.builtin:
            if stray := sorted(self.model_fields_set & _NOT_FOR_BUILTIN):
                raise ValueError(f"{stray[0]} does not go with builtin")
            if "mail" in self.builtin and not self.mail:
                raise ValueError("the group mail needs mail: the SMTP server, and who may be written to")
            if self.sandbox and self.sandbox.network:
                raise ValueError("sandbox.network goes with command; built-in tools never have a network")
        elif self.adapter:
            self._fits_an_adapter()
        elif stray := sorted(self.model_fields_set & {"credentials", "settings", "urls", "ca"}):
            raise ValueError(f"{stray[0]} goes with adapter")
        elif (self.command is None) == (self.url is None):
            raise ValueError("give either command (for stdio) or url (for HTTP), or commands, adapter or builtin")
        if self.url and self.env:
            raise ValueError("env is for a command; a url takes auth")
        if self.command and self.auth:
            raise ValueError("auth is for a url; a command takes env")
        if self.url and self.auth and self.auth.type == "oauth":
            _check_oauth_url(self.url)
        if self.burst and not self.rate:
            raise ValueError("burst goes with rate")
        if self.result_schemas and self.trust is Trust.UNSTRUCTURED:
            raise ValueError("result_schemas limits a trust, and this server has none; add trust: structured_external")
        return self

    def _check_unused_keys(self) -> None:
        if self.transport not in ("stdio", "http") and (stray := sorted(self.model_fields_set & _ONLY_FOR_MCP)):
            raise ValueError(f"{stray[0]} is for an MCP server")
        if "max_timeout" in self.model_fields_set and self.max_timeout < self.timeout:
            raise ValueError("max_timeout cannot be shorter than timeout")
        is_unconfined = (self.command or self.commands) and not (self.sandbox or self.privileged)
        if "hide_daemon_files" in self.model_fields_set and not is_unconfined:
            raise ValueError("hide_daemon_files goes with a command that has no sandbox, and is not privileged")
        used = {key for name in self.builtin for key in GROUPS[name].keys}
        used |= {"sandbox", "root"} if self.command and self.sandbox else set()
        for key in sorted(self.model_fields_set - used):
            if groups := [name for name, group in GROUPS.items() if key in group.keys]:
                raise ValueError(f"{key} goes with builtin: {' or '.join(groups)}")

    def _fits_an_adapter(self) -> None:
        if stray := sorted(self.model_fields_set & {"command", "env", "health_every", "read_only", "idempotent"}):
            raise ValueError(f"{stray[0]} is for an MCP server, and does not go with adapter")
        if self.auth and self.auth.type == "oauth":
            raise ValueError("auth of type oauth is for an MCP server; an adapter takes credentials")
        if self.auth and self.credentials:
            raise ValueError("give either credentials or auth")
        if any("?" in url or "#" in url for url in self.endpoints):
            raise ValueError("a base URL cannot hold ? or #")

    @property
    def transport(self) -> str:
        if self.plugin:
            return "plugin"
        if self.commands:
            return "commands"
        return "builtin" if self.builtin else "adapter" if self.adapter else "http" if self.url else "stdio"

    @property
    def declares_its_tools(self) -> bool:
        """If not, only the running server can list them."""
        return self.transport not in ("stdio", "http", "plugin")

    @property
    def endpoints(self) -> list[str]:
        return [self.url, *self.urls.values()] if self.url else list(self.urls.values())

    def runs_on(self, node: str | None) -> bool:
        """A daemon that is in no cluster runs every server."""
        return node is None or self.node in (None, node)

    def timeout_of(self, command: Command) -> timedelta:
        return command.timeout or self.timeout

    def only_reads(self, own_name: str) -> bool:
        if command := self.commands.get(own_name):
            return command.effect == "read"
        return self._among(self.read_only, own_name) or any(own_name in GROUPS[one].reads for one in self.builtin)

    def may_repeat(self, own_name: str) -> bool:
        return self.only_reads(own_name) or self._among(self.idempotent, own_name)

    def trust_of(self, own_name: str) -> Trust:
        """The most trust that the tool's result can get."""
        keeps_trust = any(own_name in GROUPS[one].keeps_trust for one in self.builtin)
        return Trust.INTERNAL if keeps_trust and "trust" not in self.model_fields_set else self.trust

    def inverse_of(self, own_name: str) -> DeclaredInverse | None:
        return self.undo.get(own_name)

    def list_items(self, own_name: str, otherwise: ListItems | None) -> ListItems | None:
        stated = next((one for glob, one in self.result_types.items() if self._among((glob,), own_name)), None)
        return otherwise if stated is None else ListItems.ANY if stated == "list" else ListItems.NONE

    def _among(self, globs: tuple[str, ...], own_name: str) -> bool:
        return any_glob_matches(globs, own_name) or any_glob_matches(globs, f"{self.name}.{own_name}")

    @property
    def secrets(self) -> set[str]:
        found = {value for name, value in self.env.items() if is_secret(name, value)}
        found = found.union(*(one.secrets for one in (self.web, self.mail) if one))
        return found | ({self.auth.credential, self.auth.password or ""} if self.auth else set())
