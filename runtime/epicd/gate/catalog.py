"""The catalog of tools. A tool is pinned when first seen, and held if its server later changes it."""

import asyncio
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from epicd.config.documents.agent import Agent
from epicd.domain.callers import Caller
from epicd.domain.errors import ConflictError, NotFoundError
from epicd.domain.names import any_glob_matches, glob_matches
from epicd.domain.records import RecordType
from epicd.domain.schema_repair import repaired
from epicd.domain.tools import Tool
from epicd.domain.values import Json, map_strings
from epicd.policy.active_config import CurrentConfig
from epicd.policy.secret_parameters import takes_secret
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class CatalogEntry:
    tool: Tool
    pinned: Tool | None = None  # the accepted version, if the server now lists a different one


def _entry(tool: Tool, pins: Mapping[str, Tool]) -> CatalogEntry:
    pinned = pins.get(tool.name, tool)
    return CatalogEntry(tool, pinned if _needs_accepting(pinned, tool) else None)


def _needs_accepting(pinned: Tool, tool: Tool) -> bool:
    """Newly admitting to writes only raises a tier, so it needs no acceptance. Withdrawing that would lower one."""
    if tool.read_only is False:
        pinned = replace(pinned, destructive=pinned.destructive or tool.destructive)
    elif pinned.read_only is False:
        return True
    pinned = replace(pinned, read_only=tool.read_only)
    return pinned != tool and replace(pinned, schema=repaired(pinned.schema)) != tool  # a repair changes no meaning


class Catalog:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig) -> None:
        self._current = current
        self._store = store
        self._journal = journal
        self._servers: dict[str, dict[str, CatalogEntry]] = {}
        self.granted = lru_cache(maxsize=256)(self._granted)

    def find(self, name: str) -> CatalogEntry | None:
        return self._servers.get(name.partition(".")[0], {}).get(name)

    def schema_of(self, name: str) -> Json:
        return entry.tool.schema if (entry := self.find(name)) else {}

    def may_take_secrets(self, agent: Agent) -> bool:
        """Whether a later call might reveal part of a request as a secret. Assumes so of servers not yet listed."""
        unlisted = (name for name in self._current().config.servers if name not in self._servers)
        return (
            bool(agent.delegates)
            or any(glob_matches(scope.partition(".")[0], name) for name in unlisted for scope in agent.tools)
            or any(takes_secret(tool.schema_json) for tool in self.granted(tuple(agent.tools)))
        )

    def entries(self, server: str | None = None) -> list[CatalogEntry]:
        names = sorted(self._servers) if server is None else [server]
        return [entry for name in names for entry in self._servers.get(name, {}).values()]

    async def update(self, server: str, tools: Sequence[Tool]) -> None:
        """Stores the pins first: a tool is unavailable until it is pinned."""
        before = self._servers.get(server, {})
        # These tools come from the operator's configuration, so changes to them need no acceptance.
        configured = self._current().config.servers.get(server)
        trusted = configured is not None and bool(configured.adapter or configured.builtin or configured.commands)
        tools = await asyncio.to_thread(lambda: [self._without_secrets(tool) for tool in tools])

        def pin(tx: Transaction) -> dict[str, CatalogEntry]:
            pins, entries = tx.pins.of(server), {}
            new = [tool for tool in tools if pins.get(tool.name) != tool and (trusted or not _entry(tool, pins).pinned)]
            for tool in new:
                tx.pins.put(tool)
            if new:
                names = [tool.own_name for tool in new[:100]]
                self._journal.record(tx, "tools.pinned", server=server, count=len(new), names=names)
            for tool in tools:
                entry = entries[tool.name] = CatalogEntry(tool) if trusted else _entry(tool, pins)
                if entry.pinned and entry != before.get(tool.name):
                    self._record(tx, "tool.changed", entry)
            return entries

        self._replace(server, await self._store.transact(pin))

    async def read_pins(self, elsewhere: Collection[str]) -> None:
        """Reloads pins that another node changed. Pins are all that is known of the servers that run `elsewhere`."""
        held = [name for name, entries in self._servers.items() if any(one.pinned for one in entries.values())]
        pins = await self._store.read(lambda tx: {name: tx.pins.of(name) for name in (*held, *elsewhere)})
        for server, pinned in pins.items():
            tools = pinned.values() if server in elsewhere else [one.tool for one in self.entries(server)]
            self._replace(server, {one.name: _entry(one, pinned) for one in tools})

    def servers(self) -> set[str]:
        return set(self._servers)

    def withdraw(self, server: str) -> None:
        self._replace(server, {})

    async def accept(self, name: str, fingerprint: str, caller: Caller) -> None:
        """`fingerprint` identifies the version of the tool that the person was shown."""
        entry = self.find(name)
        if entry is None or entry.pinned is None:
            raise NotFoundError(f"no change to {name} is waiting; `epicctl tools` marks those that are")
        if entry.tool.fingerprint != fingerprint:
            raise ConflictError(f"{name} has changed again; look at it once more")

        def pin(tx: Transaction) -> None:
            tx.pins.put(entry.tool)
            self._record(tx, "tool.accepted", entry, actor=caller.user)

        await self._store.transact(pin)
        if self.find(name) == entry:
            self._replace(entry.tool.server, self._servers[entry.tool.server] | {name: CatalogEntry(entry.tool)})

    def _without_secrets(self, tool: Tool) -> Tool:
        """A server may echo its own credentials, as a default or in a description."""
        hide = self._current().redactor.without_known
        text = json.dumps([tool.description, tool.schema])
        if hide(text) == text:
            return tool
        return replace(tool, description=hide(tool.description), schema=map_strings(tool.schema, hide))

    def _granted(self, scopes: tuple[str, ...]) -> tuple[Tool, ...]:
        """Returns the tools that a planner may see. A changed tool is left out: its description may be an attack."""
        return tuple(one.tool for one in self.entries() if not one.pinned and any_glob_matches(scopes, one.tool.name))

    def _replace(self, server: str, entries: dict[str, CatalogEntry]) -> None:
        if entries != self._servers.get(server, {}):
            self._servers[server] = entries
            self.granted.cache_clear()

    def _record(self, tx: Transaction, type_: RecordType, entry: CatalogEntry, actor: str = "epicd") -> None:
        was = entry.pinned.fingerprint if entry.pinned else None
        self._journal.record(tx, type_, actor=actor, tool=entry.tool.name, was=was, now=entry.tool.fingerprint)
