from contextlib import closing

import pytest
from tests.store.values import in_postgres, in_sqlite
from tests.support.cluster import Postgres

from epicd.store.migrations import migrate_postgres
from epicd.store.postgres.sequences import align_sequences
from epicd.store.postgres.session import PostgresSession, PostgresSettings


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        server.sql("ALTER SYSTEM SET fsync = off")  # nothing here crashes it, and each new database is 500 files
        server.sql("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def session(postgres):
    with closing(PostgresSession(PostgresSettings(postgres.new_database(), 30))) as session:
        with session.writing():
            migrate_postgres(session)
            align_sequences(session)
        yield session


@pytest.fixture(params=["sqlite", "postgres"])
def tx(request):
    with in_sqlite() if request.param == "sqlite" else in_postgres(request.getfixturevalue("session")) as tx:
        yield tx
