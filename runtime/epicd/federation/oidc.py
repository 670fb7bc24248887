"""The client of an OpenID Connect provider: the authorization code flow with PKCE, on Authlib."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from joserfc.errors import JoseError

from epicd.config.documents.oidc import OidcConfig
from epicd.domain.endpoints import Endpoint, is_loopback
from epicd.domain.errors import UnauthorizedError, UnavailableError
from epicd.domain.values import Json, shorten
from epicd.federation.outbound import Outbound, describe_status

_SECONDS = 20
_REQUIRED = ("authorization_endpoint", "token_endpoint", "jwks_uri")


class _OutboundTransport(httpx2.AsyncBaseTransport):
    """Authlib makes its own clients, so their requests are sent on by one that has the allowlist and the limits."""

    def __init__(self, allowed: list[str], ca: str | None) -> None:
        self._outbound, self._ca = Outbound(lambda: allowed), ca

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        request.headers["Accept-Encoding"] = "identity"
        async with self._outbound.client(certificates=self._ca) as client:
            return await client.send(request, follow_redirects=False)


class OidcClient:
    """Keeps the provider's metadata and keys for as long as it lives."""

    def __init__(self, root: Path, oidc: OidcConfig, redirect_uri: str) -> None:
        self._root, self._oidc, self._redirect_uri = root, oidc, redirect_uri
        self._app: StarletteOAuth2App | None = None

    async def authorization(self) -> Json:
        """Returns the `url` to send a browser to, with its `state`, `nonce` and `code_verifier`."""
        async with self._provider() as app:
            scopes = self._oidc.scopes
            if scopes is None:  # some providers give groups only for this scope, and others refuse the scope
                offered = "groups" in app.server_metadata.get("scopes_supported", ())
                scopes = ("email", "profile", "groups") if offered else ("email", "profile")
            scope = " ".join(dict.fromkeys(("openid", *scopes)))
            return await app.create_authorization_url(self._redirect_uri, scope=scope)

    async def claims(self, code: str, code_verifier: str, nonce: str) -> Json:
        """Redeems the code, and returns the claims of the verified ID token and of UserInfo."""
        async with self._provider() as app:
            token = await app.fetch_access_token(self._redirect_uri, code=code, code_verifier=code_verifier)
            claims = await app.parse_id_token(token, nonce)
            if claims is None:
                raise UnauthorizedError("the provider gave no ID token")
            is_complete = self._oidc.username_claim in claims and self._oidc.groups_claim in claims
            if is_complete or not app.server_metadata.get("userinfo_endpoint"):
                return dict(claims)
            return {**await app.userinfo(token={**token, "userinfo": claims}), **claims}

    @asynccontextmanager
    async def _provider(self) -> AsyncIterator[StarletteOAuth2App]:
        cannot = f"cannot use the provider at {self._oidc.issuer}"
        try:
            async with asyncio.timeout(_SECONDS):
                self._app = self._app or await self._discover()
                yield self._app
        except (AuthlibBaseError, JoseError) as error:
            kind = UnauthorizedError if self._app else UnavailableError
            raise kind(f"{'the login failed' if self._app else cannot}: {shorten(str(error), 400)}") from None
        except TimeoutError:
            raise UnavailableError(f"{cannot}: there was no answer within {_SECONDS}s") from None
        except httpx2.HTTPStatusError as error:
            where = error.request.url.path
            raise UnavailableError(f"{cannot}: for {where} {describe_status(error.response.status_code)}") from None
        except (httpx2.HTTPError, ssl.SSLError) as error:
            raise UnavailableError(f"{cannot}: {str(error) or type(error).__name__}") from None
        except OSError as error:
            raise UnavailableError(f"cannot read remote.oidc.ca: {error.strerror}") from None
        except (ValueError, TypeError, KeyError, AttributeError) as error:  # Authlib takes any JSON on trust
            raise UnavailableError(f"{cannot}: its reply is not valid: {shorten(str(error), 300)}") from None

    async def _discover(self) -> StarletteOAuth2App:
        """The client reaches only the URLs that the issuer lists. Agents' allowlist does not gain them."""
        oidc = self._oidc
        allowed = [f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration"]
        ca = await asyncio.to_thread((self._root / oidc.ca).read_text, "latin-1") if oidc.ca else None
        options = {"transport": _OutboundTransport(allowed, ca), "timeout": None, "code_challenge_method": "S256"}
        app = StarletteOAuth2App(
            StarletteIntegration("oidc"),
            client_id=oidc.client_id,
            client_secret=oidc.client_secret,
            server_metadata_url=allowed[0],
            issuer=oidc.issuer,
            client_kwargs=options,
        )
        metadata = await app.load_server_metadata()
        allowed += [self._endpoint(metadata, name) for name in _REQUIRED]
        allowed += [self._endpoint(metadata, "userinfo_endpoint")] if metadata.get("userinfo_endpoint") else []
        methods = metadata.get("token_endpoint_auth_methods_supported", ())
        if oidc.client_secret and "client_secret_basic" not in methods and "client_secret_post" in methods:
            app.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return app

    def _endpoint(self, metadata: Json, name: str) -> str:
        if not isinstance(url := metadata.get(name), str):
            raise ValueError(f"it has no {name}")
        endpoint = Endpoint.parse(url)
        is_local = is_loopback(endpoint.host) and self._oidc.issuer.startswith("http://")
        if endpoint.scheme != "https" and not is_local:
            raise ValueError(f"its {name} is not https")
        return url
