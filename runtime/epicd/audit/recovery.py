"""The two deliberate ways back to a log that verifies: accepting a loss, and changing a key. Both are recorded."""

import itertools
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from epicd.audit import chain
from epicd.audit.checkpoints import Checkpoints, last_statement
from epicd.audit.cluster_log import ANCHOR
from epicd.audit.keys import FINGERPRINT, FORMER_KEYS, KeyPaths, fingerprint, former_keys
from epicd.audit.log import BROKEN, PAGE, START, AuditLog, append
from epicd.audit.rollback import HeadFile, describe_loss, find_lost
from epicd.audit.signing import ChainPoint, Signer, read_statement
from epicd.audit.verify import check
from epicd.domain import times
from epicd.domain.approvals import EVERY_AGENT, Pause
from epicd.domain.errors import ConflictError
from epicd.domain.values import Json
from epicd.store.database import Store, Transaction
from epicd.store.files import replace_durably

_EVIDENCE = "keep this state folder as evidence, and restore a backup or start a new folder"


def accept_loss(audit: AuditLog, record: Callable[[Transaction, Json], None]) -> Json:
    """Signs the log as it is, after records or checkpoints were lost. Never signs records that were altered. Blocks."""
    with audit.pruning:
        report = audit.verify_through(last := audit.newest())
        if report.ok:
            raise ConflictError("the audit log verifies, so there is no loss to accept")
        if audit.store.halted:
            raise ConflictError(audit.store.halted)
        if audit.tampering:
            raise ConflictError(f"this is tampering, not a loss: {audit.tampering}; {_EVIDENCE}")
        anchor = None
        with suppress(ValueError):
            anchor = audit.anchor()
        start = audit.store.read_blocking(partial(_start_of_log, audit.checkpoints, anchor))
        _require_whole_chain(map(chain.line, audit.records(start[0], last[0])), start, last)
        facts: Json = {"error": str(report.error).partition("; `")[0], "first": start[0] + 1}
        audit.store.transact_blocking(lambda tx: record(tx, facts))
        kept = audit.start_over(start)
    return facts | {"old_checkpoints": kept and str(kept)}


@dataclass(frozen=True)
class KeyChange:
    key: str
    former_key: str | None
    seal_changed: bool
    unproven_records: int  # written after the former key's last checkpoint
    accepted_loss: str | None
    paused: bool


class Rekeying:
    """Adopts the keys that are in place, and makes those that are missing. The daemon must be stopped."""

    def __init__(self, paths: KeyPaths, state: Path, store: Store) -> None:
        self._paths, self._store, self._head_file = paths, store, HeadFile(state)
        self._to_write: dict[Path, bytes] = {}
        if not (paths.seal.exists() and paths.seal.stat().st_size):
            self._to_write[paths.seal] = secrets.token_bytes()
        if not (paths.operator_signs or paths.signing.exists()):
            self._to_write[paths.signing] = Signer.new_key()
        made = self._to_write.get(paths.signing)
        self._signer = Signer(made) if made else paths.read_signer()
        self.seal = self._to_write.get(paths.seal) or paths.seal.read_bytes()
        self._signed = last_statement(paths.checkpoints)
        self._former = self._signed.key if self._signed else None
        self._checkpoints = Checkpoints(paths.checkpoints, self._signer, self._former)

    def changes_the_store(self, tx: Transaction) -> bool:
        """False on a node that was only given copies of the cluster's new keys."""
        return tx.metadata.get(FINGERPRINT) != fingerprint(self.seal, self._signer.public)

    def apply(self, actor: str, reason: str | None, *, accept: bool) -> KeyChange:
        """If this is interrupted, the daemon refuses to start until it is run again."""
        change, anchor, head = self._store.transact_blocking(partial(self._record, actor, reason, accept))
        self._checkpoints.start_over(anchor, head)
        self._head_file.write(head)
        return change

    def _record(
        self, actor: str, reason: str | None, accept: bool, tx: Transaction
    ) -> tuple[KeyChange, ChainPoint, ChainPoint]:
        key, head, formers = self._signer.public, tx.records.head() or START, former_keys(tx)
        stored = tx.metadata.get(FINGERPRINT)
        same_seal = {None, *(fingerprint(self.seal, one) for one in (key, self._former or key, *formers))}
        seal_changed = self._paths.seal in self._to_write or stored not in same_seal
        sealed_here = head == START or tx.records.head_seal() == self._signer.seal(head)
        lost = find_lost(self._paths.checkpoints, self._head_file, tx)
        if tx.records.head_seal() == BROKEN or (self._former == key and not sealed_here and not lost):
            raise ConflictError(f"no key is changed, since the end of the audit log was tampered with; {_EVIDENCE}")
        if self._former in (key, None) and sealed_here and not seal_changed and not self._to_write:
            raise ConflictError("the keys in place are the right ones; to replace a key, move it away first")

        anchor, loss = self._verify(tx, head, lost)
        if loss and not accept:
            raise ConflictError(
                f"no key is changed, since the audit log does not verify: {loss}. "
                "If you know why records or checkpoints were lost, add --accept-loss"
            )
        for path, content in self._to_write.items():
            replace_durably(path, [content])
        vouched = head[0] if sealed_here else self._signed.marks[0][0] if self._signed and not loss else anchor[0]
        change = KeyChange(key, self._former, seal_changed, head[0] - vouched, loss, lost is not None)
        append(tx, "audit.rekeyed", vars(change) | {"reason": reason, "first": anchor[0] + 1}, actor=actor)
        if lost:
            tx.pauses.add(Pause(EVERY_AGENT, actor, loss, times.now()))
            append(tx, "effects.paused", {"reason": loss}, actor=actor, agent=EVERY_AGENT)
        head = tx.records.head() or START
        tx.records.seal_head(self._signer.seal(head))
        tx.metadata.put(FINGERPRINT, fingerprint(self.seal, key))
        tx.metadata.put(FORMER_KEYS, json.dumps(sorted({*formers, self._former or key} - {key})))
        if self._store.shared:
            tx.metadata.put(ANCHOR, self._signer.sign("anchor", [anchor]).decode())
        return change, anchor, head

    def _verify(self, tx: Transaction, head: ChainPoint, lost: ChainPoint | None) -> tuple[ChainPoint, str | None]:
        """Checks the log under its former key. Returns where it starts, and what was lost."""
        anchor, loss = None, None
        try:
            anchor = self._checkpoints.anchor()
            if (text := tx.metadata.get(ANCHOR)) and self._store.shared:  # another node may have pruned
                shared = read_statement(text.encode(), None)
                anchor = max(anchor, shared.marks[0]) if shared.key in (self._former, self._signer.public) else anchor
            loss = check(stored_lines(tx, anchor[0]), anchor, itertools.chain(self._checkpoints.marks(), [head])).error
        except ValueError as error:
            loss = f"the checkpoint file cannot vouch for the log: {error}"
        if loss := describe_loss(head, lost) if lost else loss:
            anchor = _start_of_log(self._checkpoints, anchor, tx)
            _require_whole_chain(stored_lines(tx, anchor[0]), anchor, head)
        return anchor or START, loss


def stored_lines(tx: Transaction, after: int) -> Iterator[bytes]:
    while records := tx.records.after(after, PAGE):
        yield from map(chain.line, records)
        after = records[-1].seq


def _start_of_log(checkpoints: Checkpoints, anchor: ChainPoint | None, tx: Transaction) -> ChainPoint:
    """The signed anchor, unless it is lost or the store was rolled back to before it."""
    shortest = min([tx.records.head() or START, *(one.marks[0] for one in checkpoints.rollbacks())])
    if anchor and anchor[0] <= shortest[0]:
        return anchor
    return next(((first.seq - 1, first.prev) for first in tx.records.after(0, 1)), START)


def _require_whole_chain(lines: Iterator[bytes], start: ChainPoint, head: ChainPoint) -> None:
    if error := check(lines, start, [head]).error:
        raise ConflictError(f"this is tampering, not a loss: {error}; {_EVIDENCE}")
