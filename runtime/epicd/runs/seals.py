"""HMACs and encryption under the daemon's key, so that a row edited in the store is detected."""

import hmac
import json
import os
from base64 import b64decode, b64encode, urlsafe_b64encode
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from epicd.domain.callers import Caller
from epicd.domain.calls import Call, Inverse
from epicd.domain.errors import ForbiddenError
from epicd.domain.runs import DEFAULT_WORKSPACE, Run
from epicd.domain.text import STAND_IN
from epicd.domain.tools import Tool
from epicd.domain.undos import Undo
from epicd.domain.values import Json, canonical


class Seals:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._cipher = Fernet(urlsafe_b64encode(hmac.digest(key, b"withheld", "sha256")))
        self._counter_cipher = AESGCM(hmac.digest(key, b"log counters", "sha256"))

    def of_run(self, run: Run) -> str:
        envelope = run.envelope
        caller = {
            name: value for name, value in vars(run.caller).items() if value or name not in ("tenant", "counts_as")
        }
        request: list[object] = [run.id, run.agent, run.definition, caller, run.input, run.direct, run.intent]
        request += [run.thread, run.trigger, run.job, [vars(steer) for steer in run.steering]]
        request += [envelope.max_calls, envelope.max_cost]
        if (more := [run.parent, run.workspace, run.research]) != [None, DEFAULT_WORKSPACE, None]:
            request += more  # added only if set, so that older runs' seals stay valid
        request += [run.chain] if run.chain else []
        request += [run.channel] if run.channel else []
        request += ["dry run"] if run.dry_run else []
        return self._seal(["run", *request, envelope.scopes, envelope.endpoints, envelope.expires_at])

    def is_intact(self, run: Run) -> bool:
        return hmac.compare_digest(run.envelope.seal.encode(), self.of_run(run).encode())

    def of_call(self, call: Call, tool: Tool) -> str:
        shown = [vars(call.preview)] if call.preview else []
        shown += [_sealed_part(call.undo)] if call.undo else []
        return self._seal(["call", call.id, call.run, call.tool, tool.fingerprint, call.arguments, *shown])

    def of_undo(self, undo: Undo) -> str:
        return self._seal(["undo", undo.id, undo.run, undo.call, _sealed_part(undo.inverse)])

    def of_agent(self, name: str) -> str:
        """The agent's opaque id in a delegation chain. It reveals nothing, and differs between daemons."""
        return self._seal(["agent", name])[:32]

    def of_request(self, caller: Caller, agent: str, text: str, direct: Json | None) -> str:
        """A key that identifies a repeated request without revealing any secret in it."""
        return self._seal(["ticket", caller.uid, caller.tenant, agent, text, direct])

    def of_secret(self, run: Run, secret: str) -> str:
        """A key that tells one run's secrets apart. It is stored encrypted and never shown."""
        return self._seal(["secret", run.id, secret])[:24]

    def encrypt(self, secrets: Json) -> str | None:
        return self._cipher.encrypt(canonical(secrets).encode()).decode() if secrets else None

    def decrypt(self, encrypted: str | None) -> Json:
        try:
            return dict(json.loads(self._cipher.decrypt(encrypted))) if encrypted else {}
        except InvalidToken:
            raise ForbiddenError("a stored secret was changed, or was encrypted under another seal.key") from None

    def decrypt_or_empty(self, encrypted: str | None) -> Json:
        """For work that must go on. The gate uses `decrypt`, and so denies a call whose secrets cannot be read."""
        with suppress(ForbiddenError):
            return self.decrypt(encrypted)
        return {}

    def secrets_of(self, run: Run, call: Call) -> Json:
        """The secrets, by stand-in, of the run's request and of the call's arguments."""
        withheld = self.decrypt(run.withheld) | self.decrypt(call.withheld)
        return {name: secret for name, secret in withheld.items() if STAND_IN.fullmatch(name)}

    def encrypt_counter(self, text: str) -> str:
        """A log's counter holds lines, which may hold secrets. Redacting each, or Fernet, would halve its speed."""
        nonce = os.urandom(12)
        return b64encode(nonce + self._counter_cipher.encrypt(nonce, text.encode(), None)).decode()

    def decrypt_counter(self, encrypted: str) -> str | None:
        """None if it was changed, or was encrypted under another seal.key."""
        try:
            data = b64decode(encrypted)
            return self._counter_cipher.decrypt(data[:12], data[12:], None).decode()
        except (InvalidTag, ValueError):
            return None

    def _seal(self, value: object) -> str:
        return hmac.digest(self._key, canonical(value).encode(), "sha256").hex()


def _sealed_part(inverse: Inverse) -> Json:
    sealed = {name: getattr(inverse, name) for name in ("tool", "arguments", "until", "extend", "command_line")}
    return sealed | {"after": inverse.after and float(inverse.after)}
