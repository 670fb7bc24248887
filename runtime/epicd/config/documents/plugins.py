"""`kind: Guard`, and the other sections that name a plug-in."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from epicd.config.documents.fields import AnyCase, Duration, Glob, Many, Name, Section

PluginName = Annotated[str, AnyCase, Field(min_length=1, max_length=200)]


class PromptBuilder(Section):
    plugin: PluginName
    """The plug-in's name in the entry point group `epicd.prompts`."""
    settings: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """The plug-in's settings. They are never stored."""


class Sink(Section):
    plugin: PluginName
    """The plug-in's name in the entry point group `epicd.sinks`."""
    name: Name | None = None
    """The name under which the sink's position in the audit log is saved. The default is the plug-in's name."""
    settings: dict[str, Any] = Field(default={}, repr=False)
    """The plug-in's settings."""

    @property
    def title(self) -> str:
        return self.name or self.plugin


class Guard(Section):
    """A plug-in that checks each call that the policy does not deny. A guard can only raise the tier."""

    kind: Literal["Guard"]
    name: Name
    """Shown to approvers and kept in the audit log."""
    plugin: PluginName
    """The plug-in's name in the entry point group `epicd.guards`."""
    settings: dict[str, Any] = Field(default={}, repr=False)
    """The plug-in's settings."""
    agents: Many[Glob] = Field(default=("*",), min_length=1)
    """The agents that the guard applies to, as names or globs. Their delegates are included."""
    match: Many[Glob] = Field(default=("*",), min_length=1)
    """The tools that the guard applies to, as keywords or globs. They match as in a policy's `deny`."""
    timeout: Duration = timedelta(seconds=5)
    """The call is denied if the guard has not answered within this time."""
