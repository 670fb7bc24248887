"""Takes each agent's last groups from the definitions that its runs kept. Uses no current type."""

import json
from collections import defaultdict

from epicd.store.sql import Connection


def convert(connection: Connection) -> None:
    sql = connection.execute
    newest_run = dict(sql("SELECT definition, MAX(number) FROM runs GROUP BY definition").fetchall())
    versions = defaultdict(list)
    for hash_, body in sql("SELECT hash, body FROM definitions").fetchall():
        agent = json.loads(body)["agent"]
        groups = agent.get("groups", [])
        # If retention has dropped all of an agent's runs, its last version is unknown, so a restricted one wins.
        versions[agent["name"]].append((newest_run.get(hash_, 0), bool(groups), groups))
    for name, found in versions.items():
        sql("INSERT INTO agent_groups VALUES (?, ?)", [name, json.dumps(max(found)[2])])
