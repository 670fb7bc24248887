"""Converts an OpenAPI 3.x or Swagger 2.0 specification into an Adapter document."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from epicd.cli.importing import naming
from epicd.cli.importing.arguments import identifier, unique_name
from epicd.cli.importing.hosts import SpecHosts
from epicd.cli.importing.operations import build_operation
from epicd.cli.importing.reading import as_dict, prose
from epicd.cli.importing.security import AuthImporter
from epicd.cli.importing.spec import Spec, SpecRoute, UnsupportedError
from epicd.cli.importing.writing import as_yaml, escape_references
from epicd.config import yaml12
from epicd.config.adapters.checks import check_adapter
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.adapter_steps import MAIN_HOST
from epicd.config.faults import ConfigError
from epicd.config.files import MAX_FILE_BYTES
from epicd.config.references import References
from epicd.config.validation import validate
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.names import did_you_mean, glob_matches
from epicd.domain.values import Json, canonical, shorten

MAX_OPERATIONS = 5000
MAX_OPERATION_BYTES = 128 << 10
_CHOOSE_LESS = "choose less with --tag or --path"


@dataclass(frozen=True)
class OperationFilter:
    """Selects the operations that have any of the tags and are under any of the paths."""

    tags: Sequence[str] = ()
    paths: Sequence[str] = ()
    read_only: bool = False


def import_spec(root: Json, choice: OperationFilter, name: str | None = None) -> tuple[Adapter, str]:
    """The adapter as the daemon will load it, and its YAML."""
    spec, info = Spec(root), as_dict(root.get("info"))
    routes, hosts = _select(list(spec.routes()), choice), SpecHosts(spec)
    security = AuthImporter(spec, routes, hosts)
    operations = _operations(spec, routes, hosts, security)
    if not operations:
        raise InvalidError("\n".join(["cannot import any operation:", *(shorten(one, 300) for one in spec.notes)]))
    if root.get("webhooks") or root.get("x-ms-paths"):
        spec.note("Left out", "webhooks" if root.get("webhooks") else "x-ms-paths")
    spec.note("Paging, polling and errors inside a 2xx reply are not described, so each call is one request", "")
    used = {MAIN_HOST, *(one["steps"][0].get("host", MAIN_HOST) for one in operations.values())}
    needed = used | {scheme["oauth2"]["host"] for scheme in security.auth if "oauth2" in scheme}
    title = prose(info.get("title"), 100)
    document = {
        "kind": "Adapter",
        "name": identifier(title, "api").replace("_", "-") if name is None else name,
        "product": title,
        "description": prose(info.get("description"), 300),
        "sources": [{"name": title or "A specification", "revision": prose(info.get("version"), 80) or "unknown"}],
        "checked": "Imported from its specification.",
        "omitted": spec.notes,
        "hosts": {key: host for key, host in hosts.declared.items() if key in needed},
        "settings": security.settings,
        "credentials": security.credentials,
        "auth": [({"hosts": sorted(used)} if len(used) > 1 else {}) | scheme for scheme in security.auth],
        "test": _choose_test(operations),
        "operations": operations,
    }
    text = as_yaml([escape_references({key: value for key, value in document.items() if value or key == "name"})])
    return _load(text), text


def _select(routes: list[SpecRoute], choice: OperationFilter) -> list[SpecRoute]:
    def under(path: str, route: SpecRoute) -> bool:
        return glob_matches(path, route.path) or glob_matches(path.rstrip("/") + "/*", route.path)

    tags = {tag.casefold(): tag for route in routes for tag in route.tags}
    for tag in choice.tags:
        if tag.casefold() not in tags:
            known = f"; the tags are {shorten(', '.join(tags.values()), 1000)}" if tags else "; none has a tag"
            raise InvalidError(f'no operation has the tag "{tag}"{did_you_mean(tag, tags.values()) or known}')
    for path in choice.paths:
        if not any(under(path, route) for route in routes):
            raise InvalidError(f'no operation is under "{path}"{did_you_mean(path, (one.path for one in routes))}')
    wanted = {tag.casefold() for tag in choice.tags}
    chosen = [
        route
        for route in routes
        if (not wanted or wanted.intersection(map(str.casefold, route.tags)))
        and (not choice.paths or any(under(path, route) for path in choice.paths))
        and not (choice.read_only and naming.is_write(route))
    ]
    if len(chosen) > MAX_OPERATIONS:
        raise TooLargeError(f"cannot import over {MAX_OPERATIONS:,} operations as one adapter; {_CHOOSE_LESS}")
    if routes and not chosen:
        raise InvalidError("no operation passes all the filters")
    return chosen


def _operations(spec: Spec, routes: list[SpecRoute], hosts: SpecHosts, security: AuthImporter) -> Json:
    found: Json = {}
    room = MAX_FILE_BYTES
    for route in routes:
        spec.place = str(route)
        try:
            one = build_operation(spec, route, security.filled)
            room -= _checked_size(one)
            if (host := hosts.of(route)) != MAIN_HOST:
                one["steps"][0]["host"] = host
        except UnsupportedError as error:
            spec.note(f"Left out, since {error}")
            continue
        if room < 0:
            raise _too_large()
        name = naming.name_of(route)
        found[unique_name(naming.name_of(route, by_path=True), found) if name in found else name] = one
    return found


def _checked_size(one: Json) -> int:
    """Validate the operation alone, so that one invalid operation does not fail the whole import."""
    if (size := len(canonical(one))) > MAX_OPERATION_BYTES:
        raise UnsupportedError(f"it is larger than {MAX_OPERATION_BYTES >> 10} KiB")
    try:
        adapter = Adapter.model_validate({"kind": "Adapter", "name": "trial", "operations": {"one": one}})
    except ValidationError as error:
        raise UnsupportedError(f"it would not load ({prose(error.errors()[0]['msg'], 200)})") from None
    if fault := next(check_adapter(adapter), None):
        raise UnsupportedError(f"it would not load ({prose(fault[1], 200)})")
    return size


def _choose_test(operations: Json) -> Json | None:
    """Choose the test operation: the read with the shortest path that needs no argument."""
    lengths = {
        name: len(one["steps"][0]["request"])
        for name, one in operations.items()
        if one["effect"] == "read" and not any(each.get("required") for each in one.get("parameters", {}).values())
    }
    return {"operation": min(lengths, key=lengths.__getitem__)} if lengths else None


def _load(text: str) -> Adapter:
    if len(text.encode()) > MAX_FILE_BYTES:
        raise _too_large()
    try:
        (node,) = yaml12.parse("adapter", text)
        adapter = validate("adapter", node, "Adapter", References(Path(), {})).document
    except ConfigError as error:
        raise InvalidError(f"cannot import this: {error.faults[0].message}") from None
    assert isinstance(adapter, Adapter)
    if fault := next(check_adapter(adapter.model_copy(update={"operations": {}, "test": None})), None):
        raise InvalidError(f"cannot import this: {fault[1]}")
    return adapter


def _too_large() -> TooLargeError:
    return TooLargeError(f"cannot import this: a document may hold {MAX_FILE_BYTES >> 20} MiB; {_CHOOSE_LESS}")
