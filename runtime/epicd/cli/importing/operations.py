"""Converts one operation of a specification into an adapter operation."""

import re
from collections.abc import Collection
from urllib.parse import parse_qsl, quote

from epicd.cli.importing import bodies, naming
from epicd.cli.importing.arguments import ArgumentBuilder, is_plain_key
from epicd.cli.importing.reading import as_list, prose, text_of
from epicd.cli.importing.spec import Spec, SpecRoute, UnsupportedError
from epicd.domain.names import words
from epicd.domain.values import Json

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_SET_BY_THE_ENGINE = ("accept", "accept-encoding", "content-type", "content-length", "host", "transfer-encoding")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override", "_method")
_PAGING_WORDS = frozenset("page offset limit cursor skip start after size count top".split())


def build_operation(spec: Spec, route: SpecRoute, credentials: Collection[tuple[str, str]]) -> Json:
    """`credentials` holds the (place, name) of each parameter that `auth` fills. Raises UnsupportedError."""
    if route.method not in _METHODS:
        raise UnsupportedError(f"an adapter cannot send {route.method}")
    arguments, writes = ArgumentBuilder(spec), naming.is_write(route)
    parameters = [one for one in _parameters(spec, route) if (one["in"], one["name"].lower()) not in credentials]
    step = _target(route, parameters, arguments)
    step["headers"] = {}
    cookies: list[str] = []
    for parameter in parameters:
        try:
            _place(parameter, arguments, step, cookies)
        except UnsupportedError as error:
            if parameter.get("required") is True and parameter["name"].lower() != "authorization":
                raise
            spec.note(f"An argument is left out, since {error}", f"{route} ({prose(parameter['name'], 80)})")
    if cookies:
        if any(place == "cookie" for place, _ in credentials):
            raise UnsupportedError("it takes cookies beside the one that signs in")
        step["headers"]["Cookie"] = {"$join": "; ", "$of": cookies}
    headers = {one["name"].lower(): one for one in parameters if one["in"] == "header"}
    accept, content_type = (
        arguments.fixed_value(headers[name]) if name in headers else None for name in ("accept", "content-type")
    )
    reply, is_list = bodies.reply(spec, route, accept, writes=writes)
    for part in (bodies.request_body(spec, route, parameters, arguments), reply):
        step = step | part | {"headers": step["headers"] | part.get("headers", {})}
    if content_type and bodies.describes(content_type, step):
        step["headers"]["Content-Type"] = content_type
    result = step.pop("result", None)
    if is_list and any(_PAGING_WORDS.intersection(words(name)) for name in arguments.parameters):
        result = {"page": {"$first": ["{{ body }}", []]}}  # a bare list would be reported as complete
    if route.method == "HEAD":
        result = {"status": "{{ status }}", "headers": "{{ headers }}"}
    if writes and route.method in ("GET", "HEAD"):
        spec.note("Taken for a write, by its name")
    if route.fields.get("callbacks"):
        spec.note("Callbacks are not received")
    found = {
        "description": _description(route),
        "effect": "write" if writes else "read",
        "destructive": naming.is_destructive(route),
        "parameters": arguments.parameters,
        "steps": [{key: value for key, value in step.items() if value}],
        "result": result,
    }
    return {key: value for key, value in found.items() if value}


def _parameters(spec: Spec, route: SpecRoute) -> list[Json]:
    """An operation's parameters override those of its path."""
    found = {}
    for node in (*as_list(route.shared.get("parameters")), *as_list(route.fields.get("parameters"))):
        parameter = spec.resolve(node)
        place, name = text_of(parameter.get("in")).strip().lower(), text_of(parameter.get("name"))
        if not place or not (name or place == "body"):
            raise UnsupportedError("a parameter has no name or no place")
        tidied = {"in": place, "name": name, "required": text_of(parameter.get("required")).lower() == "true"}
        found[place, name.lower() if place == "header" else name] = parameter | tidied
    return list(found.values())


def _target(route: SpecRoute, parameters: list[Json], arguments: ArgumentBuilder) -> Json:
    """Some specifications tell operations apart by a query or a fragment in the path."""
    path, _, query = route.path.partition("#")[0].partition("?")
    fixed = dict(parse_qsl(query, keep_blank_values=True))
    if not path.startswith("/") or re.search(r"[{}]|%7[bd]", query.lower()) or not all(map(is_plain_key, fixed)):
        raise UnsupportedError("the path is malformed")
    if {".", ".."} & set(path.split("/")):
        raise UnsupportedError("the path leads outside the base URL")
    declared = {one["name"]: one for one in parameters if one["in"] == "path"}
    parts = re.split(r"\{([^{}]+)\}", path)
    templates = {name: arguments.in_path(declared.get(name, {"name": name})) for name in dict.fromkeys(parts[1::2])}
    parts[::2] = [quote(text, safe="/%:@!$&'()*+,;=") for text in parts[::2]]
    parts[1::2] = [templates[name] for name in parts[1::2]]
    return {"request": f"{route.method} {''.join(parts)}", "query": fixed}


def _place(parameter: Json, arguments: ArgumentBuilder, step: Json, cookies: list[str]) -> None:
    place, name = parameter["in"], parameter["name"].lower()
    if name in _OVERRIDES:
        raise UnsupportedError("a parameter would change the method")
    if place == "query":
        step["query"] |= {} if parameter["name"] in step["query"] else arguments.fields(parameter)
    elif place == "cookie":
        cookies.append(arguments.cookie(parameter))
    elif place == "header" and name == "authorization":
        raise UnsupportedError("the Server gives the credentials, under credentials or auth")
    elif place == "header" and name not in _SET_BY_THE_ENGINE:
        if not re.fullmatch(r"[a-z0-9_.-]+", name):
            raise UnsupportedError("a header's name is malformed")
        step["headers"] |= arguments.fields(parameter)
    elif place not in ("header", "path", "body", "formdata"):
        raise UnsupportedError("a parameter has an unknown place")


def _description(route: SpecRoute) -> str:
    summary, detail = (prose(route.fields.get(key) or route.shared.get(key), 600) for key in ("summary", "description"))
    is_repeated = detail.lower().startswith(summary.lower().rstrip("."))
    text = detail if is_repeated else f"{summary.rstrip('.')}. {detail}".strip()
    return "Deprecated. " * (route.fields.get("deprecated") is True) + (text or str(route))
