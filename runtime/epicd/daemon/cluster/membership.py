"""Which nodes there are. Nothing is kept: PostgreSQL knows who is connected, and Temporal who has asked for work."""

from collections import Counter

from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.store.postgres.store import PostgresStore

_HASH_DIGITS = 12  # PostgreSQL keeps 63 bytes of a session's name
_DETACHED = "!"  # it cannot use Temporal


class Membership:
    def __init__(
        self, cluster: ClusterConfig, current: CurrentConfig, store: PostgresStore, link: TemporalClient
    ) -> None:
        self._cluster = cluster
        self._current = current
        self._store = store
        self._link = link
        store.badge = self._badge

    async def up(self) -> list[Json]:
        return [one for one in await self._connected() if one["state"] == "up"]

    async def view(self) -> Json:
        nodes = await self._connected()
        alive = [one for one in nodes if one["state"] != "silent"]
        gone = await self._link.pollers() - {one["name"] for one in nodes}
        nodes += [{"name": name, "state": "gone", "config": None} for name in gone]
        runs = await self._store.read(lambda tx: tx.runs.claims.by_node())
        names = Counter(one["name"] for one in alive)
        warnings = [f'{count} nodes are named "{name}"' for name, count in names.items() if count > 1]
        if len({one["config"] for one in alive}) > 1:
            warnings.append("the nodes' configurations differ, so a call's fate depends on which node has its run")
        return {
            "node": self._cluster.name,
            "nodes": [one | {"runs": runs.get(one["name"], 0)} for one in sorted(nodes, key=lambda one: one["name"])],
            "temporal": self._link.trouble,
            "warnings": warnings,
        }

    def _badge(self) -> str:
        config = self._current().config.digest[:_HASH_DIGITS]
        return f"{self._cluster.name} {config}{_DETACHED if self._link.trouble else ''}"

    async def _connected(self) -> list[Json]:
        """This node's own badge is taken from here, where it is never out of date."""
        return [self._read(*one) for one in [(self._badge(), 0.0), *await self._store.badges_of_others()]]

    def _read(self, badge: str, quiet_for: float) -> Json:
        name, _, config = badge.removesuffix(_DETACHED).partition(" ")
        state = "detached" if badge.endswith(_DETACHED) else "up"
        silent = quiet_for >= self._cluster.timeout.total_seconds()
        return {"name": name, "state": "silent" if silent else state, "config": config}
