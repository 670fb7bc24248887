"""Expands `${...}` in values, from the environment, files, systemd's credentials and Vault."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from epicd.config.vault import Vault
from epicd.domain.decoding import NotTextError, decode_text
from epicd.domain.names import words

MAX_SECRET_BYTES = 64 << 10
SHORTEST_SECRET = 6  # shorter values occur in ordinary text, so they are not redacted
_REFERENCE = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_VARIABLE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?", re.DOTALL)
_SECRET_ENDINGS = ("token", "apikey", "secret", "password", "passwd", "credential", "credentials")
_SECRET_WORDS = {"pass", "pat", "pwd"}
_SHORTEST_KEY = 10  # PROJECT_KEY=SECOPS is no secret
_PLACE_WORDS = {"file", "path", "dir", "directory", "url", "name", "id"}

# Accumulated over every load in this process: a rotated secret may still be valid, and a refused load is retried.
secret_files: set[Path] = set()


def is_secret(name: str, value: str) -> bool:
    """True of `PGPASSWORD` and `FIREWALL_TOKEN`; false of `TOKEN_FILE` and `REGION`."""
    parts = words(name)
    if len(value) < SHORTEST_SECRET or not parts or parts[-1] in _PLACE_WORDS or name == "PWD":
        return False
    is_key = "key" in parts and ("api" in parts or len(value) >= _SHORTEST_KEY)
    return is_key or any(part in _SECRET_WORDS or part.endswith(_SECRET_ENDINGS) for part in parts)


class References:
    """Expands references for one load, and records which of the values are secrets."""

    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root = root
        self._environment = environment
        self._vault: Vault | None = None
        self.secrets: list[str] = []  # one entry per expansion, so a secret may repeat

    def expand(self, text: str) -> str:
        """Raises ValueError. An expanded value is not expanded again, and `$${` is a literal `${`."""
        return _REFERENCE.sub(self._replace, text)

    def escape_unavailable(self, text: str) -> str:
        """Makes plain text of each reference that `expand` would refuse, or would ask Vault for."""

        def escape(match: re.Match[str]) -> str:
            with suppress(ValueError):
                if not match[0].startswith("${vault:"):
                    self._replace(match)
                    return match[0]
            return f"${match[0]}"

        return _REFERENCE.sub(escape, text)

    def _replace(self, match: re.Match[str]) -> str:
        inside, closed = match.groups()
        if inside is None:
            return "${"
        if closed and (variable := _VARIABLE.fullmatch(inside)):
            return self._variable(*variable.groups())
        scheme, _, place = inside.partition(":")
        readers = {"file": self._file, "credential": self._credential, "vault": self._from_vault}
        if not closed or scheme not in readers or not place:
            raise ValueError(
                "a reference reads ${VAR}, ${VAR:-default}, ${file:PATH}, ${credential:NAME} or "
                "${vault:PATH#FIELD}; write $${ for a plain ${"
            )
        secret = readers[scheme](place)
        self.secrets.append(secret)
        return secret

    def _variable(self, name: str, default: str | None) -> str:
        value = self._environment.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise ValueError(f"the variable {name} is not set; set it, or give a default as ${{{name}:-default}}")
        if is_secret(name, value):
            self.secrets.append(value)
        return value

    def _file(self, place: str) -> str:
        path = self._root / place
        secret_files.add(path)
        try:
            if path.stat().st_size > MAX_SECRET_BYTES or not path.is_file():
                raise ValueError(f"{path} is not a regular file of at most {MAX_SECRET_BYTES >> 10} KiB")
            return decode_text(path.read_bytes(), str(path)).rstrip()
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        except NotTextError:
            raise ValueError(f"cannot read {path}: it is not UTF-8 text") from None

    def _credential(self, name: str) -> str:
        folder = self._environment.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise ValueError(f'there is no credential "{name}"; add LoadCredential={name}:PATH to the systemd unit')
        return self._file(str(Path(folder, name)))

    def _from_vault(self, place: str) -> str:
        if self._vault is None:
            token = self._environment.get("VAULT_TOKEN")
            if not token and "CREDENTIALS_DIRECTORY" not in self._environment:
                raise ValueError('Vault needs a token: set VAULT_TOKEN, or load a credential named "vault-token"')
            token = token or self._credential("vault-token")
            self.secrets.append(token)
            self._vault = Vault(self._environment, token)
        return self._vault.read(place)
