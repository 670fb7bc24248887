"""Builds the OpenAPI 3.1 description from the table of routes."""

import re
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from typing_extensions import TypedDict

from epicd.daemon.api.operations import OPERATIONS, RouteHandler
from epicd.daemon.api.roles import RouteAccess, Routes
from epicd.domain.values import Json

_PARAMETER = re.compile(r"\{(\w+)(?::path)?\}")
_ERRORS = {
    400: ("Invalid", "The request is malformed, or has an unknown key"),
    401: ("Unauthorized", "The token is missing, unknown, revoked or expired"),
    403: ("Forbidden", "The caller may not do this"),
    404: ("NotFound", "There is no such thing, or the caller may not know of it"),
    409: ("Conflict", "It is not in a state for this"),
    413: ("TooLarge", "The request is past a limit on size"),
    429: ("Busy", "A queue is full; try again after Retry-After"),
    503: ("Unavailable", "The store, a server, a model or a provider cannot be used now"),
}
_ABOUT = (
    "The control API. On the TCP listener the caller is the bearer of a token; on the Unix socket it is the peer, "
    "and no token is read. A call that the gate refuses is no error: it is a run whose call is `denied`. "
    "Left out are the routes of MCP (/v1/mcp/) and A2A (/a2a/, /.well-known/), which those protocols describe, "
    "and the web console's files, login and inbox (/, /console/, /v1/console/)."
)

Schema = Callable[[object], Json]


class FaultView(TypedDict):
    code: str
    message: str


class ErrorView(TypedDict):
    error: FaultView


def describe(routes: Routes) -> Json:
    """Omits routes whose handler is not an `operation`, such as those of MCP and A2A."""
    schemas: Json = {}

    def schema(type_: Any) -> Json:
        own = TypeAdapter(type_).json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_SchemaGenerator
        )
        for name, one in own.pop("$defs", {}).items():
            assert schemas.setdefault(name, one) == one, f"two types are named {name}"
        return own

    paths: Json = {}
    for method, path, access, handler in routes:
        if handler in OPERATIONS:
            paths.setdefault(_PARAMETER.sub(r"{\1}", path), {})[method.lower()] = _operation(
                path, access, handler, schema
            )
    errors = {name: {"description": why, "content": _json(ErrorView, schema)} for name, why in _ERRORS.values()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "epicd", "version": version("epicd"), "description": _ABOUT},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": errors,
            "schemas": dict(sorted(schemas.items())),
        },
    }


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).lstrip("_").removesuffix("View")

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return super().typed_dict_schema(schema) | {"title": schema["cls"].__name__.removesuffix("View")}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


def _operation(path: str, access: RouteAccess, handler: RouteHandler, schema: Schema) -> Json:
    declared, topic = OPERATIONS[handler], handler.__module__.rpartition(".")[2]
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in _PARAMETER.findall(path)
    ]
    parameters += _query(declared.query, schema) if declared.query else []
    reply = declared.returns
    content = {media_type: {} for media_type in reply} if isinstance(reply, tuple) else _json(reply, schema)
    refusals = {str(status): {"$ref": f"#/components/responses/{name}"} for status, (name, _) in _ERRORS.items()}
    described = {
        "operationId": f"{topic}_{handler.__name__}",
        "tags": [topic],
        "summary": declared.summary,
        "description": _describe_access(access),
        "security": [] if access.anyone or not access.network else None,
        "parameters": parameters or None,
        "requestBody": _body(declared.body, schema) if declared.body else None,
        "responses": {str(declared.status): {"description": "Done", "content": content}} | refusals,
    }
    return {key: value for key, value in described.items() if value is not None}


def _describe_access(access: RouteAccess) -> str:
    where = "also a tenant's" if access.tenants else "but no tenant's" if access.network else "on the socket only"
    return "For anyone." if access.anyone else f"For the role {' or '.join(access.roles[::-1])}, {where}."


def _query(model: type[BaseModel], schema: Schema) -> list[Json]:
    whole = schema(model)
    return [
        {"name": name, "in": "query", "required": name in whole.get("required", ()), "schema": _never_null(one)}
        for name, one in whole["properties"].items()
    ]


def _never_null(schema: Json) -> Json:
    """A query string has no null: the client omits the parameter."""
    rest = {key: value for key, value in schema.items() if key != "anyOf" and (key, value) != ("default", None)}
    choices = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    return rest | ({"anyOf": choices} if len(choices) > 1 else next(iter(choices), {}))


def _body(model: type[BaseModel], schema: Schema) -> Json:
    whole = schema(model)
    return {"required": "required" in whole, "content": {"application/json": {"schema": whole}}}


def _json(type_: Any, schema: Schema) -> Json:
    # Wrapping the type in a list makes pydantic emit a $ref for it.
    return {"application/json": {"schema": schema(list[type_])["items"]}}
