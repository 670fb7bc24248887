"""Reads secrets from Vault's key-value engine, versions 1 and 2, with the variables that Vault's own CLI reads."""

import ssl
from collections.abc import Mapping
from urllib.parse import quote

from epicd.domain.endpoints import Endpoint, is_loopback
from epicd.domain.values import Json

_TIMEOUT_SECONDS = 10


class Vault:
    def __init__(self, environment: Mapping[str, str], token: str) -> None:
        self._address = environment.get("VAULT_ADDR", "").rstrip("/")
        if not self._address:
            raise ValueError("Vault needs an address: set VAULT_ADDR")
        self._authority = environment.get("VAULT_CACERT")
        self._headers = {"X-Vault-Token": token.strip(), "X-Vault-Namespace": environment.get("VAULT_NAMESPACE", "")}
        self._read: dict[str, Json] = {}
        self._unreachable: str | None = None

    def read(self, place: str) -> str:
        """`place` is the path in Vault's HTTP API and a field, as in `secret/data/firewall#token`."""
        path, _, field = place.partition("#")
        if not field:
            raise ValueError("name the field too, as in ${vault:secret/data/firewall#token}")
        if path not in self._read:
            self._read[path] = self._fetch(path.strip("/"))
        value = self._read[path].get(field)
        if not isinstance(value, str):
            raise ValueError(f'Vault has no text field "{field}" at {path}')
        return value

    def _fetch(self, path: str) -> Json:
        import httpx  # slow to import, and most configurations never need it

        url = f"{self._address}/v1/{quote(path)}"
        remote = not is_loopback(Endpoint.parse(url).host)  # no proxy is given the token of a Vault on this host
        if self._unreachable:
            raise ValueError(self._unreachable)
        try:
            verify = ssl.create_default_context(cafile=self._authority)
            reply = httpx.get(url, headers=self._headers, verify=verify, timeout=_TIMEOUT_SECONDS, trust_env=remote)
        except (httpx.HTTPError, OSError) as error:
            self._unreachable = f"cannot reach Vault at {self._address}: {error or type(error).__name__}"
            raise ValueError(self._unreachable) from None
        if reply.status_code != httpx.codes.OK:
            hint = "; version 2 of the engine puts data/ after the mount" if reply.status_code == 404 else ""
            raise ValueError(f"Vault answered {reply.status_code} {reply.reason_phrase} for {path}{hint}")
        try:
            data = reply.json()["data"]
            return dict(data["data"] if isinstance(data.get("metadata"), dict) else data)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"what {self._address} answered for {path} is not a Vault secret") from None
