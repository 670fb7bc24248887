"""Tools, as servers offer them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from epicd.domain.calls import Call, ListItems, Outcome, Preview
from epicd.domain.chat import estimate_tokens
from epicd.domain.runs import Run
from epicd.domain.values import Json, canonical, digest


@dataclass(frozen=True)
class Tool:
    server: str  # empty for a tool that is only planned with, as in POST /v1/plan
    own_name: str
    description: str
    schema: Json
    destructive: bool = False  # as the server declares; may raise a tier, but never lowers one
    read_only: bool | None = None  # as the server declares, if it does

    @cached_property
    def name(self) -> str:
        return f"{self.server}.{self.own_name}" if self.server else self.own_name

    @cached_property
    def schema_json(self) -> str:
        return canonical(self.schema)

    @cached_property
    def described_schema(self) -> Json:
        """The schema, with the descriptions that many Python servers give only in a docstring, as `name: text`."""
        lines = dict(re.findall(r"(?m)^[ -]{0,16}(\w+)(?: \(.{0,80}?\))?: (.+)", self.description[:4000]))
        lines.setdefault("query", self.description[:200].partition(". ")[0])  # which names the query's language
        members = self.schema.get("properties")
        if not isinstance(members, dict):
            return self.schema
        bare = {name: one for name in lines if isinstance(one := members.get(name), dict) and "$ref" not in one}
        return self.schema | {
            "properties": members | {name: {"description": lines[name]} | bare[name] for name in bare}
        }

    @cached_property
    def tokens(self) -> int:
        """Estimates the tokens needed to describe the tool to a model."""
        return estimate_tokens(canonical([self.name, self.description, self.schema]))

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever anything that the server says about the tool does."""
        return digest([self.name, self.description, self.schema, self.destructive])


@dataclass(frozen=True)
class CallContext:
    """A call that is passing the gate, and its run."""

    run: Run
    call: Call
    list_items: ListItems | None = field(default=None, kw_only=True)  # how the run's playbook reads such results


class Servers(Protocol):
    """Access to every tool. Only the gate holds this."""

    async def reach(self, server: str) -> str | None:
        """Waits, within a limit, for a connecting server. Returns why it cannot take a call, or None."""

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None:
        """Has no effect. ForbiddenError denies the call before anyone is asked, and any other EpicdError fails it."""

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        """Sends the call once. Never raises for a fault of the server."""


class ToolSource(Protocol):
    """A server whose tools run inside the daemon."""

    def tools(self) -> Sequence[Tool]: ...

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None: ...

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome: ...

    async def close(self) -> None: ...
