"""Writes documents as YAML that the daemon reads back unchanged."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from epicd.domain.errors import ConflictError
from epicd.domain.values import Json, map_strings

_READ_AS_ANOTHER_TYPE = re.compile(r"[-+.\d][\w.+-]*|null|true|false", re.IGNORECASE)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML quotes by the rules of YAML 1.1, and would write some invisible characters as they are."""
    quoted = _READ_AS_ANOTHER_TYPE.fullmatch(text) or not text.isprintable()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if quoted else None)


_Dumper.add_representer(str, _represent_text)


def as_yaml(documents: Sequence[Json]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def escape_references(value: Any) -> Any:
    """Escape each `${` in values. Keys are never expanded, so they need no escaping."""
    return map_strings(value, lambda text: text.replace("${", "$${"), keys=False)


def save(text: str, file: Path, *, replace: bool) -> None:
    """Write atomically, since the daemon may be watching the folder."""
    if file.exists() and not (replace and file.is_file()):
        raise ConflictError(f"cannot write {file}, which exists; --force replaces a file")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)
