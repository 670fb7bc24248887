"""Detects a store that has lost its newest records, by comparing it with files outside the database."""

import os
import re
from contextlib import suppress
from pathlib import Path

from epicd.audit.checkpoints import last_statement
from epicd.audit.signing import ChainPoint
from epicd.store.database import Transaction

_HEAD = re.compile(rb"(\d{20}) ([0-9a-f]{64})\n")


class HeadFile:
    """Names the last record that this daemon committed, and so covers the seconds since the last checkpoint.

    It is written after each commit and before the call is sent. It is not synced: the commit was, so after a power cut
    the file can be behind the store but never ahead of it.
    """

    def __init__(self, state: Path) -> None:
        self.path = state / "epicd.head"

    def write(self, head: ChainPoint) -> None:
        with suppress(OSError):  # the commit stands, and checkpoints still cover it
            file = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(file, f"{head[0]:020} {head[1]}\n".encode())
            finally:
                os.close(file)

    def read(self) -> ChainPoint | None:
        with suppress(FileNotFoundError):
            if found := _HEAD.match(self.path.read_bytes()):
                return int(found[1]), found[2].decode()
        return None


def find_lost(checkpoints: Path, head_file: HeadFile, tx: Transaction) -> ChainPoint | None:
    """The newest record that was committed and that the store no longer has."""
    signed = last_statement(checkpoints)
    known = filter(None, [signed.marks[0] if signed else None, head_file.read()])
    return max((mark for mark in known if not still_holds(tx, mark)), default=None)


def still_holds(tx: Transaction, mark: ChainPoint) -> bool:
    """A record that has been pruned counts as held."""
    return mark[0] <= (tx.records.head() or (0,))[0] and tx.records.hash_at(mark[0]) in (None, mark[1])


def describe_loss(head: ChainPoint, lost: ChainPoint) -> str:
    if head[0] >= lost[0]:
        return f"the store was rolled back: its record {lost[0]} is not the one that was committed"
    found = f"ended at record {head[0]}" if head[0] else "was empty"
    return f"the store was rolled back: it {found}, though the audit log had reached record {lost[0]}"
