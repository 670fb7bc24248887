"""Searches the audit log through its index, and keeps the index up to date. Everything here blocks."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby

from epicd.audit.log import AuditLog
from epicd.domain.record_search import CallRecord, RecordQuery
from epicd.domain.records import Record
from epicd.store.database import Transaction
from epicd.store.record_index import BLOCK, TermRow, block_of, numbers, term_rows, term_tests

# Each is the most that one visit to the store handles, since runs wait for it.
_BLOCKS, _RECORDS, _TERMS = 16, 256, 2000
RunFilter = Callable[[Transaction, Collection[str]], Collection[str]]  # gives those of the runs that are wanted


def search(
    audit: AuditLog,
    query: RecordQuery,
    *,
    before: int | None = None,
    newest_first: bool = True,
    wanted_runs: RunFilter | None = None,
) -> Iterator[Record]:
    def read(seqs: Sequence[int], tx: Transaction) -> list[Record]:
        if wanted_runs:
            runs = tx.records.runs_at(seqs)
            wanted = wanted_runs(tx, set(runs.values()))
            seqs = [seq for seq, run in runs.items() if run in wanted]
        return [one for one in tx.records.at(seqs) if query.matches_fields(one)]

    step = -1 if newest_first else 1
    for seqs in audit.paced(_candidates(audit, query, before, step)):
        found = audit.store.read_blocking(partial(read, seqs))
        if query.words:
            found = [one.record for one in with_calls(audit, found) if query.matches_words(one)]
        yield from found[::step]


def with_calls(audit: AuditLog, records: Sequence[Record]) -> Iterator[CallRecord]:
    """The records must ascend."""
    for _, near in groupby(records, lambda one: (one.seq - 1) // _RECORDS):
        yield from audit.store.read_blocking(partial(_with_calls, list(near)))


def index_next_block(audit: AuditLog) -> bool:
    """Indexes the newest full block that needs it. Returns whether there was one."""

    def records(block: int) -> Iterator[CallRecord]:
        for after in range(block * BLOCK, (block + 1) * BLOCK, _RECORDS):
            yield from with_calls(audit, list(audit.records(after, after + _RECORDS)))

    def add(rows: Sequence[TermRow], tx: Transaction) -> None:
        tx.record_index.add(rows)

    with audit.pruning:  # or the words of a pruned record could be written back
        if not (blocks := audit.store.read_blocking(lambda tx: tx.record_index.unindexed())):
            return False
        rows = term_rows(blocks[0], records(blocks[0]))
        for start in audit.paced(range(0, len(rows), _TERMS)):
            audit.store.transact_blocking(partial(add, rows[start : start + _TERMS]), lock="index")
        audit.store.transact_blocking(lambda tx: tx.record_index.finish(blocks[0]), lock="index")
    return True


def _candidates(audit: AuditLog, query: RecordQuery, before: int | None, step: int) -> Iterator[list[int]]:
    """Pages of the numbers of the records that may match."""

    def read(some: Sequence[int], tx: Transaction) -> dict[int, int]:
        return tx.record_index.candidates(some, tests)

    tests, newest = term_tests(query), audit.newest()[0]
    last = newest if before is None else min(newest, before - 1)
    blocks = range(block_of(audit.first()), block_of(last) + 1)[::step]
    for start in range(0, len(blocks), _BLOCKS):
        found = audit.store.read_blocking(partial(read, list(blocks[start : start + _BLOCKS])))
        seqs = [seq for block in sorted(found) for seq in numbers(block, found[block]) if seq <= last][::step]
        yield from (seqs[at : at + _RECORDS] for at in range(0, len(seqs), _RECORDS))


def _with_calls(records: Sequence[Record], tx: Transaction) -> list[CallRecord]:
    return tx.records.with_calls(records)
