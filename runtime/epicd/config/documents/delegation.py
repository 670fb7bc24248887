"""`kind: RemoteAgent`: an agent reached over A2A."""

from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from epicd.config.documents.fields import Duration, Many, Name, Section, Text, Url
from epicd.config.documents.server import Auth

_Segment = Annotated[Text, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$")]
_WELL_KNOWN = "/.well-known/"


class RestConfig(Section):
    capability: _Segment | None = None
    """The capability id. Unless `url` contains `/capabilities/`, `/api/v1/a2a/capabilities/ID` is appended."""
    stream_action: _Segment = "stream"
    """The streaming endpoint's suffix, which follows a colon."""
    invoke_action: _Segment = "invoke"
    """The non-streaming endpoint's suffix."""


class RemoteAgent(Section):
    """An agent outside this daemon, reached over A2A. Agents name it under `delegates`."""

    kind: Literal["RemoteAgent"]
    name: Name
    """The name that an agent lists under `delegates`."""
    description: str | None = None
    """What to ask this agent for. The planner and approvers see this text, never the remote card's."""
    url: Url
    """The base URL of `.well-known/agent-card.json`, or the URL of the card itself."""
    endpoints: Many[Url] = ()
    """Other URLs that the card or a redirect may lead to. They receive the credentials too."""
    skill: Annotated[Text, Field(min_length=1, max_length=200)] | None = None
    """The id of a skill on the agent's card, sent with each task as `skillId`."""
    auth: Auth | None = None
    """Credentials for the agent, of type `bearer`, `basic` or `api-key`."""
    ca: str | None = None
    """A PEM file with the only certificate authorities to trust."""
    timeout: Duration = timedelta(seconds=60)
    """How long to wait for the next event or heartbeat while the agent works."""
    streaming: bool = True
    """Use streaming if the agent supports it."""
    fallback: bool = True
    """Make a non-streaming call if streaming is unavailable."""
    rest: RestConfig | None = None
    """For an agent that has no card and accepts tasks at `URL:ACTION`."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if find_spec("a2a") is None:
            raise ValueError('a RemoteAgent needs a2a-sdk; in a checkout, run: pip install ".[a2a]"')
        if "?" in self.url or "#" in self.url:
            raise ValueError("its url cannot hold ? or #")
        if self.auth and self.auth.type == "oauth":
            raise ValueError("auth of type oauth is for an MCP server; use bearer, basic or api-key")
        if not (self.streaming or self.fallback):
            raise ValueError("with neither streaming nor fallback it cannot be called; drop one of them")
        if self.rest and not self.rest.capability and "/capabilities/" not in self._without_action:
            raise ValueError("rest needs capability, since the url does not hold /capabilities/ID")
        return self

    @property
    def card_url(self) -> str:
        is_the_card = urlsplit(self.url).path.endswith(".json")
        return self.url if is_the_card else f"{self.url.rstrip('/')}{_WELL_KNOWN}agent-card.json"

    def action_url(self, *, stream: bool) -> str:
        assert self.rest, "only the REST form has actions"
        url = self._without_action
        if "/capabilities/" not in url:
            url += f"/api/v1/a2a/capabilities/{self.rest.capability}"
        return f"{url}:{self.rest.stream_action if stream else self.rest.invoke_action}"

    @property
    def urls(self) -> tuple[str, ...]:
        """Every URL that may be contacted for this agent. People are shown the first."""
        if self.rest:
            return (self.action_url(stream=self.streaming), self.action_url(stream=False), *self.endpoints)
        return (self.card_url.rpartition(_WELL_KNOWN if _WELL_KNOWN in self.card_url else "/")[0], *self.endpoints)

    @property
    def secrets(self) -> set[str]:
        return {self.auth.credential, self.auth.password or ""} if self.auth else set()

    @property
    def _without_action(self) -> str:
        parts = urlsplit(self.url)
        folder, slash, last = parts.path.rstrip("/").rpartition("/")
        return parts._replace(path=folder + slash + (last.rpartition(":")[0] or last)).geturl()
