"""`epicctl audit rekey`, which opens the store itself because the daemon does not start without its keys."""

import os
import pwd
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epicd.cli.options import Reason
from epicd.cli.output import AsJson, show
from epicd.config import paths
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.text import pluralize

if TYPE_CHECKING:
    from epicd.audit.recovery import KeyChange
    from epicd.config.snapshot import Snapshot

_TIMEOUT_SECONDS = 600
_MAX_REASON = 2000


def rekey(
    config: Annotated[Path | None, typer.Option(metavar="DIR", help="The daemon's configuration.")] = None,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="The stopped daemon's state folder.")] = None,
    reason: Reason = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on even though records or checkpoints were lost too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the keys that are missing, adopt those in place, and record the change. Run this as the daemon's user."""
    import asyncio

    from epicd.config.files import check_folder, read_files
    from epicd.config.snapshot import load
    from epicd.store.files import lock_state_folder

    check_folder(folder := (config or paths.config_dir()).absolute())
    snapshot, state = load(read_files(folder)), state or paths.state_dir()
    if len(reason or "") > _MAX_REASON:
        raise InvalidError(f"--reason takes at most {_MAX_REASON:,} characters")
    if not (state / "lock").exists() and not any(state.glob("epicd.*")):
        raise NotFoundError(f"no daemon has used {state}; give --state the daemon's folder")
    if (state / "lock").exists() and (state / "lock").stat().st_uid != os.geteuid():
        raise ForbiddenError(f"run this as the owner of {state / 'lock'}, or the daemon could not read its new keys")
    with lock_state_folder(state):
        change, runs = asyncio.run(_rekey(snapshot, state, reason, accept=accept_loss))
    show(vars(change) | {"broken_runs": runs}, "\n".join(_describe(change, runs)), as_json=as_json)


async def _rekey(config: "Snapshot", state: Path, reason: str | None, *, accept: bool) -> tuple["KeyChange", list[str]]:
    from epicd.audit.keys import KeyPaths
    from epicd.audit.recovery import Rekeying
    from epicd.runs.lost_seal import drop_unreadable_secrets
    from epicd.runs.seals import Seals
    from epicd.store.cluster_id import read_cluster_id
    from epicd.store.database import Store
    from epicd.store.sqlite import open_local_store

    store: Store
    others = []
    if cluster := config.runtime.cluster:
        from epicd.store.postgres.session import PostgresSettings
        from epicd.store.postgres.store import PostgresStore

        store = shared = PostgresStore(PostgresSettings(cluster.database, _TIMEOUT_SECONDS))
        others = await shared.others()
    else:
        store = open_local_store(state)
    with closing(store):
        if cluster:
            store.transact_blocking(partial(read_cluster_id, state))
        rekeying = Rekeying(KeyPaths.of(config, state), state, store)
        changes_the_store = store.read_blocking(rekeying.changes_the_store)
        if others and changes_the_store:
            raise ConflictError("other nodes are running with the cluster's keys; copy theirs, or stop them all first")
        change = rekeying.apply(_user(), reason, accept=accept)
        return change, store.transact_blocking(partial(drop_unreadable_secrets, Seals(rekeying.seal)))


def _user() -> str:
    with suppress(KeyError):
        return pwd.getpwuid(os.getuid()).pw_name
    return str(os.getuid())


def _describe(change: "KeyChange", runs: list[str]) -> Iterator[str]:
    yield f"The change is recorded, and the whole audit log verifies under {change.key}."
    if change.former_key and change.former_key != change.key:
        yield f"Its former key was {change.former_key}: compare it with your saved copy, then save the new key."
    if change.unproven_records:
        yield f"No checkpoint vouched for its last {pluralize(change.unproven_records, 'record')}; look through them."
    if change.accepted_loss:
        yield f"Accepted: {change.accepted_loss}."
    if change.paused:
        yield "The daemon will start paused: look through `epicctl runs`, then `epicctl resume`."
    if change.seal_changed:
        yield f"seal.key is new, so the calls of {pluralize(len(runs), 'open run')} will be denied."
