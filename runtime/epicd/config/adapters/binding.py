"""Binds a Server to its adapter, and reports what the Server is missing."""

import ssl
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pydantic import Field

from epicd.config import templates
from epicd.config.adapters.inverses import inverse_faults
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.adapter_auth import AuthScheme
from epicd.config.documents.adapter_steps import MAIN_HOST
from epicd.config.documents.inverses import DeclaredInverse
from epicd.config.documents.server import Server
from epicd.config.yaml12 import Problem
from epicd.domain.errors import InvalidError, NotFoundError
from epicd.domain.names import did_you_mean

MAX_CA_BYTES = 1 << 20


class AdapterServer(Server):
    """A Server with its adapter, and with that adapter's defaults filled in."""

    definition: Adapter = Field(repr=False)
    schemes: dict[str, int]  # for each host, an index into the adapter's `auth`
    certificates: str | None = Field(repr=False)  # what `ca` held when it was loaded

    def base(self, host: str) -> str:
        return str(self.url) if host == MAIN_HOST else self.urls[host]

    def only_reads(self, own_name: str) -> bool:
        operation = self.definition.operations.get(own_name)
        return operation is not None and operation.effect == "read"

    def may_repeat(self, own_name: str) -> bool:
        operation = self.definition.operations.get(own_name)
        return operation is not None and (operation.effect == "read" or operation.idempotent)

    def inverse_of(self, own_name: str) -> DeclaredInverse | None:
        operation = self.definition.operations.get(own_name)
        return super().inverse_of(own_name) or (operation.undo if operation else None)

    @property
    def secrets(self) -> set[str]:
        declared = self.definition.credentials
        public = {value for name, value in self.credentials.items() if name in declared and not declared[name].secret}
        return super().secrets | (set(self.credentials.values()) - public)


def bind(server: Server, adapter: Adapter, root: Path) -> tuple[AdapterServer, list[Problem]]:
    """The returned server may be used only if there are no problems."""
    urls = {name: host.default for name, host in adapter.hosts.items() if host.default} | server.urls
    defaults = {name: one.default for name, one in adapter.settings.items() if one.default is not None}
    url, settings = server.url or urls.get(MAIN_HOST), defaults | server.settings
    urls.pop(MAIN_HOST, None)
    faults = [
        *_unknown("urls", server.urls, adapter.host_names[1:], adapter),
        *_unknown("settings", server.settings, adapter.settings, adapter),
        *_unknown("credentials", server.credentials, adapter.credentials, adapter),
    ]
    schemes = {} if server.auth else _schemes(adapter, server.credentials)
    if not faults:
        faults += _missing(adapter, url, urls, settings)
        covered = {host for scheme in adapter.auth for host in scheme.hosts}
        if not server.auth and covered - schemes.keys():
            choices = ", or ".join(dict.fromkeys(" and ".join(credentials_for(adapter, one)) for one in adapter.auth))
            faults.append((("credentials",), f'the adapter "{adapter.name}" needs credentials: {choices}'))
    for name, inverse in server.undo.items():
        faults += inverse_faults(("undo", name), name, inverse, adapter.operations)
    try:
        certificates = _certificates(root / server.ca) if server.ca else None
    except (OSError, ValueError) as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else getattr(error, "strerror", error)
        faults.append((("ca",), f"cannot use {server.ca} as a CA: {reason}"))
        certificates = None
    filled = {"url": url, "urls": urls, "settings": settings, "schemes": schemes, "certificates": certificates}
    return AdapterServer.model_construct(None, **dict(server) | filled, definition=adapter), faults


def credentials_for(adapter: Adapter, scheme: AuthScheme) -> list[str]:
    """The credentials that the scheme requires."""
    texts = [scheme.model_dump(exclude={"oauth2"}), [login.model_dump() for login in scheme.logins]]
    read = {member for expression in templates.expressions(texts) for member in templates.members_read(expression)}
    return [name for name, one in adapter.credentials.items() if ("credentials", name) in read and not one.optional]


def _schemes(adapter: Adapter, given: Collection[str]) -> dict[str, int]:
    chosen: dict[str, int] = {}
    for index, scheme in enumerate(adapter.auth):
        if all(name in given for name in credentials_for(adapter, scheme)):
            chosen = dict.fromkeys(scheme.hosts, index) | chosen
    return chosen


def _unknown(key: str, given: Collection[str], known: Collection[str], adapter: Adapter) -> Iterator[Problem]:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            yield (key, name), f'the adapter "{adapter.name}" has no "{name}" among its {key}{hint}'


def _missing(
    adapter: Adapter, url: str | None, urls: Collection[str], settings: Mapping[str, str]
) -> Iterator[Problem]:
    needs = f'the adapter "{adapter.name}" needs'
    if not url:
        host = adapter.hosts.get(MAIN_HOST)
        yield ("adapter",), f"{needs} url: {host.description if host else 'the base URL of the API'}"
    for name in adapter.host_names[1:]:
        if name not in urls:
            yield ("urls",), f"{needs} urls.{name}: {adapter.hosts[name].description}"
    for name, setting in adapter.settings.items():
        if name not in settings and not setting.optional:
            yield ("settings",), f"{needs} settings.{name}: {setting.description}"


def _certificates(path: Path) -> str:
    if path.stat().st_size > MAX_CA_BYTES or not path.is_file():
        raise ValueError(f"it is not a regular file of at most {MAX_CA_BYTES >> 20} MiB")
    text = path.read_text(encoding="ascii", errors="ignore")
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    return text


def server_named(name: str, servers: Mapping[str, Server]) -> AdapterServer:
    """Find a server by its name, or by its adapter's name."""
    adapted = [server for server in servers.values() if isinstance(server, AdapterServer)]
    found = [one for one in adapted if one.name == name] or [one for one in adapted if one.adapter == name]
    if len(found) > 1:
        raise InvalidError(f'several servers use "{name}"; name one of {", ".join(one.name for one in found)}')
    if not found:
        hint = did_you_mean(name, [one.name for one in adapted]) or "; `epicctl adapters show` prints one to add"
        raise NotFoundError(f'there is no Server "{name}" with an adapter{hint}')
    return found[0]
