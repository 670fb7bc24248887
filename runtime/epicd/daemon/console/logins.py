"""Console login: a one-time code, requested on the socket, is exchanged for a session token."""

import asyncio
import secrets
from datetime import timedelta
from hashlib import sha256

from epicd.auth.tokens import TokenService
from epicd.domain import times
from epicd.domain.callers import Caller, LoginCode, Token
from epicd.domain.errors import UnauthorizedError
from epicd.store.database import Store, Transaction

CODE_LIFETIME, SESSION_LIFETIME = timedelta(minutes=5), timedelta(hours=12)
MAX_PER_USER = 10  # codes, and sessions. The oldest is dropped, so that no user can exhaust the token limit


class ConsoleLogins:
    def __init__(self, store: Store, tokens: TokenService) -> None:
        self._store = store
        self._tokens = tokens
        self._lock = asyncio.Lock()

    async def offer(self, caller: Caller) -> tuple[str, str]:
        """Returns a new code and its expiry time."""
        code, expires_at = secrets.token_urlsafe(32), times.after(CODE_LIFETIME)

        def add(tx: Transaction) -> None:
            codes = tx.codes.all()
            own = [one for one in codes if one.caller.uid == caller.uid]
            for old in (*own[: 1 - MAX_PER_USER], *(one for one in codes if one.expires_at <= times.now())):
                tx.codes.remove(old.id)
            tx.codes.add(LoginCode(id=_hash(code), caller=caller, expires_at=expires_at))

        await self._store.transact(add)
        return code, expires_at

    async def redeem(self, code: str) -> tuple[Token, str]:
        def take(tx: Transaction) -> Caller:
            if (found := tx.codes.get(_hash(code))) is None or found.expires_at <= times.now():
                raise UnauthorizedError("this link has been used or has expired; `epicctl console` prints a new one")
            tx.codes.remove(found.id)
            return found.caller

        caller = await self._store.transact(take)
        return await self.start_session(caller, SESSION_LIFETIME, caller.user)

    async def start_session(self, caller: Caller, lifetime: timedelta, issuer: str) -> tuple[Token, str]:
        async with self._lock:
            own = [one for one in self._tokens.valid() if one.caller.uid == caller.uid]
            for token in own[: 1 - MAX_PER_USER]:
                await self._tokens.revoke(token.id, caller.user)
            return await self._tokens.issue(caller, lifetime, issuer)


def _hash(code: str) -> str:
    return sha256(code.encode()).hexdigest()
