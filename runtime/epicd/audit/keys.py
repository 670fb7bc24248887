"""The two keys of a state folder, and the check that they are the ones that the store was written with."""

import hmac
import json
import secrets
from dataclasses import dataclass
from pathlib import Path

from epicd.audit.checkpoints import Checkpoints, last_statement
from epicd.audit.signing import Signer
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import ConflictError, InvalidError, UnavailableError
from epicd.store.database import Transaction
from epicd.store.files import read_or_create

FINGERPRINT, FORMER_KEYS = "keys", "former keys"  # names in the store's metadata


@dataclass(frozen=True)
class Keys:
    seal: bytes
    checkpoints: Checkpoints  # with the signing key


@dataclass(frozen=True)
class KeyPaths:
    seal: Path
    signing: Path
    checkpoints: Path
    operator_signs: bool  # the configuration names the signing key, so epicd never makes that file

    @classmethod
    def of(cls, config: Snapshot, state: Path) -> "KeyPaths":
        audit = config.runtime.audit
        signing = config.root / audit.signing_key if audit.signing_key else state / "audit.key"
        checkpoints = config.root / audit.checkpoints if audit.checkpoints else state / "checkpoints.jsonl"
        return cls(state / "seal.key", signing, checkpoints, bool(audit.signing_key))

    def read_signer(self) -> Signer:
        try:
            return Signer(self.signing.read_bytes())
        except InvalidError as error:
            raise InvalidError(f"cannot use {self.signing}: {error}") from None


def fingerprint(seal: bytes, public_key: str) -> str:
    return hmac.digest(seal, f"keys {public_key}".encode(), "sha256").hex()


def former_keys(tx: Transaction) -> list[str]:
    """The public keys that signed the log before each `audit rekey`."""
    return list(json.loads(tx.metadata.get(FORMER_KEYS) or "[]"))


def read_keys(config: Snapshot, state: Path, tx: Transaction, *, shared: bool = False) -> Keys:
    """Creates keys only for a new store. Keys stay out of the database, whose admin could then forge records."""
    paths = KeyPaths.of(config, state)
    try:
        return _checked_keys(paths, tx)
    except OSError as error:
        raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from None
    except _WrongKeyError as error:
        rekey = f"`epicctl audit rekey --config {config.root} --state {state}`"
        if shared:
            signing = "the file that audit.signing_key names" if paths.operator_signs else "audit.key"
            raise ConflictError(
                f"this node does not have the cluster's keys; copy seal.key and {signing} from one that has, "
                f"over those in {state}\n{error}. If the keys are lost or were changed, run {rekey}"
            ) from None
        raise ConflictError(
            f"{error}; put the right key back, for example from a backup. "
            f"If it is lost, or you mean to change it, {rekey} records the change"
        ) from None


class _WrongKeyError(Exception):
    pass


def _checked_keys(paths: KeyPaths, tx: Transaction) -> Keys:
    head, stored, signed = tx.records.head(), tx.metadata.get(FINGERPRINT), last_statement(paths.checkpoints)
    if not paths.signing.exists() and (head or stored or signed):
        raise _WrongKeyError(f"{paths.signing}, which signs the audit log, is missing")
    if (head or stored) and not (paths.seal.exists() and paths.seal.stat().st_size):
        raise _WrongKeyError(f"{paths.seal}, which seals the stored runs, is missing or empty")
    if not paths.operator_signs:
        read_or_create(paths.signing, Signer.new_key)
    signer, seal = paths.read_signer(), read_or_create(paths.seal, secrets.token_bytes)
    # If this key sealed the head, a stranger's signature is tampering, which is for verification to report.
    sealed_here = head and tx.records.head_seal() == signer.seal(head)
    if signed and signed.key != signer.public and (not sealed_here or signed.key in former_keys(tx)):
        raise _WrongKeyError(f"{paths.signing} is not the key of {paths.checkpoints}, which is signed by {signed.key}")
    if stored is None:
        tx.metadata.put(FINGERPRINT, fingerprint(seal, signer.public))
    elif stored != fingerprint(seal, signer.public):
        suspects = paths.seal if sealed_here else f"{paths.seal} or {paths.signing}"
        raise _WrongKeyError(f"{suspects} is not the key that this store was written with")
    return Keys(seal, Checkpoints(paths.checkpoints, signer))
