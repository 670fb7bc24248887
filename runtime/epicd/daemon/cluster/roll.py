"""Which nodes there are. Nothing is kept: PostgreSQL knows who is connected, and Temporal who has asked for work."""

from collections import Counter

from epicd.config.documents.cluster import Cluster
from epicd.daemon.cluster.link import Link
from epicd.domain.values import Json
from epicd.store.postgres.store import PostgresStore

_HASH_DIGITS = 12  # PostgreSQL keeps 63 bytes of a session's name


class Roll:
    def __init__(self, cluster: Cluster, store: PostgresStore, link: Link) -> None:
        self._cluster = cluster
        self._store = store
        self._link = link

    def show_config(self, digest: str) -> None:
        self._store.badge = f"{self._cluster.name} {digest[:_HASH_DIGITS]}"

    async def is_up(self, node: str) -> bool:
        return any(one["name"] == node and one["state"] == "up" for one in await self._connected())

    async def view(self) -> Json:
        nodes = await self._connected()
        gone = await self._link.pollers() - {one["name"] for one in nodes}
        nodes += [{"name": name, "state": "gone", "config": None} for name in gone]
        runs = await self._store.read(lambda tx: tx.runs.claims.by_node())
        up = [one for one in nodes if one["state"] == "up"]
        names = Counter(one["name"] for one in up)
        warnings = [f'{count} nodes are named "{name}"' for name, count in names.items() if count > 1]
        if len({one["config"] for one in up}) > 1:
            warnings.append("the nodes' configurations differ, so a call's fate depends on which node has its run")
        return {
            "node": self._cluster.name,
            "nodes": [one | {"runs": runs.get(one["name"], 0)} for one in sorted(nodes, key=lambda one: one["name"])],
            "temporal": self._link.trouble,
            "warnings": warnings,
        }

    async def _connected(self) -> list[Json]:
        """This node's own badge is taken from here, where it is never out of date."""
        patience = self._cluster.timeout.total_seconds()
        badges = [(self._store.badge, 0.0), *await self._store.badges_of_others()]
        return [
            {"name": name, "state": "up" if seconds < patience else "silent", "config": config}
            for (name, _, config), seconds in ((badge.partition(" "), seconds) for badge, seconds in badges)
        ]
