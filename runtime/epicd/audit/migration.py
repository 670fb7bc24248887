"""Verifies an audit log that was copied to a cluster's database, and stores its anchor."""

import itertools

from epicd.audit.cluster_log import ANCHOR
from epicd.audit.keys import Keys
from epicd.audit.log import START
from epicd.audit.recovery import stored_lines
from epicd.audit.rollback import HeadFile, describe_loss, find_lost
from epicd.audit.verify import check
from epicd.domain.errors import ConflictError
from epicd.store.database import Transaction


def verify_migrated_log(keys: Keys, head_file: HeadFile, tx: Transaction) -> None:
    checkpoints, head = keys.checkpoints, tx.records.head()
    if head is None and not checkpoints.path.exists():  # no daemon has run on this state folder
        checkpoints.begin_at(START)
    try:
        anchor = checkpoints.anchor()
        if tx.records.head_seal() != (head and checkpoints.signer.seal(head)):
            raise ValueError("its end is not sealed with this signing key")
        report = check(stored_lines(tx, anchor[0]), anchor, itertools.chain(checkpoints.marks(), [head or START]))
        if not report.ok:
            raise ValueError(report.error)
        if lost := find_lost(checkpoints.path, head_file, tx):
            raise ValueError(describe_loss(head or START, lost))
    except ValueError as error:
        raise ConflictError(f"nothing was moved, since the audit log does not verify: {error}") from None
    tx.metadata.put(ANCHOR, next(checkpoints.lines()).decode())
