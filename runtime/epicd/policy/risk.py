"""Assesses a tool's risk from the configuration, the tool's name and its server's annotations."""

from epicd.config.documents.server import Server
from epicd.domain.calls import Risk
from epicd.domain.names import words
from epicd.domain.tools import Tool
from epicd.policy.actions import DESTRUCTIVE_VERBS, READ_LIKE_VERBS, READ_VERBS, is_only_action

# In a read's name these are probably nouns, as in `query_run`, but that is too uncertain for a low risk.
_AMBIGUOUS = DESTRUCTIVE_VERBS | frozenset("run post set update edit patch".split())


def assess(own_name: str, *, read_only: bool = False, destructive: bool = False, writes: bool = False) -> Risk:
    """The operator sets `read_only`. The server's `destructive` and `writes` can only raise the risk."""
    if read_only and not writes:
        return Risk.LOW
    name = words(own_name)
    claims_to_read = bool(name) and name[0] in READ_LIKE_VERBS
    if destructive or (writes and claims_to_read):  # a change under a misleading name
        return Risk.HIGH
    if claims_to_read and is_only_action(name, 0, 1):
        return Risk.LOW if name[0] in READ_VERBS and _AMBIGUOUS.isdisjoint(name) else Risk.MEDIUM
    return Risk.MEDIUM if DESTRUCTIVE_VERBS.isdisjoint(name) else Risk.HIGH


def assess_offered(tool: Tool, server: Server | None) -> Risk:
    read_only = server is not None and server.only_reads(tool.own_name)
    return assess(tool.own_name, read_only=read_only, destructive=tool.destructive, writes=tool.read_only is False)
