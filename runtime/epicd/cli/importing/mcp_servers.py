"""Converts a desktop client's MCP servers into Server documents."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from epicd.cli.importing.arguments import unique_name
from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import UnsupportedError
from epicd.cli.importing.variables import EnvVariables, is_secret_name
from epicd.cli.importing.writing import escape_references
from epicd.config.documents.server import Server
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.values import Json

MAX_SERVERS = 1000
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_LIST_KEYS = ("mcpServers", "servers", "mcp", "mcp_servers", "context_servers")
_COMMON_KEYS = ("type", "transport", "transportType", "disabled", "enabled")
_TRANSPORTS = ("", "stdio", "local", "http", "streamablehttp", "sse", "remote")
_OWN_HEADERS = ("accept", "content-type", "user-agent")
_SKIP_REASONS = {
    **dict.fromkeys(("autoApprove", "alwaysAllow", "trust"), "a Policy says what runs without approval"),
    **dict.fromkeys(
        ("disabledTools", "excludeTools", "includeTools", "tools"), "an Agent's tools say what it may call"
    ),
    "timeout": "clients differ in its unit; give one such as 60s",
    "envFile": "name its variables under env",
}


@dataclass
class ImportedServers:
    documents: list[Json] = field(default_factory=list)
    variables: EnvVariables = field(default_factory=EnvVariables)
    notes: list[str] = field(default_factory=list)


def import_servers(root: Json) -> ImportedServers:
    entries = _entries(root)
    if len(entries) > MAX_SERVERS:
        raise TooLargeError(f"cannot import over {MAX_SERVERS:,} servers")
    found = ImportedServers()
    for project, settings in as_dict(root.get("projects")).items():
        for title in as_dict(as_dict(settings).get("mcpServers")):
            found.notes.append(
                f"{prose(title, 80)} is left out, since it is only for the project {prose(project, 200)}"
            )
    taken: Json = {}
    for title, fields in entries:
        name = unique_name(re.sub(r"[^\w-]+", "-", title).strip("-")[:58] or "server", taken)
        entry, wanted = _Entry(name, fields, found.variables), dict(found.variables.wanted)
        try:
            taken[name] = entry.document()
        except UnsupportedError as error:
            found.variables.wanted = wanted
            found.notes.append(f"{prose(title, 80)} is left out, since {error}")
        else:
            found.notes += [f"{prose(title, 80)} is named {name}"] * (name != title) + entry.notes
    found.documents = list(taken.values())
    if not found.documents:
        hint = "" if found.notes else '; write {"NAME": {"command": …}} or {"NAME": {"url": …}}'
        raise InvalidError("\n".join([f"cannot import any server{hint}", *found.notes]))
    return found


def _entries(root: Json) -> list[tuple[str, Any]]:
    """Servers by name: under a client's key, in a bare map, or the one that the whole file describes."""
    if _is_server(root):
        return [_named(root)]
    entries: list[tuple[str, Any]] = []
    has_servers = any(map(_is_server, root.values()))
    for key, value in root.items():
        if key in _LIST_KEYS and not _is_server(value):
            inner = as_dict(value).get("servers", value) if key == "mcp" else value
            entries += [*as_dict(inner).items(), *(_named(as_dict(one)) for one in as_list(inner))]
    # Beside a client's key, other objects are its settings, even if they have a url.
    is_bare = has_servers and not entries
    return [(key, value) for key, value in root.items() if isinstance(value, dict)] if is_bare else entries


def _is_server(value: Any) -> bool:
    return any(isinstance(as_dict(value).get(key), str | list) for key in ("command", *_URL_KEYS))


def _named(fields: Json) -> tuple[str, Json]:
    return text_of(fields.get("name")) or "server", {key: value for key, value in fields.items() if key != "name"}


class _Entry:
    """Converts one server. Notes and errors never quote a value, since it may be a secret."""

    def __init__(self, name: str, fields: Any, variables: EnvVariables) -> None:
        self._name = name
        self._unread = {key: value for key, value in as_dict(fields).items() if value not in (None, "", [], {})}
        self._variables = variables
        self._wants_oauth = "oauth" in as_dict(fields) and fields["oauth"] not in (None, False)
        self.notes: list[str] = []

    def document(self) -> Json:
        *types, disabled, enabled = (self._unread.pop(key, None) for key in _COMMON_KEYS)
        urls = [self._unread.pop(key) for key in _URL_KEYS if key in self._unread]
        transport = re.sub(r"[^a-z]", "", next(filter(None, map(text_of, types)), "").lower())
        if text_of(disabled).lower() == "true" or text_of(enabled).lower() == "false":
            raise UnsupportedError("it is disabled")
        if transport not in _TRANSPORTS:
            raise UnsupportedError(f"its transport is {prose(transport, 20)}, and not stdio or HTTP")
        if len(urls) + ("command" in self._unread) != 1:
            raise UnsupportedError("it needs either a command or a url")
        document = {"kind": "Server", "name": self._name} | (self._remote(urls[0]) if urls else self._local())
        for key in self._unread:
            reason = f": {_SKIP_REASONS[key]}" if key in _SKIP_REASONS else ""
            self.notes.append(f"{self._name}: {prose(key, 80)} is not carried over{reason}")
        try:
            Server.model_validate(document | ({"url": "https://host"} if "${" in document.get("url", "") else {}))
        except ValidationError as error:
            part = next(iter(error.errors()[0]["loc"]), "url")
            raise UnsupportedError(f"its {part} is not one that a Server can have") from None
        return document

    def _local(self) -> Json:
        command, arguments = self._unread.pop("command"), self._unread.pop("args", [])
        command = command.strip() if isinstance(command, str) else command
        if isinstance(command, str) and not arguments and not re.match(r"/|\w:\\", command):
            try:
                command = shlex.split(command)
            except ValueError:
                raise UnsupportedError("its command has a quote that is not closed") from None
        parts = _texts(command if isinstance(command, list) else [command], "command") + _texts(arguments, "args")
        if re.fullmatch(r"cmd(\.exe)? /c", " ".join(parts[:2]).lower()):
            parts = parts[2:]
            self.notes.append(f'{self._name}: "cmd /c" is for Windows, and is left out')
        if not parts:
            raise UnsupportedError("its command is empty")
        if any(re.match(r"[A-Za-z]:\\", part) for part in parts):
            self.notes.append(f"{self._name}: its command holds a Windows path")
        env = self._pop_mapping("env" if "env" in self._unread else "environment")
        if "<<" in env:
            raise UnsupportedError("its env is not one that a Server can have")
        carried = [self._argument(parts, index, env) for index in range(len(parts))]
        if folder := text_of(self._unread.pop("cwd", None)):
            carried = ["env", "-C", self._variables.convert(folder, self._name, "cwd", "cwd"), *carried]
        variables = {key: self._variables.convert(one, self._name, key, f"env.{key}") for key, one in env.items()}
        return {"command": carried} | ({"env": variables} if variables else {})

    def _argument(self, parts: list[str], index: int, env: dict[str, str]) -> str:
        text, place = parts[index], f"word {index + 1} of the command"
        before = parts[index - 1] if index else ""
        own = re.fullmatch(r"(?:[\w-]+: ?(?:Bearer )?)?\$\{(\w+)\}", text)
        if own and "${" not in env.get(own[1], "${"):
            return str(escape_references(text))  # the program expands it from its own environment, as mcp-remote does
        if before.startswith("-") and "=" not in before and is_secret_name(before) and not text.startswith("--"):
            return self._variables.convert(text, self._name, before, place)
        if pair := re.fullmatch(r"([\w.-]+)=(.*)", text, re.DOTALL):
            return f"{pair[1]}={self._variables.convert(pair[2], self._name, pair[1], f'what follows = in {place}')}"
        header = re.match(r"([\w-]+):", text)
        return self._variables.convert(
            text, self._name, "argument", place, secret=bool(header and is_secret_name(header[1]))
        )

    def _remote(self, url: Any) -> Json:
        if not re.match(r"https?://|\$\{", address := text_of(url).strip()):
            raise UnsupportedError("its url does not begin with http:// or https://")
        if re.match(r"https?://[^/]*@", address):
            raise UnsupportedError("its url holds a login, which belongs under auth")
        headers = self._pop_mapping("headers")
        for name in [name for name in headers if name.lower() in _OWN_HEADERS or not headers[name].strip()]:
            self._unread[f"the header {name}"] = headers.pop(name)
        if len(headers) + self._wants_oauth > 1:  # a dropped header might be what makes the server read-only
            raise UnsupportedError(f"a Server sends one header of its own, and it has {prose(', '.join(headers), 200)}")
        found: Json = {"url": self._variables.convert(address, self._name, "url", "the url")}
        if self._wants_oauth:
            self.notes.append(f"{self._name}: give auth its issuer and any client, and run `epicctl servers login`")
            found["auth"] = {"type": "oauth"}
        for name, value in headers.items():
            if name.lower() == "authorization" and (bearer := re.fullmatch(r"(?i:bearer)\s+(.+)", value.strip())):
                place = f'what follows "Bearer" in the header {name}'
                found["auth"] = {
                    "type": "bearer",
                    "token": self._variables.convert(bearer[1], self._name, "token", place),
                }
            else:
                key = self._variables.convert(value.strip(), self._name, name, f"the header {name}", secret=True)
                found["auth"] = {"type": "api-key", "header": name, "key": key}
        return found

    def _pop_mapping(self, key: str) -> dict[str, str]:
        given = self._unread.pop(key, {})
        if not isinstance(given, dict):
            raise UnsupportedError(f"its {key} is not an object")
        self._unread |= {f"{key}.{name}": None for name, value in given.items() if value is None}
        present = {name: value for name, value in given.items() if value is not None}
        return dict(zip(present, _texts(list(present.values()), key), strict=True))


def _texts(values: Any, key: str) -> list[str]:
    if not isinstance(values, list) or any(one is None or isinstance(one, dict | list) for one in values):
        raise UnsupportedError(f"its {key} must hold only text")
    return [text_of(one) for one in values]
