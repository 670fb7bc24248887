"""An inverted index of the audit log, in SQL that both databases accept. It only narrows a search.

The log is cut into blocks of records. A full block is indexed once, apart from the transactions that wrote its records,
so a call pays nothing at its commit. A row has a term, and a bit for each record of the block that has the term.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from epicd.domain.record_search import CallRecord, FieldTest, RecordQuery
from epicd.domain.search_words import SearchWord, endings
from epicd.store.records import Records
from epicd.store.sql import Connection, Table, in_clause

BLOCK = 1024  # records
WHOLE_BLOCK = (1 << BLOCK) - 1
_WORD_TERM, _FIELD_TERM = 32, 200  # characters
_MAX_INDEXED_TEXT = 16_000  # characters; a longer record is read by each search for words
_LONG = " long"  # the term of such a record. No word has a space.
_FIELDS = ("type", "actor", "agent", "tool", "tier")
_AFTER_PUNCTUATION = re.compile(r"(?<=[-./:@_])[^\W_].*")
_MIGRATION_SECONDS = 45  # half of the time that systemd allows a start
TermRow = tuple[int, str, int, str]  # the block, the term, its first bit, and the bits from there on in hex


class TermTest(NamedTuple):
    """A record passes if one of its terms starts with `prefix` and is accepted."""

    prefix: str
    accepts: FieldTest
    is_word: bool = False


class RecordIndex(Table):
    def unindexed(self) -> list[int]:
        """The full blocks that are not indexed, newest first."""
        first, last = self._sql("SELECT (SELECT MIN(seq) FROM audit), (SELECT MAX(seq) FROM audit)").fetchone()
        indexed = {block for (block,) in self._sql("SELECT block FROM audit_blocks")}
        full = range(block_of(first), last // BLOCK) if first else ()
        return [block for block in reversed(full) if block not in indexed]

    def add(self, rows: Sequence[TermRow]) -> None:
        """The rows may be there already, after a crash."""
        self._many("INSERT INTO audit_terms VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def finish(self, block: int) -> None:
        self._sql("INSERT INTO audit_blocks VALUES (?) ON CONFLICT DO NOTHING", [block])

    def drop_oldest(self, through: int) -> bool:
        """Drops one block that has a record up to `through`. Returns whether there was one."""
        (block,) = self._sql("SELECT MIN(block) FROM audit_terms").fetchone()
        if block is None or block > block_of(through):
            return False
        for table in ("audit_blocks", "audit_terms"):
            self._sql(f"DELETE FROM {table} WHERE block = ?", [block])
        return True

    def candidates(self, blocks: Sequence[int], tests: Sequence[TermTest]) -> dict[int, int]:
        """For each block, a bit for each record that may pass every test. An unindexed block has all its bits."""
        indexed = self._sql(f"SELECT block FROM audit_blocks WHERE block {in_clause(blocks)}", blocks).fetchall()
        left = {block: WHOLE_BLOCK for (block,) in indexed}
        unindexed = {block: WHOLE_BLOCK for block in blocks if block not in left}
        long = self._bits([*left], TermTest(_LONG, bool)) if any(test.is_word for test in tests) else {}
        for test in tests:
            found = self._bits([*left], test)
            passing = {block: found.get(block, 0) | (long.get(block, 0) if test.is_word else 0) for block in left}
            left = {block: bits for block in left if (bits := left[block] & passing[block])}
        return left | unindexed

    def _bits(self, blocks: Sequence[int], test: TermTest) -> dict[int, int]:
        found: dict[int, int] = {}
        statement = f"SELECT * FROM audit_terms WHERE block {in_clause(blocks)} AND term >= ? AND term < ?"
        rows = self._sql(statement, [*blocks, test.prefix, f"{test.prefix}\U0010ffff"]).fetchall() if blocks else []
        for block, term, first, bits in rows:
            if test.accepts(term):
                found[block] = found.get(block, 0) | int(bits, 16) << first
        return found


def block_of(seq: int) -> int:
    return (seq - 1) // BLOCK


def numbers(block: int, bits: int) -> list[int]:
    """The records that the bits stand for, ascending."""
    return [seq for seq, bit in enumerate(f"{bits:b}"[::-1], block * BLOCK + 1) if bit == "1"]


def term_rows(block: int, records: Iterable[CallRecord]) -> list[TermRow]:
    by_text: defaultdict[str, int] = defaultdict(int)  # most texts repeat, so each is split only once
    by_field: defaultdict[tuple[str, str], int] = defaultdict(int)
    by_term: defaultdict[str, int] = defaultdict(int)
    for found in records:
        record, texts = found.record, found.texts()
        bit = 1 << (record.seq - 1) % BLOCK
        for field in _FIELDS:
            by_field[field, getattr(record, field)] |= bit
        by_field["hour", record.time[:13]] |= bit
        if sum(map(len, texts)) > _MAX_INDEXED_TEXT:
            by_term[_LONG] |= bit
            texts = [record.run]
        for text in texts:
            by_text[text] |= bit
    for (field, value), bits in by_field.items():
        by_term[f" {field} {value[:_FIELD_TERM]}"] |= bits
    for text, bits in by_text.items():
        for term in endings(text, _WORD_TERM):
            by_term[term] |= bits
    firsts = {term: (bits & -bits).bit_length() - 1 for term, bits in by_term.items()}
    return [(block, term, first, f"{by_term[term] >> first:x}") for term, first in sorted(firsts.items())]


def term_tests(query: RecordQuery) -> list[TermTest]:
    """The tests that are likely to leave the fewest blocks come first."""
    fields = [*query.field_tests]
    if query.since or query.until:
        since, until = (query.since or "")[:13], (query.until or "~")[:13]
        fields.insert(0, ("hour", lambda hour: since <= hour <= until))
    run = [TermTest(term, bool) for term in endings(query.run or "", _WORD_TERM) if (query.run or "").startswith(term)]
    words = [test for word in query.words for test in _word_tests(word)]
    return [*run, *(_field_test(*one) for one in fields), *sorted(words, key=lambda test: -len(test.prefix))]


def _field_test(field: str, test: FieldTest) -> TermTest:
    prefix = f" {field} "
    return TermTest(prefix, cache(lambda term: len(value := term.removeprefix(prefix)) == _FIELD_TERM or test(value)))


def _word_tests(word: SearchWord) -> Iterator[TermTest]:
    if len(word.text) < _WORD_TERM:
        yield TermTest(word.text, word.begins, is_word=True)
        return
    yield TermTest(word.text[:_WORD_TERM], bool, is_word=True)
    # Long URLs and paths often differ only at their ends.
    if end := _AFTER_PUNCTUATION.search(word.text, len(word.text) - _WORD_TERM + 1):
        yield from _word_tests(SearchWord(end[0], word.not_before))


def index_existing(connection: Connection) -> None:
    """For a migration. The daemon indexes the rest of a very large log, and searches read the rest meanwhile."""
    records, index, deadline = Records(connection), RecordIndex(connection), time.monotonic() + _MIGRATION_SECONDS
    for block in index.unindexed():
        index.add(term_rows(block, records.with_calls(records.between(block * BLOCK, (block + 1) * BLOCK))))
        index.finish(block)
        if time.monotonic() > deadline:
            return
