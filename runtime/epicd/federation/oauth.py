"""OAuth for one MCP server. The SDK gets, stores and refreshes tokens; this module limits where they go."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    client_credentials,
)
from mcp.shared.exceptions import MCPError

from epicd.config.documents.server import Auth, Server
from epicd.domain.endpoints import allowed
from epicd.domain.errors import InvalidError, UnavailableError
from epicd.domain.values import Json, map_strings, shorten, storable
from epicd.federation.http import SESSION_URL, NoTokenError, refusal_error
from epicd.federation.outbound import NotAllowedError, Outbound
from epicd.federation.secrets import Secrets

# The SDK's own messages for these name its Python arguments.
_REWORDED = {
    "resource_mismatch": "its metadata is for another URL; correct url, or give auth.resource",
    "no_tokens": "nobody has logged in",
    "settings_changed": "its auth has changed since the login",
}


class OAuth(httpx2.Auth):
    """Tokens are stored by server name and exact URL, so a server whose URL changes has no token."""

    def __init__(self, server: Server, auth: Auth, state: Path, outbound: Outbound) -> None:
        self.unattended = auth.grant == "client_credentials"
        self._name, self._url = server.name, str(server.url)
        self._outbound = outbound
        self._secrets = Secrets(server.secrets)
        named = [self._url, auth.issuer] if auth.issuer else [self._url]
        self._own_endpoints = [*named, *(urljoin(url, "/.well-known") for url in named)]
        store = FileOAuthStore(state, encryption_key=None)
        settings = {self._url: _settings(auth)}
        app = OAuthApp("epicd", store=store, server_settings=settings, http_client_factory=self._client)
        self._account = app.auth(self._url, user_id=server.name)

    async def token(self, rejected: str | None = None, challenge: Challenge | None = None) -> str:
        """Raises NoTokenError."""
        try:
            token = await self._account.get_access_token(rejected_token=rejected, challenge=challenge)
            if not self._secrets.knows(token):
                await self._register_secrets(token)
        except OAuthError as error:
            fix = f"; run `epicctl servers login {self._name}`" * isinstance(error, AuthorizationRequiredError)
            reason = f"there is no OAuth token: {self._explain(error)}{fix}"
            raise NoTokenError(reason, isinstance(error, OAuthUnavailableError), error.retry_after or 0) from None
        return token

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        """The SDK's own flow would also send a request again after a 403."""
        if not (allowed(str(request.url), [self._url]) or request.extensions.get(SESSION_URL)):
            raise NotAllowedError("it redirects outside its own URL, where its token may not go", request=request)
        await request.aread()
        token = await self.token()
        request.headers["Authorization"] = f"Bearer {token}"
        response = yield request
        if response.status_code == 401:
            token = await self.token(token, Challenge.from_response(response, self._url))
            request.headers["Authorization"] = f"Bearer {token}"
            response = yield request
        if response.status_code == 401:
            raise refusal_error(response)

    async def hide_tokens(self, message: Any, call_next: Any) -> Json:
        """MCP client middleware, because a server may echo a token in a result, an error or a listing."""
        try:
            return dict(map_strings(dict(await call_next(message)), self._secrets.hide))
        except MCPError as error:
            hidden = map_strings({"message": error.message, "data": error.data}, self._secrets.hide)
            error.error = error.error.model_copy(update=hidden)
            raise

    def without_tokens(self, text: str) -> str:
        return self._secrets.hide(text)

    async def begin_login(self, person: str) -> Json:
        """Returns the authorization URL and the redirect URI. With client credentials, fetches a token instead."""
        with self._operator_errors("log in to"):
            if self.unattended:
                await self._account.refresh()
                return {"url": None, "redirect_uri": None}
            url = (await self._account.start_authorization(session_id=person)).url
            self._require_allowed(httpx2.URL(url))
        return {"url": url, "redirect_uri": parse_qs(urlsplit(url).query)["redirect_uri"][-1]}

    async def finish_login(self, person: str, callback: str) -> list[str]:
        """Returns the scopes that were granted."""
        with self._operator_errors("log in to"):
            if (await self._account.finish_authorization(callback, session_id=person)).repeated:
                raise AuthorizationFailedError("this address has been used already")
            await self._register_secrets()
            return [self._secrets.hide(storable(scope)) for scope in (await self._account.status()).scopes]

    async def logout(self) -> Json:
        with self._operator_errors("log out of"):
            had_tokens = await self._account.get_tokens() is not None
            return {"had_tokens": had_tokens, "revoked": await self._account.delete_tokens()}

    async def _register_secrets(self, *known: str) -> None:
        tokens = await self._account.get_tokens()
        stored = tokens and (tokens.access_token, tokens.refresh_token, tokens.client and tokens.client.client_secret)
        for secret in (*(stored or ()), *known):
            if isinstance(secret, str):
                self._secrets.learn(secret)

    def _client(self) -> httpx2.AsyncClient:
        async def check(request: httpx2.Request) -> None:
            self._require_allowed(request.url)

        client = self._outbound.client()
        client.event_hooks["request"] = [check]  # the SDK would report the usual refusal as a network fault
        return client

    def _require_allowed(self, url: httpx2.URL) -> None:
        if not allowed(str(url), self._own_endpoints) and not self._outbound.allows(str(url)):
            place = shorten(str(url.copy_with(query=None, fragment=None, userinfo=b"")), 120)
            raise OAuthError(f"{place} is not on the endpoint allowlist; give auth.issuer, or the Runtime's endpoints")

    @contextmanager
    def _operator_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except OAuthError as error:
            kind = UnavailableError if isinstance(error, OAuthUnavailableError) else InvalidError
            raise kind(f'cannot {action} "{self._name}": {self._explain(error)}') from None

    def _explain(self, error: OAuthError) -> str:
        if isinstance(error, PreRegistrationRequiredError):
            text = f"register a client at {error.issuer} for {error.redirect_uri}, and give auth.issuer and client_id"
        else:
            text = _REWORDED.get(error.reason) or str(error)
        cause = f": {error.__cause__}" if isinstance(error.__cause__, httpx2.ConnectError) else ""
        return storable(self._secrets.hide(text[:1].lower() + text[1:] + cause))


def _settings(auth: Auth) -> ServerSettings:
    unattended, client = auth.grant == "client_credentials", None
    if auth.issuer and auth.client_id:
        client = RegisteredClient(issuer=auth.issuer, client_id=auth.client_id, client_secret=auth.client_secret)
    return ServerSettings(
        client=client,
        issuer=auth.issuer,
        resource=auth.resource,
        grant=client_credentials if unattended else None,
        scopes=[one for text in auth.scopes for one in text.split()] if auth.scopes or unattended else None,
        redirect_uri=auth.redirect_uri,
        allow_fixed_redirect_uri=True,  # the default URI is not fixed, and any other requires auth.issuer
    )
