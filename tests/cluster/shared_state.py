"""A configuration that can make each kind of state that a store keeps."""

from tests.delegation.asking import FREE
from tests.research.library import CHEAP, NO, YES, page
from tests.support.documents import TOOLS, agent, policy

BUILT_IN = ["memory", "artifacts", "calendar", "state"]


def documents(wire):
    results = {"web": [page(YES)], "news": [page(NO, "two.example")]}
    return [
        wire("s", [*TOOLS, *results], spec={"results": results}, read_only=list(results)),
        *({"kind": "Server", "name": name, "builtin": [name], "trust": "internal_system"} for name in BUILT_IN),
        agent(delegates=["aide"]),
        agent("aide", ["s.*"]),
        agent("scout", ["s.*"], research={"sources": [CHEAP, {"tool": "s.news"}]}),
        policy(tiers=FREE | {"auto": [*FREE["auto"], "s.web", "s.news", *(f"{name}.*" for name in BUILT_IN)]}),
    ]
