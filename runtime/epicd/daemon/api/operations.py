"""What a route takes and gives. Its function is handed the very models that the description is made from."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from epicd.daemon.api.request import ApiRequest

R = TypeVar("R")


@dataclass(frozen=True)
class ApiOperation(Generic[R]):
    serve: Callable[..., Awaitable[R]]
    summary: str
    gives: object  # the type of its JSON, or else a tuple of media types
    status: int
    query: type[BaseModel] | None
    body: type[BaseModel] | None

    async def __call__(self, req: ApiRequest) -> R:
        given = {"query": req.query(self.query)} if self.query else {}
        if self.body:
            given["body"] = await req.body(self.body)
        return await self.serve(req, **given)


def operation(
    summary: str, gives: object = None, status: int = 200
) -> Callable[[Callable[..., Awaitable[R]]], ApiOperation[R]]:
    """For a function of `req`, and of `query` or `body` if it has one. `gives` is what it returns, unless given."""

    def describe(serve: Callable[..., Awaitable[R]]) -> ApiOperation[R]:
        types = serve.__annotations__
        return ApiOperation(serve, summary, gives or types["return"], status, types.get("query"), types.get("body"))

    return describe
