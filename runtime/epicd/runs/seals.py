"""Keyed hashes and encryption under the daemon's own key, so that an edited row is not believed."""

import hmac
import json
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet

from epicd.domain.callers import Caller
from epicd.domain.calls import Call
from epicd.domain.runs import DEFAULT_WORKSPACE, Run
from epicd.domain.tools import Tool
from epicd.domain.values import Json, canonical


class Seals:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._cipher = Fernet(urlsafe_b64encode(hmac.digest(key, b"withheld", "sha256")))

    def of_run(self, run: Run) -> str:
        envelope = run.envelope
        caller = {name: value for name, value in vars(run.caller).items() if name != "tenant" or value}
        request: list[object] = [run.id, run.agent, run.definition, caller, run.input, run.direct, run.intent]
        request += [run.thread, run.trigger, run.job, [vars(steer) for steer in run.steering]]
        request += [envelope.max_calls, envelope.max_cost]
        if (more := [run.parent, run.workspace, run.research]) != [None, DEFAULT_WORKSPACE, None]:
            request += more  # a run that was sealed before there were any keeps its seal
        request += [run.chain] if run.chain else []
        request += [run.channel] if run.channel else []
        return self._seal(["run", *request, envelope.scopes, envelope.endpoints, envelope.expires_at])

    def is_intact(self, run: Run) -> bool:
        return hmac.compare_digest(run.envelope.seal.encode(), self.of_run(run).encode())

    def of_call(self, call: Call, tool: Tool) -> str:
        shown = [vars(call.preview)] if call.preview else []
        return self._seal(["call", call.id, call.run, call.tool, tool.fingerprint, call.arguments, *shown])

    def of_agent(self, name: str) -> str:
        """Its id in a chain of delegations. It tells another daemon nothing, and is no other daemon's."""
        return self._seal(["agent", name])[:32]

    def of_request(self, caller: Caller, agent: str, text: str, direct: Json | None) -> str:
        """The same for a request that is made again. It gives away no secret that the request holds."""
        return self._seal(["ticket", caller.uid, caller.tenant, agent, text, direct])

    def of_secret(self, run: Run, secret: str) -> str:
        """Tells one run's secrets apart. It is kept encrypted, and is never shown."""
        return self._seal(["secret", run.id, secret])[:24]

    def encrypt(self, secrets: Json) -> str | None:
        return self._cipher.encrypt(canonical(secrets).encode()).decode() if secrets else None

    def decrypt(self, locked: str | None) -> Json:
        return dict(json.loads(self._cipher.decrypt(locked))) if locked else {}

    def _seal(self, value: object) -> str:
        return hmac.digest(self._key, canonical(value).encode(), "sha256").hex()
