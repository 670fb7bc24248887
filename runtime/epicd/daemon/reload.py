"""A reload does all that can fail, records itself, and only then swaps."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from epicd.config.changes import changed_documents
from epicd.config.faults import ConfigError
from epicd.config.files import ConfigFiles
from epicd.config.snapshot import Snapshot
from epicd.config.watch import watch_changes
from epicd.daemon import systemd
from epicd.daemon.listed_tools import ListedTools
from epicd.daemon.listeners.ports import CommitOrAbort
from epicd.daemon.metrics import Metrics
from epicd.domain.errors import EpicdError, InvalidError, StoreError
from epicd.domain.records import RecordType
from epicd.domain.values import shorten, storable
from epicd.policy.active_config import ActiveConfig
from epicd.policy.policy_tests import load_tested
from epicd.runs.journal import DAEMON, Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

_RETURN_SECONDS = 5  # how long a file may be missing before its documents are removed


class ConfigHolder:
    """Holds the active configuration."""

    def __init__(self, read: Callable[[], ConfigFiles], load: Callable[[ConfigFiles], Snapshot] = load_tested) -> None:
        """Blocks. Raises ConfigError."""
        self.read = read
        self.active = ActiveConfig(load(read()))
        self.generation = 1
        self.error: str | None = None

    def current(self) -> ActiveConfig:
        return self.active


class Reloader:
    def __init__(
        self,
        holder: ConfigHolder,
        store: Store,
        journal: Journal,
        metrics: Metrics,
        listeners: Sequence[Callable[[Snapshot], CommitOrAbort]],
        apply: Callable[[Snapshot], Awaitable[None]],
        state: Path,
        listed_tools: ListedTools,
    ) -> None:
        self.listed_tools = listed_tools
        self._awaiting_tools: Snapshot | None = None  # refused for a call that a server's tools do not fit
        self._state = state
        self._environment: Mapping[str, str] = os.environ
        self._holder = holder
        self._store = store
        self._journal = journal
        self._metrics = metrics
        self._listeners = listeners
        self._apply = apply
        self._one_at_a_time = asyncio.Lock()
        self._last_tried = holder.active.config.digest
        self.hangup = asyncio.Event()
        self.announcing = False  # off until started, or systemd would take a reload's READY=1 for the start's

    async def begin(self) -> None:
        systemd.take_environment(self._state)  # discard one that was meant for an earlier process
        await self._install(self._holder.active, "daemon.started", DAEMON)

    async def follow_files(self) -> None:
        async for _ in watch_changes(self._holder.active.config.root):
            while True:
                try:
                    await self._reload_changes()
                except StoreError:
                    await asyncio.sleep(2)  # retry: the files are valid, so no further edit will prompt a reload
                    continue
                except EpicdError:
                    pass
                break

    async def follow_hangups(self) -> None:
        while await self.hangup.wait():
            self.hangup.clear()
            self._environment = systemd.take_environment(self._state) or self._environment
            with suppress(EpicdError):
                await self.reload(DAEMON)

    def on_tools(self, server: str) -> None:
        """Tries a refused reload again once its tools are there, as when a playbook is deployed before its server."""
        self.listed_tools.on_listed(server)
        if self._awaiting_tools and not self.listed_tools.new_faults(self._awaiting_tools):
            self.hangup.set()

    async def reload(self, actor: str) -> None:
        """Raises the reason for a refusal, which also stays in `ConfigHolder.error` until a reload succeeds."""
        async with self._one_at_a_time:
            await self._load(await asyncio.to_thread(self._holder.read), actor)

    async def _reload_changes(self) -> None:
        """Waits for a file that has gone, since a deployment or an editor may be about to put it back."""
        missing_since: dict[str, float] = {}
        while True:
            async with self._one_at_a_time:
                files, now = await asyncio.to_thread(self._holder.read), time.monotonic()
                if files.digest == self._last_tried:
                    return None
                missing_since = {name: missing_since.get(name, now) for name in self._missing_from(files)}
                if all(now - since >= _RETURN_SECONDS for since in missing_since.values()):
                    return await self._load(files, DAEMON)
            await asyncio.sleep(0.25)

    def _missing_from(self, files: ConfigFiles) -> frozenset[str]:
        """The files in use that are now absent or blank. Empty if the reload will be refused anyway."""
        present = {name for name, content in files.contents.items() if content.strip()}
        return self._holder.active.config.files - present if present and not files.faults else frozenset()

    async def _load(self, files: ConfigFiles, actor: str) -> None:
        self._awaiting_tools = None
        if self.announcing:
            systemd.notify_reloading()
        try:
            config = await asyncio.to_thread(load_tested, files, self._environment)
            self._check_against_running(config)
            await self._install(ActiveConfig(config, self._holder.active), "config.applied", actor)
            self._holder.generation += 1
            self._holder.error, self._last_tried = None, files.digest
            log.info("the configuration is reloaded (generation %d)", self._holder.generation)
        except EpicdError as error:
            self._last_tried = "" if isinstance(error, StoreError) else files.digest
            await self._refuse(error, files.digest, actor)
            raise
        except Exception as error:  # whatever the files hold, the daemon stays up
            log.exception("the reload raised an unexpected error")
            refusal = InvalidError(f"cannot apply the configuration: {type(error).__name__}: {error}")
            await self._refuse(refusal, files.digest, actor)
            raise refusal from None
        finally:
            self._metrics.note_reload(applied=self._holder.error is None)
            if self.announcing:
                systemd.notify("READY=1", f"STATUS={self._holder.error or 'serving'}")

    def _check_against_running(self, config: Snapshot) -> None:
        if self._holder.active.config.placed and not config.placed:
            raise InvalidError(
                'the configuration has no documents; to remove everything, leave one file that says "kind: Runtime"'
            )
        old, new = self._holder.active.config.runtime.audit, config.runtime.audit
        if (old.signing_key, old.checkpoints) != (new.signing_key, new.checkpoints):
            raise InvalidError("audit.signing_key and audit.checkpoints change only at a restart; move the files first")
        if self._holder.active.config.runtime.cluster != config.runtime.cluster:
            raise InvalidError("cluster changes only at a restart")
        if faults := self.listed_tools.new_faults(config):
            self._awaiting_tools = config
            raise ConfigError(faults)

    async def _install(self, active: ActiveConfig, type_: RecordType, actor: str) -> None:
        config = active.config
        commits, recorded = [], False
        changes = active.redactor.without_secrets(changed_documents(self._holder.active.config, config))

        def record(tx: Transaction) -> dict[str, tuple[str, ...]]:
            documents = changes if type_ == "config.applied" else {}
            self._journal.record(tx, type_, actor=actor, config=config.digest, **documents)
            tx.agent_groups.put(active.agent_groups)
            return tx.agent_groups.all()

        try:
            for prepare in self._listeners:
                commits.append(await asyncio.to_thread(prepare, config))
            active.agent_groups = await self._store.transact(record)
            recorded = True
        finally:
            for commit_or_abort in commits:
                commit_or_abort(recorded)
        self._holder.active = active
        await self._apply(config)
        for warning in [*config.warnings, *self.listed_tools.faults(config)][:20]:
            log.warning("%s", warning)

    async def _refuse(self, error: EpicdError, digest: str, actor: str) -> None:
        problem = self._holder.error = shorten(
            self._holder.active.redactor.without_secrets(storable(str(error))), 20_000
        )
        log.error("the reload is refused, and the last good configuration stays:\n%s", problem)
        with suppress(StoreError):
            await self._store.transact(
                lambda tx: self._journal.record(tx, "config.refused", actor=actor, config=digest, error=problem[:2000])
            )
