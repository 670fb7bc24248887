"""Declares what a handler takes and returns. The router and the OpenAPI description both read this."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

RouteHandler = Callable[..., Awaitable[object]]
H = TypeVar("H", bound=RouteHandler)


@dataclass(frozen=True)
class ApiOperation:
    summary: str
    returns: object  # the type of the JSON reply, or a tuple of media types
    status: int
    query: type[BaseModel] | None
    body: type[BaseModel] | None
    heavy: bool  # its cost grows with the store, so its requests are served one at a time


OPERATIONS: dict[RouteHandler, ApiOperation] = {}


def operation(summary: str, returns: object = None, status: int = 200, *, heavy: bool = False) -> Callable[[H], H]:
    """The handler's `query` and `body` are parsed by their annotations. `returns` overrides its return annotation."""

    def declare(handler: H) -> H:
        types = handler.__annotations__
        reply = returns or types["return"]
        OPERATIONS[handler] = ApiOperation(summary, reply, status, types.get("query"), types.get("body"), heavy)
        return handler

    return declare
