"""`kind: Adapter`: an HTTP API described as tools."""

from typing import Literal

from pydantic import Field

from epicd.config.documents.adapter_auth import AuthScheme
from epicd.config.documents.adapter_steps import (
    MAIN_HOST,
    AdapterOperation,
    ErrorRule,
    Headers,
    Identifier,
    ReplyFormat,
)
from epicd.config.documents.fields import Many, Name, Section, Text, Url
from epicd.domain.tools import Tool
from epicd.domain.values import Json


class AdapterSource(Section):
    name: str
    """The name of a repository, package or specification."""
    revision: Text
    """The commit or version that was read."""
    files: Many[str] = ()
    """The files that were read."""


class AdapterHost(Section):
    description: str
    """Tells the operator which URL to give."""
    default: Url | None = None
    """The URL to use if the Server gives none."""


class Setting(Section):
    description: str
    """Tells the operator what to give."""
    default: Text | None = None
    """The value to use if the Server gives none."""
    optional: bool = False
    """Whether a Server may omit the setting."""


class Credential(Section):
    description: str
    """Tells the operator what to give."""
    secret: bool = True
    """Set to false for a value that results may show, such as a user name or client id."""
    optional: bool = False
    """Whether an auth scheme that reads the credential also works without it."""


class AdapterTest(Section):
    operation: str
    """The name of a read operation."""
    arguments: Json = Field(default={})
    """The operation's arguments."""


class Adapter(Section):
    """An HTTP API, described as tools. To use an adapter, name it in a Server's `adapter`."""

    kind: Literal["Adapter"]
    name: Name
    """The name that a Server gives in `adapter`. Overrides a built-in adapter of the same name."""
    product: str = Field(default="", max_length=100)
    """The product's name, which is added to each tool's description."""
    description: str = ""
    """What the product is for."""
    sources: tuple[AdapterSource, ...] = ()
    """The material that the adapter was written from."""
    checked: str = ""
    """How the adapter was checked."""
    omitted: Many[str] = ()
    """What the adapter leaves out, and why."""
    hosts: dict[Identifier, AdapterHost] = Field(default={}, max_length=10)
    """The API's hosts. A Server sets `api` with `url`, and any other host under `urls`."""
    settings: dict[Identifier, Setting] = Field(default={})
    """Values that a Server gives under `settings`. Any template can read them as `settings.NAME`."""
    credentials: dict[Identifier, Credential] = Field(default={})
    """Values that a Server gives under `credentials`. Only `auth` can read them, as `credentials.NAME`."""
    auth: tuple[AuthScheme, ...] = Field(default=(), max_length=10)
    """Authentication schemes. Each host uses the first scheme for which the Server has credentials."""
    headers: Headers = Field(default={})
    """Templates for headers on every request, including login requests."""
    query: Json = Field(default={})
    """Templates for query parameters on every request of an operation."""
    reply: ReplyFormat = "json"
    """The format of replies. `lines` means one JSON value per line."""
    lists: Many[str] = ()
    """XML elements to read as a list even when they occur once, as `NAME` or `PARENT/NAME`."""
    errors: tuple[ErrorRule, ...] = ()
    """Rules that detect a failure in any reply and extract its reason."""
    test: AdapterTest | None = None
    """The harmless read that `epicctl adapters test` makes."""
    operations: dict[Identifier, AdapterOperation] = Field(min_length=1, max_length=5000)
    """The adapter's tools, by name."""

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys([MAIN_HOST, *self.hosts]))

    def tools(self, server: str) -> list[Tool]:
        suffix = f" ({self.product})" if self.product else ""
        tools = []
        for name, one in self.operations.items():
            description, read_only = one.description.strip() + suffix, False if one.effect == "write" else None
            tools.append(Tool(server, name, description, one.input_schema, one.destructive, read_only))
        return tools
