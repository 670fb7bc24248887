"""Checks an adapter's expressions, the names that they read, and their escaping."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import ESCAPES
from epicd.config.adapters.inverses import inverse_faults
from epicd.config.adapters.rendering import DIRECTIVES
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.adapter_auth import AuthScheme
from epicd.config.documents.adapter_steps import (
    AdapterOperation,
    AdapterRequest,
    AdapterStep,
    ErrorRule,
    HttpTemplate,
    Parameter,
)
from epicd.config.templates import QUOTED, members_read, split
from epicd.config.yaml12 import KeyPath, Problem
from epicd.domain.names import did_you_mean
from epicd.domain.patterns import pattern_fault
from epicd.domain.schemas import argument_fault, schema_fault

Faults = Iterator[Problem]

_REPLY = ("status", "headers", "body", "text")
_REQUEST = ("method", "host", "path", "query", "fields", "body")
_PAGE = {"offset": ("offset", "last"), "page": ("number",), "cursor": ("cursor",), "window": ("start", "end")}
_QUOTED = re.compile(QUOTED)
_ESCAPE = re.compile(rf"\b({'|'.join(ESCAPES)}|without|json|moment|int|size|has|base64\.encode)\(")
_BARE_ARGUMENT = re.compile(
    r"(?<![\w.])args\.\??(\w+)\b(?!\s*[=!]=|\s+in\b|\.(?:matches|contains|startsWith|endsWith|size|hasValue)\(|\.map\([^)]*#)"
)
_SHAPES = [{"$first"}, {"$join", "$of"}, {"$json"}]
_DIRECTIVE_USAGE = "write {$first: LIST}, {$join: TEXT, $of: LIST} or {$json: VALUE}, with $if: CONDITION at most"


@dataclass(frozen=True)
class Scope:
    members: Mapping[str, Collection[str] | None]  # each variable, with its keys where they are known
    free_text: Collection[str] = ()  # the arguments that may hold any character

    def plus(self, *names: str, **members: Collection[str]) -> "Scope":
        return replace(self, members={**self.members, **dict.fromkeys(names), **members})

    def expression(self, path: KeyPath, text: str | None) -> Faults:
        if text is not None and (problem := expressions.compile_error(text, frozenset(self.members))):
            yield path, problem
        for variable, key in members_read(text or ""):
            if (known := self.members.get(variable)) is not None and key not in known:
                yield path, f"there is no {variable}.{key} here{did_you_mean(key, known)}"

    def template(self, path: KeyPath, value: Any, *, joined: bool = False) -> Faults:
        if isinstance(value, str):
            yield from self._text(path, value, joined)
        elif isinstance(value, list):
            for index, part in enumerate(value):
                yield from self.template((*path, index), part, joined=joined)
        elif isinstance(value, dict):
            keys = value.keys() - {"$if"}
            typed = all(isinstance(value.get(key, ""), str) for key in ("$if", "$join"))
            is_misspelt = keys & set(DIRECTIVES) and keys not in _SHAPES
            if is_misspelt or not typed or not isinstance(value.get("$first", []), list):
                yield path, _DIRECTIVE_USAGE
                return
            yield from self.expression((*path, "$if"), value.get("$if"))
            for key in keys:
                yield from self.template((*path, key), value[key], joined=key == "$of" or (joined and key == "$first"))

    def _text(self, path: KeyPath, text: str, joined: bool) -> Faults:
        try:
            parts = split(text)
        except ValueError as error:
            yield path, str(error)
            return
        for expression in parts[1::2]:
            yield from self.expression(path, expression)
            inside = joined or len(parts) > 3 or any(parts[::2]) or "+" in _QUOTED.sub("", expression)
            bare = [key for key in _unescaped_arguments(expression) if key in self.free_text]
            if inside and bare:
                fix = "escape it, as with quoted() or xml(); give it a pattern; or say raw() if any text is meant"
                yield path, f"args.{bare[0]} goes inside other text as it is; {fix}"


def _unescaped_arguments(expression: str) -> list[str]:
    """The arguments that the expression outputs unescaped. Arguments that it only tests do not count."""
    text = _QUOTED.sub('""', expression)
    while call := _ESCAPE.search(text):
        depth, end = 1, call.end()
        while depth and end < len(text):
            depth, end = depth + {"(": 1, ")": -1}.get(text[end], 0), end + 1
        text = f"{text[: call.start()]}#{text[end:]}"
    return _BARE_ARGUMENT.findall(text)


def check_adapter(adapter: Adapter) -> Faults:
    scope = Scope({"settings": adapter.settings, "now": None})
    yield from scope.template(("headers",), adapter.headers)
    yield from scope.template(("query",), adapter.query)
    yield from _rules((), adapter.errors, scope)
    for index, scheme in enumerate(adapter.auth):
        yield from _scheme(("auth", index), adapter, scheme, scope.plus(credentials=adapter.credentials))
    for name, operation in adapter.operations.items():
        yield from _operation(("operations", name), adapter, operation, scope)
        if operation.undo:
            yield from inverse_faults(("operations", name, "undo"), name, operation.undo, adapter.operations)
    if adapter.test:
        name = adapter.test.operation
        if name not in adapter.operations:
            yield ("test", "operation"), f'there is no operation "{name}"{did_you_mean(name, adapter.operations)}'
        elif adapter.operations[name].effect != "read":
            yield ("test", "operation"), f"{name} writes; the test must be a read"
        elif not schema_fault(schema := adapter.operations[name].input_schema) and (
            problem := argument_fault(schema, adapter.test.arguments)
        ):
            yield ("test", "arguments"), f"these do not fit {name}: {problem}"


def _scheme(path: KeyPath, adapter: Adapter, scheme: AuthScheme, scope: Scope) -> Faults:
    for host in scheme.hosts:
        yield from _host((*path, "hosts"), adapter, host)
    places: list[KeyPath] = [(*path, "oauth2")] * bool(scheme.oauth2)
    places += [(*path, "login", index) for index in range(len(scheme.login))]
    kept: list[str] = []
    for place, login in zip(places, scheme.logins, strict=True):
        inner = scope.plus(session=tuple(kept))
        yield from _request(place, adapter, login, inner)
        for name, expression in login.keep.items():
            yield from inner.plus(*_REPLY, "cookies").expression((*place, "keep", name), expression)
        yield from inner.plus(*_REPLY).expression((*place, "expires"), login.expires)
        kept += login.keep
    scope = scope.plus(session=kept)
    yield from scope.template((*path, "query"), scheme.query)
    yield from scope.template((*path, "form"), scheme.form)
    if scheme.logout:
        yield from _request((*path, "logout"), adapter, scheme.logout, scope)
    if scheme.hmac:
        yield from scope.template((*path, "hmac", "key"), scheme.hmac.key)
        yield from scope.plus(request=_REQUEST).template((*path, "hmac", "message"), scheme.hmac.message)
        scope = scope.plus("signature")
    yield from scope.template((*path, "headers"), scheme.sent_headers)


def _operation(path: KeyPath, adapter: Adapter, operation: AdapterOperation, scope: Scope) -> Faults:
    for name, parameter in operation.parameters.items():
        if problem := parameter_fault(parameter):
            yield (*path, "parameters", name), problem
    free = [name for name, one in operation.parameters.items() if one.is_free_text]
    scope = replace(scope.plus(args=operation.input_schema["properties"]), free_text=free)
    earlier: list[str] = []
    for index, step in enumerate(operation.steps):
        yield from _step((*path, "steps", index), adapter, step, scope.plus(steps=tuple(earlier)))
        if step.id in earlier:
            yield (*path, "steps", index, "id"), f'an earlier step already has the id "{step.id}"'
        earlier += [step.id] if step.id else []
    scope = scope.plus(steps=earlier)
    for index, cleanup in enumerate(operation.cleanup):
        yield from _request((*path, "cleanup", index), adapter, cleanup, scope)
        yield from scope.plus("failed").expression((*path, "cleanup", index, "when"), cleanup.when)
    yield from _with_reply(scope).template((*path, "result"), operation.result)


def _step(path: KeyPath, adapter: Adapter, step: AdapterStep, scope: Scope) -> Faults:
    yield from scope.expression((*path, "when"), step.when)
    yield from scope.expression((*path, "for_each"), step.for_each)
    scope = scope.plus(*["item"] * bool(step.for_each), *["previous"] * bool(step.until))
    if paging := step.paging:
        for key in ("start", "end"):
            yield from scope.expression((*path, "paging", key), getattr(paging, key))
        scope = scope.plus(page=("size", *_PAGE.get(paging.style, ())))
        for key in ("cursor", "link"):
            yield from _with_reply(scope).expression((*path, "paging", key), getattr(paging, key))
        if paging.later:
            yield from _message((*path, "paging", "later"), paging.later, scope)
    yield from _request(path, adapter, step, scope)
    for key in ("until", "items", "total", "more"):
        yield from _with_reply(scope).expression((*path, key), getattr(step, key))
    of_row = (replace(scope, free_text=()) if step.stream else _with_reply(scope)).plus("row")
    yield from of_row.expression((*path, "where"), step.where)
    yield from of_row.template((*path, "each"), step.each)
    if step.stream and (step.reply or adapter.reply) != "json":
        yield (*path, "stream"), "only a JSON reply can be streamed"


def _request(path: KeyPath, adapter: Adapter, request: AdapterRequest, scope: Scope) -> Faults:
    yield from _host((*path, "host"), adapter, request.host)
    yield from _message(path, request, scope)
    yield from _rules(path, request.errors, scope)


def _message(path: KeyPath, message: HttpTemplate, scope: Scope) -> Faults:
    escapes_itself = replace(scope, free_text=())
    problems = list(escapes_itself.template((*path, "request"), message.request))
    yield from problems
    if message.request and not problems and re.search(r"[?#\s]", "".join(split(message.request.split(" ", 1)[1])[::2])):
        yield (*path, "request"), "a path cannot hold ?, # or spaces; put parameters under query"
    yield from escapes_itself.template((*path, "xml"), message.xml)
    graphql = message.graphql and message.graphql.model_dump()
    parts = {"query": message.query, "headers": message.headers, "json": message.json_, "form": message.form}
    for key, template in (parts | {"graphql": graphql}).items():
        yield from scope.template((*path, key), template)


def _rules(path: KeyPath, rules: tuple[ErrorRule, ...], scope: Scope) -> Faults:
    for index, rule in enumerate(rules):
        yield from _with_reply(scope).expression((*path, "errors", index, "when"), rule.when)
        yield from _with_reply(scope).template((*path, "errors", index, "message"), rule.message)


def _with_reply(scope: Scope) -> Scope:
    """The scope of an expression that reads a reply. Its value is not sent, so it needs no escaping."""
    return replace(scope.plus(*_REPLY), free_text=())


def _host(path: KeyPath, adapter: Adapter, host: str) -> Faults:
    if host not in adapter.host_names:
        yield path, f'there is no host "{host}"{did_you_mean(host, adapter.host_names) or "; add it to hosts"}'


def parameter_fault(parameter: Parameter) -> str | None:
    if parameter.pattern and (problem := pattern_fault(parameter.pattern)):
        return f"its pattern is not RE2: {problem}"
    if parameter.schema_ and (problem := schema_fault(parameter.as_schema)):
        return f"its schema is malformed: {problem}"
    if parameter.default is not None and (problem := argument_fault(parameter.as_schema, parameter.default)):
        return f"its default does not fit it: {problem}"
    return None
