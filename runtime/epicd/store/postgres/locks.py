"""The advisory locks that let writers on all nodes work at once. Each ends with its transaction.

A writer holds the store's lock alone, or shares it and locks its runs and names. Then it waits for the chain's lock, to
append its audit records and commit. Every writer takes its locks in that order, and those of one kind by their hashes.
"""

import re
from functools import lru_cache

BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
WHOLE_STORE = f"{BEGIN}; SELECT pg_advisory_xact_lock(hashtext('epicd'))"
CHAIN = "SELECT pg_advisory_xact_lock(1, 0)"
LIMIT_WAIT = "SET LOCAL lock_timeout = ?"  # in milliseconds

# A lock on a run or a name covers these tables. Any other is written only under the whole store's lock, so a writer
# that shares that lock can read it without a lock of its own.
_OF_A_RUN = """
    definitions runs ancestors calls approvals reviews undos remote_tasks step_records attachments artifacts contents
    inquiries disclosures usage
"""
_OF_A_NAME = """
    threads turns fires seen_files log_positions log_counters state_keys buckets cursors audit_terms audit_blocks
    outbox memories jobs messages calendar_events claims contradictions empty_queries
"""
_COVERED = frozenset((_OF_A_RUN + _OF_A_NAME).split())
_WRITE = re.compile(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)")


# A function, so that its query is planned once. A run's id stands for its root, since relatives change each other.
DEFINE_SHARING = """
    CREATE OR REPLACE FUNCTION share_store(names TEXT[]) RETURNS VOID LANGUAGE plpgsql
    SET plan_cache_mode = force_generic_plan AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(hashtext('epicd'));
        PERFORM pg_advisory_xact_lock(2, hash) FROM (
            SELECT hashtext(COALESCE((
                SELECT above FROM ancestors AS line
                WHERE run = name AND NOT EXISTS (SELECT FROM ancestors WHERE run = line.above)
            ), name)) AS hash FROM unnest(names) AS name ORDER BY hash
        ) AS sorted;
    END $$
"""


def sharing(count: int) -> str:
    """Begins a transaction with this many locks."""
    return f"{BEGIN}; SELECT share_store(ARRAY[{', '.join('?' * count)}])"


@lru_cache(maxsize=1000)
def needs_whole_store(statement: str) -> bool:
    return bool((found := _WRITE.match(statement)) and found[1] not in _COVERED)
