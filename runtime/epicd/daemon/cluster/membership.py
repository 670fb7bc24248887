"""Lists the cluster's nodes, from PostgreSQL's live connections and Temporal's pollers. Nothing is stored."""

from collections import Counter

from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.store.postgres.store import PostgresStore

_HASH_DIGITS = 12  # PostgreSQL keeps 63 bytes of application_name
_DETACHED = "!"  # ends the label of a node that cannot use Temporal


class Membership:
    def __init__(
        self, cluster: ClusterConfig, current: CurrentConfig, store: PostgresStore, temporal: TemporalClient
    ) -> None:
        self._cluster = cluster
        self._current = current
        self._store = store
        self._temporal = temporal
        store.follower.label = self._label

    async def up(self) -> list[Json]:
        return [one for one in await self._connected() if one["state"] == "up"]

    async def view(self) -> Json:
        nodes = await self._connected()
        alive = [one for one in nodes if one["state"] != "silent"]
        gone = await self._temporal.pollers() - {one["name"] for one in nodes}
        nodes += [{"name": name, "state": "gone", "config": None} for name in gone]
        runs = await self._store.read(lambda tx: tx.runs.claims.by_node())
        names = Counter(one["name"] for one in alive)
        warnings = [f'{count} nodes are named "{name}"' for name, count in names.items() if count > 1]
        if len({one["config"] for one in alive}) > 1:
            warnings.append("the nodes' configurations differ, so a call's verdict depends on which node runs it")
        return {
            "node": self._cluster.name,
            "nodes": [one | {"runs": runs.get(one["name"], 0)} for one in sorted(nodes, key=lambda one: one["name"])],
            "temporal": self._temporal.outage,
            "warnings": warnings,
        }

    def _label(self) -> str:
        config = self._current().config.digest[:_HASH_DIGITS]
        return f"{self._cluster.name} {config}{_DETACHED if self._temporal.outage else ''}"

    async def _connected(self) -> list[Json]:
        """This node's own label is computed locally, so it is never stale."""
        others = [(one.label, one.idle_seconds) for one in await self._store.others()]
        return [self._parse_label(*one) for one in [(self._label(), 0.0), *others]]

    def _parse_label(self, label: str, idle_seconds: float) -> Json:
        name, _, config = label.removesuffix(_DETACHED).partition(" ")
        state = "detached" if label.endswith(_DETACHED) else "up"
        silent = idle_seconds >= self._cluster.timeout.total_seconds()
        return {"name": name, "state": "silent" if silent else state, "config": config}
