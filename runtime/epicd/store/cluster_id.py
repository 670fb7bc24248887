"""A cluster's id, which keeps a node off another cluster's database and Temporal task queues."""

import secrets
from pathlib import Path

from epicd.domain.errors import ConflictError
from epicd.store.database import Transaction
from epicd.store.files import replace_durably

_NAME = "cluster.id"  # a metadata key, and a file in the state folder


def read_cluster_id(state: Path, tx: Transaction) -> str:
    """Creates the id in a new database. A node's checkpoints cover one chain, so its folder must match the id."""
    stored, path = tx.metadata.get(_NAME), state / _NAME
    if path.exists() and path.read_text().strip() != stored:
        raise ConflictError(
            f"{state} belongs to a cluster with another database; correct cluster.database or, to join this one, "
            f"move {_NAME} and the checkpoint file out of that folder"
        )
    if stored is None:
        tx.metadata.put(_NAME, stored := secrets.token_hex(6))
    return stored


def save_cluster_id(state: Path, id_: str) -> None:
    replace_durably(state / _NAME, [id_.encode()])
