"""Serves "What do we know about this host?" with a read from each server that can tell. No model is needed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from epicd.agent.correlation import in_text
from epicd.domain.calls import Proposal, Source
from epicd.domain.entities import EntityKind, kind_of_field
from epicd.domain.names import words
from epicd.domain.places import Place
from epicd.domain.schemas import argument_fault, schema_fault
from epicd.domain.tools import Tool
from epicd.runs.context import RunContext

PLACE = Place(shortcut="entity_lookup")
MAX_CALLS, MAX_PER_SERVER = 100, 3
_NOUNS: dict[str, EntityKind] = {
    **dict.fromkeys(
        ("host", "hostname", "machine", "computer", "laptop", "server", "device", "endpoint", "主机"), "host"
    ),
    **dict.fromkeys(("ip address", "ip", "address", "地址"), "address"),
    **dict.fromkeys(("user", "account", "用户"), "user"),
    **dict.fromkeys(("file hash", "hash", "file", "哈希"), "hash"),
}
_ASKS = (
    r"what (?:else )?(?:do (?:we|you|our (?:tools|products)) (?:know|have)|is known|can you (?:find|tell me))"
    r" (?:about|on)"
    r"|(?:(?:tell|show|give|get) me |find |gather )?(?:everything|all)(?: (?:we|you) (?:know|have))? (?:about|on)"
    r"|investigate|enrich|调查"
)
_REQUEST = re.compile(
    rf"(?:please |请)?(?:{_ASKS}) ?(?:the |this |that |这[台个])?(?:(?P<noun>{'|'.join(_NOUNS)})(?: |$|(?<![a-z])))?"
    r"""["'`]?(?P<name>[\w.:@\\$\[\]-]+)?["'`]?(?:,? please)?""",
    re.IGNORECASE,
)
_HASH_LENGTHS: dict[tuple[str, ...], int] = {("md", "5"): 32, ("sha", "1"): 40, ("sha", "256"): 64}


def subject_of(context: RunContext) -> tuple[EntityKind, str, Source] | None:
    """Returns the entity to look up, if the request asks for nothing else and no skill applies.

    "This host" means the last host that a call in the thread was given.
    """
    request = " ".join(context.run.input[:1000].split()).rstrip("?.!？。 ")
    if context.run.steering or context.skills or context.limiting_skills or not (found := _REQUEST.fullmatch(request)):
        return None
    kind, name = _NOUNS.get((found["noun"] or "").lower()), found["name"]
    if name:
        shape = next((shape for shape, text in in_text(name) if text == name), None)
        kind = shape if shape in ("address", "hash") else kind or shape
        return (kind, name, Source("request")) if kind and (shape or kind in ("host", "user")) else None
    for call in reversed(context.background) if kind else ():
        for field, value in call.arguments.items():
            if kind and kind_of_field(field) == kind and isinstance(value, str) and field in call.sources:
                return kind, value, call.sources[field]
    return None


def proposals(subject: tuple[EntityKind, str, Source], reads: Sequence[Tool]) -> list[Proposal]:
    """Orders each server's best read before any second best. Empty for one server, where the planner does better."""
    kind, name, source = subject
    by_server = defaultdict(list)
    for tool in reads:
        if field := _field_for(tool, kind, name):
            listed = tool.schema["properties"][field].get("type") == "array"
            arguments = {field: [name] if listed else name}
            if not schema_fault(tool.schema) and not argument_fault(tool.schema, arguments):
                about_it = any(kind_of_field(word) == kind for word in words(tool.own_name))
                rank = (not about_it, field not in tool.schema.get("required", ()))
                by_server[tool.server].append((rank, Proposal(tool.name, arguments, {field: source}, place=PLACE)))
    best = [[one for _, one in sorted(some, key=lambda pair: pair[0])[:MAX_PER_SERVER]] for some in by_server.values()]
    return [one for row in zip_longest(*best) for one in row if one][:MAX_CALLS] if len(best) > 1 else []


def _field_for(tool: Tool, kind: EntityKind, name: str) -> str | None:
    def takes_it(field: str) -> bool:
        if field == "indicator":
            return kind in ("address", "hash")
        parts = words(field)
        if not {"email", "mail", "upn"}.isdisjoint(parts) and "@" not in name:
            return False
        return kind_of_field(field) == kind and _HASH_LENGTHS.get(parts[-2:], len(name)) == len(name)

    fields = tool.schema.get("properties")
    described = [field for field, one in fields.items() if isinstance(one, dict)] if isinstance(fields, dict) else []
    return min(filter(takes_it, described), key=lambda field: len(words(field)), default=None)
