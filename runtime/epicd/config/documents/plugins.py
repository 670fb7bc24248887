"""Where a document names a plug-in."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, NameGlob, Section

PluginName = Annotated[str, AnyCase, Field(min_length=1, max_length=200)]


class PromptBuilder(Section):
    plugin: PluginName
    """Its name in the entry point group `epicd.prompts`."""
    settings: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """Those that it asks for. They are never stored."""


class Sink(Section):
    plugin: PluginName
    """Its name in the entry point group `epicd.sinks`."""
    name: Name | None = None
    """What its place in the log is kept under. If left out, the plug-in's name."""
    settings: dict[str, Any] = Field(default={}, repr=False)
    """Those that it asks for."""

    @property
    def title(self) -> str:
        return self.name or self.plugin


class Guard(Section):
    """A plug-in that is asked before each call that the policy would let through. It can only raise the tier."""

    kind: Literal["Guard"]
    name: Name
    """Shown to approvers and kept in the audit log."""
    plugin: PluginName
    """Its name in the entry point group `epicd.guards`."""
    settings: dict[str, Any] = Field(default={}, repr=False)
    """Those that it asks for."""
    agents: Many[NameGlob] = Field(default=("*",), min_length=1)
    """Names or globs of the agents that it applies to, with their delegates."""
    match: Many[NameGlob] = Field(default=("*",), min_length=1)
    """Keywords or globs over tools, as in a policy's `deny`."""
    timeout: Duration = timedelta(seconds=5)
    """The call is denied if it has not answered by then."""
