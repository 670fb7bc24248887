"""Console login through an OpenID Connect provider.

The browser keeps a login's secrets, encrypted, while it visits the provider. So a login that is begun by a stranger
stores nothing here, and any node of a cluster can finish a login.
"""

import hmac
from datetime import timedelta
from typing import TYPE_CHECKING

from epicd.auth.oidc import caller_from_claims
from epicd.config.documents.oidc import OidcConfig
from epicd.config.snapshot import Snapshot
from epicd.daemon.console.logins import ConsoleLogins
from epicd.domain import times
from epicd.domain.callers import Token
from epicd.domain.errors import ConflictError, ForbiddenError, UnauthorizedError
from epicd.domain.values import Json, shorten
from epicd.runs.seals import Seals

if TYPE_CHECKING:
    from epicd.federation.oidc import OidcClient

ATTEMPT_LIFETIME, METADATA_LIFETIME = timedelta(minutes=15), timedelta(minutes=5)


class OidcLogins:
    def __init__(self, logins: ConsoleLogins, seals: Seals) -> None:
        self._logins = logins
        self._seals = seals
        self._cached: tuple[Snapshot, str, OidcClient] | None = None

    async def begin(self, config: Snapshot) -> Json:
        oidc, client = self._client(config)
        secrets = await client.authorization()
        url = secrets.pop("url")
        attempt = self._seals.encrypt(secrets | {"oidc": oidc.issuer, "expires_at": times.after(ATTEMPT_LIFETIME)})
        return {"url": url, "state": secrets["state"], "attempt": attempt}

    async def finish(self, config: Snapshot, attempt: str, reply: dict[str, str]) -> tuple[Token, str]:
        """`reply` is the query that the provider sent the browser back with."""
        oidc, client = self._client(config)
        begun = self._open(attempt, oidc, reply.get("state", ""))
        if reply.get("iss", oidc.issuer) != oidc.issuer:
            raise UnauthorizedError("the reply is from another provider")
        if "error" in reply or not reply.get("code"):
            why = reply.get("error_description") or reply.get("error") or "it gave no code"
            raise UnauthorizedError(f"the provider did not log you in: {shorten(why, 300)}")
        claims = await client.claims(reply["code"], begun["code_verifier"], begun["nonce"])
        return await self._logins.start_session(caller_from_claims(oidc, claims), oidc.session_lifetime, oidc.issuer)

    def _open(self, attempt: str, oidc: OidcConfig, state: str) -> Json:
        try:
            begun = self._seals.decrypt(attempt) if attempt.isascii() else {}
        except ForbiddenError:
            begun = {}
        if begun.get("oidc") != oidc.issuer or not hmac.compare_digest(begun["state"].encode(), state.encode()):
            raise UnauthorizedError("this login was not begun in this browser; log in again")
        if begun["expires_at"] <= times.now():
            raise UnauthorizedError("this login took too long; log in again")
        return begun

    def _client(self, config: Snapshot) -> tuple[OidcConfig, "OidcClient"]:
        remote = config.runtime.remote
        if remote is None or remote.oidc is None:
            raise ConflictError("this daemon has no OpenID Connect provider; see oidc under remote")
        if self._cached is None or self._cached[0] is not config or self._cached[1] <= times.now():
            from epicd.federation.oidc import OidcClient

            client = OidcClient(config.root, remote.oidc, f"{remote.base}/")
            self._cached = config, times.after(METADATA_LIFETIME), client
        return remote.oidc, self._cached[2]
