"""Bearer tokens: shown once, stored as hashes, and revocable at any moment."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from epicd.auth import oidc
from epicd.domain import times
from epicd.domain.callers import Caller, Role, Token, remote_uid
from epicd.domain.errors import ConflictError, NotFoundError, UnauthorizedError
from epicd.domain.names import new_id
from epicd.domain.records import RecordType
from epicd.domain.tenants import NO_TENANT
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

MAX_TOKENS = 10_000
_PREFIX = "epicd_tk_"  # lets redaction and secret scanners recognize a token
_INVALID = "this token is unknown, revoked or expired"


def remote_caller(name: str, tenant: str, role: Role, groups: tuple[str, ...]) -> Caller:
    """Tokens with the same name count as one person in a quorum. The name and uid cannot match a host account."""
    return Caller(f"{name}@{tenant or NO_TENANT}", remote_uid(f"{tenant}/{name}".casefold()), groups, role, tenant)


def is_session(token: Token) -> bool:
    """A person gets a session by logging in. Other tokens are issued and revoked only by an admin."""
    return token.caller.uid >= 0 or token.caller.user.startswith(oidc.PREFIX)


class TokenService:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig) -> None:
        self._current = current
        self._store = store
        self._journal = journal
        self._by_hash = {one.sha256: one for one in store.read_blocking(_valid)}
        self._in_use: dict[asyncio.Timeout, str] = {}

    def valid(self) -> list[Token]:
        now = times.now()
        return [token for token in self._by_hash.values() if token.expires_at > now]

    async def issue(self, bearer: Caller, lifetime: timedelta, issuer: str) -> tuple[Token, str]:
        """Returns the token and its secret, which is never stored."""
        secret = _PREFIX + secrets.token_urlsafe(32)
        token = Token(
            id=new_id("key"),
            sha256=sha256(secret.encode()).hexdigest(),
            caller=bearer,
            issuer=issuer,
            created_at=times.now(),
            expires_at=times.after(lifetime),
        )

        def add(tx: Transaction) -> None:
            tx.tokens.drop_invalid(times.now())
            if tx.tokens.count("active") >= MAX_TOKENS:
                raise ConflictError(f"there may be {MAX_TOKENS:,} tokens; revoke one first")
            self._record(tx, "token.issued", issuer, tx.tokens.add(token))

        await self._store.transact(add)
        self._by_hash = {one.sha256: one for one in (*self.valid(), token)}
        return token, secret

    async def revoke(self, id_: str, actor: str) -> Token:
        """Also ends the requests that are using the token, such as streams."""

        def mark(tx: Transaction) -> Token:
            if (token := tx.tokens.get(id_)) is None or token.state != "active":
                raise NotFoundError(f'there is no token "{id_}"; `epicctl tokens` lists them')
            self._record(tx, "token.revoked", actor, token)
            return tx.tokens.update(token, state="revoked")

        token = await asyncio.shield(self._store.transact(mark))
        self._set_valid([one for one in self.valid() if one.id != id_])
        return token

    async def refresh(self) -> None:
        """Reloads tokens that another node changed. Uses a transaction, to stay in order with this node's changes."""
        self._set_valid(await self._store.transact(_valid))

    def _set_valid(self, tokens: list[Token]) -> None:
        self._by_hash, ids = {one.sha256: one for one in tokens}, {one.id for one in tokens}
        for limit, owner in self._in_use.items():
            if owner not in ids and not limit.expired():
                limit.reschedule(0)

    @asynccontextmanager
    async def authenticate(self, secret: str) -> AsyncIterator[Token]:
        """Raises UnauthorizedError on entry, or inside the block if the token expires or is revoked meanwhile."""
        token = self._by_hash.get(hash_ := sha256(secret.encode()).hexdigest())
        if self._store.shared:  # another node may have issued or revoked it this instant
            token = await self._store.read(lambda tx: tx.tokens.with_hash(hash_))
        left = (datetime.fromisoformat(token.expires_at) - datetime.now(UTC)).total_seconds() if token else 0
        if token is None or left <= 0:
            raise UnauthorizedError(_INVALID)
        limit = asyncio.timeout(left)
        try:
            async with limit:
                self._in_use[limit] = token.id
                yield token
        except TimeoutError:
            if not limit.expired():
                raise
            raise UnauthorizedError(_INVALID) from None
        finally:
            self._in_use.pop(limit, None)

    def bearer(self, token: Token) -> Caller:
        """The maker of a token has seen its secret and could vote with it, so the bearer counts as the maker."""
        if token.caller.user.startswith(oidc.PREFIX):
            remote = self._current().config.runtime.remote
            return oidc.current_caller(remote.oidc if remote else None, token)
        return token.caller if is_session(token) else replace(token.caller, counts_as=token.issuer)

    def refresh_caller(self, caller: Caller) -> Caller:
        """A remote caller keeps their role only while some valid token grants the same role and groups."""
        same = (self.bearer(token) for token in self.valid() if token.caller.uid == caller.uid)
        still_granted = any(one.role is caller.role and set(one.groups) >= set(caller.groups) for one in same)
        return caller if still_granted else Caller(caller.user, caller.uid, tenant=caller.tenant)

    def _record(self, tx: Transaction, type_: RecordType, actor: str, token: Token) -> None:
        who = token.caller
        bearer: Json = {"user": who.user, "role": who.role, "tenant": who.tenant or None, "groups": who.groups or None}
        self._journal.record(tx, type_, actor=actor, id=token.id, expires_at=token.expires_at, **bearer)


def _valid(tx: Transaction) -> list[Token]:
    return tx.tokens.valid(times.now())
