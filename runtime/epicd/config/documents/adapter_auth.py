"""An adapter's authentication schemes."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import Field

from epicd.config.documents.adapter_steps import MAIN_HOST, AdapterRequest, Headers, Identifier
from epicd.config.documents.fields import Duration, Many, Section
from epicd.domain.values import Json


class LoginRequest(AdapterRequest):
    keep: dict[Identifier, str] = Field(default={})
    """Values to save from the reply, as expressions. The scheme's later requests read them as `session.NAME`."""
    not_secret: Many[str] = ()
    """The names in `keep` whose values results may show, such as a tenant id."""
    expires: str | None = None
    """An expression for when the session ends: seconds from now, or a time."""


class OAuth2(Section):
    path: str = Field(pattern="^/")
    """A template for the path of the token endpoint."""
    host: str = MAIN_HOST
    """The name in the adapter's `hosts` that serves the token endpoint."""
    grant: Literal["client_credentials", "password"] = "client_credentials"
    """`client_credentials` uses `client_id` and `client_secret`; `password` uses `username` and `password`."""
    client: Literal["body", "basic"] = "body"
    """Where to send `client_id` and `client_secret`."""
    form: Json = Field(default={})
    """Templates for more fields, such as `scope` or `audience`."""

    @property
    def as_login(self) -> LoginRequest:
        names = ("username", "password") if self.grant == "password" else ("client_id", "client_secret")
        in_basic = self.client == "basic"
        fields = {name: f"{{{{ credentials.{name} }}}}" for name in names if not in_basic or self.grant == "password"}
        basic = {"Authorization": "{{ basic(credentials.client_id, credentials.client_secret) }}"}
        return LoginRequest(
            request=f"POST {self.path}",
            host=self.host,
            headers=basic if in_basic else {},
            form={"grant_type": self.grant, **fields, **self.form},
            reply="json",
            keep={"token": "body.access_token"},
            expires="body.expires_in",
        )


class Hmac(Section):
    algorithm: Literal["sha1", "sha256", "sha512"]
    """The hash algorithm."""
    key: str
    """A template for the key."""
    message: Any
    """A template for the message to sign. The template reads the finished request as `request`."""
    encoding: Literal["hex", "base64"]
    """The encoding of `signature`."""


class AuthScheme(Section):
    hosts: Many[str] = (MAIN_HOST,)
    """The hosts that the scheme applies to."""
    oauth2: OAuth2 | None = None
    """Gets `session.token`, which is sent as a bearer token unless `headers` is given."""
    login: tuple[LoginRequest, ...] = Field(default=(), max_length=5)
    """Requests that open a session, after any `oauth2`. Cookies are kept."""
    lifetime: Duration = timedelta(minutes=10)
    """How long to use a session if no reply gives an expiry."""
    logout: AdapterRequest | None = None
    """A request to send when a session is no longer needed."""
    hmac: Hmac | None = None
    """Signs each request. `headers` reads the result as `signature`."""
    headers: Headers | None = None
    """Templates for headers on each request."""
    query: Json = Field(default={})
    """Templates for query parameters on each request."""
    form: Json = Field(default={})
    """Templates for fields on each request that has a form."""

    @property
    def logins(self) -> tuple[LoginRequest, ...]:
        return (self.oauth2.as_login, *self.login) if self.oauth2 else self.login

    @property
    def sent_headers(self) -> Json:
        bearer = {"Authorization": "Bearer {{ session.token }}"} if self.oauth2 else {}
        return bearer if self.headers is None else self.headers
