"""Signs and reads statements about the audit log: anchors, checkpoints and export manifests."""

import hmac
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from epicd.audit.chain import VERSION
from epicd.domain import times
from epicd.domain.decoding import decode_text
from epicd.domain.errors import InvalidError
from epicd.domain.values import Json, canonical

StatementKind = Literal["anchor", "checkpoint", "rollback", "manifest"]
ChainPoint = tuple[int, str]  # a record's number and hash
_CONTEXT = b"epicd audit statement\n"


class Period(NamedTuple):
    since: str | None
    until: str


@dataclass(frozen=True)
class SignedStatement:
    kind: StatementKind
    marks: list[ChainPoint]  # ascending; a manifest begins with its anchor and ends with its last record
    key: str
    fault: str | None = None  # tampering that the daemon had found when it signed
    former_keys: Sequence[str] = ()  # in a manifest: the keys that signed the log before `key`
    period: Period | None = None  # in the manifest of an export that is not the whole log
    time: str = ""


class Signer:
    def __init__(self, pem: bytes) -> None:
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise InvalidError("the signing key is not an Ed25519 key in PEM; try `openssl genpkey -algorithm ed25519`")
        self._key = key
        self._seal_key = hmac.digest(key.private_bytes_raw(), b"audit head", "sha256")
        self.public = key.public_key().public_bytes_raw().hex()

    @staticmethod
    def new_key() -> bytes:
        pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        return Ed25519PrivateKey.generate().private_bytes(pem, pkcs8, serialization.NoEncryption())

    def seal(self, mark: ChainPoint) -> str:
        """An HMAC: far cheaper than a signature, but only the key's holder can check it."""
        return hmac.digest(self._seal_key, canonical(mark).encode(), "sha256").hex()

    def sign(
        self,
        kind: StatementKind,
        marks: list[ChainPoint],
        fault: str | None = None,
        former_keys: Sequence[str] = (),
        period: Period | None = None,
    ) -> bytes:
        body: Json = {
            "v": VERSION,
            "type": kind,
            "time": times.now(),
            "marks": marks,
            "fault": fault,
            "key": self.public,
        }
        body |= {"former_keys": list(former_keys)} if former_keys else {}
        body |= {"period": period._asdict()} if period else {}
        signature = self._key.sign(_CONTEXT + canonical(body).encode())
        return canonical(body | {"signature": signature.hex()}).encode() + b"\n"


def read_statement(text: bytes, key: str | None) -> SignedStatement:
    """Raises ValueError unless the signature is valid and, if `key` is given, was made with that key."""
    try:
        body = json.loads(text)
        signature = bytes.fromhex(body.pop("signature"))
        if body["v"] != VERSION:
            raise InvalidError(f"it is in format {body['v']!r}, and this epicd reads {VERSION}")
        _public(body["key"]).verify(signature, _CONTEXT + canonical(body).encode())
        marks = [(int(seq), str(hash_)) for seq, hash_ in body["marks"]]
        former = list(map(str, body.get("former_keys", ())))
        period = Period(body["period"]["since"], str(body["period"]["until"])) if "period" in body else None
        statement = SignedStatement(
            body["type"], [marks[0], *marks[1:]], body["key"], body["fault"], former, period, str(body["time"])
        )
    except InvalidSignature:
        raise ValueError("its signature does not match") from None
    except InvalidError as error:
        raise ValueError(str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise ValueError("it is not a signed statement") from None
    if key is not None and statement.key != key:
        raise ValueError(f"it is signed by {statement.key}, not by {key}")
    return statement


@lru_cache(maxsize=4)
def _public(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))


def public_key(given: bytes) -> str:
    """Reads a public key in hex or PEM, and returns the hex form that statements use."""
    try:
        text = decode_text(given, "the key", errors="replace").strip()
        key = serialization.load_pem_public_key(text.encode()) if "-----" in text else _public(text)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InvalidError("the key is not what `epicctl audit key` prints, nor an Ed25519 public key in PEM")
    return key.public_bytes_raw().hex()
