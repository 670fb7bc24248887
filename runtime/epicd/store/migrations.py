"""The store's format, as the steps that build it. A released step is never edited: add another.

The SQL is what both SQLite and PostgreSQL accept. Times are ISO text, and structured values are JSON text.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable

from sqlite_utils import Database, Migrations

from epicd.domain.errors import StoreError
from epicd.store import migration_0012, migration_0015, migration_0020, record_index
from epicd.store.sql import Connection

_STEPS = {
    "0001_first": """
        CREATE TABLE definitions (hash TEXT PRIMARY KEY, body TEXT NOT NULL);
        CREATE TABLE runs (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL,
            definition TEXT NOT NULL REFERENCES definitions, caller TEXT NOT NULL, input TEXT NOT NULL, direct TEXT,
            withheld TEXT, envelope TEXT NOT NULL, intent DOUBLE PRECISION NOT NULL, state TEXT NOT NULL,
            thread TEXT, steering TEXT NOT NULL, wake_at TEXT, cancelled_by TEXT, loop TEXT, worded TEXT,
            unsupported TEXT NOT NULL, asking TEXT NOT NULL, trigger TEXT, job TEXT, trace TEXT, pruned_at TEXT,
            settled TEXT NOT NULL, notes TEXT NOT NULL, answer TEXT, error TEXT, created_at TEXT NOT NULL, ended_at TEXT
        );
        CREATE INDEX runs_by_state ON runs (state, number);
        CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;
        CREATE INDEX runs_by_trigger ON runs (trigger, state) WHERE trigger IS NOT NULL;
        CREATE INDEX runs_by_end ON runs (pruned_at, ended_at) WHERE ended_at IS NOT NULL;
        CREATE TABLE calls (
            id TEXT PRIMARY KEY, run TEXT NOT NULL REFERENCES runs, position INTEGER NOT NULL, step TEXT NOT NULL,
            tool TEXT NOT NULL, arguments TEXT NOT NULL, sources TEXT NOT NULL, confidence DOUBLE PRECISION NOT NULL,
            tier TEXT NOT NULL, rule TEXT NOT NULL, risk TEXT, destructive TEXT NOT NULL, state TEXT NOT NULL,
            reason TEXT, trust TEXT NOT NULL, signals TEXT NOT NULL, created_at TEXT NOT NULL,
            decided_at TEXT NOT NULL, attempts INTEGER NOT NULL, sent_at TEXT, ended_at TEXT, result TEXT,
            UNIQUE (run, position)
        );
        CREATE INDEX calls_in_doubt ON calls (state) WHERE state = 'unknown';
        CREATE TABLE approvals (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs,
            call TEXT NOT NULL UNIQUE REFERENCES calls, seal TEXT NOT NULL, terms TEXT NOT NULL, votes TEXT NOT NULL,
            twin TEXT, state TEXT NOT NULL, created_at TEXT NOT NULL, expires_at TEXT NOT NULL
        );
        CREATE INDEX approvals_by_run ON approvals (run);
        CREATE INDEX approvals_by_twin ON approvals (twin, number) WHERE twin IS NOT NULL;
        CREATE INDEX approvals_by_state ON approvals (state, number);
        CREATE INDEX approvals_by_expiry ON approvals (state, expires_at);
        CREATE TABLE reviews (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs,
            call TEXT NOT NULL UNIQUE REFERENCES calls, state TEXT NOT NULL, reviewer TEXT, reason TEXT,
            created_at TEXT NOT NULL
        );
        CREATE INDEX reviews_by_state ON reviews (state, number);
        CREATE INDEX reviews_by_run ON reviews (run, state);
        CREATE TABLE pins (server TEXT NOT NULL, name TEXT NOT NULL, tool TEXT NOT NULL, PRIMARY KEY (server, name));
        CREATE TABLE pauses (agent TEXT PRIMARY KEY, actor TEXT NOT NULL, reason TEXT, since TEXT NOT NULL);
        CREATE TABLE audit (
            seq BIGINT PRIMARY KEY, prev TEXT NOT NULL, time TEXT NOT NULL, type TEXT NOT NULL, actor TEXT NOT NULL,
            run TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, tier TEXT NOT NULL, data TEXT NOT NULL,
            v INTEGER NOT NULL, hash TEXT NOT NULL
        );
        CREATE INDEX audit_by_run ON audit (run, seq);
        CREATE TABLE audit_head (only_row INTEGER PRIMARY KEY, seal TEXT NOT NULL);
        CREATE TABLE threads (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, owner TEXT NOT NULL,
            owner_uid BIGINT NOT NULL, created_at TEXT NOT NULL
        );
        CREATE TABLE turns (
            thread TEXT NOT NULL REFERENCES threads, position INTEGER NOT NULL, run TEXT NOT NULL REFERENCES runs,
            PRIMARY KEY (thread, position)
        );
        CREATE INDEX turns_by_run ON turns (run);
        CREATE TABLE attachments (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs, name TEXT NOT NULL,
            media_type TEXT NOT NULL, signals TEXT NOT NULL, content TEXT NOT NULL
        );
        CREATE INDEX attachments_by_run ON attachments (run);
        CREATE TABLE disclosures (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, subject TEXT NOT NULL, purpose TEXT NOT NULL,
            provider TEXT NOT NULL, model TEXT NOT NULL, endpoint TEXT NOT NULL, sha256 TEXT NOT NULL,
            created_at TEXT NOT NULL, body TEXT NOT NULL
        );
        CREATE INDEX disclosures_by_subject ON disclosures (subject);
        CREATE TABLE usage (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, agent TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL,
            input BIGINT NOT NULL, output BIGINT NOT NULL, cached BIGINT NOT NULL, kept_local BIGINT NOT NULL,
            cost DOUBLE PRECISION, state TEXT NOT NULL, created_at TEXT NOT NULL, ended_at TEXT
        );
        CREATE INDEX usage_by_run ON usage (run);
        CREATE INDEX usage_by_time ON usage (created_at);
        CREATE TABLE uploads (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, kind TEXT NOT NULL, agent TEXT NOT NULL,
            actor TEXT NOT NULL, name TEXT NOT NULL, endpoint TEXT NOT NULL, remote_id TEXT NOT NULL, usage TEXT,
            state TEXT NOT NULL, created_at TEXT NOT NULL, key TEXT
        );
        CREATE TABLE cursors (name TEXT PRIMARY KEY, seq BIGINT NOT NULL);
        CREATE TABLE triggers (id TEXT PRIMARY KEY, spec TEXT NOT NULL, since TEXT NOT NULL);
        CREATE TABLE seen_files (
            trigger TEXT NOT NULL, name TEXT NOT NULL, mark TEXT NOT NULL, PRIMARY KEY (trigger, name)
        );
        CREATE TABLE fires (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, trigger TEXT NOT NULL, key TEXT NOT NULL,
            state TEXT NOT NULL, run TEXT, reason TEXT, created_at TEXT NOT NULL, UNIQUE (trigger, key)
        );
        CREATE INDEX fires_by_trigger ON fires (trigger, number);
        CREATE INDEX fires_by_time ON fires (created_at);
        CREATE TABLE automations (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, schedule TEXT NOT NULL,
            scopes TEXT, creator TEXT NOT NULL, created_at TEXT NOT NULL
        );
        CREATE TABLE outbox (
            id TEXT PRIMARY KEY, channel TEXT NOT NULL, event TEXT NOT NULL, subject TEXT NOT NULL, agent TEXT NOT NULL,
            title TEXT NOT NULL, text TEXT NOT NULL, twin TEXT, state TEXT NOT NULL, error TEXT,
            tried_at TEXT NOT NULL, created_at TEXT NOT NULL
        );
        CREATE INDEX outbox_by_state ON outbox (state, channel, tried_at);
        CREATE INDEX outbox_by_twin ON outbox (twin, created_at) WHERE twin IS NOT NULL;
        CREATE TABLE jobs (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, contract TEXT NOT NULL,
            caller TEXT NOT NULL, state TEXT NOT NULL, run TEXT, evaluator_run TEXT, evaluation TEXT, reason TEXT,
            deadline TEXT NOT NULL, expires_at TEXT, created_at TEXT NOT NULL, started_at TEXT, ended_at TEXT
        );
        CREATE INDEX jobs_by_expiry ON jobs (expires_at) WHERE expires_at IS NOT NULL;
        CREATE TABLE contents (sha256 TEXT PRIMARY KEY, content TEXT NOT NULL);
        CREATE TABLE artifacts (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, job TEXT NOT NULL REFERENCES jobs, name TEXT NOT NULL,
            sha256 TEXT NOT NULL REFERENCES contents, size BIGINT NOT NULL, producer TEXT NOT NULL,
            created_at TEXT NOT NULL
        );
        CREATE INDEX artifacts_by_job ON artifacts (job, number)
    """,
    "0002_tools": """
        ALTER TABLE runs ADD COLUMN parent TEXT;
        ALTER TABLE runs ADD COLUMN workspace TEXT NOT NULL DEFAULT 'default';
        ALTER TABLE runs ADD COLUMN research TEXT;
        ALTER TABLE runs ADD COLUMN briefed TEXT NOT NULL DEFAULT 'true';
        CREATE UNIQUE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
        ALTER TABLE calls ADD COLUMN preview TEXT;
        ALTER TABLE attachments ADD COLUMN trust TEXT NOT NULL DEFAULT 'unstructured_external';
        ALTER TABLE artifacts RENAME TO artifacts_of_jobs;
        CREATE TABLE artifacts (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, job TEXT REFERENCES jobs, run TEXT, name TEXT NOT NULL,
            media_type TEXT, sha256 TEXT NOT NULL REFERENCES contents, size BIGINT NOT NULL, producer TEXT NOT NULL,
            created_at TEXT NOT NULL
        );
        INSERT INTO artifacts (id, number, job, name, sha256, size, producer, created_at)
            SELECT id, number, job, name, sha256, size, producer, created_at FROM artifacts_of_jobs;
        DROP TABLE artifacts_of_jobs;
        CREATE INDEX artifacts_by_job ON artifacts (job, number) WHERE job IS NOT NULL;
        CREATE INDEX artifacts_by_run ON artifacts (run, number) WHERE run IS NOT NULL;
        CREATE INDEX artifacts_by_hash ON artifacts (sha256)
    """,
    "0003_memory": """
        CREATE TABLE memories (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, workspace TEXT NOT NULL,
            kind TEXT NOT NULL, text TEXT NOT NULL, fingerprint TEXT NOT NULL, names TEXT,
            importance DOUBLE PRECISION NOT NULL, trust TEXT NOT NULL, source TEXT NOT NULL, saves BIGINT NOT NULL,
            uses BIGINT NOT NULL, created_at TEXT NOT NULL, saved_at TEXT NOT NULL, used_at TEXT NOT NULL,
            fades_at TEXT,
            entry TEXT
        );
        CREATE UNIQUE INDEX memories_by_scope ON memories (workspace, agent, kind, fingerprint);
        CREATE INDEX memories_by_fading ON memories (fades_at) WHERE fades_at IS NOT NULL
    """,
    "0004_research": """
        CREATE TABLE inquiries (
            id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, skipped TEXT NOT NULL, counted TEXT NOT NULL,
            warnings TEXT NOT NULL, report TEXT
        );
        CREATE TABLE claims (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
            agent TEXT NOT NULL, tenant TEXT NOT NULL, workspace TEXT NOT NULL, text TEXT NOT NULL,
            confidence DOUBLE PRECISION NOT NULL, created_at TEXT NOT NULL, citations TEXT NOT NULL
        );
        CREATE INDEX claims_by_run ON claims (run);
        CREATE INDEX claims_by_agent ON claims (agent, number);
        CREATE TABLE contradictions (
            claim TEXT NOT NULL REFERENCES claims ON DELETE CASCADE,
            other TEXT NOT NULL REFERENCES claims ON DELETE CASCADE, why TEXT NOT NULL, PRIMARY KEY (claim, other)
        );
        CREATE INDEX contradictions_by_other ON contradictions (other);
        CREATE TABLE empty_queries (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, tenant TEXT NOT NULL,
            tool TEXT NOT NULL, query TEXT NOT NULL, count INTEGER NOT NULL, weight DOUBLE PRECISION NOT NULL,
            seen_at TEXT NOT NULL, forget_at TEXT NOT NULL
        );
        CREATE INDEX empty_queries_by_agent ON empty_queries (agent, number);
        CREATE INDEX empty_queries_by_age ON empty_queries (forget_at)
    """,
    "0005_calendar": """
        CREATE TABLE calendar_events (
            calendar TEXT NOT NULL, uid TEXT NOT NULL, occurrence TEXT NOT NULL, sequence BIGINT NOT NULL, starts TEXT,
            ends TEXT, ics TEXT NOT NULL, zones TEXT NOT NULL, digest TEXT NOT NULL, size BIGINT NOT NULL,
            PRIMARY KEY (calendar, uid, occurrence)
        );
        CREATE INDEX calendar_events_by_end ON calendar_events (calendar, ends, size)
    """,
    "0006_tokens": """
        CREATE TABLE tokens (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, sha256 TEXT NOT NULL UNIQUE, caller TEXT NOT NULL,
            issuer TEXT NOT NULL, state TEXT NOT NULL, created_at TEXT NOT NULL, expires_at TEXT NOT NULL
        );
        ALTER TABLE threads ADD COLUMN tenant TEXT NOT NULL DEFAULT ''
    """,
    "0007_delegation": """
        ALTER TABLE runs ADD COLUMN chain TEXT NOT NULL DEFAULT '[]';
        CREATE TABLE ancestors (run TEXT NOT NULL, above TEXT NOT NULL, agent TEXT NOT NULL, PRIMARY KEY (run, above));
        CREATE INDEX ancestors_by_above ON ancestors (above);
        CREATE INDEX ancestors_by_agent ON ancestors (agent);
        INSERT INTO ancestors (run, above, agent)
            SELECT child.id, parent.id, parent.agent FROM runs AS child
            JOIN calls ON calls.id = child.parent JOIN runs AS parent ON parent.id = calls.run;
        CREATE TABLE remote_tasks (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, url TEXT NOT NULL, remote_id TEXT NOT NULL, key TEXT,
            state TEXT NOT NULL, text TEXT NOT NULL
        )
    """,
    "0008_messages": """
        CREATE TABLE messages (
            run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, number BIGINT NOT NULL UNIQUE,
            sender BIGINT NOT NULL,
            agent TEXT NOT NULL, id TEXT NOT NULL, sha256 TEXT NOT NULL, task TEXT NOT NULL, context TEXT NOT NULL,
            skill TEXT, UNIQUE (sender, agent, id)
        );
        CREATE INDEX messages_by_task ON messages (task, number);
        CREATE INDEX messages_by_context ON messages (sender, agent, context, number)
    """,
    "0009_gateway": """
        ALTER TABLE runs ADD COLUMN door TEXT;
        ALTER TABLE runs ADD COLUMN ticket TEXT;
        CREATE INDEX runs_by_ticket ON runs (ticket) WHERE ticket IS NOT NULL
    """,
    "0010_cluster": """
        ALTER TABLE runs ADD COLUMN claim BIGINT NOT NULL DEFAULT 0;
        ALTER TABLE runs ADD COLUMN node TEXT;
        CREATE INDEX runs_in_hand ON runs (agent, node) WHERE node IS NOT NULL;
        CREATE TABLE buckets (
            server TEXT PRIMARY KEY, spent DOUBLE PRECISION NOT NULL, counted_at DOUBLE PRECISION NOT NULL,
            held_until DOUBLE PRECISION NOT NULL
        );
        CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE codes (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, caller TEXT NOT NULL, expires_at TEXT NOT NULL
        )
    """,
    "0011_planner": """
        ALTER TABLE calls ADD COLUMN doubt TEXT;
        ALTER TABLE calls ADD COLUMN following TEXT
    """,
    "0012_drivers": """
        ALTER TABLE runs ADD COLUMN driver TEXT NOT NULL DEFAULT 'planner';
        ALTER TABLE runs RENAME COLUMN settled TO finished_asks;
        ALTER TABLE calls RENAME COLUMN step TO place;
        ALTER TABLE runs RENAME COLUMN door TO channel;
        ALTER TABLE runs RENAME COLUMN briefed TO context_loaded;
        ALTER TABLE runs RENAME COLUMN worded TO generated_text;
        ALTER TABLE approvals RENAME COLUMN twin TO dedupe_key;
        ALTER TABLE outbox RENAME COLUMN twin TO dedupe_key;
        UPDATE runs SET driver = 'research' WHERE research IS NOT NULL;
        UPDATE runs SET driver = 'direct', context_loaded = 'true' WHERE direct IS NOT NULL
    """,
    "0013_waiting": """
        ALTER TABLE runs ADD COLUMN waits_for TEXT;
        ALTER TABLE runs ADD COLUMN undone TEXT NOT NULL DEFAULT '[]';
        UPDATE runs SET waits_for = 'person' WHERE state = 'waiting';
        ALTER TABLE calls ADD COLUMN wake_at TEXT;
        ALTER TABLE calls ADD COLUMN awaited_server TEXT;
        ALTER TABLE calls ADD COLUMN awaited_call TEXT;
        CREATE INDEX calls_by_awaited_server ON calls (awaited_server) WHERE awaited_server IS NOT NULL;
        CREATE INDEX calls_by_awaited_call ON calls (awaited_call) WHERE awaited_call IS NOT NULL;
        CREATE INDEX open_calls ON calls (run, position) WHERE state IN ('held', 'running', 'unknown');
        CREATE INDEX runs_awaiting_a_server ON runs (trigger) WHERE waits_for = 'server';
        UPDATE runs SET wake_at = created_at WHERE wake_at IS NOT NULL;
        ALTER TABLE calls ADD COLUMN is_fault TEXT NOT NULL DEFAULT 'false';
        ALTER TABLE calls ADD COLUMN superseded TEXT NOT NULL DEFAULT 'false';
        ALTER TABLE calls ADD COLUMN replaces TEXT;
        ALTER TABLE calls ADD COLUMN unreachable_since TEXT
    """,
    "0014_opaque_fields": "ALTER TABLE calls ADD COLUMN opaque TEXT",
    "0015_playbooks": """
        ALTER TABLE runs ADD COLUMN dry_run TEXT NOT NULL DEFAULT 'false';
        ALTER TABLE runs ADD COLUMN output TEXT;
        ALTER TABLE runs ADD COLUMN refusal TEXT;
        ALTER TABLE calls ADD COLUMN undo TEXT;
        ALTER TABLE calls ADD COLUMN limits TEXT NOT NULL DEFAULT '{}';
        CREATE TABLE step_records (
            run TEXT NOT NULL REFERENCES runs, position INTEGER NOT NULL, path TEXT NOT NULL, kind TEXT NOT NULL,
            value TEXT, origins TEXT NOT NULL, at TEXT NOT NULL, PRIMARY KEY (run, position)
        );
        CREATE TABLE undos (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs,
            call TEXT NOT NULL UNIQUE REFERENCES calls, inverse TEXT NOT NULL, withheld TEXT, seal TEXT NOT NULL,
            dedupe_key TEXT, state TEXT NOT NULL, due_at TEXT, follows TEXT, requested_by TEXT,
            attempts INTEGER NOT NULL, undo_run TEXT, reason TEXT, created_at TEXT NOT NULL, ended_at TEXT
        );
        CREATE INDEX undos_by_run ON undos (run);
        CREATE INDEX undos_by_state ON undos (state, number);
        CREATE INDEX undos_by_key ON undos (dedupe_key, state) WHERE dedupe_key IS NOT NULL;
        CREATE INDEX undos_by_time ON undos (due_at) WHERE due_at IS NOT NULL;
        CREATE INDEX undos_by_predecessor ON undos (follows) WHERE follows IS NOT NULL
    """,
    "0016_call_notes": "ALTER TABLE calls ADD COLUMN note TEXT",
    "0017_state_keys": """
        CREATE TABLE state_keys (
            id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, agent TEXT NOT NULL, tenant TEXT NOT NULL,
            key TEXT NOT NULL, value TEXT, trust TEXT NOT NULL, signals TEXT NOT NULL, run TEXT NOT NULL,
            updated_at TEXT NOT NULL, expires_at TEXT, UNIQUE (agent, tenant, key)
        );
        CREATE INDEX state_keys_by_scope ON state_keys (agent, tenant, expires_at);
        CREATE INDEX state_keys_by_expiry ON state_keys (expires_at) WHERE expires_at IS NOT NULL
    """,
    "0018_trigger_keys": """
        ALTER TABLE fires RENAME COLUMN key TO occasion;
        ALTER TABLE runs ADD COLUMN trigger_key TEXT;
        ALTER TABLE runs ADD COLUMN withdrawn_at TEXT;
        CREATE INDEX runs_by_trigger_key ON runs (trigger_key, number) WHERE trigger_key IS NOT NULL;
        CREATE INDEX open_runs_by_trigger_key ON runs (trigger_key, ended_at) WHERE trigger_key IS NOT NULL
    """,
    "0019_approval_batches": """
        ALTER TABLE approvals ADD COLUMN batch TEXT;
        CREATE INDEX approvals_by_batch ON approvals (batch, state, number) WHERE batch IS NOT NULL
    """,
    "0020_agent_groups": "CREATE TABLE agent_groups (agent TEXT PRIMARY KEY, names TEXT NOT NULL)",
    "0021_audit_index": """
        CREATE TABLE audit_blocks (block BIGINT PRIMARY KEY);
        CREATE TABLE audit_terms (
            block BIGINT NOT NULL, term TEXT NOT NULL, first_bit INTEGER NOT NULL, bits TEXT NOT NULL,
            PRIMARY KEY (block, term)
        )
    """,
    "0022_logs": """
        CREATE TABLE log_positions (
            log TEXT PRIMARY KEY, trigger TEXT NOT NULL REFERENCES triggers ON DELETE CASCADE, position TEXT NOT NULL
        );
        CREATE TABLE log_counters (
            log TEXT NOT NULL REFERENCES log_positions ON DELETE CASCADE, name TEXT NOT NULL, counted TEXT NOT NULL,
            last_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (log, name)
        );
        CREATE INDEX log_counters_by_age ON log_counters (log, last_at)
    """,
    # The sample server's description lost its limit. With the old pin, the starter's ssh-guard would be denied.
    "0023_sample_pin": """
        UPDATE pins SET tool = REPLACE(
            tool, 'for each source address, worst first, up to 100 addresses.', 'for each source address, worst first.'
        )
    """,
    "0024_call_secrets": "ALTER TABLE calls ADD COLUMN withheld TEXT",
}
# What SQL cannot do in both databases. Each runs after the step's statements, in the same transaction.
_CONVERSIONS: dict[str, Callable[[Connection], None]] = {
    "0012_drivers": migration_0012.convert,
    "0015_playbooks": migration_0015.convert,
    "0020_agent_groups": migration_0020.convert,
    "0021_audit_index": record_index.index_existing,
}


def migrate(connection: sqlite3.Connection) -> None:
    database = Database(connection, execute_plugins=False)
    migrations = Migrations("epicd")
    for name, script in _STEPS.items():

        @migrations(name=name)
        def step(db: Database, name: str = name, script: str = script) -> None:
            for statement in script.split(";"):
                db.execute(statement)
            if name in _CONVERSIONS:
                _CONVERSIONS[name](connection)

    _check_known(applied.name for applied in migrations.applied(database))
    migrations.apply(database)


def migrate_postgres(connection: Connection) -> None:
    """Within the caller's transaction. Text is ordered by its bytes, as in SQLite, whatever the database's locale."""
    connection.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
    _check_known(applied := [name for (name,) in connection.execute("SELECT name FROM migrations ORDER BY name")])
    for name, script in _STEPS.items():
        if name not in applied:
            for statement in script.split(";"):
                connection.execute(statement.replace(" TEXT", ' TEXT COLLATE "C"'))
            if name in _CONVERSIONS:
                _CONVERSIONS[name](connection)
            connection.execute("INSERT INTO migrations VALUES (?)", [name])


def tables() -> list[str]:
    """The table names, each after the tables that it refers to."""
    return list(dict.fromkeys(re.findall(r"CREATE TABLE (\w+)", " ".join(_STEPS.values()))))


def _check_known(applied: Iterable[str]) -> None:
    if newer := [name for name in applied if name not in _STEPS]:
        raise StoreError(f"the store is in a newer format ({newer[-1]}) than this epicd knows; upgrade epicd")
