"""`kind: Adapter`."""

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
    """A repository, a package or a specification."""
    revision: Text
    """The commit or version that was read."""
    files: Many[str] = ()
    """The files that were read."""


class AdapterHost(Section):
    description: str
    """Which URL the operator should give."""
    default: Url | None = None
    """Its URL if the Server gives none."""


class Setting(Section):
    description: str
    """What the operator should give."""
    default: Text | None = None
    """Its value if the Server gives none."""
    optional: bool = False
    """Whether it may be left without a value."""


class Credential(Section):
    description: str
    """What the operator should give."""
    secret: bool = True
    """False for a user's name or a client's id, which results may show."""
    optional: bool = False
    """Whether a scheme that reads it can do without."""


class AdapterTest(Section):
    operation: str
    """An operation that reads."""
    arguments: Json = Field(default={})
    """Its arguments."""


class Adapter(Section):
    """An HTTP API, described as tools. A Server with `adapter` turns it on."""

    kind: Literal["Adapter"]
    name: Name
    """What a Server's `adapter` names. It hides a built-in adapter of that name."""
    product: str = Field(default="", max_length=100)
    """The product's name, which is added to each tool's description."""
    description: str = ""
    """What the product is for."""
    sources: tuple[AdapterSource, ...] = ()
    """What it was written from."""
    checked: str = ""
    """How it was checked."""
    omitted: Many[str] = ()
    """What it leaves out, and why."""
    hosts: dict[Identifier, AdapterHost] = Field(default={}, max_length=10)
    """`api` is the Server's `url`. Any other is one of its `urls`."""
    settings: dict[Identifier, Setting] = Field(default={})
    """What a Server gives under `settings`. Any template reads it as `settings.NAME`."""
    credentials: dict[Identifier, Credential] = Field(default={})
    """What a Server gives under `credentials`. Only `auth` can read it, as `credentials.NAME`."""
    auth: tuple[AuthScheme, ...] = Field(default=(), max_length=10)
    """Each host uses the first scheme for which the Server has the credentials."""
    headers: Headers = Field(default={})
    """Templates for headers on every request, those that sign in too."""
    query: Json = Field(default={})
    """Templates for query parameters on every request of an operation."""
    reply: ReplyFormat = "json"
    """How replies are read. `lines` is one JSON value on each line."""
    lists: Many[str] = ()
    """XML elements that are lists even when there is one: `NAME` or `PARENT/NAME`."""
    errors: tuple[ErrorRule, ...] = ()
    """How to tell a failure from any reply, and its reason."""
    test: AdapterTest | None = None
    """The harmless read that `epicctl adapters test` makes."""
    operations: dict[Identifier, AdapterOperation] = Field(min_length=1, max_length=5000)
    """Its tools, by name."""

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys([MAIN_HOST, *self.hosts]))

    def tools(self, server: str) -> list[Tool]:
        suffix = f" ({self.product})" if self.product else ""
        return [
            Tool(
                server,
                name,
                one.description.strip() + suffix,
                one.input_schema,
                one.destructive,
                False if one.effect == "write" else None,
            )
            for name, one in self.operations.items()
        ]
