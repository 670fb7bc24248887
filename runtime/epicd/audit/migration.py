"""Verifies an audit log that was copied to a cluster's database, and stores its anchor and key fingerprint."""

import itertools
from collections.abc import Iterator

from epicd.audit import chain
from epicd.audit.cluster_log import ANCHOR
from epicd.audit.keys import FINGERPRINT, Keys
from epicd.audit.log import PAGE, START
from epicd.audit.verify import check
from epicd.domain.errors import ConflictError
from epicd.store.database import Transaction


def verify_migrated_log(keys: Keys, tx: Transaction) -> None:
    checkpoints, head = keys.checkpoints, tx.records.head()
    if head is None and not checkpoints.path.exists():  # no daemon has run on this state folder
        checkpoints.begin_at(START)
    try:
        anchor = checkpoints.anchor()
        if tx.records.head_seal() != (head and checkpoints.signer.seal(head)):
            raise ValueError("its end is not sealed with this signing key")
        report = check(_lines(tx, anchor[0]), anchor, itertools.chain(checkpoints.marks(), [head or START]))
        if not report.ok:
            raise ValueError(report.error)
    except ValueError as error:
        raise ConflictError(f"nothing was moved, since the audit log does not verify: {error}") from None
    tx.metadata.put(ANCHOR, next(checkpoints.lines()).decode())
    tx.metadata.put(FINGERPRINT, keys.fingerprint)


def _lines(tx: Transaction, after: int) -> Iterator[bytes]:
    while records := tx.records.after(after, PAGE):
        yield from map(chain.line, records)
        after = records[-1].seq
