"""Loads the seal key and the signing key, and checks that all nodes of a cluster have the same keys."""

import hmac
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from epicd.audit.checkpoints import Checkpoints
from epicd.audit.signing import Signer
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import ConflictError, UnavailableError
from epicd.store.database import Store, Transaction
from epicd.store.files import read_or_create

FINGERPRINT = "keys"  # a metadata key


@dataclass(frozen=True)
class Keys:
    seal: bytes
    checkpoints: Checkpoints  # holds the signing key

    @property
    def fingerprint(self) -> str:
        return hmac.digest(self.seal, f"keys {self.checkpoints.signer.public}".encode(), "sha256").hex()


def read_keys(config: Snapshot, state: Path) -> Keys:
    """Creates any key that is missing."""
    settings = config.runtime.audit
    try:
        seal = read_or_create(state / "seal.key", secrets.token_bytes)
        if settings.signing_key:
            key = (config.root / settings.signing_key).read_bytes()
        else:
            key = read_or_create(state / "audit.key", Signer.new_key)
    except OSError as error:
        raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from None
    path = config.root / settings.checkpoints if settings.checkpoints else state / "checkpoints.jsonl"
    return Keys(seal, Checkpoints(path, Signer(key)))


def read_cluster_keys(config: Snapshot, state: Path, store: Store) -> Keys:
    """The first node's keys become the cluster's. They stay out of the database, whose admin could forge records."""
    keys = read_keys(config, state)
    if store.transact_blocking(partial(_stored_fingerprint, keys.fingerprint)) != keys.fingerprint:
        signing = "the file that audit.signing_key names" if config.runtime.audit.signing_key else "audit.key"
        raise ConflictError(
            f"this node does not have the cluster's keys; copy seal.key and {signing} from one that has, "
            f"over those in {state}"
        )
    return keys


def _stored_fingerprint(own: str, tx: Transaction) -> str:
    if (stored := tx.metadata.get(FINGERPRINT)) is None:
        tx.metadata.put(FINGERPRINT, stored := own)
    return stored
