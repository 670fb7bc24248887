"""Short ways to write the documents that most tests need."""

from pathlib import Path

from epicd.config.files import ConfigFiles
from epicd.config.snapshot import load

TIERS = {"auto": ["read", "get"], "escalate": ["isolate"], "approve": ["block"], "deny": ["wipe"]}
TOOLS = ["read", "isolate", "block", "wipe", "other"]


def agent(name="a", tools=("*",), **more):
    return {"kind": "Agent", "name": name, "tools": list(tools), **more}


def policy(*rules, name="p", tiers=TIERS, **more):
    return {"kind": "Policy", "name": name, "tiers": tiers, "rules": list(rules), **more}


def runtime(**settings):
    return {"kind": "Runtime", **settings}


def loaded(content, environment=None, name="a.d/x.yaml", root=Path("/nowhere")):
    return load(
        ConfigFiles(root, {name: content if isinstance(content, bytes) else content.encode()}, ()), environment or {}
    )
