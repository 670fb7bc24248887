"""`epicctl store migrate`, which moves a SQLite store to PostgreSQL."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.output import AsJson, show
from epicd.config import paths
from epicd.domain.errors import ConflictError, InvalidError, NotFoundError

if TYPE_CHECKING:
    from epicd.store.database import Transaction

app = typer.Typer(name="store", help="Manage the store. Needs no daemon.", no_args_is_help=True)

_TIMEOUT_SECONDS = 600


@app.command()
def migrate(
    config: Annotated[Path | None, typer.Option(metavar="DIR", help="A configuration that has `cluster`.")] = None,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="The stopped daemon's state folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Move a single machine's state to the cluster's empty PostgreSQL database. Run this as the daemon's user."""
    from epicd.audit.keys import read_keys
    from epicd.audit.migration import verify_migrated_log
    from epicd.audit.rollback import HeadFile
    from epicd.config.files import check_folder, read_files
    from epicd.config.snapshot import load
    from epicd.store.cluster_id import read_cluster_id, save_cluster_id
    from epicd.store.files import DATABASE, MOVED, lock_state_folder, replace_durably

    check_folder(folder := (config or paths.config_dir()).absolute())
    snapshot, state = load(read_files(folder)), state or paths.state_dir()
    if (cluster := snapshot.runtime.cluster) is None:
        raise InvalidError(f"{folder} names no database; add cluster to its Runtime document first")
    if missing := next((name for name in (DATABASE, "seal.key") if not (state / name).exists()), None):
        raise NotFoundError(f"{state} has no {missing}; give --state the folder that the daemon used")
    from epicd.store.postgres.from_sqlite import copy_from_sqlite
    from epicd.store.postgres.session import PostgresSettings

    def adopt(tx: "Transaction") -> str:
        verify_migrated_log(read_keys(snapshot, state, tx), HeadFile(state), tx)
        return read_cluster_id(state, tx)

    with lock_state_folder(state):
        if (state / MOVED).exists():
            raise ConflictError(f"the store in {state} has been moved already")
        database = PostgresSettings(cluster.database, _TIMEOUT_SECONDS)
        rows, cluster_id = copy_from_sqlite(state / DATABASE, database, adopt)
        save_cluster_id(state, cluster_id)
        replace_durably(state / MOVED, [])
    text = (
        f"Moved {rows['runs']:,} runs and {rows['audit']:,} audit records, {sum(rows.values()):,} rows in all. "
        f"The chain verifies.\nStart this daemon, and give each other node a copy of the keys in {state}."
    )
    show({"rows": rows}, text, as_json=as_json)
