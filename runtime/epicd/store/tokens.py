"""Bearer tokens and one-time codes, by their hashes."""

from epicd.domain.callers import LoginCode, Token
from epicd.store.rows import RowMapper, Rows


class BearerTokens(Rows[Token]):
    shape = RowMapper("tokens", Token)

    def valid(self, now: str) -> list[Token]:
        return self._select("state = 'active' AND expires_at > ? ORDER BY number", now)

    def with_hash(self, sha256: str) -> Token | None:
        return self._first("state = 'active' AND sha256 = ?", sha256)

    def drop_invalid(self, now: str) -> None:
        self._sql("DELETE FROM tokens WHERE state = 'revoked' OR expires_at <= ?", [now])


class Codes(Rows[LoginCode]):
    shape = RowMapper("codes", LoginCode)
