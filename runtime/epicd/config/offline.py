"""Loads a configuration without the keys that reach outside, so that a test needs no secret and can touch nothing."""

import os
from dataclasses import replace
from typing import Any

from epicd.config.call_checks import written_calls
from epicd.config.documents import KINDS
from epicd.config.documents.runtime import Runtime
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.files import ConfigFiles
from epicd.config.references import References
from epicd.config.snapshot import Snapshot, load
from epicd.config.yaml12 import YamlNode
from epicd.domain.names import wordset

_KINDS = KINDS.keys() - {"Guard", "Knowledge", "RemoteAgent", "SearchEngine"}
_DROPPED = {
    "Runtime": Runtime.model_fields.keys() - {"kind", "strictness", "personal_fields"},
    "Server": wordset(
        "command plugin env url auth credentials ca node root sandbox hide_daemon_files privileged health_every "
        "git web mail themes"
    ),
    "Agent": wordset(
        "triggers generator fallbacks prompt_builder disclosure summary_fields budget knowledge memory skills "
        "research a2a"
    ),
}
_NOWHERE = "https://mocked.invalid"
_NO_PROGRAM = "mocked"


def load_offline(files: ConfigFiles) -> Snapshot:
    """Raises ConfigError. A server that a playbook calls is mocked even if no document defines it."""
    references, warnings = References(files.root, os.environ), []

    def edit(file: str, kind: str, node: YamlNode) -> YamlNode:
        if kind == "Guard":
            warnings.append(
                Fault(file, node.line, "warning: a test asks no guard, so a real call may be held or denied")
            )
        return _offline(kind, node, references) if kind in _KINDS else node

    config = load(files, kinds=_KINDS, edit=edit)
    called = {call.server for call in written_calls(config.placed)}
    undefined = {name: Server.model_construct(name=name, command=(_NO_PROGRAM,)) for name in called}
    return replace(config, servers=undefined | dict(config.servers), warnings=(*config.warnings, *warnings))


def _offline(kind: str, node: YamlNode, references: References) -> YamlNode:
    assert isinstance(node.value, dict)
    kept: dict[str, YamlNode] = {}
    for key, child in node.value.items():
        if key not in _DROPPED.get(kind, ()):
            escaped = _escaped(child, references)
            # A setting such as `timeout: ${UNSET}` falls back to its default.
            is_unset = kind in _DROPPED and key != "name" and isinstance(child.value, str) and escaped != child
            kept |= {} if is_unset else {key: escaped}
    if kind == "Server":
        if "adapter" not in kept:
            kept.pop("settings", None)
        kept |= {key: _node(node.line, value) for key, value in _transport(replace(node, value=kept).plain()).items()}
    return replace(node, value=kept)


def _transport(server: dict[str, Any]) -> dict[str, Any]:
    """Stand-ins for the dropped keys that a Server must have."""
    if "adapter" in server:
        urls = {"urls": dict.fromkeys(server["urls"], _NOWHERE)} if isinstance(server.get("urls"), dict) else {}
        return {"url": _NOWHERE, "auth": {"type": "bearer", "token": "none"}, **urls}
    if "mail" in str(server.get("builtin")).lower():
        return {"mail": {"host": "mocked.invalid", "from": "test@mocked.invalid", "recipients": "*"}}
    return {} if server.keys() & {"builtin", "commands"} else {"command": [_NO_PROGRAM]}


def _escaped(node: YamlNode, references: References) -> YamlNode:
    if isinstance(node.value, dict):
        return replace(node, value={key: _escaped(child, references) for key, child in node.value.items()})
    if isinstance(node.value, list):
        return replace(node, value=[_escaped(child, references) for child in node.value])
    return replace(node, value=references.escape_unavailable(node.value)) if isinstance(node.value, str) else node


def _node(line: int, value: Any) -> YamlNode:
    if isinstance(value, dict):
        return YamlNode(line, {key: _node(line, item) for key, item in value.items()})
    return YamlNode(line, [_node(line, item) for item in value] if isinstance(value, list) else value)
