"""The clients of a running daemon. The blocking one runs the same code as the other, with no event loop."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from epicd.domain.plugins import Event
from epicd.python.operations import Operations
from epicd.python.transports import AsyncTransport, BlockingTransport, StrPath

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Operations):
    """`address` is a socket's path, or a URL with a `token`. If left out, it is the socket that `epicctl` finds."""

    def __init__(self, address: StrPath | None = None, *, token: str | None = None, ca: StrPath | None = None) -> None:
        self._http = AsyncTransport(address, token, ca)
        super().__init__(self._http)

    async def close(self) -> None:
        await self._http.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _run_blocking(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking channel never suspends")


def _blocking(method: Callable[Concatenate[Operations, P], Awaitable[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def blocking(self: "Client", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return _run_blocking(method(self._operations, *arguments, **keywords))

    return blocking


class Client:
    """`AsyncClient` for code that may block. Threads can share one."""

    def __init__(self, address: StrPath | None = None, *, token: str | None = None, ca: StrPath | None = None) -> None:
        self._http = BlockingTransport(address, token, ca)
        self._operations = Operations(self._http)

    run = _blocking(Operations.run)
    call = _blocking(Operations.call)
    get = _blocking(Operations.get)
    cancel = _blocking(Operations.cancel)
    undo = _blocking(Operations.undo)
    approvals = _blocking(Operations.approvals)
    approve = _blocking(Operations.approve)
    deny = _blocking(Operations.deny)
    status = _blocking(Operations.status)
    request = _blocking(Operations.request)

    def stream(self, run: str, *, after: int = 0) -> Generator[Event, None, None]:
        """The run's events after that id, until it ends. A lost connection is resumed, and no record is missed."""
        events: AsyncGenerator[Event, None] = self._operations.stream(run, after=after)
        try:
            while event := _run_blocking(anext(events, None)):
                yield event
        finally:
            _run_blocking(events.aclose())

    def close(self) -> None:
        self._http.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
