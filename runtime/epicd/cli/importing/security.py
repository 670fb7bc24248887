"""Converts a specification's security schemes into an adapter's `auth` and `credentials`."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy

from epicd.cli.importing.arguments import CEL_KEYWORDS, identifier, is_plain_key, unique_name
from epicd.cli.importing.hosts import SpecHosts
from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import Spec, SpecRoute, UnsupportedError
from epicd.config.documents.adapter_steps import is_settable_header
from epicd.domain.values import Json

Requirement = frozenset[str]  # the names of schemes that are used together
_MAX_SCHEMES = 9
# Vendors name a key after its whole header line: "Authorization: Bearer", "Authorization: Token token=<key>".
_HEADER_LINE = re.compile(
    r"(?P<name>[\w.-]+(?=\s*:)|(?i:authorization)(?=\s))\s*:?\s*"
    r"(?P<prefix>[A-Za-z][\w-]*(?: \w+=|=)?)?\s*(?:[<{\[$].*|[A-Z_]+)?",
    re.ASCII,
)


class AuthImporter:
    def __init__(self, spec: Spec, routes: Sequence[SpecRoute], hosts: SpecHosts) -> None:
        self._spec, self._hosts = spec, hosts
        declared = as_dict(spec.root.get("components")).get("securitySchemes") or spec.root.get("securityDefinitions")
        self._declared = as_dict(declared)
        self._scopes: dict[str, dict[str, None]] = {}
        self._converted: dict[str, Json | None] = {}
        self._scope_settings: dict[tuple[str, str], str] = {}  # by token endpoint
        self.auth: list[Json] = []
        self.credentials: Json = {}
        self.settings: Json = {}
        self.filled: set[tuple[str, str]] = set()  # the places and names of parameters that a scheme gives
        self._choose({str(route): self._requirements(route) for route in routes})

    def _requirements(self, route: SpecRoute) -> list[Requirement]:
        requirements = [as_dict(one) for one in as_list(route.fields.get("security", self._spec.root.get("security")))]
        for requirement in requirements:
            self._spec.spend(1 + len(requirement))
            for name, scopes in requirement.items():
                self._scopes.setdefault(name, {}).update(dict.fromkeys(map(text_of, as_list(scopes))))
        return [frozenset(one) for one in requirements]

    def _choose(self, wanted: dict[str, list[Requirement]]) -> None:
        """A Server uses the first scheme that it has credentials for, so list the most widely accepted first."""
        named = Counter(way for ways in wanted.values() for way in ways if way)
        candidates = [way for way, _ in named.most_common(50)] or [frozenset([name]) for name in self._declared][:50]
        opens = {way: sum(any(one <= way for one in ways) for ways in wanted.values()) for way in candidates}
        first: list[Requirement] = []  # several names may stand for one scheme
        for way in sorted(candidates, key=lambda way: (-opens[way], -len(way))):
            if len(self.auth) == _MAX_SCHEMES:
                self._skip(sorted(way), "there are too many")
            elif scheme := self._combine(sorted(way)):
                self.auth += [] if scheme in self.auth else [scheme]
                first += [way] * (scheme == self.auth[0])
        for route, ways in wanted.items():
            if ways and not any(one <= way for one in ways for way in first or [frozenset()]):
                self._spec.note("The first way to sign in is not one that these take", route)
        if self.auth and all(frozenset() in ways for ways in wanted.values()):
            self.auth.append({})

    def _skip(self, names: list[str], reason: str) -> None:
        self._spec.note(f"A way to sign in is left out, since {reason}", prose(" and ".join(names), 200))

    def _combine(self, names: list[str]) -> Json | None:
        whole: Json = {}
        for name in names:
            if (scheme := self._scheme(name)) is None:
                return None
            for key, fields in scheme.items():
                if whole.get(key, {}).keys() & fields.keys():
                    self._skip(names, "its parts collide")
                    return None
                whole[key] = whole.get(key, {}) | deepcopy(fields)
        return whole

    def _scheme(self, name: str) -> Json | None:
        if name not in self._converted:
            try:
                self._converted[name] = self._convert(name, self._spec.resolve(self._declared.get(name)))
            except UnsupportedError as error:
                self._skip([prose(name, 80)], str(error))
                self._converted[name] = None
        return self._converted[name]

    def _convert(self, name: str, scheme: Json) -> Json:
        kind = text_of(scheme.get("scheme" if scheme.get("type") == "http" else "type")).lower()
        if kind == "apikey":
            return self._key(name, scheme)
        if kind == "basic":
            self._declare_login("username", "password")
            return {"headers": {"Authorization": "{{ basic(credentials.username, credentials.password) }}"}}
        if kind == "oauth2" and (grant := self._grant(name, scheme)):
            return {"oauth2": grant, "headers": {"Authorization": "Bearer {{ session.token }}"}}
        if kind in ("oauth2", "openidconnect"):
            self._spec.note("An adapter has no browser login, so the Server must be given a token", prose(name, 80))
        elif kind != "bearer":
            raise UnsupportedError(f"an adapter cannot use {prose(kind, 40)}" if kind else "it is not declared")
        self.credentials["token"] = {"description": "A bearer token."}
        return {"headers": {"Authorization": "Bearer {{ credentials.token }}"}}

    def _key(self, name: str, scheme: Json) -> Json:
        place, field, prefix = text_of(scheme.get("in")).lower(), text_of(scheme.get("name")).strip(), ""
        if place == "header" and (line := _HEADER_LINE.fullmatch(field)):
            field, prefix = line["name"], _scheme_word(line["prefix"] or "")
        is_header = is_settable_header(field)
        if not (is_plain_key(field) if place == "query" else place in ("header", "cookie") and is_header):
            raise UnsupportedError("its key has no usable place")
        reserved = dict.fromkeys(("username", "password", "token", "client_id", "client_secret", *CEL_KEYWORDS))
        key = unique_name(identifier(name, "key"), reserved | self.credentials)
        part = f'What follows "{prefix.strip()}" in' if prefix else "The whole value of"
        about = f"{part} {prose(field, 80)} in the {place}. {prose(scheme.get('description'), 200)}"
        self.credentials[key] = {"description": about.strip()}
        self.filled.add((place, field.lower()))
        value = f"{prefix}{{{{ credentials.{key} }}}}"
        if place == "cookie":
            return {"headers": {"Cookie": f"{field}={value}"}}
        return {"query" if place == "query" else "headers": {field: value}}

    def _grant(self, name: str, scheme: Json) -> Json | None:
        flows = as_dict(scheme.get("flows")) or {text_of(scheme.get("flow")): scheme}
        flow = next((one for one in ("clientCredentials", "application", "password") if one in flows), None)
        if flow is None:
            return None
        host, path = self._hosts.of_tokens(text_of(as_dict(flows[flow]).get("tokenUrl")))
        grant: Json = {"host": host, "path": path}
        grant |= {"grant": "password"} if flow == "password" else {"client": "basic"}
        self._declare_login(*(("username", "password") if flow == "password" else ("client_id", "client_secret")))
        if scopes := " ".join(self._scopes.get(name, ())).strip():
            setting = self._scope_settings.setdefault((host, path), unique_name("scope", self.settings))
            known = self.settings.setdefault(setting, {"description": "The scopes to ask for.", "default": ""})
            known["default"] = " ".join(dict.fromkeys(f"{known['default']} {scopes}".split()))
            grant["form"] = {"scope": f"{{{{ settings.{setting} }}}}"}
        return grant

    def _declare_login(self, public: str, secret: str) -> None:
        self.credentials[public] = {"description": f"The {public.replace('_', ' ')}.", "secret": False}
        self.credentials[secret] = {"description": f"The {secret.replace('_', ' ')}."}


def _scheme_word(word: str) -> str:
    """What goes before the key. A word such as YOUR_KEY stands for the key itself."""
    return "" if not word or (word.isupper() and "_" in word) else word if word.endswith("=") else f"{word} "
